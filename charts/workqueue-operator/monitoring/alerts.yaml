groups:
- name: workqueue-operator
  rules:
  - alert: WorkQueueOperatorDown
    expr: absent(up{job="workqueue-operator"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No WorkQueue operator is running, so workers are not scaled and failed messages are not retried.
  - alert: WorkQueueNotReady
    # No alert fires for a suspended WorkQueue, which may be a trial.
    expr: |
      max by (namespace, workqueue) (workqueue_operator_condition{type="Ready"}) == 0
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} is not ready. Its conditions say why."
  - alert: WorkQueueBrokerUnreachable
    expr: |
      max by (namespace, workqueue) (workqueue_operator_condition{type="BrokerReachable"}) == 0
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} cannot read its RabbitMQ broker, so its workers are not autoscaled."
  - alert: WorkQueueStuck
    expr: |
      max by (namespace, workqueue) (workqueue_operator_condition{type="Flowing"}) == 0
      unless on (namespace, workqueue) workqueue_operator_condition{type="BrokerReachable"} == 0
      unless on (namespace, workqueue) workqueue_operator_paused == 1
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} is not processing messages. Its Flowing condition says why."
  - alert: WorkQueueJobsFailing
    expr: |
      sum by (namespace, workqueue) (rate(workqueue_operator_jobs_total{result="failed"}[5m]))
      > sum by (namespace, workqueue) (rate(workqueue_operator_jobs_total{result="done"}[5m]))
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} has more jobs that fail than jobs that succeed."
  - alert: WorkQueueRolloutHalted
    expr: max by (namespace, workqueue) (workqueue_operator_rollout_halted) == 1
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} has halted the rollout of a bad release. Run kubectl workqueue why to see how to roll it back."
  - alert: WorkQueueWaitOverTarget
    # With extraQueues, each queue is judged by its own target.
    expr: |
      (
        max by (namespace, workqueue, queue)
        (workqueue_operator_queue_wait_p95_seconds > 1.15 * workqueue_operator_queue_target_wait_seconds + 1)
        or
        max by (namespace, workqueue) (workqueue_operator_wait_p95_seconds > 1.15 * workqueue_operator_target_wait_seconds + 1)
        unless on (namespace, workqueue) workqueue_operator_queue_target_wait_seconds
      )
      unless on (namespace, workqueue) workqueue_operator_paused == 1
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} misses its targetWait{{ with $labels.queue }} for {{ . }}{{ end }}. Run kubectl workqueue why to see the cause."
  - alert: WorkQueueBehindAtMaxReplicas
    expr: |
      (
        max by (namespace, workqueue) (workqueue_operator_queue_wait_p95_seconds > workqueue_operator_queue_target_wait_seconds)
        or
        max by (namespace, workqueue) (workqueue_operator_expected_wait_seconds > workqueue_operator_target_wait_seconds)
        unless on (namespace, workqueue) workqueue_operator_queue_target_wait_seconds
      )
      and on (namespace, workqueue)
      (workqueue_operator_replicas{state="desired"} >= ignoring (state) workqueue_operator_replicas{state="max"})
      unless on (namespace, workqueue) workqueue_operator_paused == 1
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} misses its targetWait, and is already at maxReplicas."
  - alert: WorkQueueNotConsumed
    # A worker that polls, or waits for the rate limit, has no consumer, but it holds messages or ends jobs.
    expr: |
      max by (namespace, workqueue) (workqueue_operator_messages{state="ready"}) > 0
      and on (namespace, workqueue) workqueue_operator_messages{state="unacked"} == 0
      and on (namespace, workqueue) workqueue_operator_consumers == 0
      unless on (namespace, workqueue) increase(workqueue_operator_jobs_total[10m]) > 0
      unless on (namespace, workqueue) workqueue_operator_paused == 1
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} has messages waiting and no worker takes them."
  - alert: WorkQueueMessagesDying
    expr: |
      delta((max by (namespace, workqueue) (workqueue_operator_messages{state="dead"}))[15m:1m]) > 0
      unless on (namespace, workqueue) workqueue_operator_suspended == 1
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.workqueue }} has new messages in its dead-letter queue."
