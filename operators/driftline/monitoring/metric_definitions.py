"""Every metric, with its meaning. docs/metrics.md is held to this list by a test.

What a worker served is a counter, so `sum()` is right for any number of workers. What the fold
knows is the same on every worker, so it is a gauge under `driftline_model_`, never to be summed.
"""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    meaning: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


ALL: list[Metric] = []


def _define(metric: Metric) -> Metric:
    ALL.append(metric)
    return metric


def _counter(name: str, meaning: str, *labels: str) -> Metric:
    return _define(Metric(f"driftline_{name}_total", "counter", meaning, labels))


def _gauge(name: str, meaning: str, *labels: str) -> Metric:
    return _define(Metric(f"driftline_{name}", "gauge", meaning, labels))


def _histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Metric:
    return _define(Metric(f"driftline_{name}", "histogram", meaning, buckets=buckets))


_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

EVENTS = _counter(
    "events",
    "Input records: predicted, no_prediction (under two classes known), late_label or dead_letter.",
    "outcome",
)
PREDICTIONS = _counter("predictions", "Predictions published, by class.", "prediction")
LABELLED_PREDICTIONS = _counter(
    "labelled_predictions",
    "Published predictions against the labels that are fair samples, late ones included.",
    "label",
    "prediction",
)
LABELS = _counter("labels", "Labels read: sample, review, feedback or unusable.", "kind")
REVIEWS = _counter(
    "reviews", "Events sent to review: audit, rule, uncertain or campaign.", "reason"
)
ACTIONS = _counter("actions", "Final actions with a policy: allow, block or review.", "action")
RULE_MATCHES = _counter(
    "rule_matches",
    "Events that each rule of the policy matched. A shadow rule's action is shadow.",
    "rule",
    "action",
)
RULE_ERRORS = _counter(
    "rule_errors", "Events on which a rule failed, and so did not match.", "rule", "action"
)
CAMPAIGN_EVENTS = _counter("campaign_events", "Events that belong to a campaign of near-copies.")
ACTIVITY_HEARD = _counter("activity_heard", "Events counted for entities that others have served.")
ACTIVITY_VALUES = _gauge("activity_values", "Values of entities in the table, of at most 524,288.")
ACTIVITY_DELAY = _gauge("activity_delay_seconds", "How far behind others' activity is counted.")
DEAD_LETTERS = _counter("dead_letters", "Records that were no event.", "reason")
SKIPPED_RECORDS = _counter(
    "skipped_records",
    "Change events with nothing to score: delete, tombstone or unchanged.",
    "reason",
)
SAMPLED_FEATURES = _counter("sampled_features", "Features of a sample of the scored events.")
UNSEEN_FEATURES = _counter("unseen_features", "Sampled features that the model had never learned.")
INPUT_GAP = _counter("input_gap_records", "Input offsets that retention deleted unread.")
WRITE_FAILURES = _counter("write_failures", "Failed writes, each of which is retried.", "topic")
SNAPSHOTS = _counter("snapshots", "Snapshots written by this worker.")
RESTORES = _counter("restores", "Times that the log was trimmed past this running replica.")
DIGEST_MISMATCHES = _counter(
    "digest_mismatches", "Updates whose writer had another digest than this replica at one version."
)
BUFFER_EVICTIONS = _counter("label_buffer_evictions", "Events dropped from the late-label buffer.")

