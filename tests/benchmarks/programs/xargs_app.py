"""xargs stores nothing: its queue is a file of the commands that nexjob is given."""

import functools
import tomllib
from pathlib import Path

import driver

JOBS = tomllib.loads(Path("jobs.toml").read_text())["jobs"]


def enqueue(job, numbers):
    with open("commands", "a") as commands:
        commands.write(f"{JOBS[job]['command']}\0" * len(numbers))


driver.main(enqueue=functools.partial(driver.produce, enqueue))
