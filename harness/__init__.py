"""What tests and benchmarks share: real brokers, workers as processes, and generated data."""
