import os
import time

import pika


def work(job):
    if job == "bad":
        raise ValueError("the job is invalid")
    if job == "down":
        raise ConnectionError("the database is down")
    time.sleep(job.count("."))
    print("done", job, flush=True)


def on_message(channel, method, properties, body):
    try:
        work(body.decode())
    except Exception as error:
        print("failed:", error, flush=True)
        channel.basic_reject(method.delivery_tag, requeue=isinstance(error, ConnectionError))
    else:
        channel.basic_ack(method.delivery_tag)


connection = pika.BlockingConnection(pika.URLParameters(os.environ["WORKQUEUE_URL"]))
channel = connection.channel()
channel.basic_qos(prefetch_count=10)
channel.basic_consume(os.environ["WORKQUEUE_QUEUE"], on_message)
channel.start_consuming()
