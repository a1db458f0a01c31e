"""The adapter for confluent-kafka, the binding of librdkafka."""
