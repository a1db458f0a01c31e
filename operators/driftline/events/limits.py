"""The stated limits on input. docs/events.md says what happens past each."""

MAX_RECORD_BYTES = 16 << 20
MAX_CLASSES = 32
MAX_LABEL_LENGTH = 100
MAX_ID_LENGTH = 1000
MAX_LABELLER_LENGTH = 200
MAX_ECHOED_DEPTH = 100
MAX_KEY_BYTES = 64 << 10
MAX_SNAPSHOT_BYTES = 1 << 30

# For change events that do not say what their row was.
REMEMBERED_ROWS = 200_000
REREAD_RECORDS = 50_000

# Unicode normalisation takes quadratic time on a long run of accents.
MAX_NORMALISED_LENGTH = 4 * MAX_LABEL_LENGTH

# Half of what a default broker takes, so that keys, headers and framing always fit.
CHUNK_BYTES = 512 << 10
