definitions:
  bindings:
  - arguments: {}
    destination: tasks
    destination_type: queue
    routing_key: tasks.#
    source: amq.topic
  - arguments:
      x-last-death-queue: plain
      x-match: all-with-x
    destination: plain.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: tasks
      x-match: all-with-x
    destination: tasks.failed
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  description: ""
  exchanges:
  - arguments: {}
    auto_delete: false
    durable: true
    internal: false
    name: workqueue.failures
    type: headers
  explanation: Definitions of virtual host 'the-vhost'
  limits: []
  metadata:
    default_queue_type: classic
    description: ""
    tags: []
  original_vhost_name: the-vhost
  parameters: []
  policies:
  - apply-to: quorum_queues
    definition:
      consumer-timeout: 7200000
      dead-letter-exchange: workqueue.failures
      dead-letter-strategy: at-least-once
      delivery-limit: 7
      overflow: reject-publish
    name: workqueue.the-namespace.75da84d55cb0.0
    pattern: ^(?:tasks)$
    priority: 1
  - apply-to: classic_queues
    definition:
      dead-letter-exchange: workqueue.failures
      max-length: 1000
      message-ttl: 86400000
      overflow: reject-publish
    name: workqueue.the-namespace.7a9488eb2913.0
    pattern: ^(?:plain)$
    priority: 1
  product_name: RabbitMQ
  product_version: 4.2.5
  queues:
  - arguments:
      x-max-priority: 5
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: plain
  - arguments:
      x-dead-letter-exchange: ""
      x-dead-letter-routing-key: tasks
      x-dead-letter-strategy: at-least-once
      x-delivery-limit: 2147483647
      x-message-ttl: 4000
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.retry.4s
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: plain
    auto_delete: false
    durable: true
    name: plain.dead
  - arguments:
      x-queue-type: quorum
    auto_delete: false
    durable: true
    name: tasks
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.failed
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.dead
  - arguments:
      x-dead-letter-exchange: ""
      x-dead-letter-routing-key: tasks
      x-dead-letter-strategy: at-least-once
      x-delivery-limit: 2147483647
      x-message-ttl: 3600000
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.retry.1h
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: discarding
  rabbit_version: 4.2.5
  rabbitmq_definition_format: single_virtual_host
  rabbitmq_version: 4.2.5
messages:
  plain.dead:
  - payload: dead
    properties:
      delivery_mode: 2
      headers:
        task: resize
        x-death:
        - count: 1
          exchange: ""
          queue: plain
          reason: rejected
          routing-keys:
          - plain
          time: 1798318999
        x-first-death-exchange: ""
        x-first-death-queue: plain
        x-first-death-reason: rejected
        x-last-death-exchange: ""
        x-last-death-queue: plain
        x-last-death-reason: rejected
      message_id: dead
  tasks.failed:
  - payload: not yet moved
    properties:
      delivery_mode: 2
      headers:
        task: resize
        x-death:
        - count: 1
          exchange: ""
          queue: tasks
          reason: rejected
          routing-keys:
          - tasks
          time: 1798319006
        x-delivery-count: 1
        x-first-death-exchange: ""
        x-first-death-queue: tasks
        x-first-death-reason: rejected
        x-last-death-exchange: ""
        x-last-death-queue: tasks
        x-last-death-reason: rejected
      message_id: not yet moved
  tasks.retry.1h:
  - payload: failed twice
    properties:
      delivery_mode: 2
      headers:
        task: resize
        x-workqueue-attempt: 3
        x-workqueue-exchange: ""
        x-workqueue-routing-key: tasks
      message_id: failed twice
  tasks.retry.4s:
  - payload: failed once
    properties:
      delivery_mode: 2
      headers:
        task: resize
        x-workqueue-attempt: 2
        x-workqueue-exchange: ""
        x-workqueue-routing-key: tasks
      message_id: failed once
