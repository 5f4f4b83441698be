import os

import workload
from huey import SqliteHuey

huey = SqliteHuey(filename=os.environ["BENCH_STORE"], fsync=True, results=False)
tasks = {"stamp": huey.task()(workload.stamp)}


def enqueue(job, numbers):
    for n in numbers:
        tasks[job](n)


if __name__ == "__main__":
    # Imported here to keep them out of the consumer's memory.
    import functools

    import driver

    driver.main(enqueue=functools.partial(driver.produce, enqueue))
