# As target-wait.yaml, with a command as the worker.
apiVersion: v1
kind: Secret
metadata: {name: rabbitmq}
stringData: {uri: "amqp://guest:guest@@HOST@:5672/%2F"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 0
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      dnsPolicy: Default
      containers:
      - {name: worker, image: localhost/replay:local}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: worker}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue: {name: @NAME@, type: Quorum}
  workers: {targetRef: {name: worker}, handler: {exec: {command: [/replay, once]}}}
  scaling: {maxReplicas: 20, targetWait: 2s, scaleDownDelay: 30s}