metrics:
- workqueue_operator_broker_errors_total{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="BrokerReachable",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="ConsumersConform",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="QueueDeclared",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="Ready",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="ScalingActive",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="WorkersConfigured",workqueue="tasks"}
- workqueue_operator_consumers{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_expected_wait_seconds{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="dead",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="ready",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="retrying",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="unacked",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="dead",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="discarded",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="retry",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="work",workqueue="tasks"}
- workqueue_operator_observation_age_seconds{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="current",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="desired",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="draining",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="max",workqueue="tasks"}
- workqueue_operator_target_wait_seconds{namespace="the-namespace",workqueue="tasks"}
objects:
  apiVersion: v1
  items:
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"discarding","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"failures":{"action":"Discard"}}}
      creationTimestamp: "2026-12-26T21:03:19Z"
      generation: 1
      managedFields:
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              .: {}
              f:kubectl.kubernetes.io/last-applied-configuration: {}
          f:spec:
            .: {}
            f:broker:
              .: {}
              f:secretRef:
                .: {}
                f:name: {}
            f:failures:
              .: {}
              f:action: {}
            f:queue: {}
        manager: kubectl-client-side-apply
        operation: Update
        time: "2026-12-26T21:03:19Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:conditions:
              .: {}
              k:{"type":"BrokerReachable"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"QueueDeclared"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"Ready"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
            f:consumers: {}
            f:declared:
              .: {}
              f:broker: {}
              f:queues: {}
              f:type: {}
              f:vhost: {}
            f:messagesReady: {}
            f:messagesRetrying: {}
            f:messagesUnacked: {}
            f:observedGeneration: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-26T21:03:22Z"
      name: discarding
      namespace: the-namespace
      resourceVersion: "266"
      uid: a164e17d-fd6a-4824-a889-8bd97d1bbbd7
    spec:
      broker:
        secretRef:
          name: rabbitmq
      failures:
        action: Discard
      queue: {}
    status:
      conditions:
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Queue "discarding" is a durable classic queue, set up as the spec
          says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: All is as the spec says.
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      consumers: 0
      declared:
        broker: the-broker
        queues:
        - discarding
        type: Classic
        vhost: the-vhost
      messagesReady: 0
      messagesRetrying: 0
      messagesUnacked: 0
      observedGeneration: 1
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"plain","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"queue":{"arguments":{"x-max-priority":5},"deletionPolicy":"Delete","maxLength":1000,"messageTTL":"24h","type":"Classic"},"scaling":{"extraQueues":[{"name":"discarding"}],"maxReplicas":4,"messagesPerPod":10,"minReplicas":1},"workers":{"concurrency":3,"drainTimeout":"2m","targetRef":{"name":"plain"}}}}
      creationTimestamp: "2026-12-26T21:03:19Z"
      finalizers:
      - workqueue.dev/delete-queue
      generation: 1
      managedFields:
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              .: {}
              f:kubectl.kubernetes.io/last-applied-configuration: {}
          f:spec:
            .: {}
            f:broker:
              .: {}
              f:secretRef:
                .: {}
                f:name: {}
            f:queue:
              .: {}
              f:arguments:
                .: {}
                f:x-max-priority: {}
              f:deletionPolicy: {}
              f:maxLength: {}
              f:messageTTL: {}
              f:type: {}
            f:scaling:
              .: {}
              f:extraQueues: {}
              f:maxReplicas: {}
              f:messagesPerPod: {}
              f:minReplicas: {}
            f:workers:
              .: {}
              f:concurrency: {}
              f:drainTimeout: {}
              f:targetRef:
                .: {}
                f:name: {}
        manager: kubectl-client-side-apply
        operation: Update
        time: "2026-12-26T21:03:19Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:finalizers:
              .: {}
              v:"workqueue.dev/delete-queue": {}
        manager: workqueue-operator
        operation: Update
        time: "2026-12-26T21:03:19Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:conditions:
              .: {}
              k:{"type":"BrokerReachable"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"ConsumersConform"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"QueueDeclared"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"Ready"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"ScalingActive"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"WorkersConfigured"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
            f:consumers: {}
            f:decision: {}
            f:declared:
              .: {}
              f:broker: {}
              f:policy: {}
              f:queues: {}
              f:type: {}
              f:vhost: {}
            f:desiredReplicas: {}
            f:drainingReplicas: {}
            f:messagesDead: {}
            f:messagesReady: {}
            f:messagesRetrying: {}
            f:messagesUnacked: {}
            f:observedGeneration: {}
            f:pods: {}
            f:replicas: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-26T21:03:22Z"
      name: plain
      namespace: the-namespace
      resourceVersion: "268"
      uid: c2186d79-d18b-4068-a66d-e3761dd5869c
    spec:
      broker:
        secretRef:
          name: rabbitmq
      queue:
        arguments:
          x-max-priority: 5
        deletionPolicy: Delete
        maxLength: 1000
        messageTTL: 24h
        type: Classic
      scaling:
        extraQueues:
        - name: discarding
        maxReplicas: 4
        messagesPerPod: 10
        minReplicas: 1
      workers:
        concurrency: 3
        drainTimeout: 2m
        targetRef:
          name: plain
    status:
      conditions:
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Queue "plain" is a durable classic queue, set up as the spec says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-26T21:03:22Z"
        message: No pod differs from prefetch 3 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Deployment "plain" has the spec's settings.
        observedGeneration: 1
        reason: Configured
        status: "True"
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Deployment "plain" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: All is as the spec says.
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      consumers: 0
      decision: 'nothing waiting or running: 0 pods; minReplicas: 1 pod'
      declared:
        broker: the-broker
        policy: workqueue.the-namespace.7a9488eb2913.0
        queues:
        - plain
        - plain.dead
        type: Classic
        vhost: the-vhost
      desiredReplicas: 1
      drainingReplicas: 0
      messagesDead: 1
      messagesReady: 0
      messagesRetrying: 0
      messagesUnacked: 0
      observedGeneration: 1
      pods:
      - name: plain-584f7fbbbb-xqmzk
        state: Starting
      - name: plain-5995dbd9c4-ccvwq
        state: Starting
      replicas: 2
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"tasks","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"failures":{"deliveryLimit":7,"retryDelays":["4s","1h"]},"queue":{"ackTimeout":"2h","bindings":[{"exchange":"amq.topic","routingKey":"tasks.#"}],"type":"Quorum"},"scaling":{"maxReplicas":4,"minReplicas":1,"targetWait":"2s"},"workers":{"drainTimeout":"10m","env":[{"name":"BROKER","value":"$(WORKQUEUE_URL)"}],"prefetch":2,"sidecar":{"port":5673},"targetRef":{"name":"worker"}}}}
      creationTimestamp: "2026-12-26T21:03:19Z"
      generation: 1
      managedFields:
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              .: {}
              f:kubectl.kubernetes.io/last-applied-configuration: {}
          f:spec:
            .: {}
            f:broker:
              .: {}
              f:secretRef:
                .: {}
                f:name: {}
            f:failures:
              .: {}
              f:deliveryLimit: {}
              f:retryDelays: {}
            f:queue:
              .: {}
              f:ackTimeout: {}
              f:bindings: {}
              f:type: {}
            f:scaling:
              .: {}
              f:maxReplicas: {}
              f:minReplicas: {}
              f:targetWait: {}
            f:workers:
              .: {}
              f:drainTimeout: {}
              f:env:
                .: {}
                k:{"name":"BROKER"}:
                  .: {}
                  f:name: {}
                  f:value: {}
              f:prefetch: {}
              f:sidecar:
                .: {}
                f:port: {}
              f:targetRef:
                .: {}
                f:name: {}
        manager: kubectl-client-side-apply
        operation: Update
        time: "2026-12-26T21:03:19Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:conditions:
              .: {}
              k:{"type":"BrokerReachable"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"ConsumersConform"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"QueueDeclared"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"Ready"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"ScalingActive"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"WorkersConfigured"}:
                .: {}
                f:lastTransitionTime: {}
                f:message: {}
                f:observedGeneration: {}
                f:reason: {}
                f:status: {}
                f:type: {}
            f:consumers: {}
            f:decision: {}
            f:declared:
              .: {}
              f:bindings: {}
              f:broker: {}
              f:policy: {}
              f:queues: {}
              f:type: {}
              f:vhost: {}
            f:desiredReplicas: {}
            f:drainingReplicas: {}
            f:messagesDead: {}
            f:messagesReady: {}
            f:messagesRetrying: {}
            f:messagesUnacked: {}
            f:observedGeneration: {}
            f:pods: {}
            f:replicas: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-26T21:03:25Z"
      name: tasks
      namespace: the-namespace
      resourceVersion: "269"
      uid: aa6ca2fd-2859-4d26-b88a-72e0897193f3
    spec:
      broker:
        secretRef:
          name: rabbitmq
      failures:
        deliveryLimit: 7
        retryDelays:
        - 4s
        - 1h
      queue:
        ackTimeout: 2h
        bindings:
        - exchange: amq.topic
          routingKey: tasks.#
        type: Quorum
      scaling:
        maxReplicas: 4
        minReplicas: 1
        targetWait: 2s
      workers:
        drainTimeout: 10m
        env:
        - name: BROKER
          value: $(WORKQUEUE_URL)
        prefetch: 2
        sidecar:
          port: 5673
        targetRef:
          name: worker
    status:
      conditions:
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Queue "tasks" is a durable quorum queue, set up as the spec says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-26T21:03:22Z"
        message: No pod differs from prefetch 2 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Deployment "worker" has the spec's settings.
        observedGeneration: 1
        reason: Configured
        status: "True"
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: Deployment "worker" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        message: All is as the spec says.
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      consumers: 0
      decision: 'nothing waiting or running: 0 pods; minReplicas: 1 pod'
      declared:
        bindings:
        - exchange: amq.topic
          routingKey: tasks.#
        broker: the-broker
        policy: workqueue.the-namespace.75da84d55cb0.0
        queues:
        - tasks
        - tasks.dead
        - tasks.failed
        - tasks.retry.1h
        - tasks.retry.4s
        type: Quorum
        vhost: the-vhost
      desiredReplicas: 1
      drainingReplicas: 0
      messagesDead: 0
      messagesReady: 0
      messagesRetrying: 1
      messagesUnacked: 0
      observedGeneration: 1
      pods:
      - name: worker-57b78b476-89dzk
        state: Starting
      - name: worker-795bd9498-6fnks
        state: Starting
      replicas: 2
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      annotations:
        deployment.kubernetes.io/revision: "2"
        workqueue.dev/workqueue: plain
      creationTimestamp: "2026-12-26T21:03:19Z"
      generation: 2
      managedFields:
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              f:workqueue.dev/workqueue: {}
          f:spec:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"app"}:
                    .: {}
                    f:env:
                      k:{"name":"WORKQUEUE_ACK_MODE"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_CONCURRENCY"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_POD_NAME"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_POD_NAMESPACE"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_PREFETCH"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_QUEUE"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_SECRET_DIR"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_URL"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:secretKeyRef: {}
                    f:name: {}
                    f:volumeMounts:
                      k:{"mountPath":"/var/run/workqueue"}:
                        .: {}
                        f:mountPath: {}
                        f:name: {}
                        f:readOnly: {}
                f:terminationGracePeriodSeconds: {}
                f:volumes:
                  k:{"name":"workqueue"}:
                    .: {}
                    f:name: {}
                    f:secret:
                      f:secretName: {}
        manager: workqueue-operator
        operation: Apply
        time: "2026-12-26T21:03:19Z"
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              .: {}
              f:deployment.kubernetes.io/revision: {}
          f:status:
            f:conditions:
              .: {}
              k:{"type":"Available"}:
                .: {}
                f:lastTransitionTime: {}
                f:lastUpdateTime: {}
                f:message: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"Progressing"}:
                .: {}
                f:lastTransitionTime: {}
                f:lastUpdateTime: {}
                f:message: {}
                f:reason: {}
                f:status: {}
                f:type: {}
            f:observedGeneration: {}
            f:replicas: {}
            f:unavailableReplicas: {}
            f:updatedReplicas: {}
        manager: kube-controller-manager
        operation: Update
        subresource: status
        time: "2026-12-26T21:03:19Z"
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:spec:
            f:progressDeadlineSeconds: {}
            f:replicas: {}
            f:revisionHistoryLimit: {}
            f:selector: {}
            f:strategy:
              f:rollingUpdate:
                .: {}
                f:maxSurge: {}
                f:maxUnavailable: {}
              f:type: {}
            f:template:
              f:metadata:
                f:labels:
                  .: {}
                  f:app: {}
              f:spec:
                f:containers:
                  k:{"name":"app"}:
                    .: {}
                    f:image: {}
                    f:imagePullPolicy: {}
                    f:name: {}
                    f:resources: {}
                    f:terminationMessagePath: {}
                    f:terminationMessagePolicy: {}
                f:dnsPolicy: {}
                f:restartPolicy: {}
                f:schedulerName: {}
                f:securityContext: {}
        manager: test
        operation: Update
        time: "2026-12-26T21:03:19Z"
      name: plain
      namespace: the-namespace
      resourceVersion: "254"
      uid: 00872f31-5d3b-402a-85ee-7f6e10943d22
    spec:
      progressDeadlineSeconds: 600
      replicas: 1
      revisionHistoryLimit: 10
      selector:
        matchLabels:
          app: plain
      strategy:
        rollingUpdate:
          maxSurge: 25%
          maxUnavailable: 25%
        type: RollingUpdate
      template:
        metadata:
          labels:
            app: plain
        spec:
          containers:
          - env:
            - name: WORKQUEUE_URL
              valueFrom:
                secretKeyRef:
                  key: url
                  name: plain-workqueue
            - name: WORKQUEUE_QUEUE
              value: plain
            - name: WORKQUEUE_PREFETCH
              value: "3"
            - name: WORKQUEUE_CONCURRENCY
              value: "3"
            - name: WORKQUEUE_ACK_MODE
              value: manual
            - name: WORKQUEUE_POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: WORKQUEUE_POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: WORKQUEUE_SECRET_DIR
              value: /var/run/workqueue
            image: app
            imagePullPolicy: Always
            name: app
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
            volumeMounts:
            - mountPath: /var/run/workqueue
              name: workqueue
              readOnly: true
          dnsPolicy: ClusterFirst
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 120
          volumes:
          - name: workqueue
            secret:
              defaultMode: 420
              secretName: plain-workqueue
    status:
      conditions:
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        lastUpdateTime: "2026-12-26T21:03:19Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        lastUpdateTime: "2026-12-26T21:03:19Z"
        message: ReplicaSet "plain-5995dbd9c4" is progressing.
        reason: ReplicaSetUpdated
        status: "True"
        type: Progressing
      observedGeneration: 2
      replicas: 2
      unavailableReplicas: 2
      updatedReplicas: 1
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      annotations:
        deployment.kubernetes.io/revision: "2"
        workqueue.dev/workqueue: tasks
      creationTimestamp: "2026-12-26T21:03:19Z"
      generation: 2
      managedFields:
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              f:workqueue.dev/workqueue: {}
          f:spec:
            f:template:
              f:spec:
                f:containers:
                  k:{"name":"app"}:
                    .: {}
                    f:env:
                      k:{"name":"BROKER"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_ACK_MODE"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_CONCURRENCY"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_POD_NAME"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_POD_NAMESPACE"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_PREFETCH"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_QUEUE"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                      k:{"name":"WORKQUEUE_URL"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                    f:lifecycle:
                      f:preStop:
                        f:httpGet:
                          f:path: {}
                          f:port: {}
                    f:name: {}
                f:initContainers:
                  k:{"name":"workqueue-sidecar"}:
                    .: {}
                    f:args: {}
                    f:command: {}
                    f:env:
                      k:{"name":"WORKQUEUE_POD_NAME"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_POD_NAMESPACE"}:
                        .: {}
                        f:name: {}
                        f:valueFrom:
                          f:fieldRef: {}
                      k:{"name":"WORKQUEUE_SECRET_DIR"}:
                        .: {}
                        f:name: {}
                        f:value: {}
                    f:image: {}
                    f:imagePullPolicy: {}
                    f:lifecycle:
                      f:postStart:
                        f:exec:
                          f:command: {}
                      f:preStop:
                        f:exec:
                          f:command: {}
                    f:name: {}
                    f:resources:
                      f:limits:
                        f:memory: {}
                      f:requests:
                        f:cpu: {}
                        f:memory: {}
                    f:restartPolicy: {}
                    f:securityContext:
                      f:allowPrivilegeEscalation: {}
                      f:capabilities:
                        f:drop: {}
                      f:readOnlyRootFilesystem: {}
                      f:runAsNonRoot: {}
                      f:seccompProfile:
                        f:type: {}
                    f:volumeMounts:
                      k:{"mountPath":"/var/run/workqueue"}:
                        .: {}
                        f:mountPath: {}
                        f:name: {}
                        f:readOnly: {}
                f:terminationGracePeriodSeconds: {}
                f:volumes:
                  k:{"name":"workqueue"}:
                    .: {}
                    f:name: {}
                    f:secret:
                      f:secretName: {}
        manager: workqueue-operator
        operation: Apply
        time: "2026-12-26T21:03:19Z"
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:annotations:
              .: {}
              f:deployment.kubernetes.io/revision: {}
          f:status:
            f:conditions:
              .: {}
              k:{"type":"Available"}:
                .: {}
                f:lastTransitionTime: {}
                f:lastUpdateTime: {}
                f:message: {}
                f:reason: {}
                f:status: {}
                f:type: {}
              k:{"type":"Progressing"}:
                .: {}
                f:lastTransitionTime: {}
                f:lastUpdateTime: {}
                f:message: {}
                f:reason: {}
                f:status: {}
                f:type: {}
            f:observedGeneration: {}
            f:replicas: {}
            f:unavailableReplicas: {}
            f:updatedReplicas: {}
        manager: kube-controller-manager
        operation: Update
        subresource: status
        time: "2026-12-26T21:03:19Z"
      - apiVersion: apps/v1
        fieldsType: FieldsV1
        fieldsV1:
          f:spec:
            f:progressDeadlineSeconds: {}
            f:replicas: {}
            f:revisionHistoryLimit: {}
            f:selector: {}
            f:strategy:
              f:rollingUpdate:
                .: {}
                f:maxSurge: {}
                f:maxUnavailable: {}
              f:type: {}
            f:template:
              f:metadata:
                f:labels:
                  .: {}
                  f:app: {}
              f:spec:
                f:containers:
                  k:{"name":"app"}:
                    .: {}
                    f:image: {}
                    f:imagePullPolicy: {}
                    f:name: {}
                    f:resources: {}
                    f:terminationMessagePath: {}
                    f:terminationMessagePolicy: {}
                f:dnsPolicy: {}
                f:restartPolicy: {}
                f:schedulerName: {}
                f:securityContext: {}
        manager: test
        operation: Update
        time: "2026-12-26T21:03:19Z"
      name: worker
      namespace: the-namespace
      resourceVersion: "257"
      uid: 8cb0a213-ae81-4bd0-ac81-3ddd234b792a
    spec:
      progressDeadlineSeconds: 600
      replicas: 1
      revisionHistoryLimit: 10
      selector:
        matchLabels:
          app: worker
      strategy:
        rollingUpdate:
          maxSurge: 25%
          maxUnavailable: 25%
        type: RollingUpdate
      template:
        metadata:
          labels:
            app: worker
        spec:
          containers:
          - env:
            - name: WORKQUEUE_URL
              value: amqp://guest:guest@127.0.0.1:5673/%2F
            - name: WORKQUEUE_QUEUE
              value: tasks
            - name: WORKQUEUE_PREFETCH
              value: "2"
            - name: WORKQUEUE_CONCURRENCY
              value: "1"
            - name: WORKQUEUE_ACK_MODE
              value: manual
            - name: WORKQUEUE_POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: WORKQUEUE_POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: BROKER
              value: $(WORKQUEUE_URL)
            image: app
            imagePullPolicy: Always
            lifecycle:
              preStop:
                httpGet:
                  path: /drained
                  port: 15680
                  scheme: HTTP
            name: app
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          initContainers:
          - args:
            - serve
            - --prefetch=2
            - --ack-mode=manual
            - --mode=Enforce
            - --port=5673
            - --drain-port=15680
            - --queue=tasks
            command:
            - /workqueue-sidecar
            env:
            - name: WORKQUEUE_POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: WORKQUEUE_POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: WORKQUEUE_SECRET_DIR
              value: /var/run/workqueue
            image: localhost/workqueue-operator:dev
            imagePullPolicy: IfNotPresent
            lifecycle:
              postStart:
                exec:
                  command:
                  - /workqueue-sidecar
                  - wait
                  - --drain-port=15680
              preStop:
                exec:
                  command:
                  - /workqueue-sidecar
                  - drain
                  - --drain-port=15680
            name: workqueue-sidecar
            resources:
              limits:
                memory: 64Mi
              requests:
                cpu: 10m
                memory: 16Mi
            restartPolicy: Always
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              readOnlyRootFilesystem: true
              runAsNonRoot: true
              seccompProfile:
                type: RuntimeDefault
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
            volumeMounts:
            - mountPath: /var/run/workqueue
              name: workqueue
              readOnly: true
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 600
          volumes:
          - name: workqueue
            secret:
              defaultMode: 420
              secretName: worker-workqueue
    status:
      conditions:
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        lastUpdateTime: "2026-12-26T21:03:19Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-26T21:03:19Z"
        lastUpdateTime: "2026-12-26T21:03:19Z"
        message: ReplicaSet "worker-795bd9498" is progressing.
        reason: ReplicaSetUpdated
        status: "True"
        type: Progressing
      observedGeneration: 2
      replicas: 2
      unavailableReplicas: 2
      updatedReplicas: 1
  kind: List
  metadata:
    resourceVersion: ""
