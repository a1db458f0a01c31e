# The series that the alerts and the dashboard are built on. Each has a `pipeline` label.
groups:
  - name: driftline-recording
    rules:
      # WHICH CLASS IS BENIGN is defined here and nowhere else: the pipeline's --benign, or else
      # any class of this list. Add yours, in lower case.
      - record: driftline:benign
        expr: |
          group by (pipeline, label, prediction) (
            label_replace(
                label_replace(
                  driftline_model_benign or driftline_model_max_fpr,
                  "prediction", "$1", "benign", "(?s)(.*)"
                )
              or on (pipeline)
                driftline_predictions_total{prediction=~"benign|ham|legit|legitimate|good|clean|safe|ok|normal|0|false"},
              "label", "$1", "prediction", "(?s)(.*)"
            )
          )

      - record: driftline:ready_workers
        expr: sum by (pipeline) (driftline_ready)

      # In a rebalance, two workers may report one partition.
      - record: driftline:input_lag
        expr: sum by (pipeline) (max by (pipeline, topic, partition) (driftline_input_lag_records))

      - record: driftline:predictions:increase10m
        expr: sum by (pipeline, prediction) (increase(driftline_predictions_total[10m]))

      - record: driftline:flagged_share:10m
        expr: |
          1 - sum by (pipeline) (
                driftline:predictions:increase10m and on (pipeline, prediction) driftline:benign
              )
              / (sum by (pipeline) (driftline:predictions:increase10m) > 0)

      - record: driftline:confusion:increase10m
        expr: |
          sum by (pipeline, label, prediction) (increase(driftline_labelled_predictions_total[10m]))

      - record: driftline:samples:increase10m
        expr: sum by (pipeline, label) (driftline:confusion:increase10m)

      # PromQL cannot compare two labels, so this matches each label against itself as a prediction.
      # A label that is never predicted has no such series, and counts as 0.
      - record: driftline:right:increase10m
        expr: |
          sum by (pipeline, label) (
            driftline:confusion:increase10m
              and label_replace(driftline:samples:increase10m, "prediction", "$1", "label", "(?s)(.*)")
          )
          or 0 * driftline:samples:increase10m

      - record: driftline:accuracy:10m
        expr: |
          sum by (pipeline) (driftline:right:increase10m)
          / (sum by (pipeline) (driftline:samples:increase10m) > 0)

      - record: driftline:recall:10m
        expr: driftline:right:increase10m / (driftline:samples:increase10m > 0)

      - record: driftline:benign_samples:increase10m
        expr: |
          sum by (pipeline) (driftline:samples:increase10m and on (pipeline, label) driftline:benign)

      - record: driftline:false_positives:increase10m
        expr: |
          sum by (pipeline) (
            driftline:confusion:increase10m
              and on (pipeline, label) driftline:benign
              unless on (pipeline, prediction) driftline:benign
          )

      - record: driftline:false_positive_rate:10m
        expr: driftline:false_positives:increase10m / (driftline:benign_samples:increase10m > 0)

      # These two need no labels.
      - record: driftline:uncertain_share:5m
        expr: |
          sum by (pipeline) (increase(driftline_confidence_bucket{le="0.9"}[5m]))
          / (sum by (pipeline) (increase(driftline_confidence_count[5m])) > 0)

      - record: driftline:unseen_share:5m
        expr: |
          sum by (pipeline) (increase(driftline_unseen_features_total[5m]))
          / (sum by (pipeline) (increase(driftline_sampled_features_total[5m])) > 0)

      - record: driftline:surprising_labels:delta10m
        expr: max by (pipeline) (delta(driftline_model_surprising_labels[10m]))

      # The fold's counts are gauges that every replica shares: they are subtracted, never summed.
      - record: driftline:late_labels:delta30m
        expr: |
          max by (pipeline, state) (driftline_model_late_labels{state!="waiting"})
          - min by (pipeline, state) (min_over_time(driftline_model_late_labels[30m]))

      # Workers and servers together. An event that both score counts twice on either side.
      - record: driftline:scored:increase5m
        expr: |
          sum by (pipeline) (
            increase(driftline_actions_total[5m]) or increase(driftline_serve_predictions_total[5m])
          )

      - record: driftline:rule_matches:increase5m
        expr: |
          sum by (pipeline, rule, action) (
            increase(driftline_rule_matches_total[5m]) or increase(driftline_serve_rule_matches_total[5m])
          )

      - record: driftline:rule_share:5m
        expr: driftline:rule_matches:increase5m / on (pipeline) group_left () (driftline:scored:increase5m > 0)

  # What is usual for a pipeline: the six hours before the present ten minutes.
  - name: driftline-usual
    interval: 1m
    rules:
      - record: driftline:accuracy:usual
        expr: avg_over_time(driftline:accuracy:10m[6h] offset 10m)

      - record: driftline:recall:usual
        expr: avg_over_time(driftline:recall:10m[6h] offset 10m)

      - record: driftline:false_positive_rate:usual
        expr: avg_over_time(driftline:false_positive_rate:10m[6h] offset 10m)

      - record: driftline:flagged_share:usual
        expr: avg_over_time(driftline:flagged_share:10m[6h] offset 10m)

      # Ratios of counts, so that quiet hours weigh little. Each needs enough of them.
      - record: driftline:uncertain_share:usual
        expr: |
          sum by (pipeline) (increase(driftline_confidence_bucket{le="0.9"}[6h] offset 10m))
          / (sum by (pipeline) (increase(driftline_confidence_count[6h] offset 10m)) >= 500)

      - record: driftline:unseen_share:usual
        expr: |
          sum by (pipeline) (increase(driftline_unseen_features_total[6h] offset 10m))
          / (sum by (pipeline) (increase(driftline_sampled_features_total[6h] offset 10m)) >= 20000)

      - record: driftline:surprising_share:usual
        expr: |
          max by (pipeline) (delta(driftline_model_surprising_labels[6h] offset 10m))
          / (max by (pipeline) (delta(driftline_model_compared_labels[6h] offset 10m)) >= 500)

      # A new rule has no past, and passes for one that used to match 3%.
      - record: driftline:rule_share:usual
        expr: avg_over_time(driftline:rule_share:5m[6h] offset 10m) or 0 * driftline:rule_share:5m + 0.03
