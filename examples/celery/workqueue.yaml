# The workers of shop.py. The Secret "rabbitmq" is the one in ../tasks.yaml.
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata:
  name: shop
spec:
  broker:
    secretRef: {name: rabbitmq}
  queue: {name: default, type: Quorum}
  failures:
    retryDelays: [2s]
  workers:
    targetRef: {name: shop-worker}
    concurrency: 2
    sidecar: {}
    env:
    - {name: CELERY_BROKER_URL, value: $(WORKQUEUE_URL)}
  scaling:
    maxReplicas: 3
    targetWait: 10s
    scaleDownDelay: 10s
    extraQueues:
    - {name: high, declare: true, targetWait: 2s}
    - {name: low, declare: true, targetWait: 5m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-worker
spec:
  selector:
    matchLabels: {app: shop-worker}
  template:
    metadata:
      labels: {app: shop-worker}
    spec:
      # As PID 1, Celery would ignore a SIGTERM that comes while it is still loading.
      shareProcessNamespace: true
      containers:
      - name: worker
        image: localhost/shop:dev
        command: [python, -m, celery, --app=shop, worker]
        env:
        - {name: SHOP_REFUSES, value: "13"}
