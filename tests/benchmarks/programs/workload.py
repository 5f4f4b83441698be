"""The jobs, the same for every Python system. They write down the time, so no system reports on itself."""

import os
import time

STAMPS = "stamps"
STAMP_SIZE = 20  # Nanoseconds since 1970, and a newline.


def stamp(n):
    descriptor = os.open(STAMPS, os.O_WRONLY | os.O_APPEND)
    os.write(descriptor, b"%d\n" % time.time_ns())
    os.close(descriptor)


def stall(n):
    stamp(n)
    time.sleep(600)
