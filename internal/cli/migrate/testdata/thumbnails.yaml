# The thumbnail workers, their queue, and how KEDA logs in.
apiVersion: v1
kind: Secret
metadata:
  name: keda-rabbitmq
  namespace: media
stringData:
  host: amqp://keda:hunter2@rabbitmq.brokers.svc:5672/media
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: rabbitmq
  namespace: media
spec:
  secretTargetRef:
  - parameter: host
    name: keda-rabbitmq
    key: host
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: thumbnails
  namespace: media
spec:
  scaleTargetRef:
    name: thumbnailer
  pollingInterval: 5
  cooldownPeriod: 90 # seconds
  maxReplicaCount: 30
  triggers:
  - type: rabbitmq
    metadata:
      queueName: thumbnails
      mode: QueueLength
      value: "5"
    authenticationRef:
      name: rabbitmq
---
apiVersion: v1
kind: List
items:
- apiVersion: rabbitmq.com/v1beta1
  kind: Queue
  metadata:
    name: thumbnails
    namespace: media
  spec:
    name: thumbnails
    vhost: media
    type: quorum
    durable: true
    arguments:
      x-max-length-bytes: 10000000000
      x-single-active-consumer: false
    rabbitmqClusterReference:
      name: rabbitmq
      namespace: brokers
- apiVersion: rabbitmq.com/v1beta1
  kind: Binding
  metadata:
    name: uploads
    namespace: media
  spec:
    vhost: media
    source: uploads
    destination: thumbnails
    destinationType: queue
    routingKey: "image.#"
    rabbitmqClusterReference:
      name: rabbitmq
      namespace: brokers
