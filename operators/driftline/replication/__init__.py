"""The log and the snapshots on Kafka: replica, store, retention and control."""
