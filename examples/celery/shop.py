"""A Celery application on three queues. workqueue.yaml declares them, and runs its workers."""

import os
import time

from celery import Celery
from kombu import Queue

app = Celery("shop")  # CELERY_BROKER_URL names the broker
app.conf.update(
    # The operator declares the queues. A producer that declared them as classic would be refused.
    task_queues=[Queue(name, routing_key=name, no_declare=True) for name in ("high", "default", "low")],
    task_default_queue="default",
    task_routes={"shop.charge": {"queue": "high"}, "shop.report": {"queue": "low"}},
    worker_concurrency=int(os.getenv("WORKQUEUE_CONCURRENCY", "1")),
    # Ack after the task, and reject one that raises, so that it is retried and then kept.
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    # RabbitMQ 4.3 refuses these queues unless they are exclusive.
    control_queue_exclusive=True,
    event_queue_exclusive=True,
)


def work(task, order, seconds):
    print(f"began {task} {order}")
    if str(order) == os.getenv("SHOP_REFUSES"):  # stands for a bug that a later release mends
        raise ValueError(f"cannot {task} order {order}")
    time.sleep(seconds)
    print(f"done {task} {order}")


@app.task
def charge(order):
    work("charge", order, 0.1)


@app.task
def email(order):
    work("email", order, 1)


@app.task
def ship(order):
    work("ship", order, 1)


@app.task
def report(order):
    work("report", order, 30)
