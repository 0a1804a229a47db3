import os
import time

from celery import Celery
from celery.exceptions import Reject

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
    try:
        if job == "bad":
            raise ValueError("the job is invalid")
        if job == "down":
            raise ConnectionError("the database is down")
        time.sleep(job.count("."))
        print(f"done {job}")
    except ConnectionError as error:
        print(f"failed: {error}")
        raise Reject(str(error), requeue=True)
