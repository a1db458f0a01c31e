"""Metrics, status and log lines."""
