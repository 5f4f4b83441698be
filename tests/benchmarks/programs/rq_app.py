import functools
import os

import driver
import workload  # Loaded before any fork, so that no job pays for the import.
from redis import Redis
from rq import Queue, Worker

queue = Queue(connection=Redis.from_url(os.environ["BENCH_STORE"]))


def enqueue(job, numbers):
    queue.enqueue_many([Queue.prepare_data(getattr(workload, job), (n,), result_ttl=0) for n in numbers])


def work():
    Worker([queue], connection=queue.connection).work(logging_level="WARNING")


driver.main(
    enqueue=functools.partial(driver.produce, enqueue), serve=functools.partial(driver.fork_workers, work)
)
