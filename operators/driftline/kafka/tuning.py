"""Limits and timings that both adapters share. Times are in seconds."""

CONNECT_TIMEOUT = 8.0
REQUEST_TIMEOUT = 10.0
DELIVERY_TIMEOUT = 30.0
RECONNECT_BACKOFF = 1.0
"""The longest pause between attempts, and so the delay after an outage of any length."""
TOKEN_RETRY_PAUSE = 0.25
"""After a failed renewal. It doubles with each further one."""
METADATA_AGE = 10.0
"""How soon a partition that was added to a topic is noticed."""
HEARTBEATS_PER_SESSION = 10
"""A member learns of a rebalance from a heartbeat, so their interval adds to every failover."""

FETCH_BYTES = 4 << 20
"""Bounds what is prefetched. A broker still sends a first batch that is larger."""
READER_RECORDS = 10_000
BATCH_BYTES = 256 << 10
RECORD_BYTES = 64 << 20
"""Far above a default broker's limit, so that the topic decides what is too large."""


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
