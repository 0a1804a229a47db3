---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workqueues.workqueue.dev
spec:
  group: workqueue.dev
  names:
    kind: WorkQueue
    listKind: WorkQueueList
    plural: workqueues
    shortNames:
    - wq
    singular: workqueue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.messagesReady
      name: Waiting
      type: integer
    - jsonPath: .status.messagesUnacked
      name: Unacked
      type: integer
    - jsonPath: .status.messagesDead
      name: Dead
      type: integer
    - jsonPath: .status.replicas
      name: Pods
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.decision
      name: Decision
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A WorkQueue declares a durable RabbitMQ queue, keeps its failed messages, sets how its workers
          consume, and sizes their Deployment.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The queue and its workers, as they should be.
            properties:
              broker:
                description: The RabbitMQ to use.
                properties:
                  caRef:
                    description: A Secret in this namespace with ca.crt, for a login
                      whose Secret has none.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be the name of a Secret in this namespace:
                            lower-case letters, digits, - and .'
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  secretRef:
                    description: |-
                      A Secret in this namespace with either uri (amqp or amqps), or host, port, username and
                      password, which override the URI's parts. It may also have managementUri (default: the same
                      host at 15672, or 15671 with TLS), ca.crt, tls.crt and tls.key. The user needs the tags
                      monitoring and policymaker. A change is followed with no restart.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be the name of a Secret in this namespace:
                            lower-case letters, digits, - and .'
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  vhost:
                    description: 'The vhost, which must exist. Default: that of the
                      Secret''s URI, else "/". Immutable.'
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must have at most 255 bytes
                      rule: size(bytes(self)) <= 255
                required:
                - secretRef
                type: object
                x-kubernetes-validations:
                - fieldPath: .vhost
                  message: cannot be set, changed or removed later; create another
                    WorkQueue
                  reason: FieldValueForbidden
                  rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost)
                    || self.vhost == oldSelf.vhost)
              failures:
                description: What happens to a message that is rejected, expires,
                  or is delivered too often.
                properties:
                  action:
                    description: |-
                      DeadLetter keeps failed messages in <queue>.dead. Discard drops them. Default: DeadLetter,
                      unless the queue has a dead-letter exchange already, which then stays in force.
                    enum:
                    - DeadLetter
                    - Discard
                    type: string
                  breaker:
                    description: When present, even as {}, a pod whose jobs keep failing
                      takes one only now and then, until one succeeds.
                    properties:
                      consecutiveFailures:
                        description: 'After so many failed jobs in a row, the breaker
                          opens. Default: 5.'
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                      probeInterval:
                        description: 'How often an open breaker lets one job through.
                          Default: 30s.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 100ms to 24h, such as 30s
                            (the units are ms, s, m and h)
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('100ms') && duration(self)
                            <= duration('24h')
                    type: object
                  deliveryLimit:
                    description: |-
                      How often a message may return to a quorum queue, through a crash or a requeue, before it has
                      failed for good. With the sidecar each pod keeps this count, and an outage adds nothing to it.
                      Default: with the sidecar, it finds poison messages by itself; without, the broker's limit (20
                      from RabbitMQ 4.0, none before).
                    format: int32
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  retryDelays:
                    description: A rejected message returns to the queue after each
                      of these delays in turn, and then has failed.
                    items:
                      description: Duration is a time such as 500ms, 90s, 10m or 1h30m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1ms to 720h, such as 10s
                          (the units are ms, s, m and h)
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                          duration(self) >= duration('1ms') && duration(self) <= duration('720h')
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              queue:
                default: {}
                description: The queue. One that exists already is adopted.
                properties:
                  ackTimeout:
                    description: |-
                      How long a worker may hold a message before the broker takes it back. Default: the broker's
                      (30m), raised to workers.drainTimeout if that is longer.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1m to 720h, such as 2h (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1m') && duration(self) <= duration('720h')
                  arguments:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: |-
                      Declare-time arguments, such as x-single-active-consumer: true. A name has at most 255 bytes.
                      A value is a boolean, a number, or a string of at most 1024 bytes. RabbitMQ cannot change the
                      arguments of a queue that exists.
                    maxProperties: 32
                    type: object
                  bindings:
                    description: Bindings to exchanges. One that is removed from this
                      list is removed from the broker.
                    items:
                      description: A Binding routes an exchange's messages to the
                        queue.
                      properties:
                        arguments:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: The binding's arguments, such as a headers
                            exchange matches by. They are limited as the queue's are.
                          maxProperties: 32
                          type: object
                        exchange:
                          description: The exchange's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must have at most 255 bytes
                            rule: size(bytes(self)) <= 255
                        exchangeType:
                          description: With a type, a missing exchange is declared,
                            durable. It is never changed or deleted.
                          enum:
                          - Direct
                          - Fanout
                          - Topic
                          - Headers
                          type: string
                        routingKey:
                          description: The routing key, or the pattern for a topic
                            exchange.
                          maxLength: 255
                          type: string
                          x-kubernetes-validations:
                          - message: must have at most 255 bytes
                            rule: size(bytes(self)) <= 255
                      required:
                      - exchange
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  deletionPolicy:
                    description: |-
                      Retain (the default) leaves the broker as it is when the WorkQueue is deleted. Delete removes
                      the queue and its dead and retry queues, with all their messages.
                    enum:
                    - Retain
                    - Delete
                    type: string
                  maxLength:
                    description: |-
                      The most messages that may wait. A full queue keeps what it has and refuses publishes, which
                      only a publisher that uses confirms learns. Retries wait for room.
                    format: int64
                    minimum: 1
                    type: integer
                  messageTTL:
                    description: How long a message may wait. After that it has failed,
                      and is kept in the dead queue.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1ms to 87600h, such as 24h
                        (the units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1ms') && duration(self) <= duration('87600h')
                  name:
                    description: 'The queue''s name, of at most 230 bytes. Default:
                      metadata.name. Immutable.'
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must have at most 230 bytes, to leave room for the
                        suffixes of its dead and retry queues
                      rule: size(bytes(self)) <= 230
                    - message: must not start with amq., which RabbitMQ reserves
                      rule: '!self.startsWith(''amq.'')'
                    - message: must not hold a line break or another control character
                      rule: '!self.matches(''[[:cntrl:]]'')'
                  type:
                    description: |-
                      Quorum or Classic. Default: the type of the queue that exists, else the vhost's default.
                      A queue of another type is reported, and never deleted.
                    enum:
                    - Quorum
                    - Classic
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .name
                  message: cannot be set, changed or removed later; create another
                    WorkQueue
                  reason: FieldValueForbidden
                  rule: has(self.name) == has(oldSelf.name) && (!has(self.name) ||
                    self.name == oldSelf.name)
                - fieldPath: .arguments
                  message: x-queue-type is not an argument here; set spec.queue.type
                  reason: FieldValueForbidden
                  rule: '!has(dyn(self).arguments) || !dyn(self).arguments[?''x-queue-type''].hasValue()'
              scaling:
                description: How the workers are scaled. Without it, their replicas
                  are left alone.
                properties:
                  anticipate:
                    description: |-
                      When present, even as {}, pods are kept or started ahead of the work, so that targetWait holds
                      where they start slowly. That costs idle pods.
                    properties:
                      lookback:
                        description: |-
                          How far back arrivals count for warm pods at most, and so the longest that those stay without work.
                          Periodic batches are learned whatever it is. Default: 24h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1m to 24h, such as 15m
                            (the units are ms, s, m and h)
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1m') && duration(self)
                            <= duration('24h')
                    type: object
                  extraQueues:
                    description: Further queues of the same vhost that these workers
                      consume. Their demand adds up.
                    items:
                      description: QueueReference names one queue of the WorkQueue's
                        vhost, or all that match a pattern.
                      properties:
                        declare:
                          description: |-
                            When true, it is declared with all of spec.queue but its bindings, and with spec.failures and a
                            dead queue of its own. Otherwise it is only watched.
                          type: boolean
                        name:
                          description: The queue's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must have at most 255 bytes, and no control character
                            rule: size(bytes(self)) <= 255 && !self.matches('[[:cntrl:]]')
                        pattern:
                          description: 'Instead of name: a regular expression (RE2)
                            for queues that come and go. Dead and retry queues never
                            match.'
                          maxLength: 255
                          minLength: 1
                          type: string
                        targetWait:
                          description: 'How long its messages should wait. Default:
                            scaling.targetWait.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1ms to 720h, such as
                              5s (the units are ms, s, m and h)
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1ms') && duration(self)
                              <= duration('720h')
                      type: object
                      x-kubernetes-validations:
                      - message: set either name or pattern
                        rule: has(self.name) != has(self.pattern)
                      - fieldPath: .declare
                        message: needs a name of at most 230 bytes that does not start
                          with amq.; a pattern's queues are never declared
                        reason: FieldValueForbidden
                        rule: '!self.?declare.orValue(false) || has(self.name) &&
                          size(bytes(self.name)) <= 230 && !self.name.startsWith(''amq.'')'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a queue is named twice
                      reason: FieldValueDuplicate
                      rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name)
                        && b.name == a.name))
                  fallbackReplicas:
                    description: The fewest pods while the broker cannot be read.
                      No pod is removed in that time in any case.
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    description: The most pods.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  messagesPerPod:
                    description: 'Instead of targetWait: one pod for each so many
                      messages, waiting and unacked.'
                    format: int32
                    minimum: 1
                    type: integer
                  minReplicas:
                    description: 'The fewest pods. Default: 0.'
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                  scaleDownDelay:
                    description: 'How long surplus pods are kept at most. Default:
                      1m.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 720h, such as 30s (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s') && duration(self) <= duration('720h')
                  schedules:
                    description: Times at which more pods are kept. Of those that
                      overlap, the highest holds.
                    items:
                      description: A Schedule raises minReplicas for a while.
                      properties:
                        cron:
                          description: 'When it begins: minute, hour, day of the month,
                            month and day of the week, as in "0 8 * * MON-FRI".'
                          maxLength: 255
                          minLength: 1
                          type: string
                        duration:
                          description: How long it lasts.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1m to 744h, such as 10h
                              (the units are ms, s, m and h)
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1m') && duration(self)
                              <= duration('744h')
                        minReplicas:
                          description: The fewest pods in that time.
                          format: int32
                          maximum: 10000
                          minimum: 1
                          type: integer
                        timeZone:
                          description: 'An IANA time zone, such as Europe/Berlin.
                            Default: UTC.'
                          maxLength: 64
                          type: string
                      required:
                      - cron
                      - duration
                      - minReplicas
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  targetWait:
                    description: |-
                      How long a message should wait for a worker. The operator learns how long a job takes, keeps
                      the pods that the arrivals need, and adds those that clear a backlog in this time. Default: 5s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1ms to 720h, such as 5s (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1ms') && duration(self) <= duration('720h')
                required:
                - maxReplicas
                type: object
                x-kubernetes-validations:
                - fieldPath: .minReplicas
                  message: must not be more than maxReplicas
                  rule: self.?minReplicas.orValue(0) <= self.maxReplicas
                - fieldPath: .fallbackReplicas
                  message: must not be more than maxReplicas
                  rule: self.?fallbackReplicas.orValue(0) <= self.maxReplicas
                - fieldPath: .messagesPerPod
                  message: set either targetWait or messagesPerPod, not both
                  reason: FieldValueForbidden
                  rule: '!has(self.targetWait) || !has(self.messagesPerPod)'
                - fieldPath: .anticipate
                  message: anticipate keeps a targetWait; remove messagesPerPod, or
                    anticipate
                  reason: FieldValueForbidden
                  rule: '!has(self.anticipate) || !has(self.messagesPerPod)'
                - fieldPath: .schedules
                  message: a schedule's minReplicas must not be more than maxReplicas
                  rule: '!has(self.schedules) || self.schedules.all(s, s.minReplicas
                    <= self.maxReplicas)'
              suspend:
                description: When true, the operator observes and reports, and changes
                  nothing on the broker or the Deployment.
                type: boolean
              workers:
                description: The Deployment that consumes the queue. Without it, the
                  WorkQueue only declares.
                properties:
                  ackMode:
                    description: |-
                      Manual (the default): a message is done when the worker acks it. Auto (RabbitMQ's no-ack): it
                      is done when it is delivered, so a worker that dies loses it.
                    enum:
                    - Manual
                    - Auto
                    type: string
                  concurrency:
                    description: 'How many jobs one pod runs at once. Default: 1.'
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  container:
                    description: |-
                      The container that consumes. Default: the one in the pod template's
                      kubectl.kubernetes.io/default-container annotation, else the first.
                    maxLength: 63
                    type: string
                  drainTimeout:
                    description: |-
                      How long a pod that is being removed may go on with its jobs: its termination grace period.
                      Default: 30m with the sidecar, else the pod's own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 720h, such as 30m (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  env:
                    description: |-
                      More variables for the container. They follow the WORKQUEUE_ ones, so a value can use
                      $(WORKQUEUE_URL) and the like.
                    items:
                      description: EnvVar is an environment variable.
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                          type: string
                          x-kubernetes-validations:
                          - message: names that start with WORKQUEUE_ are the operator's;
                              choose another
                            rule: '!self.startsWith(''WORKQUEUE_'')'
                        value:
                          description: The value, in which $(NAME) is replaced by
                            an earlier variable.
                          maxLength: 8192
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  handler:
                    description: 'For a worker with no AMQP client: the sidecar consumes,
                      and hands each message to it.'
                    properties:
                      exec:
                        description: A command is run for each message, which is its
                          standard input. Exit code 0 means done.
                        properties:
                          command:
                            description: The program and its arguments. No shell reads
                              them.
                            items:
                              maxLength: 8192
                              type: string
                            maxItems: 256
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: must begin with the program
                              rule: size(self) == 0 || self[0] != ''
                        required:
                        - command
                        type: object
                      http:
                        description: Each message is posted to the pod's loopback.
                          An answer of 2xx means done.
                        properties:
                          path:
                            description: 'The path, with any query. Default: /.'
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: 'must start with /, and have spaces, #, % and
                                other special characters percent-encoded'
                              rule: self.matches('^/([!"$&-~]|%[0-9a-fA-F]{2})*$')
                          port:
                            description: The port that it listens on.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - port
                        type: object
                      timeout:
                        description: 'A job that takes longer has failed. Default:
                          jobTimeout, or else drainTimeout.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 720h, such as 10m
                            (the units are ms, s, m and h)
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('720h')
                    type: object
                    x-kubernetes-validations:
                    - message: set either http or exec
                      rule: has(self.http) != has(self.exec)
                  jobTimeout:
                    description: |-
                      A job that runs for longer than this has failed. Its pod takes no more messages, and is replaced
                      once its other jobs have finished. Only then is the message retried. handler.timeout overrides
                      it. Default: no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 720h, such as 5m (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  jobsPerPod:
                    description: A pod takes so many jobs, and is then replaced.
                    format: int32
                    minimum: 1
                    type: integer
                  paused:
                    description: When true, pods take no new message, and running
                      jobs finish.
                    type: boolean
                  prefetch:
                    description: |-
                      How many unacked messages each consumer may hold; 0 is unlimited. Default: concurrency, which
                      the sidecar spreads over all of a pod's consumers.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  rateLimit:
                    description: The most jobs that may start in a time, over all
                      pods.
                    properties:
                      jobs:
                        description: How many jobs may start.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: 'In how long. Starts are spread evenly over it.
                          Default: 1s.'
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 24h, such as 1m
                            (the units are ms, s, m and h)
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('24h')
                    required:
                    - jobs
                    type: object
                  rolloutGuard:
                    description: |-
                      When present, even as {}, a release that is clearly worse than the old one takes no more work, and
                      its rollout does not go on. Adding or removing it starts a rollout.
                    properties:
                      maxWait:
                        description: |-
                          How long a rollout waits for jobs to end, before it goes on unjudged. A revision whose jobs fail
                          is held for longer. Default: 2m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 10s to 24h, such as 5m
                            (the units are ms, s, m and h)
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('10s') && duration(self)
                            <= duration('24h')
                    type: object
                  secretRef:
                    description: |-
                      The workers' own login, in the same form as the broker's Secret. An address that it leaves
                      out is the broker's. Default: the broker's Secret.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be the name of a Secret in this namespace:
                            lower-case letters, digits, - and .'
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  sidecar:
                    description: |-
                      When present, even as {}, a proxy on the pod's loopback logs the worker in, enforces prefetch
                      and ack mode, and holds back SIGTERM until the worker has no message.
                    properties:
                      mode:
                        description: Enforce (the default) imposes prefetch and ack
                          mode. DrainOnly leaves both to the worker.
                        enum:
                        - Enforce
                        - DrainOnly
                        type: string
                      port:
                        description: 'The loopback port that the worker dials. Default:
                          5672.'
                        format: int32
                        maximum: 65535
                        minimum: 1024
                        type: integer
                        x-kubernetes-validations:
                        - message: the sidecar serves its drain on 15680; choose another
                            port
                          rule: self != 15680
                      resources:
                        description: |-
                          The sidecar's resources. Defaults, each on its own: requests of 10m and 16Mi, limits of 500m and 64Mi.
                          In a Guaranteed pod both are 100m and 64Mi, and there is no default for what the pod's own resources state.
                        properties:
                          limits:
                            description: What the container may use at most.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Cores, such as 1 or 50m, in at most 12
                                  digits.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 1 or
                                    50m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,9}([.][0-9]{1,3})?m?$'')'
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Bytes, such as 32Mi, in at most 15 digits.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be an amount of memory, such as 32Mi
                                    or 1G
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,12}([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi)?$'')'
                            type: object
                          requests:
                            description: What the scheduler reserves.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Cores, such as 1 or 50m, in at most 12
                                  digits.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 1 or
                                    50m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,9}([.][0-9]{1,3})?m?$'')'
                              memory:
                                anyOf:
                                - type: integer
                                - type: string
                                description: Bytes, such as 32Mi, in at most 15 digits.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be an amount of memory, such as 32Mi
                                    or 1G
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,12}([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi)?$'')'
                            type: object
                        type: object
                    type: object
                  targetRef:
                    description: The Deployment, in this namespace.
                    properties:
                      kind:
                        description: Deployment, the default and the only kind.
                        enum:
                        - Deployment
                        type: string
                      name:
                        description: The Deployment's name.
                        maxLength: 240
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be the name of a Deployment in this namespace:
                            lower-case letters, digits, - and .'
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                required:
                - targetRef
                type: object
                x-kubernetes-validations:
                - fieldPath: .paused
                  message: 'only the sidecar can do this; add spec.workers.sidecar:
                    {}, or remove paused'
                  reason: FieldValueForbidden
                  rule: '!self.?paused.orValue(false) || has(self.sidecar) || has(self.handler)'
                - fieldPath: .rateLimit
                  message: 'only the sidecar can do this; add spec.workers.sidecar:
                    {}, or remove rateLimit'
                  reason: FieldValueForbidden
                  rule: '!has(self.rateLimit) || has(self.sidecar) || has(self.handler)'
                - fieldPath: .jobTimeout
                  message: 'only the sidecar can do this; add spec.workers.sidecar:
                    {}, or remove jobTimeout'
                  reason: FieldValueForbidden
                  rule: '!has(self.jobTimeout) || has(self.sidecar) || has(self.handler)'
                - fieldPath: .rolloutGuard
                  message: 'only the sidecar can do this; add spec.workers.sidecar:
                    {}, or remove rolloutGuard'
                  reason: FieldValueForbidden
                  rule: '!has(self.rolloutGuard) || has(self.sidecar) || has(self.handler)'
                - fieldPath: .jobsPerPod
                  message: 'only the sidecar can do this; add spec.workers.sidecar:
                    {}, or remove jobsPerPod'
                  reason: FieldValueForbidden
                  rule: '!has(self.jobsPerPod) || has(self.sidecar) || has(self.handler)'
                - fieldPath: .sidecar.mode
                  message: a handler has no settings of its own to keep; remove mode
                  reason: FieldValueForbidden
                  rule: '!has(self.handler) || self.?sidecar.?mode.orValue(''Enforce'')
                    == ''Enforce'''
                - fieldPath: .prefetch
                  message: must be from 1 to 1000 with a handler, since the sidecar
                    holds the messages; or remove it
                  rule: '!has(self.handler) || !has(self.prefetch) || self.prefetch
                    >= 1 && self.prefetch <= 1000'
                - fieldPath: .handler.http.port
                  message: is one of the sidecar's own ports; give the port that your
                    service listens on
                  rule: '!has(self.handler) || !has(self.handler.http) || !(self.handler.http.port
                    in [15680, self.?sidecar.?port.orValue(5672)])'
            required:
            - broker
            type: object
            x-kubernetes-validations:
            - fieldPath: .workers
              message: spec.scaling needs spec.workers, which names the Deployment
                to scale
              reason: FieldValueRequired
              rule: '!has(self.scaling) || has(self.workers)'
            - fieldPath: .failures.retryDelays
              message: a worker cannot reject a message under ackMode Auto; use Manual,
                or remove retryDelays
              reason: FieldValueForbidden
              rule: self.?workers.?ackMode.orValue('Manual') != 'Auto' || size(self.?failures.?retryDelays.orValue([]))
                == 0
            - fieldPath: .failures.deliveryLimit
              message: only a quorum queue counts deliveries; use the type Quorum,
                or remove deliveryLimit
              reason: FieldValueForbidden
              rule: self.?queue.?type.orValue('Quorum') != 'Classic' || !self.?failures.?deliveryLimit.hasValue()
            - fieldPath: .failures.breaker
              message: 'the sidecar keeps the breaker; add spec.workers.sidecar: {},
                or remove breaker'
              reason: FieldValueForbidden
              rule: '!self.?failures.?breaker.hasValue() || self.?workers.?sidecar.hasValue()
                || self.?workers.?handler.hasValue()'
            - fieldPath: .scaling.extraQueues
              message: a handler consumes only queues that have a name; list them
                instead of a pattern
              reason: FieldValueForbidden
              rule: '!self.?workers.?handler.hasValue() || !has(self.scaling) || !has(self.scaling.extraQueues)
                || self.scaling.extraQueues.all(q, !has(q.pattern))'
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw and decided.
            properties:
              arrivals:
                description: 'For anticipate: the latest arrivals and bursts, in a
                  form that only the operator reads.'
                maxLength: 4096
                type: string
              busyReplicas:
                description: Pods that hold a message.
                format: int32
                type: integer
              conditions:
                description: Ready, BrokerReachable, QueueDeclared, WorkersConfigured,
                  ScalingActive, Flowing and ConsumersConform.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consumers:
                description: Consumers at the broker.
                format: int64
                type: integer
              decision:
                description: The last scaling decision, with its arithmetic.
                maxLength: 1024
                type: string
              declared:
                description: What was made, and where.
                properties:
                  bindings:
                    description: The bindings that were made from the spec.
                    items:
                      description: A Binding routes an exchange's messages to the
                        queue.
                      properties:
                        arguments:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: The binding's arguments, such as a headers
                            exchange matches by. They are limited as the queue's are.
                          maxProperties: 32
                          type: object
                        exchange:
                          description: The exchange's name.
                          maxLength: 255
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must have at most 255 bytes
                            rule: size(bytes(self)) <= 255
                        exchangeType:
                          description: With a type, a missing exchange is declared,
                            durable. It is never changed or deleted.
                          enum:
                          - Direct
                          - Fanout
                          - Topic
                          - Headers
                          type: string
                        routingKey:
                          description: The routing key, or the pattern for a topic
                            exchange.
                          maxLength: 255
                          type: string
                          x-kubernetes-validations:
                          - message: must have at most 255 bytes
                            rule: size(bytes(self)) <= 255
                      required:
                      - exchange
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: atomic
                  broker:
                    description: The broker's host and AMQP port.
                    maxLength: 300
                    type: string
                  cluster:
                    description: The cluster's identity, which is the same at each
                      of its addresses.
                    maxLength: 64
                    type: string
                  extraQueues:
                    description: The extraQueues that were declared.
                    items:
                      description: A DeclaredQueue is a work queue that the operator
                        made or adopted.
                      properties:
                        helpers:
                          description: Its dead, failed and retry queues.
                          items:
                            maxLength: 255
                            type: string
                          maxItems: 127
                          type: array
                          x-kubernetes-list-type: atomic
                        inForce:
                          description: What the broker last showed to be in force
                            on it.
                          properties:
                            ackTimeout:
                              description: The ack timeout that the queue's policy
                                or arguments set. Absent where the broker's own applies,
                                or none.
                              maxLength: 32
                              type: string
                            ackTimeoutChangeTime:
                              description: When the ack timeout last changed, on a
                                broker whose consumers keep the one that they started
                                with.
                              format: date-time
                              type: string
                            failures:
                              description: 'Whether a rejected message is kept: Kept,
                                NoLongerKept or NeverKept. Absent until it has been
                                checked.'
                              enum:
                              - Kept
                              - NoLongerKept
                              - NeverKept
                              type: string
                          type: object
                        name:
                          description: The queue's name.
                          maxLength: 255
                          type: string
                        type:
                          description: Its actual type.
                          enum:
                          - Quorum
                          - Classic
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  inForce:
                    description: What the broker last showed to be in force on the
                      queue.
                    properties:
                      ackTimeout:
                        description: The ack timeout that the queue's policy or arguments
                          set. Absent where the broker's own applies, or none.
                        maxLength: 32
                        type: string
                      ackTimeoutChangeTime:
                        description: When the ack timeout last changed, on a broker
                          whose consumers keep the one that they started with.
                        format: date-time
                        type: string
                      failures:
                        description: 'Whether a rejected message is kept: Kept, NoLongerKept
                          or NeverKept. Absent until it has been checked.'
                        enum:
                        - Kept
                        - NoLongerKept
                        - NeverKept
                        type: string
                    type: object
                  policy:
                    description: The policy that holds the queue's settings.
                    maxLength: 255
                    type: string
                  queues:
                    description: The work queue, and then its dead, failed and retry
                      queues, 128 at most.
                    items:
                      maxLength: 255
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  type:
                    description: The queue's actual type.
                    enum:
                    - Quorum
                    - Classic
                    type: string
                  vhost:
                    description: The vhost.
                    maxLength: 255
                    type: string
                required:
                - broker
                - queues
                - vhost
                type: object
              desiredReplicas:
                description: The pods that the last decision asked for.
                format: int32
                type: integer
              drainingReplicas:
                description: Pods that are being removed, and may be finishing jobs.
                format: int32
                type: integer
              failurePercent:
                description: The percentage of the last minute's jobs that failed,
                  from the pods' reports.
                format: int32
                type: integer
              jobDuration:
                description: How long a job takes, as learned. The operator starts
                  from it after a restart.
                maxLength: 32
                type: string
              lastScaleTime:
                description: When the operator last changed the replicas.
                format: date-time
                type: string
              messagesDead:
                description: Messages in the dead queue.
                format: int64
                type: integer
              messagesReady:
                description: Messages that wait for a worker, in the queue and its
                  extraQueues.
                format: int64
                type: integer
              messagesRetrying:
                description: Messages that wait out a retry delay.
                format: int64
                type: integer
              messagesUnacked:
                description: Messages that workers hold.
                format: int64
                type: integer
              noAckWorker:
                description: True if the worker consumed with no-ack when it was last
                  seen, although ackMode is Manual.
                type: boolean
              observedGeneration:
                description: The generation of the spec that this status is about,
                  or -1 until the operator has seen the WorkQueue.
                format: int64
                type: integer
              podStartDuration:
                description: How long a pod takes from its creation to taking work.
                maxLength: 32
                type: string
              pods:
                description: The first 100 pods by name, and what each was doing a
                  few seconds ago.
                items:
                  description: PodStatus is one worker pod.
                  properties:
                    name:
                      description: The pod's name.
                      maxLength: 253
                      type: string
                    restraint:
                      description: Why it runs fewer jobs than the spec allows, if
                        it does.
                      enum:
                      - Cautious
                      - Backoff
                      - Breaker
                      - TimedOut
                      - Exhausted
                      - LostJobs
                      type: string
                    source:
                      description: 'Where that comes from: the pod''s own Report,
                        or the Broker, whose view is seconds old.'
                      enum:
                      - Report
                      - Broker
                      type: string
                    state:
                      description: |-
                        Busy means that it holds a message, and Failing that it crashes or cannot start. A Halted pod gets
                        no message because of the rollout guard.
                      enum:
                      - Starting
                      - Failing
                      - Idle
                      - Busy
                      - Draining
                      - Halted
                      - Unknown
                      type: string
                    suspects:
                      description: Messages that keep going wrong, and that its sidecar
                        holds back so that others can pass.
                      format: int64
                      type: integer
                  required:
                  - name
                  - state
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              queues:
                description: Each queue on its own, where there are extraQueues.
                items:
                  description: QueueStatus is one consumed queue, or the sum of those
                    that match a pattern.
                  properties:
                    jobDuration:
                      description: How long its jobs take, as learned.
                      maxLength: 32
                      type: string
                    matches:
                      description: How many queues match the pattern.
                      format: int32
                      type: integer
                    messagesDead:
                      description: Messages in its dead queue.
                      format: int64
                      type: integer
                    messagesReady:
                      description: Messages that wait for a worker.
                      format: int64
                      type: integer
                    messagesRetrying:
                      description: Messages that wait out a retry delay.
                      format: int64
                      type: integer
                    messagesUnacked:
                      description: Messages that workers hold.
                      format: int64
                      type: integer
                    name:
                      description: The queue's name.
                      maxLength: 255
                      type: string
                    pattern:
                      description: Instead of name, the pattern.
                      maxLength: 255
                      type: string
                    waitP95:
                      description: The 95th percentile of its messages' wait, over
                        five minutes. Absent while that is unknown.
                      maxLength: 32
                      type: string
                  type: object
                maxItems: 65
                type: array
                x-kubernetes-list-type: atomic
              redrive:
                description: The last request to move dead messages back.
                properties:
                  completionTime:
                    description: When it ended. Absent while it runs.
                    format: date-time
                    type: string
                  message:
                    description: Why it is held up, if it is. It goes on by itself.
                    maxLength: 1024
                    type: string
                  moved:
                    description: How many have been moved.
                    format: int64
                    type: integer
                  queues:
                    description: Both counts for each queue.
                    items:
                      description: RedrivenQueue is one queue's part of a redrive.
                      properties:
                        moved:
                          description: Those moved.
                          format: int64
                          type: integer
                        name:
                          description: The work queue.
                          maxLength: 255
                          type: string
                        total:
                          description: Its dead messages at the start.
                          format: int64
                          type: integer
                      required:
                      - moved
                      - name
                      - total
                      type: object
                    maxItems: 65
                    type: array
                    x-kubernetes-list-type: atomic
                  request:
                    description: |-
                      The value of the annotation workqueue.dev/redrive, or its SHA-256 if it is longer than 64 bytes.
                      Empty once the annotation has been removed.
                    maxLength: 64
                    type: string
                  startTime:
                    description: When it began. Absent until then.
                    format: date-time
                    type: string
                  total:
                    description: How many messages were dead when it began. No more
                      are moved.
                    format: int64
                    type: integer
                required:
                - moved
                - request
                - total
                type: object
              replicas:
                description: The Deployment's pods, without those that drain.
                format: int32
                type: integer
              revisions:
                description: |-
                  The Deployment's latest revisions, newest first, where there is a sidecar. An earlier one is left out
                  once it has no pod and the newest does as well.
                items:
                  description: RevisionStatus is one revision of the Deployment.
                  properties:
                    failurePercent:
                      description: The percentage of those that failed, crashed or
                        timed out.
                      format: int32
                      type: integer
                    jobs:
                      description: How many of its latest jobs failurePercent is of,
                        up to 100.
                      format: int32
                      type: integer
                    message:
                      description: The grounds for the verdict.
                      maxLength: 1024
                      type: string
                    pods:
                      description: Its pods, without those that drain.
                      format: int32
                      type: integer
                    revision:
                      description: Its number, as kubectl rollout history shows it.
                      format: int64
                      type: integer
                    template:
                      description: Its pods' pod-template-hash label.
                      maxLength: 63
                      type: string
                    verdict:
                      description: |-
                        What the rollout guard made of it: Judging, Passed, Halted, Unjudged (there was nothing to judge
                        by), Unsupported (the worker's failures cannot be seen) or Accepted (by annotation).
                      enum:
                      - Judging
                      - Passed
                      - Halted
                      - Unjudged
                      - Unsupported
                      - Accepted
                      type: string
                  required:
                  - revision
                  - template
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              waitP95:
                description: |-
                  The 95th percentile of the time from publish to job start, over five minutes. With extraQueues
                  it is the longest of any queue. Absent without jobs, and while messages wait inside pods that have no sidecar.
                maxLength: 32
                type: string
              workersDigest:
                description: Tells whether spec.workers has changed since the Deployment
                  got its sidecar.
                maxLength: 64
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name is the queue's name, so it must have at most 230
            characters and not start with amq.; rename it or set spec.queue.name
          rule: self.spec.?queue.?name.hasValue() || (size(self.metadata.name) <=
            230 && !self.metadata.name.startsWith('amq.'))
    served: true
    storage: true
    subresources:
      status: {}
