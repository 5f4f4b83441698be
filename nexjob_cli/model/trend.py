"""Recent activity, summed up for a chart or a table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from nexjob_cli.model.status import Activity

PERIOD = timedelta(minutes=15)
PERIODS_A_DAY = 96


@dataclass(slots=True)
class Figures:
    succeeded: int = 0
    failed: int = 0
    started: int = 0
    ran: float = 0.0
    waited: float = 0.0

    def add(self, activity: Activity) -> None:
        self.succeeded += activity.jobs if activity.state == "succeeded" else 0
        self.failed += activity.jobs if activity.state == "failed" else 0
        self.started += activity.started
        self.ran += activity.ran
        self.waited += activity.waited

    @property
    def mean_wait(self) -> float | None:
        return self.waited / self.started if self.started else None

    @property
    def mean_run(self) -> float | None:
        return self.ran / self.started if self.started else None


class Trend:
    """The last 24 hours: in all, by queue, and by quarter of an hour, oldest first."""

    def __init__(self, activity: Iterable[Activity], now: datetime) -> None:
        current = now - (now - datetime.fromtimestamp(0, UTC)) % PERIOD
        self.total = Figures()
        self.by_queue: dict[str, Figures] = defaultdict(Figures)
        self.by_period = {current - ago * PERIOD: Figures() for ago in reversed(range(PERIODS_A_DAY))}
        for each in activity:
            if each.period in self.by_period:
                for figures in (self.total, self.by_queue[each.queue], self.by_period[each.period]):
                    figures.add(each)
