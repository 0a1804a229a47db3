# For `promtool test rules`. Each case has a series that must fire and one that must not.
rule_files:
- ../../charts/workqueue-operator/monitoring/alerts.yaml
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="workqueue-operator", pod="leader"}', values: 1x10 0x10}
  - {series: 'up{job="workqueue-operator", pod="standby"}', values: 0x20}
  alert_rule_test:
  - {alertname: WorkQueueOperatorDown, eval_time: 10m}
  - alertname: WorkQueueOperatorDown
    eval_time: 17m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No WorkQueue operator is running, so workers are not scaled and failed messages are not retried.

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="cut-off", type="Ready"}', values: 0x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="cut-off", type="BrokerReachable"}', values: 0x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="blip", type="Ready"}', values: 1 0 1x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="blip", type="BrokerReachable"}', values: 1 1 0 1x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="trial", type="Ready"}', values: 0x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="trial", type="BrokerReachable"}', values: 0x20}
  - {series: 'workqueue_operator_suspended{namespace="a", workqueue="trial"}', values: 1x20}
  alert_rule_test:
  - {alertname: WorkQueueNotReady, eval_time: 9m}
  - alertname: WorkQueueNotReady
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: cut-off}
      exp_annotations: {summary: a/cut-off is not ready. Its conditions say why.}
  - alertname: WorkQueueBrokerUnreachable
    eval_time: 2m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: a, workqueue: cut-off}
      exp_annotations: {summary: "a/cut-off cannot read its RabbitMQ broker, so its workers are not autoscaled."}

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_expected_wait_seconds{namespace="a", workqueue="full"}', values: 60x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="full"}', values: 5x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="full", state="desired"}', values: 20x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="full", state="max"}', values: 20x20}
  - {series: 'workqueue_operator_expected_wait_seconds{namespace="a", workqueue="growing"}', values: 60x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="growing"}', values: 5x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="growing", state="desired"}', values: 10x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="growing", state="max"}', values: 20x20}
  alert_rule_test:
  - alertname: WorkQueueBehindAtMaxReplicas
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: full}
      exp_annotations: {summary: "a/full misses its targetWait, and is already at maxReplicas."}

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="stuck", state="ready"}', values: 3x20}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="stuck", state="unacked"}', values: 0x20}
  - {series: 'workqueue_operator_consumers{namespace="a", workqueue="stuck"}', values: 0x20}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="polled", state="ready"}', values: 3x20}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="polled", state="unacked"}', values: 1x20}
  - {series: 'workqueue_operator_consumers{namespace="a", workqueue="polled"}', values: 0x20}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="paused", state="ready"}', values: 3x20}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="paused", state="unacked"}', values: 0x20}
  - {series: 'workqueue_operator_consumers{namespace="a", workqueue="paused"}', values: 0x20}
  - {series: 'workqueue_operator_paused{namespace="a", workqueue="paused"}', values: 1x20}
  alert_rule_test:
  - alertname: WorkQueueNotConsumed
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: stuck}
      exp_annotations: {summary: a/stuck has messages waiting and no worker takes them.}

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="failing", state="dead"}', values: 0x10 2x30}
  - {series: 'workqueue_operator_messages{namespace="a", workqueue="old-failures", state="dead"}', values: 7x40}
  alert_rule_test:
  - alertname: WorkQueueMessagesDying
    eval_time: 12m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: failing}
      exp_annotations: {summary: a/failing has new messages in its dead-letter queue.}
  - {alertname: WorkQueueMessagesDying, eval_time: 30m}

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="stuck", type="Flowing"}', values: 0x20}
  - {series: 'workqueue_operator_condition{namespace="a", workqueue="paused", type="Flowing"}', values: 0x20}
  - {series: 'workqueue_operator_paused{namespace="a", workqueue="paused"}', values: 1x20}
  - {series: 'workqueue_operator_jobs_total{namespace="a", workqueue="failing", result="failed"}', values: 0+9x20}
  - {series: 'workqueue_operator_jobs_total{namespace="a", workqueue="failing", result="done"}', values: 0+1x20}
  - {series: 'workqueue_operator_jobs_total{namespace="a", workqueue="fine", result="failed"}', values: 0+1x20}
  - {series: 'workqueue_operator_jobs_total{namespace="a", workqueue="fine", result="done"}', values: 0+9x20}
  - {series: 'workqueue_operator_wait_p95_seconds{namespace="a", workqueue="late"}', values: 30x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="late"}', values: 10x20}
  - {series: 'workqueue_operator_wait_p95_seconds{namespace="a", workqueue="fine"}', values: 9x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="fine"}', values: 10x20}
  alert_rule_test:
  - alertname: WorkQueueStuck
    eval_time: 4m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: a, workqueue: stuck}
      exp_annotations: {summary: "a/stuck is not processing messages. Its Flowing condition says why."}
  - alertname: WorkQueueJobsFailing
    eval_time: 12m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: failing}
      exp_annotations: {summary: "a/failing has more jobs that fail than jobs that succeed."}
  - alertname: WorkQueueWaitOverTarget
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: late}
      exp_annotations: {summary: "a/late misses its targetWait. Run kubectl workqueue why to see the cause."}

