"""Avro, Protobuf and JSON Schema records, by way of a schema registry."""
