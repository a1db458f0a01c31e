"""The console's metrics."""

from driftline.monitoring.metric_definitions import Metric

DECISIONS = Metric(
    "driftline_console_decisions_total",
    "counter",
    "Predictions read: indexed, or skipped under overload.",
    ("outcome",),
)
BACKLOG = Metric("driftline_console_backlog_records", "gauge", "Predictions not yet read.")
INDEX_BYTES = Metric("driftline_console_index_bytes", "gauge", "The size of the index.")
QUEUE = Metric("driftline_console_queue_items", "gauge", "Items that wait for review.")
QUEUE_AGE = Metric("driftline_console_queue_age_seconds", "gauge", "The oldest item's age.")

ALL = (DECISIONS, BACKLOG, INDEX_BYTES, QUEUE, QUEUE_AGE)
