# Prometheus rules for forum-qe. Add this file to `rule_files`; docs/monitoring.md explains each alert.
groups:
  - name: forum-qe
    rules:
      # "Recent" is the last run of a batch job and the last hour of a stream, so one query serves both.
      - record: verdict:qe_rows:recent
        expr: sum by (job, schedule, pair, system, verdict) (qe_run_rows or increase(qe_stream_rows_total[1h]))
      - record: flag:qe_rows:recent_ratio
        expr: |
          sum by (job, schedule, pair, system, flag) (qe_run_flags or increase(qe_stream_flags_total[1h]))
            / ignoring (flag) group_left ()
          (sum without (verdict) (verdict:qe_rows:recent) > 0)
      - record: le:qe_score_bucket:recent
        expr: sum by (job, schedule, pair, system, le) (qe_run_score_bucket or increase(qe_stream_score_bucket[1h]))
      - record: system:qe_score:recent_mean
        expr: |
          sum by (job, schedule, pair, system) (qe_run_score_sum or increase(qe_stream_score_sum[1h]))
            / ignoring (le) (le:qe_score_bucket:recent{le="+Inf"} > 0)

      # Looking back keeps this alive when the metrics vanish, as they do when a Pushgateway restarts.
      - alert: QEDidNotRun
        expr: time() - max by (job, schedule) (max_over_time(qe_last_success_timestamp_seconds[7d])) > 26 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.schedule $labels.job }} last succeeded {{ $value | humanizeDuration }} ago."

      - alert: QERunFailed
        expr: min by (job, schedule) (qe_run_success) == 0
        labels: {severity: critical}
        annotations:
          summary: "The last run of {{ or $labels.schedule $labels.job }} failed. Its log gives the cause."

      - alert: QEVolumeFell
        expr: max by (job, schedule) (qe_run_volume_alert) == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ or $labels.schedule $labels.job }} had far fewer rows than usual."

      - alert: QENoMetrics
        expr: absent(qe_run_success) and absent(qe_stream_healthy)
        for: 26h
        labels: {severity: critical}
        annotations:
          summary: No forum-qe job has reported for over a day.

      - alert: QEQualityFell
        expr: max by (job, schedule, pair, system) (qe_drift_alert{kind="quality"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "Translations got worse for {{ $labels.pair }}, {{ $labels.system }}. qe report shows how."

      - alert: QEFlagSpiked
        expr: |
          flag:qe_rows:recent_ratio
            and on (job, schedule, pair, system, flag)
          label_replace(qe_drift_signal_z, "flag", "$1", "signal", "(.*)")
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.flag }} rose to {{ $value | humanizePercentage }} of posts
            for {{ $labels.pair }}, {{ $labels.system }}.

      - alert: QETrafficChanged
        expr: max by (job, schedule, pair, system) (qe_drift_alert{kind="traffic"}) == 1
        labels: {severity: info}
        annotations:
          summary: "The source posts changed for {{ $labels.pair }}, {{ $labels.system }}."

      - alert: QEManyUnscored
        expr: |
          sum by (job, schedule) (verdict:qe_rows:recent{verdict="unscored"})
            / (sum by (job, schedule) (verdict:qe_rows:recent) >= 50) > 0.1
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.schedule $labels.job }} left {{ $value | humanizePercentage }} of its rows unscored."

      # More is waiting than five minutes of work would clear.
      # Redis consumers each report the whole group's lag. Kafka consumers report their own partitions.
      - alert: QEStreamLagging
        expr: |
          sum by (job) (max by (job, partition) (qe_stream_lag_messages)) > 100
            unless
          sum by (job) (max by (job, partition) (qe_stream_lag_messages))
            <= 300 * sum by (job) (rate(qe_stream_rows_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} messages are waiting for {{ $labels.job }}."

      # increase() misses a loss that a consumer finds before its first scrape.
      - alert: QEStreamLostMessages
        expr: |
          group by (job) (
            increase(qe_stream_lost_messages_total[1h]) > 0
              or (qe_stream_lost_messages_total > 0 unless qe_stream_lost_messages_total offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: "The broker removed messages before {{ $labels.job }} scored them."

      # No consumer is healthy, and one existed within the week.
      - alert: QEStreamDown
        expr: |
          group by (job) (last_over_time(qe_stream_healthy[7d]))
            unless
          group by (job) (qe_stream_healthy == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has stopped, or has lost its queue."
