"""The command line that every system's program shares: `PROGRAM enqueue JOB COUNT PER_CALL MEAN_GAP`."""

import multiprocessing
import random
import sys
import time


def main(**commands):
    command, *arguments = sys.argv[1:]
    commands[command](*arguments)


def produce(enqueue, job, count, per_call, mean_gap):
    """Call `enqueue(job, numbers)` for `count` jobs; print when each call began and when the last ended."""
    numbers, per_call, mean_gap = range(int(count)), int(per_call), float(mean_gap)
    gaps = random.Random(0)
    times = []
    for first in numbers[::per_call]:
        if mean_gap:
            # Even gaps would fall in step with a polling worker.
            time.sleep(mean_gap * gaps.uniform(0.5, 1.5))
        times.append(time.time_ns())
        enqueue(job, numbers[first : first + per_call])
    print(*times, time.time_ns())


def fork_workers(work, count):
    """Fork after the imports, so that no worker is still starting up when the first job starts the clock."""
    for _ in range(int(count) - 1):
        multiprocessing.get_context("fork").Process(target=work).start()
    work()
