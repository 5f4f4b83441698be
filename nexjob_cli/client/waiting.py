"""Waits for jobs, and follows their output."""

import time
from collections.abc import Iterator, Sequence

from nexjob_cli.client.pool import Pool
from nexjob_cli.model.durations import format_duration, parse_duration
from nexjob_cli.model.errors import NotFoundError
from nexjob_cli.model.job import FINAL_STATES, State
from nexjob_cli.model.new_job import Duration
from nexjob_cli.store import jobs, output

_AT_A_TIME = 1000


class Watch:
    """The jobs that someone waits for. Each look costs the same, however many there are."""

    def __init__(self, pool: Pool, ids: Sequence[int], timeout: Duration | None) -> None:
        self.ended: dict[int, State] = {}
        self._pool = pool
        self._left = list(dict.fromkeys(ids))[::-1]
        self._timeout = None if timeout is None else parse_duration(timeout)
        self._began = time.monotonic()

    def look(self) -> float | None:
        """None once all have ended. Otherwise the seconds to pause before looking again."""
        while self._left:
            part = self._left[-_AT_A_TIME:]
            with self._pool.reading() as db:
                states = jobs.states_of(db, part)
            if missing := set(part) - states.keys():
                raise no_such_job(min(missing))
            self.ended |= {job: state for job, state in states.items() if state in FINAL_STATES}
            self._left[-_AT_A_TIME:] = unfinished = [job for job in part if job not in self.ended]
            if unfinished:
                return self._pause(unfinished[-1], states[unfinished[-1]])
        return None

    def _pause(self, job: int, state: State) -> float:
        waited = time.monotonic() - self._began
        if self._timeout is None:
            return pause_after(waited)
        if waited >= self._timeout:
            raise TimeoutError(f"job {job} is still {state} after {format_duration(self._timeout)}")
        return min(pause_after(waited), self._timeout - waited)


def pause_after(waited: float) -> float:
    """Quick jobs are seen to end quickly, and long waits stay cheap."""
    return min(0.2, max(0.001, waited / 10))


def no_such_job(job: int) -> NotFoundError:
    return NotFoundError(f"there is no job {job}: `nexjob ls` lists those that are kept")


def stream(pool: Pool, job_id: int, attempt: int | None, follow: bool) -> Iterator[bytes | float]:
    """One attempt's output: the latest by default. Following goes on into its retries.

    A number is the seconds to pause before asking for more.
    """
    number, offset, quiet_since = attempt, 0, time.monotonic()
    while True:
        with pool.reading() as db:
            position = jobs.position_of(db, job_id)
            if position is None:
                raise no_such_job(job_id)
            state, latest = position
            number = number or max(latest, 1)
            data, offset = output.read(db, job_id, number, offset)
        is_over = state in FINAL_STATES or latest > number or (latest == number and state != "running")
        if data:
            yield data
            quiet_since = time.monotonic()
        elif attempt is not None and attempt > latest and (not follow or state in FINAL_STATES):
            raise NotFoundError(f"job {job_id} has no attempt {attempt}: it has had {latest}")
        elif follow and attempt is None and latest > number:
            number, offset = number + 1, 0
        elif not follow or state in FINAL_STATES or (attempt is not None and is_over):
            return
        else:
            yield pause_after(time.monotonic() - quiet_since)
