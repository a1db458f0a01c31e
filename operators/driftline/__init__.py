"""Driftline: online spam and URL classification on Kafka."""
