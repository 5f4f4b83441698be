"""How fast a pool's jobs run, and so how many may wait in line."""

import os

CORES = os.cpu_count() or 1
MAX_AHEAD = 2000
_HORIZON = 0.05  # a line is as long as can start within this
_OVERHEAD = 5e-6  # a worker's own time for each job
_QUICK = 150e-6  # a job this short waits for nothing, so more workers than cores would only compete
_MEMORY = 500  # jobs
_RAMP = 8  # how many jobs may wait on the word of each one that was measured
_MIN_PATIENCE = 0.02


class Pace:
    def __init__(self) -> None:
        self._cost = 0.0
        self.forget()

    def forget(self) -> None:
        self._seen = 0
        self.depth = 0  # attempts that may wait behind a worker's running one
        self.width = MAX_AHEAD  # workers worth using
        self.patience = _MIN_PATIENCE  # a job that runs longer is holding up its line

    def observe(self, jobs: int, seconds: float) -> None:
        cost = min(2 * _HORIZON, max(0.0, seconds) / jobs + _OVERHEAD)
        self._seen = jobs if cost > _HORIZON else min(self._seen, _MEMORY) + jobs
        self._cost += (cost - self._cost) * jobs / self._seen
        self.depth = min(MAX_AHEAD, _RAMP * self._seen, int(_HORIZON / self._cost))
        self.width = CORES if self._cost < _QUICK else MAX_AHEAD
        self.patience = max(_MIN_PATIENCE, 3 * self._cost)
