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
          A WorkQueue declares a durable RabbitMQ queue, retries and dead-letters its failed messages, configures
          the workers that consume it, and scales their Deployment.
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
            description: The desired state of the queue and its workers.
            properties:
              broker:
                description: Where RabbitMQ is, and the credentials for it.
                properties:
                  caRef:
                    description: |-
                      A Secret in this namespace whose ca.crt verifies the broker's TLS certificate. It is used when the
                      Secret with the credentials has no ca.crt.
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
                      A Secret in this namespace with the broker's address and credentials. It has either the key uri (amqp or
                      amqps), or the keys host, port, username and password, which override the URI's parts. It may also have
                      managementUri (default: the same host at port 15672, or 15671 with TLS), ca.crt, tls.crt and tls.key.
                      The user needs the tags monitoring and policymaker. The operator picks up changes to the Secret without
                      a restart.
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
                    description: |-
                      The virtual host, which must already exist. It cannot be changed later. Default: the vhost in the
                      Secret's URI, or else "/".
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
                description: How a message that is rejected, expires or is delivered
                  too often is retried and dead-lettered.
                properties:
                  action:
                    description: |-
                      What happens to a message after its last attempt. DeadLetter keeps it in the dead-letter queue (DLQ),
                      which is named <queue>.dead. Discard drops it. Default: DeadLetter, unless the queue already has a
                      dead-letter exchange, which then stays in force.
                    enum:
                    - DeadLetter
                    - Discard
                    type: string
                  breaker:
                    description: |-
                      A circuit breaker for each pod. When a pod's jobs keep failing, it tries only one now and then, until
                      one succeeds. Set it to {} for the defaults.
                    properties:
                      consecutiveFailures:
                        description: 'How many jobs must fail in a row for the circuit
                          breaker to open. Default: 5.'
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                      probeInterval:
                        description: 'How often an open circuit breaker lets one job
                          through. Default: 30s.'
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
                      How many times a message may return to its queue, after a crash or a requeue, before it fails with
                      no further retry. With the sidecar, the pods keep this count, and leave out the times when other
                      messages were going wrong too. Default: the sidecar finds poison messages by itself. Without the
                      sidecar, the broker's limit applies, which is 20 from RabbitMQ 4.0 and none before.
                    format: int32
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  retryDelays:
                    description: |-
                      The delay before each retry of a failed message, such as [10s, 1m]. If the last retry fails too, the
                      message is dead-lettered or discarded, as action says. Default: no retries.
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
                description: The queue to declare. If it already exists, the operator
                  adopts it.
                properties:
                  ackTimeout:
                    description: |-
                      How long a worker may hold a message before the broker takes it back (RabbitMQ's consumer timeout).
                      Default: the broker's own, usually 30m, which the operator raises if a job may run for longer than both
                      that and 30m. It raises it to workers.drainTimeout or, with a job timeout or a handler, to the longer of
                      drainTimeout and the job timeout, plus a minute. From RabbitMQ 4.3, a classic queue has no ack timeout.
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
                      The arguments that the queue is declared with, such as x-single-active-consumer: true. A name has at
                      most 255 bytes. A value is a boolean, a number, or a string of at most 1024 bytes. RabbitMQ cannot
                      change the arguments of an existing queue.
                    maxProperties: 32
                    type: object
                  bindings:
                    description: |-
                      The bindings from exchanges to the queue. If you remove one from this list, the operator removes it from
                      the broker.
                    items:
                      description: A Binding routes an exchange's messages to the
                        queue.
                      properties:
                        arguments:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: |-
                            The binding's arguments, such as the headers that a headers exchange matches. They have the same limits
                            as the queue's arguments.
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
                          description: |-
                            If this is set and the exchange does not exist, the operator declares a durable exchange of this type.
                            It never changes or deletes an exchange.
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
                      What happens on the broker when the WorkQueue is deleted. Retain (the default) leaves everything as it
                      is. Delete removes the queue and its dead-letter and retry queues, with all their messages.
                    enum:
                    - Retain
                    - Delete
                    type: string
                  maxLength:
                    description: |-
                      The most messages that may wait in the queue. A full queue keeps its messages and refuses new ones,
                      which a producer notices only if it uses publisher confirms. Retries wait until there is room.
                    format: int64
                    minimum: 1
                    type: integer
                  messageTTL:
                    description: |-
                      How long a message may wait in the queue. After that it expires, and goes to the dead-letter queue
                      unless failures.action is Discard.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1ms to 87600h, such as 24h
                        (the units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1ms') && duration(self) <= duration('87600h')
                  name:
                    description: 'The queue''s name, of at most 230 bytes. It cannot
                      be changed later. Default: metadata.name.'
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must have at most 230 bytes, to leave room for the
                        suffixes of its dead-letter and retry queues
                      rule: size(bytes(self)) <= 230
                    - message: must not start with amq., which RabbitMQ reserves
                      rule: '!self.startsWith(''amq.'')'
                    - message: must not hold a line break or another control character
                      rule: '!self.matches(''[[:cntrl:]]'')'
                  type:
                    description: |-
                      The queue's type, Quorum or Classic. If the queue exists with another type, the operator reports that
                      and never deletes it. Default: the existing queue's type, or else the vhost's default.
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
                description: How the workers are autoscaled. Without it, the operator
                  does not change their replicas.
                properties:
                  anticipate:
                    description: |-
                      Turns on predictive scaling. The operator keeps warm pods, or starts pods ahead of the work, so that
                      targetWait is met even if pods start slowly. That costs idle pods. Set it to {} for the defaults.
                    properties:
                      lookback:
                        description: |-
                          How far back the operator looks at arrivals to decide on warm pods. This is also the longest that warm
                          pods stay without work. Periodic bursts are learned whatever this is set to. Default: 24h.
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
                    description: |-
                      Other queues in the same vhost that these workers consume. The Deployment is scaled for all the queues
                      together.
                    items:
                      description: QueueReference names one queue of the WorkQueue's
                        vhost, or all that match a pattern.
                      properties:
                        declare:
                          description: |-
                            When true, the operator declares this queue with the settings of spec.queue (except its bindings) and
                            spec.failures, and gives it its own dead-letter queue. Otherwise the operator only watches it.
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
                          description: |-
                            A regular expression (RE2) to use instead of name, for queues that come and go. Dead-letter and retry
                            queues never match.
                          maxLength: 255
                          minLength: 1
                          type: string
                        targetWait:
                          description: 'How long this queue''s messages should wait
                            at most. Default: scaling.targetWait.'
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
                    description: |-
                      The minimum number of pods while the operator cannot read the broker. No pod is removed during that
                      time, whatever this is set to.
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    description: The maximum number of pods.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  messagesPerPod:
                    description: |-
                      Scales by queue length instead of targetWait. The Deployment gets one pod for this many messages,
                      counting both waiting and unacked ones.
                    format: int32
                    minimum: 1
                    type: integer
                  minReplicas:
                    description: 'The minimum number of pods. Default: 0, which lets
                      the workers scale to zero.'
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                  scaleDownDelay:
                    description: 'The longest that pods are kept after they are no
                      longer needed (the cooldown period). Default: 1m.'
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 720h, such as 30s (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s') && duration(self) <= duration('720h')
                  schedules:
                    description: |-
                      Cron schedules that raise the minimum number of pods at certain times. If several overlap, the highest
                      minimum applies.
                    items:
                      description: A Schedule raises minReplicas for a while.
                      properties:
                        cron:
                          description: |-
                            When the schedule begins, as a cron expression such as "0 8 * * MON-FRI". Its fields are the minute,
                            hour, day of the month, month and day of the week.
                          maxLength: 255
                          minLength: 1
                          type: string
                        duration:
                          description: How long the schedule lasts each time.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration from 1m to 744h, such as 10h
                              (the units are ms, s, m and h)
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1m') && duration(self)
                              <= duration('744h')
                        minReplicas:
                          description: The minimum number of pods while the schedule
                            lasts.
                          format: int32
                          maximum: 10000
                          minimum: 1
                          type: integer
                        timeZone:
                          description: 'The IANA time zone of the cron expression,
                            such as Europe/Berlin. Default: UTC.'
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
                      How long a message should wait for a worker at most. The operator measures how long a job takes, keeps
                      enough pods for the messages that arrive, and adds enough to clear a backlog in this time. Default: 5s.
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
                description: |-
                  The Deployment that consumes the queue. Without it, the operator manages only the queue and its failed
                  messages.
                properties:
                  ackMode:
                    description: |-
                      When a message counts as done. With Manual (the default), that is when the worker acks it. With Auto
                      (RabbitMQ's no-ack), it is when the message is delivered, so a worker that crashes loses it.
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
                      The name of the container that runs the worker. Default: the one in the pod template's
                      kubectl.kubernetes.io/default-container annotation, or else the first.
                    maxLength: 63
                    type: string
                  drainTimeout:
                    description: |-
                      How long a terminating pod may take to finish its jobs in a graceful shutdown. It sets the pod's
                      termination grace period. Default: 30m with the sidecar or a handler, or else the pod's own grace
                      period.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 720h, such as 30m (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  env:
                    description: |-
                      Extra environment variables for the worker's container. They come after those that start with
                      WORKQUEUE_, so a value can refer to one, as in $(WORKQUEUE_URL).
                    items:
                      description: EnvVar is an environment variable.
                      properties:
                        name:
                          description: The environment variable's name.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                          type: string
                          x-kubernetes-validations:
                          - message: names that start with WORKQUEUE_ are the operator's;
                              choose another
                            rule: '!self.startsWith(''WORKQUEUE_'')'
                        value:
                          description: The value. $(NAME) in it is replaced by the
                            value of an earlier environment variable.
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
                    description: |-
                      Runs a worker that has no AMQP client. The sidecar consumes the queue, and passes each message to a web
                      service or a command. A handler always gets the sidecar.
                    properties:
                      exec:
                        description: |-
                          Runs a command for each message, with the message's body as its standard input. Exit code 0 means that
                          the job is done.
                        properties:
                          command:
                            description: The program and its arguments. It is run
                              directly, without a shell.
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
                        description: |-
                          Sends each message as an HTTP POST to a web service in the pod. A 2xx response means that the job is
                          done.
                        properties:
                          path:
                            description: 'The path of the request, which may include
                              a query string. Default: /.'
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: 'must start with /, and have spaces, #, % and
                                other special characters percent-encoded'
                              rule: self.matches('^/([!"$&-~]|%[0-9a-fA-F]{2})*$')
                          port:
                            description: The port that the web service listens on.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - port
                        type: object
                      timeout:
                        description: 'How long a job may run before it fails. Default:
                          workers.jobTimeout, or else workers.drainTimeout.'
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
                      How long a job may run before it fails. Its pod then takes no more messages, and is replaced once its
                      other jobs have finished. Only then is the message retried. A handler's command is simply killed, and
                      handler.timeout overrides this field. It needs the sidecar or a handler. Default: no limit, or
                      drainTimeout with a handler.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 720h, such as 5m (the
                        units are ms, s, m and h)
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  jobsPerPod:
                    description: 'How many jobs a pod takes before the operator replaces
                      it. Default: no limit.'
                    format: int32
                    minimum: 1
                    type: integer
                  paused:
                    description: When true, pods take no new messages, and the jobs
                      that are running finish.
                    type: boolean
                  prefetch:
                    description: |-
                      How many unacked messages each consumer may hold, or 0 for no limit. Default: concurrency, which the
                      sidecar shares among all of a pod's consumers.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  rateLimit:
                    description: Limits how many jobs start in a period of time, over
                      all pods.
                    properties:
                      jobs:
                        description: How many jobs may start in each period.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      per:
                        description: 'The length of the period. The starts are spread
                          evenly over it. Default: 1s.'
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
                      Halts the rollout of a release whose jobs do clearly worse than the old one's, and gives its pods no
                      more messages. Set it to {} for the defaults. Adding or removing it starts a rollout.
                    properties:
                      maxWait:
                        description: |-
                          How long a rollout waits for jobs to end before it continues without a verdict. A revision whose jobs
                          fail is held for longer. Default: 2m.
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
                      A Secret with separate credentials for the workers, in the same form as the broker's Secret. If it has
                      no address, the broker's is used. Default: the broker's Secret.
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
                      Adds an AMQP proxy to each pod. The proxy connects to the broker with the workers' credentials, enforces
                      prefetch and ack mode, finds poison messages, and holds back SIGTERM until the worker's jobs have
                      finished. Set it to {} for the defaults.
                    properties:
                      mode:
                        description: |-
                          With Enforce (the default), the sidecar imposes the spec's prefetch and ack mode. With DrainOnly, it
                          leaves both to the worker.
                        enum:
                        - Enforce
                        - DrainOnly
                        type: string
                      port:
                        description: 'The port on 127.0.0.1 that the worker connects
                          to. Default: 5672.'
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
                          The sidecar's CPU and memory. Each amount has its own default: the requests are 10m and 16Mi, and the
                          limits are 500m and 64Mi. In a Guaranteed pod, both are 100m and 64Mi. A resource that is set at the pod
                          level gets no default.
                        properties:
                          limits:
                            description: The most that the container may use.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: A number of cores, such as 1 or 50m,
                                  with at most 12 digits.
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
                                description: A number of bytes, such as 32Mi, with
                                  at most 15 digits.
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be an amount of memory, such as 32Mi
                                    or 1G
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,12}([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi)?$'')'
                            type: object
                          requests:
                            description: The amounts that the scheduler reserves for
                              the container.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: A number of cores, such as 1 or 50m,
                                  with at most 12 digits.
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
                                description: A number of bytes, such as 32Mi, with
                                  at most 15 digits.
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
                    description: The Deployment that runs the workers. It must be
                      in this namespace.
                    properties:
                      kind:
                        description: The kind of workload. Deployment is the default
                          and the only kind.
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
              message: 'only a quorum queue or the sidecar counts deliveries; use
                the type Quorum, add spec.workers.sidecar: {}, or remove deliveryLimit'
              reason: FieldValueForbidden
              rule: self.?queue.?type.orValue('Quorum') != 'Classic' || !self.?failures.?deliveryLimit.hasValue()
                || self.?workers.?sidecar.hasValue() || self.?workers.?handler.hasValue()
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
                description: The recent arrivals and bursts that scaling.anticipate
                  uses, in a format that only the operator reads.
                maxLength: 4096
                type: string
              busyReplicas:
                description: The number of pods that hold a message.
                format: int32
                type: integer
              conditions:
                description: |-
                  The conditions Ready, BrokerReachable, QueueDeclared, WorkersConfigured, ScalingActive, Flowing and
                  ConsumersConform.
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
                description: The number of consumers that the broker shows.
                format: int64
                type: integer
              decision:
                description: The last scaling decision, with its arithmetic.
                maxLength: 1024
                type: string
              declared:
                description: What the operator has declared, and on which broker.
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
                          description: |-
                            The binding's arguments, such as the headers that a headers exchange matches. They have the same limits
                            as the queue's arguments.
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
                          description: |-
                            If this is set and the exchange does not exist, the operator declares a durable exchange of this type.
                            It never changes or deletes an exchange.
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
                          description: The names of its dead-letter, failed and retry
                            queues.
                          items:
                            maxLength: 255
                            type: string
                          maxItems: 127
                          type: array
                          x-kubernetes-list-type: atomic
                        inForce:
                          description: The settings that the broker last showed to
                            be in force on the queue.
                          properties:
                            ackTimeout:
                              description: |-
                                The ack timeout that the queue's policy or arguments set. It is absent if the broker's own timeout
                                applies, or if there is none.
                              maxLength: 32
                              type: string
                            ackTimeoutChangeTime:
                              description: |-
                                When the ack timeout last changed. It is set only on brokers where a running consumer keeps the timeout
                                that it started with.
                              format: date-time
                              type: string
                            failures:
                              description: |-
                                Whether the broker keeps rejected messages: Kept, NoLongerKept or NeverKept. It is absent until the
                                operator has checked.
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
                          description: The type that the queue has on the broker.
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
                    description: The settings that the broker last showed to be in
                      force on the queue.
                    properties:
                      ackTimeout:
                        description: |-
                          The ack timeout that the queue's policy or arguments set. It is absent if the broker's own timeout
                          applies, or if there is none.
                        maxLength: 32
                        type: string
                      ackTimeoutChangeTime:
                        description: |-
                          When the ack timeout last changed. It is set only on brokers where a running consumer keeps the timeout
                          that it started with.
                        format: date-time
                        type: string
                      failures:
                        description: |-
                          Whether the broker keeps rejected messages: Kept, NoLongerKept or NeverKept. It is absent until the
                          operator has checked.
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
                    description: The names of the work queue and then of its dead-letter,
                      failed and retry queues, 128 at most.
                    items:
                      maxLength: 255
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  type:
                    description: The type that the queue has on the broker.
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
                description: The number of pods that the last scaling decision asked
                  for.
                format: int32
                type: integer
              drainingReplicas:
                description: The number of pods that are terminating, and may still
                  be finishing jobs.
                format: int32
                type: integer
              failurePercent:
                description: The percentage of the last minute's jobs that failed,
                  from the pods' reports.
                format: int32
                type: integer
              jobDuration:
                description: |-
                  How long a job takes, as the operator has measured it. The operator starts from this value after a
                  restart.
                maxLength: 32
                type: string
              lastScaleTime:
                description: When the operator last changed the replicas.
                format: date-time
                type: string
              messagesDead:
                description: |-
                  The number of messages in the dead-letter queue. Without retryDelays, it includes the failures
                  that are on their way there.
                format: int64
                type: integer
              messagesReady:
                description: The number of messages that are waiting for a worker,
                  in the queue and its extraQueues.
                format: int64
                type: integer
              messagesRetrying:
                description: |-
                  The number of messages that are waiting for a retry. It includes failures that have yet to be moved on,
                  unless messagesDead does.
                format: int64
                type: integer
              messagesUnacked:
                description: The number of messages that workers hold and have not
                  acked yet.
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
                      description: Why the pod runs fewer jobs than the spec allows,
                        if it does.
                      enum:
                      - Cautious
                      - Backoff
                      - Breaker
                      - TimedOut
                      - Exhausted
                      - LostJobs
                      - Canary
                      type: string
                    source:
                      description: |-
                        Where the state comes from. Report is the pod's own sidecar, and Broker is the broker's statistics,
                        which are some seconds old.
                      enum:
                      - Report
                      - Broker
                      type: string
                    state:
                      description: |-
                        What the pod is doing. A Busy pod holds a message, and a Failing pod crashes or cannot start. A Halted
                        pod gets no messages because of the rollout guard.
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
                      description: The number of suspected poison messages that the
                        pod's sidecar holds back so that others can pass.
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
                description: The counts for each queue, if there are extraQueues.
                items:
                  description: QueueStatus is one consumed queue, or the sum of those
                    that match a pattern.
                  properties:
                    jobDuration:
                      description: How long the queue's jobs take, as the operator
                        has measured it.
                      maxLength: 32
                      type: string
                    matches:
                      description: How many queues match the pattern.
                      format: int32
                      type: integer
                    messagesDead:
                      description: |-
                        The number of messages in the queue's dead-letter queue. Without retryDelays, it includes the failures
                        that are on their way there.
                      format: int64
                      type: integer
                    messagesReady:
                      description: The number of messages that are waiting for a worker.
                      format: int64
                      type: integer
                    messagesRetrying:
                      description: |-
                        The number of messages that are waiting for a retry. It includes failures that have yet to be moved on,
                        unless messagesDead does.
                      format: int64
                      type: integer
                    messagesUnacked:
                      description: The number of messages that workers hold and have
                        not acked yet.
                      format: int64
                      type: integer
                    name:
                      description: The queue's name.
                      maxLength: 255
                      type: string
                    pattern:
                      description: The pattern, for an entry that has no name.
                      maxLength: 255
                      type: string
                    waitP95:
                      description: |-
                        The 95th percentile of the time that the queue's messages waited, over five minutes. It is absent while
                        that is unknown.
                      maxLength: 32
                      type: string
                  type: object
                maxItems: 65
                type: array
                x-kubernetes-list-type: atomic
              redrive:
                description: The last request to move messages from the dead-letter
                  queue back to the work queue.
                properties:
                  completionTime:
                    description: When the redrive ended. It is absent while the redrive
                      runs.
                    format: date-time
                    type: string
                  message:
                    description: Why the redrive is held up, if it is. It resumes
                      by itself.
                    maxLength: 1024
                    type: string
                  moved:
                    description: How many messages have been moved.
                    format: int64
                    type: integer
                  queues:
                    description: The same counts for each queue.
                    items:
                      description: RedrivenQueue is one queue's part of a redrive.
                      properties:
                        moved:
                          description: How many of them have been moved.
                          format: int64
                          type: integer
                        name:
                          description: The work queue's name.
                          maxLength: 255
                          type: string
                        total:
                          description: How many messages were in its dead-letter queue
                            when the redrive began.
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
                      The value of the annotation workqueue.dev/redrive, or its SHA-256 if it is longer than 64 bytes. It is
                      empty once the annotation has been removed.
                    maxLength: 64
                    type: string
                  startTime:
                    description: When the redrive began. It is absent until then.
                    format: date-time
                    type: string
                  total:
                    description: How many messages were in the dead-letter queues
                      when the redrive began. It moves no more than that.
                    format: int64
                    type: integer
                required:
                - moved
                - request
                - total
                type: object
              replicas:
                description: The number of pods in the Deployment, not counting those
                  that are draining.
                format: int32
                type: integer
              revisions:
                description: |-
                  The Deployment's latest revisions, newest first, if it has the sidecar. An older revision is left out
                  once it has no pods and the newest performs as well as it did.
                items:
                  description: RevisionStatus is one revision of the Deployment.
                  properties:
                    failurePercent:
                      description: The percentage of those jobs that failed, crashed
                        or timed out.
                      format: int32
                      type: integer
                    jobs:
                      description: The number of recent jobs that failurePercent is
                        based on, up to 100.
                      format: int32
                      type: integer
                    message:
                      description: The reason for the verdict.
                      maxLength: 1024
                      type: string
                    pods:
                      description: The number of its pods, not counting those that
                        are draining.
                      format: int32
                      type: integer
                    revision:
                      description: The revision's number, as kubectl rollout history
                        shows it.
                      format: int64
                      type: integer
                    template:
                      description: The pod-template-hash label of the revision's pods.
                      maxLength: 63
                      type: string
                    verdict:
                      description: |-
                        The rollout guard's verdict: Judging, Passed, Halted, Unjudged (there was too little to judge it by),
                        Unsupported (the worker's failures cannot be seen) or Accepted (by annotation).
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
              slowestPodStartDuration:
                description: How long the slowest of the recent pods took. Pods for
                  a foreseen burst are asked for this much earlier.
                maxLength: 32
                type: string
              waitP95:
                description: |-
                  The 95th percentile of the time from a message's publication to the start of its job, over five minutes.
                  With extraQueues, it is the longest of any queue. It is absent when there were no jobs, and while
                  messages wait inside pods that have no sidecar.
                maxLength: 32
                type: string
              workersDigest:
                description: A hash that tells the operator whether spec.workers has
                  changed since the Deployment got its sidecar.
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
