"""The adapter for kafka-python. All that it needs of private names is in `internals`."""
