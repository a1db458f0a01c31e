"""The service loop: intake, outbox, and the buffer of events that await labels."""
