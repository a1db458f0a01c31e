"""The stated limits on requests. docs/serving.md says what happens past each."""

from driftline.events.limits import MAX_RECORD_BYTES

# Parsing JSON holds up every other request, by up to 0.1 s a megabyte. Of mail, a part is read.
MAX_JSON_BYTES = 4 << 20
MAX_MAIL_BYTES = MAX_RECORD_BYTES
MAX_EVENTS = 10_000
MAX_EXPLAINED = 100
MAX_BYTES_IN_PROGRESS = 256 << 20
ALWAYS_ADMITTED_BYTES = 64 << 10

MAX_QUEUED_BYTES = 64 << 20
# Below what a default broker takes, with room for the key and the header.
MAX_FORWARDED_BYTES = 990_000
CONFIRM_SECONDS = 10
