# Prometheus alert rules for Penstock. The thresholds are starting points.
groups:
  - name: penstock
    rules:
      - alert: PenstockWorkerDown
        expr: up{job="penstock"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer."
      - alert: PenstockConnectorFailed
        expr: kafka_connect_connector_status{status="failed"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.connector }} has failed. penstock status gives the cause."
      - alert: PenstockTaskFailed
        expr: kafka_connect_connector_task_status{status="failed"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} has failed. penstock status gives the cause."
      - alert: PenstockTaskKeepsFailing
        expr: increase(penstock_task_restarts_total[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} fails again and again."
      - alert: PenstockProblem
        expr: penstock_problem{connector!=""} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.connector }} has the problem {{ $labels.code }}. penstock status gives the cause and the remedy."
      - alert: PenstockClusterProblem
        expr: penstock_problem{connector=""} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The worker {{ $labels.instance }} reports {{ $labels.code }}. penstock status gives the remedy."
      - alert: PenstockSourceLagging
        expr: penstock_source_lag_seconds > 300 unless on (connector, task) penstock_task_activity{activity="paused"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind its source."
      - alert: PenstockSinkLagging
        expr: >-
          sum by (connector, task) (penstock_sink_lag_records{task!=""}) > 100000
          unless on (connector, task) penstock_task_activity{activity="paused"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} has {{ $value | humanize }} records to write."
      - alert: PenstockSinkBehind
        expr: >-
          penstock_sink_lag_seconds{task!=""} > 300
          unless on (connector, task) penstock_task_activity{activity="paused"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.connector }} has yet to write records that are {{ $value | humanizeDuration }} old."
      - alert: PenstockSlotRetainsWal
        expr: penstock_retained_wal_bytes > 10 * 1024 ^ 3
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The slot {{ $labels.slot }} of {{ $labels.connector }} keeps {{ $value | humanize1024 }}B of WAL."
      - alert: PenstockRecordsSkipped
        expr: increase(penstock_skipped_records_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.connector }} skips records under errors.tolerance=all."
      - alert: PenstockRebalanceStuck
        expr: kafka_connect_worker_rebalance_rebalancing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The worker {{ $labels.instance }} has been rebalancing for 10 minutes."
