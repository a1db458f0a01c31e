# For `promtool test rules`. In each case the pipeline `bad` must fire. The others are near misses
# that must stay silent, and so must `bad` at the earlier time.
rule_files:
  - ../../deploy/prometheus/recording.yml
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 1m
group_eval_order:
  [driftline-recording, driftline-usual, driftline-service, driftline-quality, driftline-labels]

tests:
  - name: a pipeline's workers vanish
    interval: 1m
    input_series:
      - { series: 'driftline_ready{pipeline="bad",instance="a"}', values: 1x5 stale }
      - { series: 'driftline_ready{pipeline="bad",instance="b"}', values: 1x5 stale }
      - { series: 'driftline_ready{pipeline="scaled-down",instance="c"}', values: 1x5 stale }
      - { series: 'driftline_ready{pipeline="scaled-down",instance="d"}', values: 1x20 }
    alert_rule_test:
      - { alertname: DriftlineNoWorkers, eval_time: 7m }
      - alertname: DriftlineNoWorkers
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: No worker is ready, so nothing is scored.
              description: bad has no ready worker. It had up to 2 in the last 6 hours.
              runbook_url: docs/runbook.md#driftlinenoworkers

  - name: no worker was ever seen
    interval: 1m
    alert_rule_test:
      - alertname: DriftlineNoWorkers
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is ready, so nothing is scored.
              description: Driftline has no ready worker. It had up to 0 in the last 6 hours.
              runbook_url: docs/runbook.md#driftlinenoworkers

  - name: a worker stays unready
    interval: 1m
    input_series:
      - { series: 'driftline_ready{pipeline="bad",instance="a"}', values: 1x4 0x20 }
      - { series: 'driftline_ready{pipeline="starting",instance="b"}', values: 1x9 0x2 1x20 }
    alert_rule_test:
      - { alertname: DriftlineWorkerNotReady, eval_time: 8m }
      - alertname: DriftlineWorkerNotReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, instance: a }
            exp_annotations:
              summary: A worker is alive but not ready.
              description: a of bad has reported ready = 0 for 5 minutes.
              runbook_url: docs/runbook.md#driftlineworkernotready

  - name: lag grows
    interval: 1m
    input_series:
      - { series: 'driftline_input_lag_records{pipeline="bad",instance="a",topic="t",partition="0"}', values: 0+500x30 }
      - { series: 'driftline_input_lag_records{pipeline="bad",instance="b",topic="t",partition="0"}', values: 0+500x30 }
      - { series: 'driftline_input_lag_records{pipeline="bad",instance="b",topic="t",partition="1"}', values: 0+500x30 }
      - { series: 'driftline_input_lag_records{pipeline="draining",topic="t",partition="0"}', values: 90000-1000x30 }
      - { series: 'driftline_input_lag_records{pipeline="small",topic="t",partition="0"}', values: 0+10x30 }
    alert_rule_test:
      - { alertname: DriftlineLagGrowing, eval_time: 10m }
      - alertname: DriftlineLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: Events arrive faster than they are scored.
              description: bad is 20k records behind its input, and losing ground.
              runbook_url: docs/runbook.md#driftlinelaggrowing

  - name: retention deletes unread input
    interval: 1m
    input_series:
      - { series: 'driftline_input_gap_records_total{pipeline="bad"}', values: 0x35 700x10 }
      - { series: 'driftline_input_gap_records_total{pipeline="long-ago"}', values: 0 700x45 }
    alert_rule_test:
      - { alertname: DriftlineInputLost, eval_time: 35m }
      - alertname: DriftlineInputLost
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: Kafka deleted events before they were scored.
              description: bad missed about 700 records in 30 minutes.
              runbook_url: docs/runbook.md#driftlineinputlost

  - name: writes keep failing
    interval: 1m
    input_series:
      - { series: 'driftline_write_failures_total{pipeline="bad",topic="t"}', values: 0x4 0+10x20 }
      - { series: 'driftline_write_failures_total{pipeline="once",topic="t"}', values: 0x9 1x20 }
    alert_rule_test:
      - { alertname: DriftlineWritesFailing, eval_time: 8m }
      - alertname: DriftlineWritesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad, topic: t }
            exp_annotations:
              summary: Writes to Kafka keep failing.
              description: bad failed about 30 writes to t in 3 minutes.
              runbook_url: docs/runbook.md#driftlinewritesfailing

  - name: one dead letter
    interval: 1m
    input_series:
      - { series: 'driftline_dead_letters_total{pipeline="bad",reason="invalid_json"}', values: 0x14 1x10 }
      - { series: 'driftline_dead_letters_total{pipeline="bad",reason="tombstone"}', values: 0x25 }
      - { series: 'driftline_dead_letters_total{pipeline="restarted",reason="tombstone"}', values: 5x14 0x10 }
    alert_rule_test:
      - { alertname: DriftlineDeadLetters, eval_time: 14m }
      - alertname: DriftlineDeadLetters
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, reason: invalid_json }
            exp_annotations:
              summary: Some records are no events, and were not scored.
              description: bad rejected about 1 records as invalid_json in 10 minutes.
              runbook_url: docs/runbook.md#driftlinedeadletters

  - name: snapshots stop
    interval: 1m
    input_series:
      - { series: 'driftline_snapshot_age_seconds{pipeline="bad"}', values: 0+60x30 }
      - { series: 'driftline_snapshot_lag_records{pipeline="bad"}', values: 0+10x30 }
      - { series: 'driftline_snapshot_age_seconds{pipeline="idle"}', values: 0+60x30 }
      - { series: 'driftline_snapshot_lag_records{pipeline="idle"}', values: 0x30 }
    alert_rule_test:
      - { alertname: DriftlineSnapshotStale, eval_time: 19m }
      - alertname: DriftlineSnapshotStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The model has changed, but no snapshot is written.
              description: The newest snapshot of bad is 25m 0s old.
              runbook_url: docs/runbook.md#driftlinesnapshotstale

  - name: a replica falls behind
    interval: 1m
    input_series:
      - { series: 'driftline_model_version{pipeline="bad",instance="a"}', values: 0+100x20 }
      - { series: 'driftline_model_version{pipeline="bad",instance="b"}', values: 0+100x5 500x15 }
      - { series: 'driftline_model_version{pipeline="busy",instance="c"}', values: 9000+10000x20 }
      - { series: 'driftline_model_version{pipeline="busy",instance="d"}', values: 0+10000x20 }
    alert_rule_test:
      - { alertname: DriftlineReplicaBehind, eval_time: 10m }
      - alertname: DriftlineReplicaBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, instance: b }
            exp_annotations:
              summary: A worker scores with an older model than the others.
              description: b of bad is at least 900 versions behind.
              runbook_url: docs/runbook.md#driftlinereplicabehind

  - name: idle replicas differ
    interval: 1m
    input_series:
      - { series: 'driftline_model_version{pipeline="bad",instance="a"}', values: 7x10 }
      - { series: 'driftline_model_version{pipeline="bad",instance="b"}', values: 7x10 }
      - { series: 'driftline_model_digest{pipeline="bad",instance="a"}', values: 4000000001x10 }
      - { series: 'driftline_model_digest{pipeline="bad",instance="b"}', values: 4000000001x4 4000000002x5 }
      - { series: 'driftline_model_version{pipeline="other-versions",instance="c"}', values: 7x10 }
      - { series: 'driftline_model_version{pipeline="other-versions",instance="d"}', values: 8x10 }
      - { series: 'driftline_model_digest{pipeline="other-versions",instance="c"}', values: 1x10 }
      - { series: 'driftline_model_digest{pipeline="other-versions",instance="d"}', values: 2x10 }
    alert_rule_test:
      - { alertname: DriftlineReplicasDiffer, eval_time: 6m }
      - alertname: DriftlineReplicasDiffer
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Replicas at one version hold different models.
              description: bad has shown about 2 conflicting digests.
              runbook_url: docs/runbook.md#driftlinereplicasdiffer

  - name: busy replicas differ
    interval: 1m
    input_series:
      - { series: 'driftline_digest_mismatches_total{pipeline="bad"}', values: 0x14 3x10 }
      - { series: 'driftline_digest_mismatches_total{pipeline="equal"}', values: 0x25 }
    alert_rule_test:
      - { alertname: DriftlineReplicasDiffer, eval_time: 14m }
      - alertname: DriftlineReplicasDiffer
        eval_time: 19m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Replicas at one version hold different models.
              description: bad has shown about 3 conflicting digests.
              runbook_url: docs/runbook.md#driftlinereplicasdiffer

  - name: spam gets through
    interval: 1m
    input_series:
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="ham"}', values: 0+100x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="ham",prediction="ham"}', values: 0+100x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="ham",prediction="spam"}', values: 0+0x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="spam",prediction="spam"}', values: 0+100x60 6060+60x29 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="spam",prediction="ham"}', values: 0+0x60 40+40x29 }
      - { series: 'driftline_labelled_predictions_total{pipeline="always-poor",label="x",prediction="x"}', values: 0+50x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="always-poor",label="x",prediction="y"}', values: 0+50x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="few-samples",label="x",prediction="x"}', values: 0+2x60 121+1x29 }
      - { series: 'driftline_labelled_predictions_total{pipeline="few-samples",label="x",prediction="y"}', values: 0+0x60 1+1x29 }
    alert_rule_test:
      - { alertname: DriftlineAccuracyFalling, eval_time: 60m }
      - alertname: DriftlineAccuracyFalling
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Accuracy is over 5 points below its usual level.
              description: bad was right on 80% of the samples of 10 minutes.
              runbook_url: docs/runbook.md#driftlineaccuracyfalling
      - { alertname: DriftlineRecallFalling, eval_time: 60m }
      - alertname: DriftlineRecallFalling
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, label: spam }
            exp_annotations:
              summary: A class's recall is over 10 points below its usual level.
              description: bad caught 60% of "spam" in 10 minutes.
              runbook_url: docs/runbook.md#driftlinerecallfalling
      - { alertname: DriftlineFalsePositivesRising, eval_time: 75m }

  - name: good events are flagged, and the budget names the benign class
    interval: 1m
    input_series:
      - { series: 'driftline_model_max_fpr{pipeline="bad",benign="fine"}', values: 0.01x90 }
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="0"}', values: 0+1x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="fine",prediction="fine"}', values: 0+99x60 6020+80x29 }
      - { series: 'driftline_labelled_predictions_total{pipeline="bad",label="fine",prediction="0"}', values: 0+1x60 80+20x29 }
      - { series: 'driftline_predictions_total{pipeline="few-samples",prediction="ham"}', values: 0+1x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="few-samples",label="ham",prediction="ham"}', values: 0+1x90 }
      - { series: 'driftline_labelled_predictions_total{pipeline="few-samples",label="ham",prediction="spam"}', values: 0+0x60 0.5+0.5x29 }
    alert_rule_test:
      - { alertname: DriftlineFalsePositivesRising, eval_time: 60m }
      - alertname: DriftlineFalsePositivesRising
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: Good events are flagged over twice as often as usual.
              description: bad flagged 20% of the benign samples of 10 minutes.
              runbook_url: docs/runbook.md#driftlinefalsepositivesrising
      - { alertname: DriftlineRecallFalling, eval_time: 75m }

  - name: the flagged share jumps up, with no labels
    interval: 1m
    input_series:
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="benign"}', values: 0+990x60 60300+900x29 }
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="phishing"}', values: 0+10x60 660+60x29 }
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="malware"}', values: 0+0x60 40+40x29 }
      - { series: 'driftline_predictions_total{pipeline="wobbling",prediction="ham"}', values: 0+600x60 36500+500x29 }
      - { series: 'driftline_predictions_total{pipeline="wobbling",prediction="spam"}', values: 0+400x60 24500+500x29 }
    alert_rule_test:
      - { alertname: DriftlineFlaggedShareJumped, eval_time: 60m }
      - alertname: DriftlineFlaggedShareJumped
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The share of flagged events is far from its usual level.
              description: bad flagged 10% of all events in 10 minutes.
              runbook_url: docs/runbook.md#driftlineflaggedsharejumped

  - name: the flagged share drops
    interval: 1m
    input_series:
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="ham"}', values: 0+600x60 36950+950x29 }
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="spam"}', values: 0+400x60 24050+50x29 }
      - { series: 'driftline_predictions_total{pipeline="quiet",prediction="ham"}', values: 0+6x60 370+10x29 }
      - { series: 'driftline_predictions_total{pipeline="quiet",prediction="spam"}', values: 0+4x60 240+0x29 }
    alert_rule_test:
      - { alertname: DriftlineFlaggedShareJumped, eval_time: 60m }
      - alertname: DriftlineFlaggedShareJumped
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The share of flagged events is far from its usual level.
              description: bad flagged 5% of all events in 10 minutes.
              runbook_url: docs/runbook.md#driftlineflaggedsharejumped

  - name: no class is known to be benign
    interval: 1m
    input_series:
      - { series: 'driftline_model_classes{pipeline="bad"}', values: 2x20 }
      - { series: 'driftline_predictions_total{pipeline="bad",prediction="fine"}', values: 0x20 }
      - { series: 'driftline_model_classes{pipeline="listed"}', values: 2x20 }
      - { series: 'driftline_predictions_total{pipeline="listed",prediction="ham"}', values: 0x20 }
      - { series: 'driftline_model_classes{pipeline="new"}', values: 1x20 }
    alert_rule_test:
      - { alertname: DriftlineBenignClassUnknown, eval_time: 10m }
      - alertname: DriftlineBenignClassUnknown
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The alerts on false positives and the flagged share are blind.
              description: None of the 2 classes of bad is known to be the benign one.
              runbook_url: docs/runbook.md#driftlinebenignclassunknown

  - name: a drift alarm, which every replica reports
    interval: 1m
    input_series:
      - { series: 'driftline_model_drift_alarms{pipeline="bad",instance="a"}', values: 4x9 5x10 }
      - { series: 'driftline_model_drift_alarms{pipeline="bad",instance="b"}', values: 4x9 5x10 }
      - { series: 'driftline_model_drift_alarms{pipeline="restarted",instance="c"}', values: 4x5 stale }
      - { series: 'driftline_model_drift_alarms{pipeline="restarted",instance="d"}', values: _x7 4x15 }
    alert_rule_test:
      - { alertname: DriftlineDrift, eval_time: 9m }
      - alertname: DriftlineDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The model's error rose, and it raised a drift alarm.
              description: 'Drift alarms of bad in 15 minutes: 1.'
              runbook_url: docs/runbook.md#driftlinedrift

  - name: the budget is exceeded
    interval: 1m
    input_series:
      - { series: 'driftline_model_max_fpr{pipeline="bad",benign="ham"}', values: 0.005x30 }
      - { series: 'driftline_model_false_positive_rate{pipeline="bad"}', values: 0.02x30 }
      - { series: 'driftline_model_threshold_ready{pipeline="bad"}', values: 1x30 }
      - { series: 'driftline_model_max_fpr{pipeline="wandering",benign="ham"}', values: 0.005x30 }
      - { series: 'driftline_model_false_positive_rate{pipeline="wandering"}', values: 0.007x30 }
      - { series: 'driftline_model_threshold_ready{pipeline="wandering"}', values: 1x30 }
    alert_rule_test:
      - { alertname: DriftlineBudgetExceeded, eval_time: 10m }
      - alertname: DriftlineBudgetExceeded
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: False positives are over 1.5 times their budget.
              description: bad flags 2% of recent benign samples.
              runbook_url: docs/runbook.md#driftlinebudgetexceeded

  - name: the budget is not backed
    interval: 1m
    input_series:
      - { series: 'driftline_model_max_fpr{pipeline="bad",benign="hma"}', values: 0.005x70 }
      - { series: 'driftline_model_threshold_ready{pipeline="bad"}', values: 0x70 }
      - { series: 'driftline_model_max_fpr{pipeline="new",benign="ham"}', values: 0.005x70 }
      - { series: 'driftline_model_threshold_ready{pipeline="new"}', values: 0x30 1x40 }
    alert_rule_test:
      - { alertname: DriftlineBudgetNotBacked, eval_time: 50m }
      - alertname: DriftlineBudgetNotBacked
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, benign: hma }
            exp_annotations:
              summary: Too few benign labels back the false-positive budget.
              description: bad has too few samples of "hma" to promise 0.5%.
              runbook_url: docs/runbook.md#driftlinebudgetnotbacked

  - name: labels stop
    interval: 1m
    input_series:
      - { series: 'driftline_events_total{pipeline="bad",outcome="predicted"}', values: 0+100x100 }
      - { series: 'driftline_labels_total{pipeline="bad",kind="sample"}', values: 0+10x20 200x80 }
      - { series: 'driftline_labels_total{pipeline="bad",kind="unusable"}', values: 0+10x100 }
      - { series: 'driftline_events_total{pipeline="never-labelled",outcome="predicted"}', values: 0+100x100 }
      - { series: 'driftline_labels_total{pipeline="never-labelled",kind="sample"}', values: 0x100 }
      - { series: 'driftline_events_total{pipeline="idle",outcome="predicted"}', values: 0+10x20 200x80 }
      - { series: 'driftline_labels_total{pipeline="idle",kind="sample"}', values: 0+10x20 200x80 }
    alert_rule_test:
      - { alertname: DriftlineLabelsStopped, eval_time: 70m }
      - alertname: DriftlineLabelsStopped
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Events arrive, but no labels.
              description: bad has read no label for an hour, after about 200 in the last day.
              runbook_url: docs/runbook.md#driftlinelabelsstopped

  - name: labels wait in the quarantine
    interval: 1m
    input_series:
      - { series: 'driftline_model_quarantined_labels{pipeline="bad",reason="burst"}', values: 0x4 75x20 }
      - { series: 'driftline_model_quarantined_labels{pipeline="swapped",reason="burst"}', values: 0x4 75x2 0x17 }
      - { series: 'driftline_model_quarantined_labels{pipeline="slip",reason="unknown_class"}', values: 1x25 }
      - { series: 'driftline_model_quarantined_labels{pipeline="paused",reason="paused"}', values: 300x25 }
      - { series: 'driftline_model_paused{pipeline="paused"}', values: 1x25 }
      - { series: 'driftline_model_quarantined_labels{pipeline="half-resumed",reason="paused"}', values: 3x25 }
      - { series: 'driftline_model_paused{pipeline="half-resumed"}', values: 1x4 0x20 }
    alert_rule_test:
      - { alertname: DriftlineLabelsQuarantined, eval_time: 12m }
      - alertname: DriftlineLabelsQuarantined
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, reason: burst }
            exp_annotations:
              summary: Labels are held back, and wait for a decision.
              description: bad holds 75 labels for the reason burst.
              runbook_url: docs/runbook.md#driftlinelabelsquarantined
          - exp_labels: { severity: warning, pipeline: half-resumed, reason: paused }
            exp_annotations:
              summary: Labels are held back, and wait for a decision.
              description: half-resumed holds 3 labels for the reason paused.
              runbook_url: docs/runbook.md#driftlinelabelsquarantined

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - { series: 'driftline_model_paused{pipeline="bad"}', values: 1x70 }
      - { series: 'driftline_model_quarantined_labels{pipeline="bad",reason="paused"}', values: 0x19 300x50 }
      - { series: 'driftline_model_paused{pipeline="resumed"}', values: 1x40 0x30 }
      - { series: 'driftline_model_quarantined_labels{pipeline="resumed",reason="paused"}', values: 0x19 300x20 0x30 }
    alert_rule_test:
      - { alertname: DriftlinePauseForgotten, eval_time: 55m }
      - alertname: DriftlinePauseForgotten
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Learning has been paused for an hour.
              description: bad is paused, and holds 300 labels.
              runbook_url: docs/runbook.md#driftlinepauseforgotten

  - name: late labels expire
    interval: 1m
    input_series:
      - { series: 'driftline_model_late_labels{pipeline="bad",state="waiting"}', values: 0+900x30 }
      - { series: 'driftline_model_late_labels{pipeline="bad",state="joined"}', values: 0+30x30 }
      - { series: 'driftline_model_late_labels{pipeline="bad",state="expired"}', values: 0+10x30 }
      - { series: 'driftline_model_late_labels{pipeline="rarely",state="joined"}', values: 0+1000x30 }
      - { series: 'driftline_model_late_labels{pipeline="rarely",state="expired"}', values: 0+10x30 }
    alert_rule_test:
      - { alertname: DriftlineLateLabelsExpiring, eval_time: 8m }
      - alertname: DriftlineLateLabelsExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Over 5% of late labels never meet their event.
              description: 25% of the late labels of bad expired in 30 minutes.
              runbook_url: docs/runbook.md#driftlinelatelabelsexpiring

  - name: the buffer is too small for the window
    interval: 1m
    input_series:
      - { series: 'driftline_model_label_window_seconds{pipeline="bad",instance="a"}', values: 3600x30 }
      - { series: 'driftline_label_buffer_window_seconds{pipeline="bad",instance="a"}', values: 600x30 }
      - { series: 'driftline_label_buffer_evictions_total{pipeline="bad",instance="a"}', values: 0+100x30 }
      - { series: 'driftline_model_label_window_seconds{pipeline="young",instance="b"}', values: 3600x30 }
      - { series: 'driftline_label_buffer_window_seconds{pipeline="young",instance="b"}', values: 0+60x30 }
      - { series: 'driftline_label_buffer_evictions_total{pipeline="young",instance="b"}', values: 0x30 }
      - { series: 'driftline_model_label_window_seconds{pipeline="roomy",instance="c"}', values: 3600x30 }
      - { series: 'driftline_label_buffer_window_seconds{pipeline="roomy",instance="c"}', values: 9000x30 }
      - { series: 'driftline_label_buffer_evictions_total{pipeline="roomy",instance="c"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: DriftlineLabelBufferShort, eval_time: 8m }
      - alertname: DriftlineLabelBufferShort
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, instance: a }
            exp_annotations:
              summary: The late-label buffer covers less than the label window.
              description: a of bad holds only 10m 0s of events.
              runbook_url: docs/runbook.md#driftlinelabelbuffershort

  - name: the snapshots are lost, so only running workers hold the model
    interval: 1m
    input_series:
      - { series: 'driftline_snapshot_missing{pipeline="bad"}', values: 0x4 1x10 }
      - { series: 'driftline_snapshot_missing{pipeline="made-again"}', values: 0x6 1 0x10 }
    alert_rule_test:
      - { alertname: DriftlineSnapshotMissing, eval_time: 4m }
      - alertname: DriftlineSnapshotMissing
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: bad }
            exp_annotations:
              summary: The snapshots are lost, so only running workers hold the model.
              description: bad reports snapshot_missing = 1. Do not stop its workers.
              runbook_url: docs/runbook.md#driftlinesnapshotmissing

  - name: workers of one pipeline read their input differently
    interval: 1m
    input_series:
      - { series: 'driftline_options_differ{pipeline="bad",flag="--field"}', values: 1x25 }
      - { series: 'driftline_options_differ{pipeline="rolling",flag="--field"}', values: 0x9 1x9 0x9 }
    alert_rule_test:
      - { alertname: DriftlineWorkersDiffer, eval_time: 10m }
      - alertname: DriftlineWorkersDiffer
        eval_time: 19m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, flag: --field }
            exp_annotations:
              summary: Workers of one pipeline read their input differently.
              description: The workers of bad have differed in --field for 15 minutes (options_differ = 1).
              runbook_url: docs/runbook.md#driftlineworkersdiffer

  - name: the model is unsure twice as often as usual
    interval: 1m
    input_series:
      - { series: 'driftline_confidence_bucket{pipeline="bad",le="0.9"}', values: 0+20x29 660+80x15 }
      - { series: 'driftline_confidence_count{pipeline="bad"}', values: 0+1000x45 }
      - { series: 'driftline_confidence_bucket{pipeline="always-unsure",le="0.9"}', values: 0+80x45 }
      - { series: 'driftline_confidence_count{pipeline="always-unsure"}', values: 0+1000x45 }
      - { series: 'driftline_confidence_bucket{pipeline="few",le="0.9"}', values: 0+1x29 33+4x15 }
      - { series: 'driftline_confidence_count{pipeline="few"}', values: 0+50x45 }
    alert_rule_test:
      - { alertname: DriftlineUncertaintyRising, eval_time: 29m }
      - alertname: DriftlineUncertaintyRising
        eval_time: 36m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The model is unsure twice as often as usual.
              description: bad was unsure of 8% of the events of 5 minutes.
              runbook_url: docs/runbook.md#driftlineuncertaintyrising

  - name: events hold more features than usual that the model has never learned
    interval: 1m
    input_series:
      - { series: 'driftline_unseen_features_total{pipeline="bad"}', values: 0+600x29 18600+1200x15 }
      - { series: 'driftline_sampled_features_total{pipeline="bad"}', values: 0+10000x45 }
      - { series: 'driftline_unseen_features_total{pipeline="wobbling"}', values: 0+600x29 18200+800x15 }
      - { series: 'driftline_sampled_features_total{pipeline="wobbling"}', values: 0+10000x45 }
    alert_rule_test:
      - { alertname: DriftlineUnseenFeaturesRising, eval_time: 29m }
      - alertname: DriftlineUnseenFeaturesRising
        eval_time: 37m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: Events hold more features than usual that the model has never learned.
              description: 12% of the features that bad met in 5 minutes were new to it.
              runbook_url: docs/runbook.md#driftlineunseenfeaturesrising

  - name: a large campaign of near-copies is being allowed
    interval: 1m
    input_series:
      - { series: 'driftline_campaign_allowed_events{pipeline="bad",instance="a"}', values: 20x4 150x10 }
      - { series: 'driftline_campaign_allowed_events{pipeline="bad",instance="b"}', values: 20x4 150x10 }
      - { series: 'driftline_campaign_allowed_events{pipeline="small",instance="c"}', values: 60x15 }
    alert_rule_test:
      - { alertname: DriftlineCampaignAllowed, eval_time: 4m }
      - alertname: DriftlineCampaignAllowed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: A large campaign of near-copies is being allowed.
              description: bad allowed about 300 near-copies within 10 minutes.
              runbook_url: docs/runbook.md#driftlinecampaignallowed

  - name: the labels that claim to be samples are none
    interval: 1m
    input_series:
      - { series: 'driftline_model_labels_biased{pipeline="bad"}', values: 0x4 1x20 }
      - { series: 'driftline_model_labels_biased{pipeline="briefly"}', values: 0x12 1x4 0x10 }
    alert_rule_test:
      - { alertname: DriftlineLabelsBiased, eval_time: 10m }
      - alertname: DriftlineLabelsBiased
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The labels that claim to be samples are none.
              description: bad keeps its labels out of its figures, budget and drift test (labels_biased = 1).
              runbook_url: docs/runbook.md#driftlinelabelsbiased

  - name: the model disagrees with far more labels than usual
    interval: 1m
    input_series:
      - { series: 'driftline_model_surprising_labels{pipeline="bad"}', values: 0+2x119 278+40x15 }
      - { series: 'driftline_model_compared_labels{pipeline="bad"}', values: 0+100x135 }
      - { series: 'driftline_model_surprising_labels{pipeline="corrections"}', values: 0+30x135 }
      - { series: 'driftline_model_compared_labels{pipeline="corrections"}', values: 0+100x135 }
      - { series: 'driftline_model_surprising_labels{pipeline="busier"}', values: 0+2x119 258+20x15 }
      - { series: 'driftline_model_compared_labels{pipeline="busier"}', values: 0+100x119 12900+1000x15 }
      - { series: 'driftline_model_surprising_labels{pipeline="few"}', values: 0+2x119 239+1x15 }
      - { series: 'driftline_model_compared_labels{pipeline="few"}', values: 0+100x119 11901+1x15 }
    alert_rule_test:
      - { alertname: DriftlineSurprisingLabels, eval_time: 119m }
      - alertname: DriftlineSurprisingLabels
        eval_time: 131m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad }
            exp_annotations:
              summary: The model disagrees with far more labels than usual.
              description: bad disagreed with 40% of the labels of 10 minutes.
              runbook_url: docs/runbook.md#driftlinesurprisinglabels

  - name: a rule surges, and a new one matches everything on a server
    interval: 1m
    input_series:
      - { series: 'driftline_actions_total{pipeline="bad",action="allow"}', values: 0+1000x50 }
      - { series: 'driftline_rule_matches_total{pipeline="bad",rule="feed",action="block"}', values: 0+5x30 230+80x19 }
      - { series: 'driftline_rule_matches_total{pipeline="bad",rule="ours",action="allow"}', values: 0+400x50 }
      - { series: 'driftline_rule_matches_total{pipeline="bad",rule="trial",action="shadow"}', values: 0x30 900+900x19 }
      - { series: 'driftline_rule_matches_total{pipeline="bad",rule="modest",action="block"}', values: _x30 0+50x19 }
      - { series: 'driftline_serve_predictions_total{pipeline="http",prediction="ham"}', values: 0+100x50 }
      - { series: 'driftline_serve_rule_matches_total{pipeline="http",rule="new",action="block"}', values: _x30 0+100x19 }
    alert_rule_test:
      - { alertname: DriftlineRuleSurge, eval_time: 29m }
      - alertname: DriftlineRuleSurge
        eval_time: 37m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, rule: feed, action: block }
            exp_annotations:
              summary: A rule matches far more events than usual.
              description: The rule feed of bad matches 8% of events.
              runbook_url: docs/runbook.md#driftlinerulesurge
          - exp_labels: { severity: warning, pipeline: http, rule: new, action: block }
            exp_annotations:
              summary: A rule matches far more events than usual.
              description: The rule new of http matches 100% of events.
              runbook_url: docs/runbook.md#driftlinerulesurge

  - name: a rule fails, and a list expires
    interval: 1m
    input_series:
      - { series: 'driftline_actions_total{pipeline="bad",action="allow"}', values: 0+1000x30 }
      - { series: 'driftline_rule_errors_total{pipeline="bad",rule="kids",action="block"}', values: 0x10 200+200x19 }
      - { series: 'driftline_rule_errors_total{pipeline="bad",rule="seldom",action="block"}', values: 0+2x30 }
      - { series: 'driftline_model_list_expired{pipeline="bad",list="feed"}', values: 0x10 1x19 }
    alert_rule_test:
      - { alertname: DriftlineRuleErrors, eval_time: 10m }
      - { alertname: DriftlineListExpired, eval_time: 10m }
      - alertname: DriftlineRuleErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, rule: kids }
            exp_annotations:
              summary: A rule fails on over 1% of events.
              description: The rule kids of bad fails on 20% of events.
              runbook_url: docs/runbook.md#driftlineruleerrors
      - alertname: DriftlineListExpired
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: bad, list: feed }
            exp_annotations:
              summary: An imported list has expired.
              description: The list feed of bad was not imported again in time (list_expired = 1).
              runbook_url: docs/runbook.md#driftlinelistexpired
