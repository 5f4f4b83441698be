"""Peak memory and time of the commands that stream, and a job that floods its output. One run each."""

import time

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import Lab, Site
from tests.benchmarks.growth.table import FLAT, Table
from tests.benchmarks.growth.watching import peak_memory, run_watched
from tests.support.process import BackgroundProcess

LINE_SIZE = 100
FLOOD_BYTES_A_ROW = 5000


def printing(name: str, size: int) -> str:
    return f'[jobs.{name}]\ncommand = "yes {"x" * (LINE_SIZE - 1)} | head -c {size}"\n'


def measure(lab: Lab) -> Table:
    sizes = (lab.rows // 10, lab.rows)
    floods = " and ".join(f"{rows * FLOOD_BYTES_A_ROW / 1e9:g} GB" for rows in sizes)
    table = Table(
        *(f"{rows:,} rows" for rows in sizes),
        note=f"For `logs`, a row is a line of {LINE_SIZE} bytes, all of them kept. The floods are {floods}.",
    )
    for rows in sizes:
        flood, kept = printing("flood", rows * FLOOD_BYTES_A_ROW), printing("kept", rows * LINE_SIZE)
        with lab.site(f"{flood}{kept}output_limit = {rows * LINE_SIZE}") as site:
            daemon = site.daemon()
            watch_flood(site, daemon, rows * FLOOD_BYTES_A_ROW, table)
            watch_job(site, daemon, "kept")
            daemon.stop()
            watch_command(site, "logs kept", rows, table)
            with open(site.folder / "inputs.jsonl", "w") as inputs:
                inputs.writelines(f'{{"n": {n}}}\n' for n in range(rows))
            watch_command(site, "enqueue stamp --from inputs.jsonl", rows, table)
            watch_command(site, "ls --all --json", rows, table)
    return table


def watch_flood(site: Site, daemon: BackgroundProcess, size: int, table: Table) -> None:
    began = time.monotonic()
    memory, disk = watch_job(site, daemon, "flood")
    table.add("flood, speed", "MB/s", size / 1e6 / (time.monotonic() - began))
    table.add("flood, the daemon's peak memory", "MB", memory / 1e6, target=FLAT)
    table.add("flood, the database's peak size", "MB", disk / 1e6, target=FLAT)


def watch_job(site: Site, daemon: BackgroundProcess, name: str) -> tuple[int, int]:
    """Run a job, and return the peaks of the daemon's memory and of the database's size."""
    job_id, disk = site.client.enqueue(name), 0
    while not (job := site.client.get(job_id)).is_final:
        if not daemon.running:
            raise BenchmarkError(f"the daemon died:\n{daemon.log[-3000:]}")
        disk = max(disk, site.database_bytes())
        time.sleep(0.1)
    if job.state != "succeeded":
        raise BenchmarkError(f"{name} ended as {job.state}: {job.error}")
    return sum(peak_memory(process.pid) for process in daemon.tree()), max(disk, site.database_bytes())


def watch_command(site: Site, arguments: str, rows: int, table: Table) -> None:
    seconds, memory = run_watched(site, arguments)
    table.add(f"`nexjob {arguments}`, peak memory", "MB", memory / 1e6, target=FLAT)
    table.add(f"`nexjob {arguments}`, time a row", "µs", 1e6 * seconds / rows, target=FLAT)
