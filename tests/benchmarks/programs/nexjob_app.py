import functools
import os
import sys
import time

import driver
import workload

from nexjob_cli import Client, NewJob

client = Client(db=os.environ["NEXJOB_DB"], config="jobs.toml")


def enqueue(job, numbers):
    if len(numbers) == 1:
        client.enqueue(job, {"n": numbers[0]})
    else:
        client.enqueue_many([NewJob(job, {"n": n}) for n in numbers])


def confirm(jobs, stamps):
    """Print the moment when another process can read that every job succeeded."""
    client.counts()
    print("ready", file=sys.stderr)
    # Until the last job has run, watching the file takes less from the daemon than asking the database.
    while os.path.getsize(workload.STAMPS) < int(stamps) * workload.STAMP_SIZE:
        time.sleep(0.005)
    while client.counts().get("succeeded", 0) < int(jobs):
        time.sleep(0.002)
    print(time.time_ns())


driver.main(enqueue=functools.partial(driver.produce, enqueue), confirm=confirm)
