"""The next report, as it builds up."""

from collections.abc import Iterable
from time import monotonic, time_ns

from nexjob_cli.execution.capture import Capture
from nexjob_cli.execution.loop import Loop
from nexjob_cli.model.attempt import Attempt, Outcome, OutcomeKind, Progress, Report, Task

LIVE_INTERVAL = 0.1


def wall_clock() -> int:
    return time_ns() // 1000


class News:
    def __init__(self, loop: Loop) -> None:
        self.report = Report()
        self.probes: dict[Attempt, Task] = {}  # the stand-in attempts that are out, and whom they ask for
        self.talkers: set[Attempt] = set()  # with output or progress, which `finish` must send along
        self._unreported = 0
        self._captures: dict[Attempt, Capture] = {}
        self._printing: set[Attempt] = set()
        self._progress: dict[Attempt, Progress] = {}
        self._live_at = 0.0
        self._wake = loop.timer(self._wake_when_live)

    @property
    def held(self) -> int:
        return self._unreported - len(self.report.outcomes)

    @property
    def is_worth_taking(self) -> bool:
        report = self.report
        return bool(
            report.outcomes or report.checkpoints or report.starts or report.probes or self._is_live()
        )

    def expect(self, attempts: int) -> None:
        self._unreported += attempts

    def add_output(self, attempt: Attempt, data: bytes) -> None:
        if attempt in self.probes:
            return
        if attempt not in self._captures:
            self._captures[attempt] = Capture(attempt)
        self._captures[attempt].add(data)
        self._printing.add(attempt)
        self.talkers.add(attempt)
        self._wake_when_live()

    def add_progress(self, progress: Progress) -> None:
        self._progress[progress.attempt] = progress
        self.talkers.add(progress.attempt)
        self._wake_when_live()

    def finish(self, outcome: Outcome) -> None:
        """The outcome of an attempt that is no talker may instead go straight into the report."""
        attempt = outcome.attempt
        self.talkers.discard(attempt)
        if task := self.probes.pop(attempt, None):
            return self.answer_probe(task, outcome.error if outcome.kind == "foreign" else None)
        if capture := self._captures.pop(attempt, None):
            self._printing.discard(attempt)
            self.report.chunks += capture.take()
        if progress := self._progress.pop(attempt, None):
            self.report.progress.append(progress)
        self.report.outcomes.append(outcome)
        self._wake.ring_by(0.0)  # or news made between two polls would wait for the next event

    def answer_probe(self, task: Task, why_foreign: str | None) -> None:
        self.report.probes.append((task, why_foreign))
        self._wake.ring_by(0.0)

    def finish_unstarted(
        self, attempts: Iterable[Attempt], kind: OutcomeKind, error: str | None = None
    ) -> None:
        now = wall_clock()
        for attempt in attempts:
            self.finish(Outcome(attempt, kind, 0, now, error=error))

    def take(self) -> Report:
        report, self.report = self.report, Report()
        if self._is_live():
            self._live_at = monotonic() + LIVE_INTERVAL
            for attempt in self._printing:
                report.chunks += self._captures[attempt].take()
            report.progress += self._progress.values()
            self._printing.clear()
            self._progress.clear()
        self._unreported -= len(report.outcomes)
        return report

    def _is_live(self) -> bool:
        return bool(self._printing or self._progress) and monotonic() >= self._live_at

    def _wake_when_live(self) -> None:
        if (self._printing or self._progress) and self._live_at > monotonic():
            self._wake.ring_by(self._live_at)
