"""Real workers on an in-memory Kafka, under faults that a seed chooses."""
