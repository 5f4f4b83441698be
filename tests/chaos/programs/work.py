"""Jobs that write down what they do. Appends are atomic, so the ledger's order is the order of events."""

import os
import time

LEDGER = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def note(event, ctx, detail="-"):
    os.write(LEDGER, f"{event} {ctx.id} {ctx.attempt} {detail}\n".encode())
    return ctx.attempt


def quick(ctx, mark):
    return note("start", ctx)


def pause(ctx, mark, seconds=0):
    note("start", ctx)
    time.sleep(seconds)
    return note("end", ctx)


def marathon(ctx):
    note("start", ctx)
    while not os.path.exists("calm"):
        time.sleep(0.1)
    return ctx.attempt


def flaky(ctx, mark):
    if note("start", ctx) == 1:
        raise RuntimeError("the first attempt always fails")
    return ctx.attempt


def scheduled(ctx):
    return note("start", ctx, time.time() - ctx.scheduled_for.timestamp())