BATCH_SECONDS = _histogram(
    "batch_duration_seconds", "From scoring a batch to delivering it.", _SECONDS
)
LATENCY_SECONDS = _histogram(
    "latency_seconds", "From an event's timestamp to its acknowledged prediction.", _SECONDS
)
CONFIDENCE = _histogram(
    "confidence", "Each event's highest probability.", (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
)

READY = _gauge("ready", "1 while /readyz succeeds.")
INPUT_LAG = _gauge(
    "input_lag_records", "Offsets not yet served, for each owned partition.", "topic", "partition"
)
REPLICA_LAG = _gauge("replica_lag_records", "Log records that this replica has yet to apply.")
SNAPSHOT_AGE = _gauge(
    "snapshot_age_seconds",
    "Age of the newest snapshot, or of the worker if there is none. Snapshot writer only.",
)
SNAPSHOT_SIZE = _gauge("snapshot_size_bytes", "Size of the newest snapshot. Snapshot writer only.")
SNAPSHOT_LAG = _gauge(
    "snapshot_lag_records", "Log records since the newest snapshot. Snapshot writer only."
)
CAMPAIGN_ALLOWED = _gauge(
    "campaign_allowed_events",
    "The most events allowed in 5 to 10 minutes of one campaign that no label called benign.",
)
HISTORY_SPAN = _gauge(
    "history_span_seconds", "How far back `rollback` and `undo` really reach. Snapshot writer only."
)
SNAPSHOT_MISSING = _gauge(
    "snapshot_missing",
    "1 while the snapshots are lost, so that only running workers hold the model. Writer only.",
)
OPTIONS_DIFFER = _gauge(
    "options_differ", "1 for each flag in which the pipeline's workers differ, else 0.", "flag"
)
BUFFER_WINDOW = _gauge(
    "label_buffer_window_seconds", "The span of time that the late-label buffer really covers."
)

VERSION = _gauge("model_version", "The replica's position in the log.")
LEVEL = _gauge("model_format_level", "The pipeline's format level.")
LEARNED = _gauge("model_learned_events", "Events that the model has learned.")
DIGEST = _gauge("model_digest", "A checksum that replicas at one version share.")
CLASSES = _gauge("model_classes", "Classes known. Predictions are null below 2.")
RECENT_ACCURACY = _gauge(
    "model_recent_accuracy", "Accuracy of the likeliest class over about the last 1,000 samples."
)
ALARMS = _gauge("model_drift_alarms", "Drift alarms so far.")
PROMOTIONS = _gauge("model_drift_promotions", "Challengers that have taken over so far.")
CHALLENGER = _gauge("model_challenger_active", "1 while a challenger is on trial.")
POLICY_VERSION = _gauge("model_policy_version", "The version from which the policy decides.")
LIST_ENTRIES = _gauge(
    "model_list_entries", "Entries that were imported into a list, or added to it.", "list"
)
LIST_EXPIRED = _gauge("model_list_expired", "1 once a list's import has expired.", "list")
PAUSED = _gauge("model_paused", "1 while learning is paused.")
DEPLOYMENTS = _gauge("model_deployments", "Deployments and rollbacks so far.")
SKIPPED_LABELS = _gauge(
    "model_skipped_labels",
    "Labels not learned so far: repeated, blocked, class_limit, or paused before format 3.",
    "reason",
)
QUARANTINED_LABELS = _gauge(
    "model_quarantined_labels",
    "Labels held now: burst, feedback_burst, unknown_class, ambiguous_id or paused.",
    "reason",
)
RESOLVED_LABELS = _gauge(
    "model_resolved_labels",
    "Held labels so far that were released, confirmed, settled, corrected, discarded or expired.",
    "outcome",
)
INVALID_RECORDS = _gauge("model_invalid_records", "Foreign or invalid log records skipped so far.")
LATE_LABELS = _gauge(
    "model_late_labels",
    "Late labels waiting now, or joined, corrected, expired or contested so far.",
    "state",
)
LABEL_WINDOW = _gauge("model_label_window_seconds", "The label window; 0 if late labels are off.")
BENIGN = _gauge("model_benign", "1 for the label that --benign names.", "benign")
MAX_FPR = _gauge("model_max_fpr", "The false-positive budget, if one is set.", "benign")
ACHIEVED_FPR = _gauge(
    "model_false_positive_rate", "Share of recent benign samples that passed the threshold."
)
THRESHOLD = _gauge("model_threshold", "Log-odds against benign above which an event is flagged.")
THRESHOLD_READY = _gauge("model_threshold_ready", "0 while too few benign labels back the budget.")
LABELS_BY_KIND = _gauge(
    "model_labels", "Labels learned so far: sample, review or feedback.", "kind"
)
BIASED_LABELS = _gauge("model_labels_biased", "1 while the samples are plainly no fair sample.")
OPEN_AUDITS = _gauge("model_open_audits", "Audited events that await their label.")
ESTIMATE = _gauge(
    "model_estimate",
    "Recent recall, false_positive_rate or precision: the value, and its low and high 95% bounds. "
    "With a policy, also action_recall and action_false_positive_rate.",
    "figure",
    "bound",
)
COMPARED_LABELS = _gauge("model_compared_labels", "Labels held against the model's score so far.")
SURPRISING_LABELS = _gauge(
    "model_surprising_labels", "Those of them that the model disagreed with."
)