# With extraQueues, a long wait on a relaxed queue is no miss, and a short one on an urgent queue is.
- interval: 1m
  input_series:
  - {series: 'workqueue_operator_wait_p95_seconds{namespace="a", workqueue="bulk"}', values: 200x20}
  - {series: 'workqueue_operator_expected_wait_seconds{namespace="a", workqueue="bulk"}', values: 200x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="bulk"}', values: 10x20}
  - {series: 'workqueue_operator_queue_wait_p95_seconds{namespace="a", workqueue="bulk", queue="low"}', values: 200x20}
  - {series: 'workqueue_operator_queue_target_wait_seconds{namespace="a", workqueue="bulk", queue="low"}', values: 300x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="bulk", state="desired"}', values: 2x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="bulk", state="max"}', values: 2x20}
  - {series: 'workqueue_operator_wait_p95_seconds{namespace="a", workqueue="urgent"}', values: 8x20}
  - {series: 'workqueue_operator_expected_wait_seconds{namespace="a", workqueue="urgent"}', values: 8x20}
  - {series: 'workqueue_operator_target_wait_seconds{namespace="a", workqueue="urgent"}', values: 10x20}
  - {series: 'workqueue_operator_queue_wait_p95_seconds{namespace="a", workqueue="urgent", queue="high"}', values: 8x20}
  - {series: 'workqueue_operator_queue_target_wait_seconds{namespace="a", workqueue="urgent", queue="high"}', values: 2x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="urgent", state="desired"}', values: 2x20}
  - {series: 'workqueue_operator_replicas{namespace="a", workqueue="urgent", state="max"}', values: 2x20}
  alert_rule_test:
  - alertname: WorkQueueWaitOverTarget
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: urgent, queue: high}
      exp_annotations: {summary: "a/urgent misses its targetWait for high. Run kubectl workqueue why to see the cause."}
  - alertname: WorkQueueBehindAtMaxReplicas
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: urgent}
      exp_annotations: {summary: "a/urgent misses its targetWait, and is already at maxReplicas."}

- interval: 1m
  input_series:
  - {series: 'workqueue_operator_rollout_halted{namespace="a", workqueue="bad"}', values: 0 1x5}
  - {series: 'workqueue_operator_rollout_halted{namespace="a", workqueue="good"}', values: 0x6}
  alert_rule_test:
  - alertname: WorkQueueRolloutHalted
    eval_time: 2m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, workqueue: bad}
      exp_annotations: {summary: a/bad has halted the rollout of a bad release. Run kubectl workqueue why to see how to roll it back.}
