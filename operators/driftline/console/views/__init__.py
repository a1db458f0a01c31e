"""The pages: functions from a visit to a reply. They run on threads, and may block."""
