"""Metrics, probes, status and log lines."""
