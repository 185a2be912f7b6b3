rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: only a busy source whose estimated F1 is under the target fires
    interval: 5m
    input_series:
      - {series: chartstream_target_f1, values: 0.75x30}
      - {series: 'chartstream_source_estimated_f1{source="pathology"}', values: 0.61x30}
      - {series: 'chartstream_source_notes_total{source="pathology"}', values: 0+60x30}
      - {series: 'chartstream_source_estimated_f1{source="rare"}', values: 0.61x30}
      - {series: 'chartstream_source_notes_total{source="rare"}', values: 0+1x30}
      - {series: 'chartstream_source_estimated_f1{source="ward"}', values: 0.8x30}
      - {series: 'chartstream_source_notes_total{source="ward"}', values: 0+60x30}
    alert_rule_test:
      - alertname: ChartstreamEstimatedF1Low
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, source: pathology}
            exp_annotations:
              summary: Estimated F1 on pathology is 0.61, under the target.
              action: Annotate that source's notes in the page's queue, then train and promote a bundle.

  - name: low coverage fires once there are enough notes to judge
    interval: 5m
    input_series:
      - {series: chartstream_covered_today_ratio, values: 0.4x40}
      - {series: chartstream_notes_total, values: 0+1x20 200+100x19}
    alert_rule_test:
      - {alertname: ChartstreamCoverageLow, eval_time: 90m}
      - alertname: ChartstreamCoverageLow
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Only 40% of today's notes are covered.
              action: Annotate the notes in the page's queue, then train and promote a bundle.

  - name: a low covered share raises nothing while estimated F1 reaches the target
    interval: 5m
    input_series:
      - {series: chartstream_covered_today_ratio, values: 0.4x40}
      - {series: chartstream_notes_total, values: 0+100x40}
      - {series: chartstream_estimated_f1, values: 0.86x40}
      - {series: chartstream_target_f1, values: 0.85x40}
      - {series: 'chartstream_cluster_covered_ratio{cluster="1"}', values: 0.4x40}
      - {series: 'chartstream_cluster_traffic_ratio{cluster="1"}', values: 0.5x40}
      - {series: 'chartstream_cluster_notes_total{cluster="1"}', values: 0+100x40}
      - {series: 'chartstream_cluster_estimated_f1{cluster="1"}', values: 0.86x40}
    alert_rule_test:
      - {alertname: ChartstreamCoverageLow, eval_time: 3h}
      - {alertname: ChartstreamClusterNotCovered, eval_time: 3h}

  - name: good coverage and a steady stream raise nothing
    interval: 5m
    input_series:
      - {series: chartstream_covered_today_ratio, values: 0.9x40}
      - {series: chartstream_notes_total, values: 0+100x40}
      - {series: 'chartstream_service_ready{service="tagger"}', values: 1x40}
      - {series: 'chartstream_service_lag_records{service="tagger"}', values: 20+1x40}
      - {series: 'chartstream_drift_events_total{kind="mix_shift"}', values: 3x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3h}

  - name: only a cluster that is both busy and uncovered fires
    interval: 5m
    input_series:
      - {series: 'chartstream_cluster_covered_ratio{cluster="1"}', values: 0.2x30}
      - {series: 'chartstream_cluster_traffic_ratio{cluster="1"}', values: 0.3x30}
      - {series: 'chartstream_cluster_notes_total{cluster="1"}', values: 0+60x30}
      - {series: 'chartstream_cluster_covered_ratio{cluster="2"}', values: 0.2x30}
      - {series: 'chartstream_cluster_traffic_ratio{cluster="2"}', values: 0.01x30}
      - {series: 'chartstream_cluster_notes_total{cluster="2"}', values: 0+60x30}
      - {series: 'chartstream_cluster_covered_ratio{cluster="3"}', values: 0.9x30}
      - {series: 'chartstream_cluster_traffic_ratio{cluster="3"}', values: 0.6x30}
      - {series: 'chartstream_cluster_notes_total{cluster="3"}', values: 0+60x30}
    alert_rule_test:
      - alertname: ChartstreamClusterNotCovered
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, cluster: "1"}
            exp_annotations:
              summary: Cluster 1 is busy, and only 20% covered.
              action: Distrust this cluster's entities until some of its notes are annotated and trained on.

  - name: the first drift event fires, and clears later
    interval: 5m
    input_series:
      - {series: 'chartstream_drift_events_total{kind="coverage_fall"}', values: 0x5 1x20}
    alert_rule_test:
      - {alertname: ChartstreamDrift, eval_time: 25m}
      - alertname: ChartstreamDrift
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, kind: coverage_fall}
            exp_annotations:
              summary: "The stream has drifted: coverage_fall."
              action: Read the event on the page, and ask the source that it names what has changed.
      - {alertname: ChartstreamDrift, eval_time: 90m}

  - name: growing lag fires, and a backfill that is draining does not
    interval: 1m
    input_series:
      - {series: 'chartstream_service_lag_records{service="tagger"}', values: 0+200x40}
      - {series: 'chartstream_service_lag_records{service="intake"}', values: 900000-5000x40}
    alert_rule_test:
      - alertname: ChartstreamLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, service: tagger}
            exp_annotations:
              summary: The tagger is 6000 records behind and is not catching up.
              action: Add workers, up to one a partition, or give the monitor a faster core. Unread notes expire.

  - name: expired records fire until they are dismissed
    interval: 5m
    input_series:
      - {series: 'chartstream_service_expired_records{service="intake"}', values: 0x5 50x20 0x5}
    alert_rule_test:
      - {alertname: ChartstreamRecordsExpired, eval_time: 25m}
      - alertname: ChartstreamRecordsExpired
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: critical, service: intake}
            exp_annotations:
              summary: 50 records expired before the intake read them.
              action: Resend those notes, then run `chartstream dead-letters --reason expired --replay`.
      - {alertname: ChartstreamRecordsExpired, eval_time: 145m}

  - name: the first dead letter fires, and so do later ones
    interval: 5m
    input_series:
      - {series: 'chartstream_dead_letters_total{service="intake", reason="no_text"}', values: _x12 1x23 5x12}
    alert_rule_test:
      - alertname: ChartstreamDeadLettersRising
        eval_time: 65m
        exp_alerts: &dead_letters
          - exp_labels: {severity: warning, service: intake, reason: no_text}
            exp_annotations:
              summary: "The intake is setting records aside: no_text."
              action: List them with `chartstream dead-letters`, fix the cause, then replay them.
      - {alertname: ChartstreamDeadLettersRising, eval_time: 2h}
      - {alertname: ChartstreamDeadLettersRising, eval_time: 185m, exp_alerts: *dead_letters}

  - name: a feed that stops on its first day fires
    interval: 5m
    input_series:
      - {series: 'chartstream_source_notes_total{source="ward"}', values: 0+10x12 120x48}
      - {series: 'chartstream_source_last_note_timestamp_seconds{source="ward"}', values: 0+300x12 3600x48}
    alert_rule_test:
      - {alertname: ChartstreamFeedSilent, eval_time: 2h}
      - alertname: ChartstreamFeedSilent
        eval_time: 4h
        exp_alerts: &silent_ward
          - exp_labels: {severity: critical, source: ward}
            exp_annotations:
              summary: ward has sent no note for two hours.
              action: Check that feed's interface engine, and whether its messages are becoming dead letters.

  # Both send for eight hours on the first day. On the second, only the clinic sends again.
  - name: a feed that is closed at night fires only in its usual hours
    interval: 5m
    input_series:
      - {series: 'chartstream_source_notes_total{source="ward"}', values: 0+10x96 960x480}
      - {series: 'chartstream_source_last_note_timestamp_seconds{source="ward"}', values: 0+300x96 28800x480}
      - {series: 'chartstream_source_notes_total{source="clinic"}', values: 0+10x96 960x190 960+10x96 1920x192}
      - series: 'chartstream_source_last_note_timestamp_seconds{source="clinic"}'
        values: 0+300x96 28800x190 86400+300x96 115200x192
    alert_rule_test:
      - {alertname: ChartstreamFeedSilent, eval_time: 28h, exp_alerts: *silent_ward}
      - {alertname: ChartstreamFeedSilent, eval_time: 42h}

  - name: a service that stays unready fires, and a rebalance does not
    interval: 1m
    input_series:
      - {series: 'chartstream_service_ready{service="tagger"}', values: 1x5 0x20}
      - {series: 'chartstream_service_ready{service="intake"}', values: 1x19 0 1x5}
    alert_rule_test:
      - alertname: ChartstreamServiceNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, service: tagger}
            exp_annotations:
              summary: The tagger does not hold its partitions.
              action: Read that service's log. If every service is named, check the broker.

  - name: a monitor that goes away fires
    interval: 1m
    input_series:
      - {series: chartstream_notes_total, values: 0+5x10 stale}
    alert_rule_test:
      - {alertname: ChartstreamMonitorAbsent, eval_time: 10m}
      - alertname: ChartstreamMonitorAbsent
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The monitor cannot be scraped, so no alert on coverage, drift, lag or feeds can fire.
              action: Read the monitor's log, and check the token that Prometheus sends. Tagging goes on without it.
