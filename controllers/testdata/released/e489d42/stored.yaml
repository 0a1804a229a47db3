definitions:
  bindings:
  - arguments:
      x-last-death-queue: regions
      x-match: all-with-x
    destination: regions.dead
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
  - arguments:
      x-last-death-queue: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: plain
      x-match: all-with-x
    destination: plain.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: retained
      x-match: all-with-x
    destination: retained.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: handled
      x-match: all-with-x
    destination: handled.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments: {}
    destination: tasks
    destination_type: queue
    routing_key: tasks.#
    source: amq.topic
  - arguments:
      x-last-death-queue: urgent
      x-match: all-with-x
    destination: urgent.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
    destination_type: queue
    routing_key: ""
    source: workqueue.failures
  - arguments:
      x-last-death-queue: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      x-match: all-with-x
    destination: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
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
  - apply-to: classic_queues
    definition:
      dead-letter-exchange: workqueue.failures
      max-length: 50
      overflow: reject-publish
    name: workqueue.the-namespace.c06721af469c.0
    pattern: ^(?:region-01\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-02\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-03\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-04\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-05\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-06\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-07\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-08\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-09\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-10\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-11\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-12\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-13\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-14\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-15\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-16\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-17\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-18\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-19\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|region-20\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long\.a-long-name-that-makes-the-pattern-long|regions|retained)$
    priority: 1
  - apply-to: quorum_queues
    definition:
      consumer-timeout: 1860000
      dead-letter-exchange: workqueue.failures
      dead-letter-strategy: at-least-once
      overflow: reject-publish
    name: workqueue.the-namespace.e6b8e93542b3.0
    pattern: ^(?:handled|urgent)$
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
  product_name: RabbitMQ
  product_version: 4.2.5
  queues:
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: regions
    auto_delete: false
    durable: true
    name: regions.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-max-priority: 5
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: plain
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.dead
  - arguments:
      x-queue-type: quorum
    auto_delete: false
    durable: true
    name: tasks
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: handled
    auto_delete: false
    durable: true
    name: handled.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: discarding
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: tasks
    auto_delete: false
    durable: true
    name: tasks.failed
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-delivery-limit: 2147483647
      x-overflow: reject-publish
      x-queue-type: quorum
      x-workqueue-for: urgent
    auto_delete: false
    durable: true
    name: urgent.dead
  - arguments:
      x-queue-type: quorum
    auto_delete: false
    durable: true
    name: urgent
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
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
      x-workqueue-for: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: retained
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: plain
    auto_delete: false
    durable: true
    name: plain.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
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
    name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: retained
    auto_delete: false
    durable: true
    name: retained.dead
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: regions
  - arguments:
      x-overflow: reject-publish
      x-queue-type: classic
      x-workqueue-for: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
    auto_delete: false
    durable: true
    name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: classic
    auto_delete: false
    durable: true
    name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  - arguments:
      x-queue-type: quorum
    auto_delete: false
    durable: true
    name: handled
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
          time: 1798606115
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
          time: 1798606120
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
- workqueue_operator_condition{namespace="the-namespace",type="Flowing",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="QueueDeclared",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="Ready",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="ScalingActive",workqueue="tasks"}
- workqueue_operator_condition{namespace="the-namespace",type="WorkersConfigured",workqueue="tasks"}
- workqueue_operator_consumers{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_jobs_total{namespace="the-namespace",result="crashed",workqueue="tasks"}
- workqueue_operator_jobs_total{namespace="the-namespace",result="done",workqueue="tasks"}
- workqueue_operator_jobs_total{namespace="the-namespace",result="failed",workqueue="tasks"}
- workqueue_operator_jobs_total{namespace="the-namespace",result="set_aside",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="dead",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="ready",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="retrying",workqueue="tasks"}
- workqueue_operator_messages{namespace="the-namespace",state="unacked",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="dead",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="discarded",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="retry",workqueue="tasks"}
- workqueue_operator_moves_total{namespace="the-namespace",to="work",workqueue="tasks"}
- workqueue_operator_observation_age_seconds{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_paused{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="busy",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="current",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="desired",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="draining",workqueue="tasks"}
- workqueue_operator_replicas{namespace="the-namespace",state="max",workqueue="tasks"}
- workqueue_operator_suspended{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_target_wait_seconds{namespace="the-namespace",workqueue="tasks"}
- workqueue_operator_wait_p95_seconds{namespace="the-namespace",workqueue="tasks"}
objects:
  apiVersion: v1
  items:
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"discarding","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"failures":{"action":"Discard"}}}
      creationTimestamp: "2026-12-30T04:48:27Z"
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
        time: "2026-12-30T04:48:27Z"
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
              f:cluster: {}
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
        time: "2026-12-30T04:48:34Z"
      name: discarding
      namespace: the-namespace
      resourceVersion: "342"
      uid: 27c87a0c-9b03-40ce-95ad-b27bc487197e
    spec:
      broker:
        secretRef:
          name: rabbitmq
      failures:
        action: Discard
      queue: {}
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: Queue "discarding" is a durable classic queue, set up as the spec
          says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: All is as the spec says.
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      consumers: 0
      declared:
        broker: the-broker
        cluster: 8e231d6250b5507fee140a5d9fcdd142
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
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"handled","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"failures":{"breaker":{"consecutiveFailures":3,"probeInterval":"10s"}},"queue":{"type":"Quorum"},"scaling":{"anticipate":{"lookback":"10m"},"extraQueues":[{"declare":true,"name":"urgent","targetWait":"1s"}],"maxReplicas":4,"minReplicas":1,"schedules":[{"cron":"0 8 * * MON-FRI","duration":"1h","minReplicas":1,"timeZone":"Europe/Berlin"}]},"workers":{"concurrency":4,"handler":{"http":{"path":"/jobs","port":8080},"timeout":"5m"},"jobsPerPod":100,"paused":true,"rateLimit":{"jobs":30,"per":"1m"},"targetRef":{"name":"handled"}}}}
      creationTimestamp: "2026-12-30T04:48:27Z"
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
              f:breaker:
                .: {}
                f:consecutiveFailures: {}
                f:probeInterval: {}
            f:queue:
              .: {}
              f:type: {}
            f:scaling:
              .: {}
              f:anticipate:
                .: {}
                f:lookback: {}
              f:extraQueues: {}
              f:maxReplicas: {}
              f:minReplicas: {}
              f:schedules: {}
            f:workers:
              .: {}
              f:concurrency: {}
              f:handler:
                .: {}
                f:http:
                  .: {}
                  f:path: {}
                  f:port: {}
                f:timeout: {}
              f:jobsPerPod: {}
              f:paused: {}
              f:rateLimit:
                .: {}
                f:jobs: {}
                f:per: {}
              f:targetRef:
                .: {}
                f:name: {}
        manager: kubectl-client-side-apply
        operation: Update
        time: "2026-12-30T04:48:27Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:busyReplicas: {}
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
              k:{"type":"Flowing"}:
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
              f:cluster: {}
              f:extraQueues: {}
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
            f:queues: {}
            f:replicas: {}
            f:workersDigest: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-30T04:48:35Z"
      name: handled
      namespace: the-namespace
      resourceVersion: "358"
      uid: e4f8c5ac-8a8b-4449-b5f3-b9b6ec101992
    spec:
      broker:
        secretRef:
          name: rabbitmq
      failures:
        breaker:
          consecutiveFailures: 3
          probeInterval: 10s
      queue:
        type: Quorum
      scaling:
        anticipate:
          lookback: 10m
        extraQueues:
        - declare: true
          name: urgent
          targetWait: 1s
        maxReplicas: 4
        minReplicas: 1
        schedules:
        - cron: 0 8 * * MON-FRI
          duration: 1h
          minReplicas: 1
          timeZone: Europe/Berlin
      workers:
        concurrency: 4
        handler:
          http:
            path: /jobs
            port: 8080
          timeout: 5m
        jobsPerPod: 100
        paused: true
        rateLimit:
          jobs: 30
          per: 1m
        targetRef:
          name: handled
    status:
      busyReplicas: 0
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: Queue "handled" is a durable quorum queue, set up as the spec says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: The setting paused and rateLimit and jobsPerPod and breaker is in
          force only once the rollout has replaced pod handled-789bb88fdd-st9tx.
        observedGeneration: 1
        reason: Pending
        status: Unknown
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-30T04:48:29Z"
        message: Deployment "handled" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: The pause is not known to be in force in pod handled-789bb88fdd-st9tx.
        observedGeneration: 1
        reason: Pending
        status: Unknown
        type: Flowing
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: No pod differs from prefetch 4 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: The setting paused and rateLimit and jobsPerPod and breaker is in
          force only once the rollout has replaced pod handled-789bb88fdd-st9tx.
        observedGeneration: 1
        reason: Pending
        status: Unknown
        type: Ready
      consumers: 0
      decision: 'nothing waiting or running: 0 pods; minReplicas: 1 pod'
      declared:
        broker: the-broker
        cluster: 8e231d6250b5507fee140a5d9fcdd142
        extraQueues:
        - helpers:
          - urgent.dead
          name: urgent
          type: Quorum
        policy: workqueue.the-namespace.e6b8e93542b3.0
        queues:
        - handled
        - handled.dead
        type: Quorum
        vhost: the-vhost
      desiredReplicas: 1
      drainingReplicas: 0
      messagesDead: 0
      messagesReady: 0
      messagesRetrying: 0
      messagesUnacked: 0
      observedGeneration: 1
      pods:
      - name: handled-75d6bd9975-bs5w4
        source: Broker
        state: Starting
      - name: handled-789bb88fdd-st9tx
        source: Broker
        state: Starting
      queues:
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: handled
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: urgent
      replicas: 2
      workersDigest: 7432b921b6b12fe8
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"plain","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"queue":{"arguments":{"x-max-priority":5},"deletionPolicy":"Delete","maxLength":1000,"messageTTL":"24h","type":"Classic"},"scaling":{"extraQueues":[{"name":"discarding"}],"maxReplicas":4,"messagesPerPod":10,"minReplicas":1},"workers":{"concurrency":3,"drainTimeout":"2m","targetRef":{"name":"plain"}}}}
      creationTimestamp: "2026-12-30T04:48:27Z"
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
        time: "2026-12-30T04:48:27Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:metadata:
            f:finalizers:
              .: {}
              v:"workqueue.dev/delete-queue": {}
        manager: workqueue-operator
        operation: Update
        time: "2026-12-30T04:48:27Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:busyReplicas: {}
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
              k:{"type":"Flowing"}:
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
              f:cluster: {}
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
            f:queues: {}
            f:replicas: {}
            f:waitP95: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-30T04:48:37Z"
      name: plain
      namespace: the-namespace
      resourceVersion: "360"
      uid: 3ab1cc44-7ab9-4a5b-b0a7-7f60bc8b9d34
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
      busyReplicas: 0
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: 'A rejected message is dropped in queue "discarding" of spec.scaling.extraQueues,
          for want of a dead-letter exchange. Set declare: true on a named queue,
          or give it one by a policy.'
        observedGeneration: 1
        reason: MayDropMessages
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: Deployment "plain" has the spec's settings.
        observedGeneration: 1
        reason: Configured
        status: "True"
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Deployment "plain" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: No message waits for longer than a job and a pod's start explain.
        observedGeneration: 1
        reason: Flowing
        status: "True"
        type: Flowing
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: No pod differs from prefetch 3 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: 'A rejected message is dropped in queue "discarding" of spec.scaling.extraQueues,
          for want of a dead-letter exchange. Set declare: true on a named queue,
          or give it one by a policy.'
        observedGeneration: 1
        reason: MayDropMessages
        status: "True"
        type: Ready
      consumers: 0
      decision: 'nothing waiting or running: 0 pods; needed within the last 1m: 1
        pod'
      declared:
        broker: the-broker
        cluster: 8e231d6250b5507fee140a5d9fcdd142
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
      - name: plain-584f7fbbbb-h5crf
        source: Broker
        state: Starting
      - name: plain-5995dbd9c4-s6n2r
        source: Broker
        state: Starting
      queues:
      - messagesDead: 1
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: plain
      - messagesReady: 0
        messagesUnacked: 0
        name: discarding
      replicas: 2
      waitP95: 100ms
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"regions","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"queue":{"maxLength":50,"type":"Classic"},"scaling":{"extraQueues":[{"pattern":"^tenant-"},{"declare":true,"name":"region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"},{"declare":true,"name":"region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long"}],"maxReplicas":4,"minReplicas":1},"workers":{"targetRef":{"name":"regions"}}}}
      creationTimestamp: "2026-12-30T04:48:28Z"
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
              f:maxLength: {}
              f:type: {}
            f:scaling:
              .: {}
              f:extraQueues: {}
              f:maxReplicas: {}
              f:minReplicas: {}
            f:workers:
              .: {}
              f:targetRef:
                .: {}
                f:name: {}
        manager: kubectl-client-side-apply
        operation: Update
        time: "2026-12-30T04:48:28Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:busyReplicas: {}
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
              k:{"type":"Flowing"}:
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
              f:cluster: {}
              f:extraQueues: {}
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
            f:queues: {}
            f:replicas: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-30T04:48:37Z"
      name: regions
      namespace: the-namespace
      resourceVersion: "361"
      uid: 47220b56-3bbb-40e7-bbf8-caf74f77fefc
    spec:
      broker:
        secretRef:
          name: rabbitmq
      queue:
        maxLength: 50
        type: Classic
      scaling:
        extraQueues:
        - pattern: ^tenant-
        - declare: true
          name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        - declare: true
          name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
        maxReplicas: 4
        minReplicas: 1
      workers:
        targetRef:
          name: regions
    status:
      busyReplicas: 0
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: Queue "regions" is a durable classic queue, set up as the spec says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Deployment "regions" has the spec's settings.
        observedGeneration: 1
        reason: Configured
        status: "True"
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-30T04:48:29Z"
        message: Deployment "regions" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: No message waits for longer than a job and a pod's start explain.
        observedGeneration: 1
        reason: Flowing
        status: "True"
        type: Flowing
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: No pod differs from prefetch 1 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-30T04:48:34Z"
        message: All is as the spec says.
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      consumers: 0
      decision: 'nothing waiting or running: 0 pods; minReplicas: 1 pod'
      declared:
        broker: the-broker
        cluster: 8e231d6250b5507fee140a5d9fcdd142
        extraQueues:
        - helpers:
          - region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        - helpers:
          - region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.dead
          name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
          type: Classic
        policy: workqueue.the-namespace.c06721af469c.0
        queues:
        - regions
        - regions.dead
        type: Classic
        vhost: the-vhost
      desiredReplicas: 1
      drainingReplicas: 0
      messagesDead: 0
      messagesReady: 0
      messagesRetrying: 0
      messagesUnacked: 0
      observedGeneration: 1
      pods:
      - name: regions-5cdc8fbc76-jpqw9
        source: Broker
        state: Starting
      - name: regions-6fdfbc79f7-v2wml
        source: Broker
        state: Starting
      queues:
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: regions
      - matches: 0
        messagesReady: 0
        messagesUnacked: 0
        pattern: ^tenant-
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      - messagesDead: 0
        messagesReady: 0
        messagesRetrying: 0
        messagesUnacked: 0
        name: region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
      replicas: 2
  - apiVersion: workqueue.dev/v1alpha1
    kind: WorkQueue
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"apiVersion":"workqueue.dev/v1alpha1","kind":"WorkQueue","metadata":{"annotations":{},"name":"tasks","namespace":"the-namespace"},"spec":{"broker":{"secretRef":{"name":"rabbitmq"}},"failures":{"deliveryLimit":7,"retryDelays":["4s","1h"]},"queue":{"ackTimeout":"2h","bindings":[{"exchange":"amq.topic","routingKey":"tasks.#"}],"type":"Quorum"},"scaling":{"maxReplicas":4,"minReplicas":1,"targetWait":"2s"},"workers":{"drainTimeout":"10m","env":[{"name":"BROKER","value":"$(WORKQUEUE_URL)"}],"prefetch":2,"sidecar":{"port":5673},"targetRef":{"name":"worker"}}}}
      creationTimestamp: "2026-12-30T04:48:27Z"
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
        time: "2026-12-30T04:48:27Z"
      - apiVersion: workqueue.dev/v1alpha1
        fieldsType: FieldsV1
        fieldsV1:
          f:status:
            .: {}
            f:busyReplicas: {}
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
              k:{"type":"Flowing"}:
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
              f:cluster: {}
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
            f:workersDigest: {}
        manager: workqueue-operator
        operation: Update
        subresource: status
        time: "2026-12-30T04:48:38Z"
      name: tasks
      namespace: the-namespace
      resourceVersion: "362"
      uid: 64591bb8-0637-4063-8363-a54d5ad4fe67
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
      busyReplicas: 0
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:30Z"
        message: Queue "tasks" is a durable quorum queue, set up as the spec says.
        observedGeneration: 1
        reason: Declared
        status: "True"
        type: QueueDeclared
      - lastTransitionTime: "2026-12-30T04:48:28Z"
        message: Connected to vhost "the-vhost" at the-broker.
        observedGeneration: 1
        reason: Connected
        status: "True"
        type: BrokerReachable
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: Deployment "worker" has the spec's settings.
        observedGeneration: 1
        reason: Configured
        status: "True"
        type: WorkersConfigured
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: Deployment "worker" is scaled between 1 and 4 pods.
        observedGeneration: 1
        reason: Scaling
        status: "True"
        type: ScalingActive
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: No message waits for longer than a job and a pod's start explain.
        observedGeneration: 1
        reason: Flowing
        status: "True"
        type: Flowing
      - lastTransitionTime: "2026-12-30T04:48:27Z"
        message: No pod differs from prefetch 2 and ack mode Manual.
        observedGeneration: 1
        reason: Conform
        status: "True"
        type: ConsumersConform
      - lastTransitionTime: "2026-12-30T04:48:30Z"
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
        cluster: 8e231d6250b5507fee140a5d9fcdd142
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
      - name: worker-5484db75d-bf2cd
        source: Broker
        state: Starting
      - name: worker-57b78b476-q9fsd
        source: Broker
        state: Starting
      replicas: 2
      workersDigest: 3b719169968153e8
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      annotations:
        deployment.kubernetes.io/revision: "2"
        workqueue.dev/workqueue: handled
      creationTimestamp: "2026-12-30T04:48:25Z"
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
                        f:valueFrom:
                          f:secretKeyRef: {}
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
                        f:valueFrom:
                          f:secretKeyRef: {}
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
                      k:{"name":"WORKQUEUE_HANDLER_DIR"}:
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
                        f:cpu: {}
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
                      k:{"mountPath":"/.workqueue"}:
                        .: {}
                        f:mountPath: {}
                        f:name: {}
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
                  k:{"name":"workqueue-handler"}:
                    .: {}
                    f:emptyDir: {}
                    f:name: {}
        manager: workqueue-operator
        operation: Apply
        time: "2026-12-30T04:48:28Z"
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
        time: "2026-12-30T04:48:25Z"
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
        time: "2026-12-30T04:48:30Z"
      name: handled
      namespace: the-namespace
      resourceVersion: "326"
      uid: 6cff0af3-e541-4693-855b-8a1352d952ca
    spec:
      progressDeadlineSeconds: 600
      replicas: 1
      revisionHistoryLimit: 10
      selector:
        matchLabels:
          app: handled
      strategy:
        rollingUpdate:
          maxSurge: 25%
          maxUnavailable: 25%
        type: RollingUpdate
      template:
        metadata:
          labels:
            app: handled
        spec:
          containers:
          - env:
            - name: WORKQUEUE_URL
              value: amqp://guest:guest@127.0.0.1:5672/%2F
            - name: WORKQUEUE_QUEUE
              value: handled
            - name: WORKQUEUE_PREFETCH
              valueFrom:
                secretKeyRef:
                  key: prefetch
                  name: handled-workqueue
            - name: WORKQUEUE_CONCURRENCY
              value: "4"
            - name: WORKQUEUE_ACK_MODE
              valueFrom:
                secretKeyRef:
                  key: ack-mode
                  name: handled-workqueue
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
            - --port=5672
            - --drain-port=15680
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
            - name: WORKQUEUE_HANDLER_DIR
              value: /.workqueue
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
                cpu: 500m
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
            - mountPath: /.workqueue
              name: workqueue-handler
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 1800
          volumes:
          - name: workqueue
            secret:
              defaultMode: 420
              secretName: handled-workqueue
          - emptyDir: {}
            name: workqueue-handler
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:26Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:30Z"
        message: ReplicaSet "handled-75d6bd9975" is progressing.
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
        workqueue.dev/workqueue: plain
      creationTimestamp: "2026-12-30T04:48:25Z"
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
        time: "2026-12-30T04:48:28Z"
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
        time: "2026-12-30T04:48:25Z"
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
        time: "2026-12-30T04:48:28Z"
      name: plain
      namespace: the-namespace
      resourceVersion: "298"
      uid: 649d5375-1532-48d5-96ca-777c025fc222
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
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:26Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:28Z"
        message: Created new replica set "plain-5995dbd9c4"
        reason: NewReplicaSetCreated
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
        workqueue.dev/workqueue: regions
      creationTimestamp: "2026-12-30T04:48:26Z"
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
                f:volumes:
                  k:{"name":"workqueue"}:
                    .: {}
                    f:name: {}
                    f:secret:
                      f:secretName: {}
        manager: workqueue-operator
        operation: Apply
        time: "2026-12-30T04:48:28Z"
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
                f:terminationGracePeriodSeconds: {}
        manager: test
        operation: Update
        time: "2026-12-30T04:48:26Z"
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
        time: "2026-12-30T04:48:29Z"
      name: regions
      namespace: the-namespace
      resourceVersion: "324"
      uid: acdfef49-f44e-4e44-8bcc-467175ad6c57
    spec:
      progressDeadlineSeconds: 600
      replicas: 1
      revisionHistoryLimit: 10
      selector:
        matchLabels:
          app: regions
      strategy:
        rollingUpdate:
          maxSurge: 25%
          maxUnavailable: 25%
        type: RollingUpdate
      template:
        metadata:
          labels:
            app: regions
        spec:
          containers:
          - env:
            - name: WORKQUEUE_URL
              valueFrom:
                secretKeyRef:
                  key: url
                  name: regions-workqueue
            - name: WORKQUEUE_QUEUE
              value: regions
            - name: WORKQUEUE_PREFETCH
              value: "1"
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
          terminationGracePeriodSeconds: 30
          volumes:
          - name: workqueue
            secret:
              defaultMode: 420
              secretName: regions-workqueue
    status:
      conditions:
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:26Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:29Z"
        message: ReplicaSet "regions-5cdc8fbc76" is progressing.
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
      creationTimestamp: "2026-12-30T04:48:25Z"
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
                        f:valueFrom:
                          f:secretKeyRef: {}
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
                        f:valueFrom:
                          f:secretKeyRef: {}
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
                        f:cpu: {}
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
        time: "2026-12-30T04:48:27Z"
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
        time: "2026-12-30T04:48:25Z"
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
        time: "2026-12-30T04:48:28Z"
      name: worker
      namespace: the-namespace
      resourceVersion: "294"
      uid: 3de72607-1ecd-425e-9035-f69e76348d10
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
              valueFrom:
                secretKeyRef:
                  key: prefetch
                  name: worker-workqueue
            - name: WORKQUEUE_CONCURRENCY
              value: "1"
            - name: WORKQUEUE_ACK_MODE
              valueFrom:
                secretKeyRef:
                  key: ack-mode
                  name: worker-workqueue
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
            - --port=5673
            - --drain-port=15680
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
                cpu: 500m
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
      - lastTransitionTime: "2026-12-30T04:48:26Z"
        lastUpdateTime: "2026-12-30T04:48:26Z"
        message: Deployment does not have minimum availability.
        reason: MinimumReplicasUnavailable
        status: "False"
        type: Available
      - lastTransitionTime: "2026-12-30T04:48:25Z"
        lastUpdateTime: "2026-12-30T04:48:28Z"
        message: ReplicaSet "worker-5484db75d" is progressing.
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
secrets:
- metadata:
    creationTimestamp: "2026-12-30T04:48:28Z"
    labels:
      app.kubernetes.io/managed-by: workqueue-operator
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:ack-mode: {}
          f:prefetch: {}
          f:settings.json: {}
          f:url: {}
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
          f:ownerReferences:
            k:{"uid":"6cff0af3-e541-4693-855b-8a1352d952ca"}: {}
      manager: workqueue-operator
      operation: Apply
      time: "2026-12-30T04:48:35Z"
    name: handled-workqueue
    namespace: the-namespace
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: handled
      uid: 6cff0af3-e541-4693-855b-8a1352d952ca
    resourceVersion: "354"
    uid: 0a25d687-240a-4449-aabb-52ca70b2abee
  stringData:
    ack-mode: manual
    prefetch: "4"
    settings.json: '{"version":1,"revision":"b2e973e9aab24d26","queues":[{"name":"handled","declared":true,"setAside":true},{"name":"urgent","declared":true,"setAside":true}],"mode":"Enforce","ackMode":"manual","concurrency":4,"paused":true,"rate":{"shares":{"handled-75d6bd9975-bs5w4":0.25,"handled-789bb88fdd-st9tx":0.25},"fallback":0.125},"breaker":{"failures":3,"probe":10000000000},"jobsPerPod":100,"handler":{"port":8080,"path":"/jobs","timeout":300000000000}}'
    url: amqp://guest:guest@the-broker/the-vhost
  type: Opaque
- metadata:
    creationTimestamp: "2026-12-30T04:48:27Z"
    labels:
      app.kubernetes.io/managed-by: workqueue-operator
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:url: {}
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
          f:ownerReferences:
            k:{"uid":"649d5375-1532-48d5-96ca-777c025fc222"}: {}
      manager: workqueue-operator
      operation: Apply
      time: "2026-12-30T04:48:27Z"
    name: plain-workqueue
    namespace: the-namespace
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: plain
      uid: 649d5375-1532-48d5-96ca-777c025fc222
    resourceVersion: "274"
    uid: b68e43bf-7a7b-419e-8c34-6a26d0664c1d
  stringData:
    url: amqp://guest:guest@the-broker/the-vhost
  type: Opaque
- metadata:
    creationTimestamp: "2026-12-30T04:48:28Z"
    labels:
      app.kubernetes.io/managed-by: workqueue-operator
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:url: {}
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
          f:ownerReferences:
            k:{"uid":"acdfef49-f44e-4e44-8bcc-467175ad6c57"}: {}
      manager: workqueue-operator
      operation: Apply
      time: "2026-12-30T04:48:28Z"
    name: regions-workqueue
    namespace: the-namespace
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: regions
      uid: acdfef49-f44e-4e44-8bcc-467175ad6c57
    resourceVersion: "296"
    uid: 346e5280-8961-42b8-98d1-9aacf38c2e25
  stringData:
    url: amqp://guest:guest@the-broker/the-vhost
  type: Opaque
- metadata:
    creationTimestamp: "2026-12-30T04:48:27Z"
    labels:
      app.kubernetes.io/managed-by: workqueue-operator
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:ack-mode: {}
          f:prefetch: {}
          f:settings.json: {}
          f:url: {}
        f:metadata:
          f:labels:
            f:app.kubernetes.io/managed-by: {}
          f:ownerReferences:
            k:{"uid":"3de72607-1ecd-425e-9035-f69e76348d10"}: {}
      manager: workqueue-operator
      operation: Apply
      time: "2026-12-30T04:48:27Z"
    name: worker-workqueue
    namespace: the-namespace
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: worker
      uid: 3de72607-1ecd-425e-9035-f69e76348d10
    resourceVersion: "267"
    uid: 646d5c0f-c669-46e1-93ba-9b8fb943289d
  stringData:
    ack-mode: manual
    prefetch: "2"
    settings.json: '{"version":1,"revision":"be087901080f714a","queues":[{"name":"tasks","declared":true}],"mode":"Enforce","ackMode":"manual","concurrency":1,"prefetch":2}'
    url: amqp://guest:guest@the-broker/the-vhost
  type: Opaque
settings:
  handled:
    consumer-timeout: 1860000
    dead-letter-exchange: workqueue.failures
    dead-letter-strategy: at-least-once
    overflow: reject-publish
  plain:
    dead-letter-exchange: workqueue.failures
    max-length: 1000
    message-ttl: 86400000
    overflow: reject-publish
  ? region-01.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-02.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-03.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-04.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-05.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-06.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-07.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-08.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-09.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-10.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-11.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-12.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-13.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-14.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-15.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-16.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-17.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-18.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-19.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  ? region-20.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long.a-long-name-that-makes-the-pattern-long
  : dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  regions:
    dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  retained:
    dead-letter-exchange: workqueue.failures
    max-length: 50
    overflow: reject-publish
  tasks:
    consumer-timeout: 7200000
    dead-letter-exchange: workqueue.failures
    dead-letter-strategy: at-least-once
    delivery-limit: 7
    overflow: reject-publish
  urgent:
    consumer-timeout: 1860000
    dead-letter-exchange: workqueue.failures
    dead-letter-strategy: at-least-once
    overflow: reject-publish
