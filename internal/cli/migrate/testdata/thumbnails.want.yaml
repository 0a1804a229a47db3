apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: thumbnails, namespace: media}
spec:
  broker: {secretRef: {name: thumbnails-broker}, vhost: media}
  queue:
    name: thumbnails
    type: Quorum
    arguments: {x-max-length-bytes: 10000000000, x-single-active-consumer: false}
    bindings: [{exchange: uploads, routingKey: "image.#"}]
  workers: {targetRef: {name: thumbnailer}}
  scaling: {maxReplicas: 30, messagesPerPod: 5, scaleDownDelay: 1m30s}
