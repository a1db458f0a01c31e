"""A small Kafka client interface, one adapter per client library, and topic set-up."""
