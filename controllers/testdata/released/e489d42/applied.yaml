# What a user applied, beside a Deployment for each targetRef. stored.yaml is what the release made of it.
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue:
    type: Quorum
    ackTimeout: 2h
    bindings: [{exchange: amq.topic, routingKey: "tasks.#"}]
  failures: {retryDelays: [4s, 1h], deliveryLimit: 7}
  workers:
    targetRef: {name: worker}
    prefetch: 2
    drainTimeout: 10m
    sidecar: {port: 5673}
    env: [{name: BROKER, value: $(WORKQUEUE_URL)}]
  scaling: {minReplicas: 1, maxReplicas: 4, targetWait: 2s}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: plain}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue:
    type: Classic
    maxLength: 1000
    messageTTL: 24h
    arguments: {x-max-priority: 5}
    deletionPolicy: Delete
  workers: {targetRef: {name: plain}, concurrency: 3, drainTimeout: 2m}
  scaling: {minReplicas: 1, maxReplicas: 4, messagesPerPod: 10, extraQueues: [{name: discarding}]}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: discarding}
spec:
  broker: {secretRef: {name: rabbitmq}}
  failures: {action: Discard}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: handled}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue: {type: Quorum}
  failures: {breaker: {consecutiveFailures: 3, probeInterval: 10s}}
  workers:
    targetRef: {name: handled}
    concurrency: 4
    jobsPerPod: 100
    paused: true
    rateLimit: {jobs: 30, per: 1m}
    handler: {http: {port: 8080, path: /jobs}, timeout: 5m}
  scaling:
    minReplicas: 1
    maxReplicas: 4
    anticipate: {lookback: 10m}
    schedules: [{cron: 0 8 * * MON-FRI, duration: 1h, minReplicas: 1, timeZone: Europe/Berlin}]
    extraQueues: [{name: urgent, declare: true, targetWait: 1s}]
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: regions}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue: {type: Classic, maxLength: 50}
  workers: {targetRef: {name: regions}}
  scaling:
    minReplicas: 1
    maxReplicas: 4
    # These share one policy, whose pattern is far longer than the 1,024 bytes that RabbitMQ 4.3 takes.
    extraQueues:
    - {pattern: ^tenant-}
    - {declare: true, name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
    - {declare: true, name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: retained}
spec:
  broker: {secretRef: {name: rabbitmq}}
  # This WorkQueue is deleted again. Its queue stays in the long policy, with no WorkQueue to speak for it.
  queue: {type: Classic, maxLength: 50}
