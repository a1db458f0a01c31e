"""The core, free of I/O: events, the score step, log records, the fold and snapshots."""
