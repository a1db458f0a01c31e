"""The adapter for kafka-python. Only `internals` and `decoding` use its private names."""
