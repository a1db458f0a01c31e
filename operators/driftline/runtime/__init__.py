"""What runs: the worker loop, file replay and Prometheus metrics."""
