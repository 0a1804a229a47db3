apiVersion: v2
name: workqueue-operator
description: Declares RabbitMQ work queues, configures their workers and scales them
type: application
keywords: [rabbitmq, amqp, queue, workers, autoscaling, dead-letter-queue, celery, operator]
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
# `make release` sets both.
version: 0.0.0-dev
appVersion: dev
annotations:
  artifacthub.io/category: streaming-messaging
  artifacthub.io/license: Apache-2.0
  artifacthub.io/operator: "true"
  artifacthub.io/operatorCapabilities: Seamless Upgrades
  artifacthub.io/crds: |
    - kind: WorkQueue
      version: v1alpha1
      name: workqueues.workqueue.dev
      displayName: WorkQueue
      description: A RabbitMQ queue, what happens to its failed messages, and the Deployment that consumes it.
  artifacthub.io/crdsExamples: |
    - apiVersion: workqueue.dev/v1alpha1
      kind: WorkQueue
      metadata:
        name: tasks
      spec:
        broker:
          secretRef: {name: rabbitmq}
        failures:
          retryDelays: [10s, 1m]
        workers:
          targetRef: {name: tasks-worker}
          sidecar: {}
        scaling:
          maxReplicas: 20
          targetWait: 30s
