# A web service as a worker. The broker is the one in rabbitmq.yaml.
apiVersion: v1
kind: Secret
metadata:
  name: rabbitmq
stringData:
  uri: amqp://guest:guest@rabbitmq.default.svc:5672/%2F
---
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
        command: [/service]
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
  workers:
    targetRef: {name: tasks-worker}
    concurrency: 2
    handler:
      http: {port: 8080, path: /jobs}
      timeout: 1m
  scaling:
    maxReplicas: 8
    targetWait: 2s
    scaleDownDelay: 10s
