"""The time and the peak memory of a command."""

import contextlib
import re
import time
from pathlib import Path

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import Site


def run_watched(site: Site, arguments: str) -> tuple[float, int]:
    """Seconds, and bytes."""
    began, memory = time.monotonic(), 0
    process = site.start(f"nexjob {arguments}")
    while process.running:
        memory = max(memory, peak_memory(process.pid))
        time.sleep(0.01)
    seconds = time.monotonic() - began
    if process.wait() != 0:
        raise BenchmarkError(f"`nexjob {arguments}` exited {process.wait()}:\n{process.log}")
    return seconds, memory


def peak_memory(pid: int) -> int:
    """The resident high-water mark, or 0 once it has ended. wait4's would include this process's own."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0
