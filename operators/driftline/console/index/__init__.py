"""The SQLite index. It is derived from a source, and may be deleted."""
