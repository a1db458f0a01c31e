"""Workers under faults, on a real Kafka broker that the run starts for itself."""
