# promtool test rules monitoring/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  - name: a missed night, also after the metrics have vanished
    interval: 5m
    input_series:
      - {series: 'qe_last_success_timestamp_seconds{job="nightly"}', values: 0x24}
      - {series: 'qe_last_success_timestamp_seconds{job="punctual"}', values: 0x287 86400x60}
    alert_rule_test:
      - {alertname: QEDidNotRun, eval_time: 25h}
      - alertname: QEDidNotRun
        eval_time: 27h
        exp_alerts:
          - exp_labels: {job: nightly, severity: critical}
            exp_annotations: {summary: nightly last succeeded 1d 3h 0m 0s ago.}
      - alertname: QENoMetrics
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No forum-qe job has reported for over a day.}

  - name: one schedule behind a node_exporter stops, and another shrinks
    interval: 1h
    input_series:
      - {series: 'qe_last_success_timestamp_seconds{job="node",schedule="/de"}', values: 0x28}
      - {series: 'qe_last_success_timestamp_seconds{job="node",schedule="/fr"}', values: 0x23 86400x4}
      - {series: 'qe_run_volume_alert{job="node",schedule="/de"}', values: 0x28}
      - {series: 'qe_run_volume_alert{job="node",schedule="/fr"}', values: 0x23 1x4}
    alert_rule_test:
      - alertname: QEDidNotRun
        eval_time: 27h
        exp_alerts:
          - exp_labels: {job: node, schedule: /de, severity: critical}
            exp_annotations: {summary: /de last succeeded 1d 3h 0m 0s ago.}
      - alertname: QEVolumeFell
        eval_time: 27h
        exp_alerts:
          - exp_labels: {job: node, schedule: /fr, severity: warning}
            exp_annotations: {summary: The last run of /fr had far fewer rows than usual.}

  - name: a failed run, then a good one
    interval: 5m
    input_series:
      - {series: 'qe_run_success{job="nightly"}', values: 1 0 1x330}
    alert_rule_test:
      - alertname: QERunFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: nightly, severity: critical}
            exp_annotations: {summary: The last run of nightly failed. Its log gives the cause.}
      - {alertname: QERunFailed, eval_time: 10m}
      - {alertname: QENoMetrics, eval_time: 27h}

  - name: one engine drops sentences while another gets longer posts
    interval: 5m
    input_series:
      - {series: 'qe_run_rows{job="nightly",pair="en-fr",system="a",verdict="pass"}', values: 900x2}
      - {series: 'qe_run_rows{job="nightly",pair="en-fr",system="a",verdict="fail"}', values: 100x2}
      - {series: 'qe_run_flags{job="nightly",pair="en-fr",system="a",flag="omission"}', values: 80x2}
      - {series: 'qe_run_flags{job="nightly",pair="en-fr",system="a",flag="addition"}', values: 20x2}
      - {series: 'qe_drift_signal_z{job="nightly",pair="en-fr",system="a",signal="omission"}', values: 7x2}
      - {series: 'qe_drift_signal_z{job="nightly",pair="en-fr",system="a",signal="flagged"}', values: 6x2}
      - {series: 'qe_drift_alert{job="nightly",pair="en-fr",system="a",kind="quality"}', values: 1x2}
      - {series: 'qe_drift_alert{job="nightly",pair="en-fr",system="a",kind="traffic"}', values: 0x2}
      - {series: 'qe_drift_alert{job="nightly",pair="en-de",system="b",kind="quality"}', values: 0x2}
      - {series: 'qe_drift_alert{job="nightly",pair="en-de",system="b",kind="traffic"}', values: 1x2}
    alert_rule_test:
      - alertname: QEQualityFell
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: nightly, pair: en-fr, system: a, severity: critical}
            exp_annotations: {summary: "Translations got worse for en-fr, a. qe report shows how."}
      - alertname: QEFlagSpiked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: nightly, pair: en-fr, system: a, flag: omission, severity: warning}
            exp_annotations: {summary: "omission rose to 8% of posts for en-fr, a."}
      - alertname: QETrafficChanged
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: nightly, pair: en-de, system: b, severity: info}
            exp_annotations: {summary: "The source posts changed for en-de, b."}

  - name: many unscored rows, in a batch and in a stream, but not a handful
    interval: 5m
    input_series:
      - {series: 'qe_run_rows{job="nightly",pair="en-fr",system="a",verdict="pass"}', values: 700x12}
      - {series: 'qe_run_rows{job="nightly",pair="en-ja",system="a",verdict="unscored"}', values: 300x12}
      - {series: 'qe_run_rows{job="fine",pair="en-fr",system="a",verdict="pass"}', values: 950x12}
      - {series: 'qe_run_rows{job="fine",pair="en-fr",system="a",verdict="unscored"}', values: 50x12}
      - {series: 'qe_run_rows{job="tiny",pair="en-fr",system="a",verdict="unscored"}', values: 3x12}
      - {series: 'qe_stream_rows_total{job="live",pair="en-fr",system="a",verdict="pass"}', values: 0+50x12}
      - {series: 'qe_stream_rows_total{job="live",pair="en-fr",system="a",verdict="unscored"}', values: 0+50x12}
    alert_rule_test:
      - alertname: QEManyUnscored
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: nightly, severity: warning}
            exp_annotations: {summary: nightly left 30% of its rows unscored.}
          - exp_labels: {job: live, severity: warning}
            exp_annotations: {summary: live left 50% of its rows unscored.}

  - name: lag counts against the speed of the stream
    interval: 1m
    input_series:
      - {series: 'qe_stream_lag_messages{job="slow"}', values: 5000x20}
      - {series: 'qe_stream_rows_total{job="slow",pair="en-fr",system="a",verdict="pass"}', values: 0+60x20}
      - {series: 'qe_stream_lag_messages{job="fast"}', values: 5000x20}
      - {series: 'qe_stream_rows_total{job="fast",pair="en-fr",system="a",verdict="pass"}', values: 0+60000x20}
      - {series: 'qe_stream_lag_messages{job="stuck"}', values: 200x20}
    alert_rule_test:
      - {alertname: QEStreamLagging, eval_time: 5m}
      - alertname: QEStreamLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: slow, severity: warning}
            exp_annotations: {summary: 5k messages are waiting for slow.}
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations: {summary: 200 messages are waiting for stuck.}

  - name: lag is summed over Kafka partitions, and not over Redis consumers
    interval: 1m
    input_series:
      - {series: 'qe_stream_lag_messages{job="kafka",instance="a",partition="0"}', values: 400x20}
      - {series: 'qe_stream_lag_messages{job="kafka",instance="b",partition="1"}', values: 400x20}
      - {series: 'qe_stream_rows_total{job="kafka",instance="a"}', values: 0+60x20}
      - {series: 'qe_stream_rows_total{job="kafka",instance="b"}', values: 0+60x20}
      - {series: 'qe_stream_lag_messages{job="redis",instance="a"}', values: 400x20}
      - {series: 'qe_stream_lag_messages{job="redis",instance="b"}', values: 400x20}
      - {series: 'qe_stream_rows_total{job="redis",instance="a"}', values: 0+60x20}
      - {series: 'qe_stream_rows_total{job="redis",instance="b"}', values: 0+60x20}
    alert_rule_test:
      - alertname: QEStreamLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: kafka, severity: warning}
            exp_annotations: {summary: 800 messages are waiting for kafka.}

  - name: a loss alerts for an hour, also if it precedes the first scrape
    interval: 1m
    input_series:
      - {series: 'qe_stream_lost_messages_total{job="early"}', values: 900x90}
      - {series: 'qe_stream_lost_messages_total{job="late"}', values: 0x70 5x20}
      - {series: 'qe_stream_lost_messages_total{job="never"}', values: 0x90}
    alert_rule_test:
      - alertname: QEStreamLostMessages
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: early, severity: critical}
            exp_annotations: {summary: The broker removed messages before early scored them.}
      - alertname: QEStreamLostMessages
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: late, severity: critical}
            exp_annotations: {summary: The broker removed messages before late scored them.}

  - name: a stream is down when its last healthy consumer goes
    interval: 1m
    input_series:
      - {series: 'qe_stream_healthy{job="killed",instance="a"}', values: 1x5 stale}
      - {series: 'qe_stream_healthy{job="cut-off",instance="a"}', values: 1x5 0x20}
      - {series: 'qe_stream_healthy{job="replaced",instance="a"}', values: 1x5 stale}
      - {series: 'qe_stream_healthy{job="replaced",instance="b"}', values: 1x25}
    alert_rule_test:
      - {alertname: QEStreamDown, eval_time: 5m}
      - alertname: QEStreamDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: killed, severity: critical}
            exp_annotations: {summary: "killed has stopped, or has lost its queue."}
          - exp_labels: {job: cut-off, severity: critical}
            exp_annotations: {summary: "cut-off has stopped, or has lost its queue."}
