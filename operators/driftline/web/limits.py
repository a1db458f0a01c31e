"""The stated limits on connections. docs/serving.md says what happens past each."""

MAX_HEADERS = 100
MAX_HEADER_BYTES = 8190
REQUEST_SECONDS = 10
# Longer than the minute that load balancers keep a connection, so that they close it first.
IDLE_SECONDS = 75
LAST_REQUESTS_SECONDS = 15
MAX_CONNECTIONS = 10_000
# Kept from clients, for Kafka's sockets and for files.
SPARE_DESCRIPTORS = 128
