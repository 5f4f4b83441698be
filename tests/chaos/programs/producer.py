"""Enqueues batches for as long as it is under its allowance, and writes down each id that it is given."""

import itertools
import json
import os
import random
import sys
import time
from pathlib import Path

from nexjob_cli import Client, DatabaseError, NewJob

BATCH = 400


def batch(chance, marks):
    def job(name, seconds=None, **options):
        return NewJob(name, {"mark": next(marks)} | ({"seconds": seconds} if seconds else {}), **options)

    jobs = [
        job("slow", chance.uniform(0.05, 0.6)),
        job("once", chance.uniform(0.05, 0.6)),
        job("once"),
        job("command"),
        job("flaky"),
        job("limited", 0.03),
        job("limited", 0.01),
        job("slow", 0.02, ref="left"),
        job("once", ref="right"),
        job("slow", after=["left", "right"]),
    ]
    return jobs + [job("quick") for _ in range(BATCH - len(jobs))]


def main(name, seed):
    chance, client = random.Random(f"{seed} {name}"), Client()
    marks = (f"{os.getpid()}.{number}" for number in itertools.count())
    receipts = Path("receipts", name)
    receipts.mkdir(parents=True, exist_ok=True)
    done = len(list(receipts.glob("*.json")))

    def enqueue(jobs):
        ids = client.enqueue_many(jobs)
        return [(id, job.input["mark"]) for id, job in zip(ids, jobs, strict=True)]

    while True:
        if done >= int(Path("allowance").read_text()):
            time.sleep(0.02)
            continue
        given = []
        try:
            *jobs, last = batch(chance, marks)
            given += enqueue(jobs)
            # In a transaction of its own, so that it races with its parent's end.
            given += enqueue([last._replace(target="slow", after=given[7][0])])
        except DatabaseError as error:  # it may have been stored, so it is never sent again
            print(error, file=sys.stderr)
            time.sleep(0.1)
        if given:
            (receipts / "next").write_text(json.dumps(given))
            (receipts / "next").rename(receipts / f"{done}.json")
            done += 1


if __name__ == "__main__":
    main(*sys.argv[1:])
