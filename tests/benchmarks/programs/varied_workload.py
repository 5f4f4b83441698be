"""The growth benchmarks' jobs. One that is timed writes a timestamp as it succeeds."""

import time
from dataclasses import dataclass
from datetime import date

from workload import stamp


@dataclass
class Order:
    n: int
    customer: str
    due: date
    amounts: list[float]


def typed(order: Order):
    stamp(order.n)


def padded(n, padding):
    stamp(n)


def talkative(n):
    print(f"starting on {n}\nhalf way through {n}\ndone with {n}")
    stamp(n)


def sleepy(n, seconds):
    if seconds:
        time.sleep(seconds)
    stamp(n)


def flaky(ctx, n):
    if n % 20 == 0 and ctx.attempt == 1:
        raise ConnectionError("try again")
    stamp(n)


def handing_on(ctx, n):
    ctx.enqueue("stamp", {"n": n}, key=f"after:{n}", queue="unserved")
    stamp(n)


def careful(ctx, n):
    ctx.save_checkpoint(n)
    stamp(n)


def historic(n, ctx):
    if n % (10 if n < 1000 else 100) == 0:  # Enough to fill the failures page from the first.
        print(f"looking for order {n}")
        ctx.abort(f"there is no order {n}")
    return {"order": n}


def nothing():
    pass
