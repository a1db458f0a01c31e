# critical: events go unscored or good ones are blocked, so wake someone. warning: it can wait.
# The rules need recording.yml, which also says which class is benign.
groups:
  - name: driftline-service
    rules:
      # A dead replica vanishes from DNS instead of showing up == 0, so this counts the living.
      - alert: DriftlineNoWorkers
        expr: |
          (max_over_time(driftline:ready_workers[6h]) unless driftline:ready_workers > 0)
          or on () 0 * absent(driftline:ready_workers)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready, so nothing is scored.
          description: '{{ or $labels.pipeline "Driftline" }} has no ready worker. It had up to {{ $value }} in the last 6 hours.'
          runbook_url: docs/runbook.md#driftlinenoworkers

      - alert: DriftlineWorkerNotReady
        expr: driftline_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A worker is alive but not ready.
          description: '{{ $labels.instance }} of {{ $labels.pipeline }} has reported ready = {{ $value }} for 5 minutes.'
          runbook_url: docs/runbook.md#driftlineworkernotready

      # A backlog that shrinks needs nobody.
      - alert: DriftlineLagGrowing
        expr: driftline:input_lag > 1000 and deriv(driftline:input_lag[10m]) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Events arrive faster than they are scored.
          description: '{{ $labels.pipeline }} is {{ $value | humanize }} records behind its input, and losing ground.'
          runbook_url: docs/runbook.md#driftlinelaggrowing

      - alert: DriftlineInputLost
        expr: sum by (pipeline) (increase(driftline_input_gap_records_total[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted events before they were scored.
          description: '{{ $labels.pipeline }} missed about {{ printf "%.0f" $value }} records in 30 minutes.'
          runbook_url: docs/runbook.md#driftlineinputlost

      # One failure leaves the window before the wait is over.
      - alert: DriftlineWritesFailing
        expr: sum by (pipeline, topic) (increase(driftline_write_failures_total[3m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Writes to Kafka keep failing.
          description: '{{ $labels.pipeline }} failed about {{ printf "%.0f" $value }} writes to {{ $labels.topic }} in 3 minutes.'
          runbook_url: docs/runbook.md#driftlinewritesfailing

      - alert: DriftlineDeadLetters
        expr: sum by (pipeline, reason) (increase(driftline_dead_letters_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Some records are no events, and were not scored.
          description: '{{ $labels.pipeline }} rejected about {{ printf "%.0f" $value }} records as {{ $labels.reason }} in 10 minutes.'
          runbook_url: docs/runbook.md#driftlinedeadletters

      - alert: DriftlineSnapshotMissing
        expr: max by (pipeline) (driftline_snapshot_missing) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The snapshots are lost, so only running workers hold the model.
          description: '{{ $labels.pipeline }} reports snapshot_missing = {{ $value }}. Do not stop its workers.'
          runbook_url: docs/runbook.md#driftlinesnapshotmissing

      # An idle model needs no new snapshot.
      - alert: DriftlineSnapshotStale
        expr: |
          min by (pipeline) (driftline_snapshot_age_seconds and driftline_snapshot_lag_records > 0) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The model has changed, but no snapshot is written.
          description: 'The newest snapshot of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} old.'
          runbook_url: docs/runbook.md#driftlinesnapshotstale

      # The wait leaves time to change one worker after another.
      - alert: DriftlineWorkersDiffer
        expr: max by (pipeline, flag) (driftline_options_differ) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Workers of one pipeline read their input differently.
          description: 'The workers of {{ $labels.pipeline }} have differed in {{ $labels.flag }} for 15 minutes (options_differ = {{ $value }}).'
          runbook_url: docs/runbook.md#driftlineworkersdiffer

      # Replicas are scraped at different moments, so each is held to where the leader was a minute ago.
      - alert: DriftlineReplicaBehind
        expr: |
          max by (pipeline) (driftline_model_version offset 1m)
            - on (pipeline) group_right driftline_model_version
          > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A worker scores with an older model than the others.
          description: '{{ $labels.instance }} of {{ $labels.pipeline }} is at least {{ $value }} versions behind.'
          runbook_url: docs/runbook.md#driftlinereplicabehind

      # Scrapes catch idle replicas at one version. Busy ones compare digests through the log.
      - alert: DriftlineReplicasDiffer
        expr: |
          max by (pipeline) (
            count by (pipeline, version) (
              count_values by (pipeline, version) ("digest",
                driftline_model_digest * on (pipeline, instance) group_left (version)
                  count_values by (pipeline, instance) ("version", driftline_model_version)
              )
            )
          ) > 1
          or sum by (pipeline) (increase(driftline_digest_mismatches_total[10m])) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Replicas at one version hold different models.
          description: '{{ $labels.pipeline }} has shown about {{ printf "%.0f" $value }} conflicting digests.'
          runbook_url: docs/runbook.md#driftlinereplicasdiffer

  # Each of these asks for enough samples that chance alone rarely trips it.
  - name: driftline-quality
    rules:
      - alert: DriftlineAccuracyFalling
        expr: |
          driftline:accuracy:10m < driftline:accuracy:usual - 0.05
            and sum by (pipeline) (driftline:samples:increase10m) >= 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Accuracy is over 5 points below its usual level.
          description: '{{ $labels.pipeline }} was right on {{ $value | humanizePercentage }} of the samples of 10 minutes.'
          runbook_url: docs/runbook.md#driftlineaccuracyfalling

      - alert: DriftlineRecallFalling
        expr: |
          driftline:recall:10m < driftline:recall:usual - 0.1
            and driftline:samples:increase10m >= 100
            unless on (pipeline, label) driftline:benign
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A class's recall is over 10 points below its usual level.
          description: '{{ $labels.pipeline }} caught {{ $value | humanizePercentage }} of {{ printf "%q" $labels.label }} in 10 minutes.'
          runbook_url: docs/runbook.md#driftlinerecallfalling

      - alert: DriftlineFalsePositivesRising
        expr: |
          driftline:false_positive_rate:10m > 2 * driftline:false_positive_rate:usual + 0.005
            and driftline:false_positives:increase10m >= 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Good events are flagged over twice as often as usual.
          description: '{{ $labels.pipeline }} flagged {{ $value | humanizePercentage }} of the benign samples of 10 minutes.'
          runbook_url: docs/runbook.md#driftlinefalsepositivesrising

      # A jump is half the usual share plus 2 points, or 20 points if that is less, either way.
      - alert: DriftlineFlaggedShareJumped
        expr: |
          driftline:flagged_share:10m
            and abs(driftline:flagged_share:10m - driftline:flagged_share:usual)
                > clamp_max(driftline:flagged_share:usual / 2 + 0.02, 0.2)
            and sum by (pipeline) (driftline:predictions:increase10m) >= 500
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The share of flagged events is far from its usual level.
          description: '{{ $labels.pipeline }} flagged {{ $value | humanizePercentage }} of all events in 10 minutes.'
          runbook_url: docs/runbook.md#driftlineflaggedsharejumped

      # This and the next two need no labels.
      - alert: DriftlineUncertaintyRising
        expr: |
          driftline:uncertain_share:5m > 2 * driftline:uncertain_share:usual + 0.005
            and sum by (pipeline) (increase(driftline_confidence_bucket{le="0.9"}[5m])) >= 25
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The model is unsure twice as often as usual.
          description: '{{ $labels.pipeline }} was unsure of {{ $value | humanizePercentage }} of the events of 5 minutes.'
          runbook_url: docs/runbook.md#driftlineuncertaintyrising

      - alert: DriftlineUnseenFeaturesRising
        expr: |
          driftline:unseen_share:5m > 1.3 * driftline:unseen_share:usual + 0.01
            and sum by (pipeline) (increase(driftline_sampled_features_total[5m])) >= 20000
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Events hold more features than usual that the model has never learned.
          description: '{{ $value | humanizePercentage }} of the features that {{ $labels.pipeline }} met in 5 minutes were new to it.'
          runbook_url: docs/runbook.md#driftlineunseenfeaturesrising

      - alert: DriftlineCampaignAllowed
        expr: sum by (pipeline) (driftline_campaign_allowed_events) >= 200
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A large campaign of near-copies is being allowed.
          description: '{{ $labels.pipeline }} allowed about {{ $value }} near-copies within 10 minutes.'
          runbook_url: docs/runbook.md#driftlinecampaignallowed

      - alert: DriftlineBenignClassUnknown
        expr: |
          max by (pipeline) (driftline_model_classes) >= 2 unless on (pipeline) driftline:benign
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The alerts on false positives and the flagged share are blind.
          description: 'None of the {{ $value }} classes of {{ $labels.pipeline }} is known to be the benign one.'
          runbook_url: docs/runbook.md#driftlinebenignclassunknown

      - alert: DriftlineDrift
        expr: |
          max by (pipeline) (driftline_model_drift_alarms)
            - min by (pipeline) (min_over_time(driftline_model_drift_alarms[15m]))
          > 0
        labels: { severity: warning }
        annotations:
          summary: The model's error rose, and it raised a drift alarm.
          description: 'Drift alarms of {{ $labels.pipeline }} in 15 minutes: {{ $value }}.'
          runbook_url: docs/runbook.md#driftlinedrift

      # The achieved rate rests on about 20 false positives, so it wanders by itself.
      - alert: DriftlineBudgetExceeded
        expr: |
          max by (pipeline) (driftline_model_false_positive_rate)
            > 1.5 * max by (pipeline) (driftline_model_max_fpr)
          and min by (pipeline) (driftline_model_threshold_ready) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: False positives are over 1.5 times their budget.
          description: '{{ $labels.pipeline }} flags {{ $value | humanizePercentage }} of recent benign samples.'
          runbook_url: docs/runbook.md#driftlinebudgetexceeded

      - alert: DriftlineBudgetNotBacked
        expr: |
          max by (pipeline, benign) (
            driftline_model_max_fpr and on (pipeline, instance) driftline_model_threshold_ready == 0
          )
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Too few benign labels back the false-positive budget.
          description: '{{ $labels.pipeline }} has too few samples of {{ printf "%q" $labels.benign }} to promise {{ $value | humanizePercentage }}.'
          runbook_url: docs/runbook.md#driftlinebudgetnotbacked

  - name: driftline-labels
    interval: 1m
    rules:
      # At 100 labels a day, an hour without any is already rare.
      - alert: DriftlineLabelsStopped
        expr: |
          sum by (pipeline) (increase(driftline_labels_total{kind!="unusable"}[1d])) >= 100
            and sum by (pipeline) (increase(driftline_labels_total{kind!="unusable"}[1h])) == 0
            and sum by (pipeline) (increase(driftline_events_total[1h])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Events arrive, but no labels.
          description: '{{ $labels.pipeline }} has read no label for an hour, after about {{ printf "%.0f" $value }} in the last day.'
          runbook_url: docs/runbook.md#driftlinelabelsstopped

      - alert: DriftlineLabelsBiased
        expr: max by (pipeline) (driftline_model_labels_biased) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The labels that claim to be samples are none.
          description: '{{ $labels.pipeline }} keeps its labels out of its figures, budget and drift test (labels_biased = {{ $value }}).'
          runbook_url: docs/runbook.md#driftlinelabelsbiased

      - alert: DriftlineSurprisingLabels
        expr: |
          (driftline:surprising_labels:delta10m >= 30)
            / max by (pipeline) (delta(driftline_model_compared_labels[10m]))
          > 3 * driftline:surprising_share:usual + 0.02
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The model disagrees with far more labels than usual.
          description: '{{ $labels.pipeline }} disagreed with {{ $value | humanizePercentage }} of the labels of 10 minutes.'
          runbook_url: docs/runbook.md#driftlinesurprisinglabels

      - alert: DriftlineLabelsQuarantined
        expr: |
          max by (pipeline, reason) (driftline_model_quarantined_labels{reason!="paused"}) >= 10
          or max by (pipeline, reason) (driftline_model_quarantined_labels{reason="paused"}) > 0
            and on (pipeline) max by (pipeline) (driftline_model_paused) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Labels are held back, and wait for a decision.
          description: '{{ $labels.pipeline }} holds {{ $value }} labels for the reason {{ $labels.reason }}.'
          runbook_url: docs/runbook.md#driftlinelabelsquarantined

      - alert: DriftlinePauseForgotten
        expr: |
          max by (pipeline) (driftline_model_quarantined_labels{reason="paused"})
          and max by (pipeline) (driftline_model_paused) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Learning has been paused for an hour.
          description: '{{ $labels.pipeline }} is paused, and holds {{ $value }} labels.'
          runbook_url: docs/runbook.md#driftlinepauseforgotten

      - alert: DriftlineLateLabelsExpiring
        expr: |
          sum by (pipeline) (driftline:late_labels:delta30m{state="expired"} >= 10)
            / sum by (pipeline) (driftline:late_labels:delta30m)
          > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of late labels never meet their event.
          description: '{{ $value | humanizePercentage }} of the late labels of {{ $labels.pipeline }} expired in 30 minutes.'
          runbook_url: docs/runbook.md#driftlinelatelabelsexpiring

      # A young buffer is short too, but evicts nothing.
      - alert: DriftlineLabelBufferShort
        expr: |
          driftline_label_buffer_window_seconds < driftline_model_label_window_seconds
            and increase(driftline_label_buffer_evictions_total[10m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The late-label buffer covers less than the label window.
          description: '{{ $labels.instance }} of {{ $labels.pipeline }} holds only {{ $value | humanizeDuration }} of events.'
          runbook_url: docs/runbook.md#driftlinelabelbuffershort

      - alert: DriftlineRuleSurge
        expr: |
          (
            driftline:rule_share:5m{action!="shadow"} > 3 * driftline:rule_share:usual + 0.01
            or driftline:rule_share:5m{action!="shadow"} > driftline:rule_share:usual + 0.25
          ) and driftline:rule_matches:increase5m >= 50
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A rule matches far more events than usual.
          description: 'The rule {{ $labels.rule }} of {{ $labels.pipeline }} matches {{ $value | humanizePercentage }} of events.'
          runbook_url: docs/runbook.md#driftlinerulesurge

      - alert: DriftlineRuleErrors
        expr: |
          (
            sum by (pipeline, rule) (
              increase(driftline_rule_errors_total[5m]) or increase(driftline_serve_rule_errors_total[5m])
            ) >= 5
          ) / on (pipeline) group_left driftline:scored:increase5m > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A rule fails on over 1% of events.
          description: 'The rule {{ $labels.rule }} of {{ $labels.pipeline }} fails on {{ $value | humanizePercentage }} of events.'
          runbook_url: docs/runbook.md#driftlineruleerrors

      - alert: DriftlineListExpired
        expr: max by (pipeline, list) (driftline_model_list_expired) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An imported list has expired.
          description: 'The list {{ $labels.list }} of {{ $labels.pipeline }} was not imported again in time (list_expired = {{ $value }}).'
          runbook_url: docs/runbook.md#driftlinelistexpired
