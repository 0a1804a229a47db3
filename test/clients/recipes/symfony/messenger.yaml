framework:
  messenger:
    transports:
      tasks:
        dsn: "%env(WORKQUEUE_URL)%"
        options: {auto_setup: false, queues: {tasks: ~}}
        retry_strategy: {max_retries: 0}
