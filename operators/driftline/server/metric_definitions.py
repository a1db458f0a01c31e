"""The server's metrics. Their names are their own, so that no rule takes a server for a worker."""

from driftline.monitoring.metric_definitions import Metric

_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)

REQUESTS = Metric(
    "driftline_serve_requests_total", "counter", "Requests answered.", ("route", "status")
)
SCORE_SECONDS = Metric(
    "driftline_serve_score_seconds",
    "histogram",
    "The time from a whole body at /v1/score to its answer.",
    buckets=_SECONDS,
)
PREDICTIONS = Metric(
    "driftline_serve_predictions_total", "counter", "Predictions, by class.", ("prediction",)
)
RULE_MATCHES = Metric(
    "driftline_serve_rule_matches_total",
    "counter",
    "Events that each rule of the policy matched.",
    ("rule", "action"),
)
RULE_ERRORS = Metric(
    "driftline_serve_rule_errors_total",
    "counter",
    "Events on which a rule failed.",
    ("rule", "action"),
)
FORWARDED = Metric(
    "driftline_serve_forwarded_total",
    "counter",
    "Scored events for --forward: written, or dropped as queue_full, too_large or refused.",
    ("outcome",),
)
QUEUED_BYTES = Metric(
    "driftline_serve_forward_queue_bytes", "gauge", "Decisions events that wait for Kafka."
)
MODEL_VERSION = Metric("driftline_serve_model_version", "gauge", "The version that answers now.")
MODEL_AGE = Metric(
    "driftline_serve_model_behind_seconds",
    "gauge",
    "The time since a live model was last known to hold all of the log.",
)

ALL = (
    REQUESTS,
    SCORE_SECONDS,
    PREDICTIONS,
    RULE_MATCHES,
    RULE_ERRORS,
    FORWARDED,
    QUEUED_BYTES,
    MODEL_VERSION,
    MODEL_AGE,
)
