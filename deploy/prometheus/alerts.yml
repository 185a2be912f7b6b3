# Tested by: promtool test rules deploy/prometheus/alerts.test.yml
groups:
  - name: chartstream-coverage
    rules:
      - alert: ChartstreamEstimatedF1Low
        expr: |
          max by (source) (chartstream_source_estimated_f1) < on () group_left max(chartstream_target_f1)
          and sum by (source) (increase(chartstream_source_notes_total[1d])) >= 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Estimated F1 on {{ $labels.source }} is {{ $value | printf "%.2f" }}, under the target.'
          action: Annotate that source's notes in the page's queue, then train and promote a bundle.

      - alert: ChartstreamCoverageLow
        expr: |
          max(chartstream_covered_today_ratio) < 0.7
          and sum(increase(chartstream_notes_total[1d])) >= 100
          unless max(chartstream_estimated_f1) >= max(chartstream_target_f1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of today's notes are covered."
          action: Annotate the notes in the page's queue, then train and promote a bundle.

      - alert: ChartstreamClusterNotCovered
        expr: |
          max by (cluster) (chartstream_cluster_covered_ratio) < 0.5
          and max by (cluster) (chartstream_cluster_traffic_ratio) > 0.05
          and sum by (cluster) (increase(chartstream_cluster_notes_total[1d])) >= 50
          unless max by (cluster) (chartstream_cluster_estimated_f1) >= scalar(max(chartstream_target_f1))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster }} is busy, and only {{ $value | humanizePercentage }} covered."
          action: Distrust this cluster's entities until some of its notes are annotated and trained on.

      - alert: ChartstreamDrift
        expr: sum by (kind) (increase(chartstream_drift_events_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The stream has drifted: {{ $labels.kind }}."
          action: Read the event on the page, and ask the source that it names what has changed.

  - name: chartstream-pipeline
    rules:
      - alert: ChartstreamLagGrowing
        expr: |
          max by (service) (chartstream_service_lag_records) > 1000
          and max by (service) (deriv(chartstream_service_lag_records[10m])) >= 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.service }} is {{ $value }} records behind and is not catching up."
          action: Add workers, up to one a partition, or give the monitor a faster core. Unread notes expire.

      - alert: ChartstreamRecordsExpired
        expr: max by (service) (chartstream_service_expired_records) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} records expired before the {{ $labels.service }} read them."
          action: Resend those notes, then run `chartstream dead-letters --reason expired --replay`.

      # A reason's series is born above 0, which increase() cannot see, so a new series counts too.
      - alert: ChartstreamDeadLettersRising
        expr: |
          sum by (service, reason) (increase(chartstream_dead_letters_total[30m])) > 0
          or sum by (service, reason) (
            chartstream_dead_letters_total unless last_over_time(chartstream_dead_letters_total[1d] offset 30m)
          )
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} is setting records aside: {{ $labels.reason }}."
          action: List them with `chartstream dead-letters`, fix the cause, then replay them.

      # Silence matters only when the source is usually busy: in these hours last week, or failing so much
      # history in these hours yesterday, or failing that since it began. Nights and weekends stay quiet.
      - alert: ChartstreamFeedSilent
        expr: |
          time() - max by (source) (chartstream_source_last_note_timestamp_seconds{source!="(other)"}) > 2 * 3600
          and (
            sum by (source) (increase(chartstream_source_notes_total[2h] offset 1w))
            or sum by (source) (increase(chartstream_source_notes_total[2h] offset 1d))
            or sum by (source) (increase(chartstream_source_notes_total[1d]))
          ) >= 10
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} has sent no note for two hours."
          action: Check that feed's interface engine, and whether its messages are becoming dead letters.

      - alert: ChartstreamServiceNotReady
        expr: max by (service) (chartstream_service_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.service }} does not hold its partitions."
          action: Read that service's log. If every service is named, check the broker.

      - alert: ChartstreamMonitorAbsent
        expr: absent(chartstream_notes_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot be scraped, so no alert on coverage, drift, lag or feeds can fire.
          action: Read the monitor's log, and check the token that Prometheus sends. Tagging goes on without it.
