# What a user applied, beside the Deployments worker and plain. The other files are what the release made of it.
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
