import os
import time

from celery import Celery

app = Celery("tasks", broker=os.environ["WORKQUEUE_URL"])
app.conf.update(
    task_default_queue=os.environ["WORKQUEUE_QUEUE"],
    worker_concurrency=int(os.environ["WORKQUEUE_CONCURRENCY"]),
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    control_queue_exclusive=True,
    event_queue_exclusive=True,
)


@app.task
def work(job):
    time.sleep(job.count("."))
    print(f"done {job}")
