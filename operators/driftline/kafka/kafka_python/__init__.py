"""The adapter for kafka-python.

It reaches below the public API where that is wrong or slow for a worker, and says why in each
place. So the dependency is pinned to one minor version: run tests/kafka before moving the pin.
"""
