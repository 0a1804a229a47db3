# A queue and its workers. The broker is the one in rabbitmq.yaml; `make demo` runs all of this.
apiVersion: v1
kind: Secret
metadata:
  name: rabbitmq
stringData:
  uri: amqp://guest:guest@rabbitmq.default.svc:5672/%2F
---
# It states no replicas and nothing of the broker: the operator adds both.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tasks-worker
spec:
  selector:
    matchLabels: {app: tasks-worker}
  template:
    metadata:
      labels: {app: tasks-worker}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: worker
        image: localhost/workqueue-example:dev
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata:
  name: tasks
spec:
  broker:
    secretRef: {name: rabbitmq}
  queue:
    type: Quorum
  failures:
    retryDelays: [2s, 4s]
  workers:
    targetRef: {name: tasks-worker}
    prefetch: 1
    ackMode: Manual
  scaling:
    maxReplicas: 8
    targetWait: 2s
    scaleDownDelay: 10s
