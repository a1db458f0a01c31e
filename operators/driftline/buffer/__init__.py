"""The events that await a late label, in a temporary file."""
