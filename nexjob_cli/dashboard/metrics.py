"""Prometheus metrics. All come from the database, so any one dashboard speaks for every node."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from typing import TypeVar

from prometheus_client import Metric, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from nexjob_cli.client.client import Client
from nexjob_cli.model.job import FINAL_STATES
from nexjob_cli.model.status import (
    DURATION_BOUNDS,
    Activity,
    QueueStatus,
    ResourceStatus,
    ScheduleStatus,
    Status,
)

T = TypeVar("T")
Gauges = dict[str, tuple[str, Callable[[T], float | None]]]

_SCHEDULE_GAUGES: Gauges[ScheduleStatus] = {
    "last_success_timestamp_seconds": (
        "When it last succeeded, or 0 if it has not.",
        lambda each: each.last_success.timestamp() if each.last_success else 0,
    ),
    "next_run_timestamp_seconds": (
        "When it next runs.",
        lambda each: each.next_run.timestamp() if each.next_run else None,
    ),
    "last_run_failed": (
        "Whether its latest finished run failed or expired.",
        lambda each: each.last_state in ("failed", "expired"),
    ),
    "overdue": ("Whether no daemon has enqueued its latest occurrence.", lambda each: each.overdue),
    "paused": ("Whether it is paused or disabled.", lambda each: each.paused or not each.enabled),
}
_RESOURCE_GAUGES: Gauges[ResourceStatus] = {
    "running": ("Jobs that hold one of its slots.", lambda each: each.max_concurrent and each.running),
    "max_concurrent": ("Its slots.", lambda each: each.max_concurrent),
    "rate_used": ("Starts within its rate's period.", lambda each: each.rate_limit and each.rate_used),
    "rate_limit": ("Starts that its rate allows in a period.", lambda each: each.rate_limit),
}


def exposition(client: Client, queues: Sequence[str]) -> bytes:
    return generate_latest(_Snapshot(client.status(queues), client.activity(queues), client.now()))


class _Snapshot(Collector):
    def __init__(self, status: Status, activity: Sequence[Activity], now: datetime) -> None:
        self._status, self._activity, self._now = status, activity, now

    def collect(self) -> Iterator[Metric]:
        status = self._status
        jobs = GaugeMetricFamily("nexjob_jobs", "Stored jobs.", labels=["queue", "state"])
        for queue in status.queues:
            for state, count in queue.counts.items():
                jobs.add_metric([queue.name, state], count)
        yield jobs
        yield from _gauges("queue", self._queue_gauges(), ["queue"], [([q.name], q) for q in status.queues])
        yield from self._outcomes()
        schedules = [([each.app, each.name], each) for each in status.schedules]
        yield from _gauges("schedule", _SCHEDULE_GAUGES, ["app", "schedule"], schedules)
        resources = [([each.name], each) for each in status.resources]
        yield from _gauges("resource", _RESOURCE_GAUGES, ["resource"], resources)
        alive = [node for node in status.nodes if node.alive]
        yield GaugeMetricFamily("nexjob_nodes", "Live nodes.", len(alive))
        yield GaugeMetricFamily("nexjob_workers", "Workers of live nodes.", sum(n.workers for n in alive))
        yield GaugeMetricFamily(
            "nexjob_problems", "What fails `nexjob status --check`.", len(status.problems)
        )

    def _queue_gauges(self) -> Gauges[QueueStatus]:
        return {
            "oldest_wait_seconds": (
                "How long its oldest due job has waited.",
                lambda each: max(0, (self._now - (each.oldest_due_at or self._now)).total_seconds()),
            ),
            "paused": ("Whether it is paused.", lambda each: each.paused),
            "window_open": ("0 while its window is closed.", lambda each: each.window_open),
            "nodes": ("Live nodes that serve it.", lambda each: each.nodes),
        }

    def _outcomes(self) -> Iterator[Metric]:
        # Every series starts at zero, or Prometheus would miss a queue's first failure.
        by_queue: dict[str, list[Activity]] = defaultdict(list, {q.name: [] for q in self._status.queues})
        for each in self._activity:
            by_queue[each.queue].append(each)
        ended = CounterMetricFamily("nexjob_jobs_finished", "Jobs that ended.", labels=["queue", "state"])
        ran = HistogramMetricFamily("nexjob_job_duration_seconds", "Jobs' last attempts.", labels=["queue"])
        waited = SummaryMetricFamily("nexjob_job_wait_seconds", "From due to claimed.", labels=["queue"])
        bounds = [*map(str, DURATION_BOUNDS), "+Inf"]
        for queue, totals in sorted(by_queue.items()):
            for state in FINAL_STATES:
                ended.add_metric([queue, state], sum(each.jobs for each in totals if each.state == state))
            counts = [sum(each.by_duration[size] for each in totals) for size in range(len(bounds))]
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            ran.add_metric([queue], buckets, sum(each.ran for each in totals))
            waited.add_metric([queue], sum(counts), sum(each.waited for each in totals))
        yield from (ended, ran, waited)


def _gauges(
    kind: str, gauges: Gauges[T], labels: Sequence[str], subjects: Iterable[tuple[list[str], T]]
) -> Iterator[Metric]:
    for name, (meaning, read) in gauges.items():
        family = GaugeMetricFamily(f"nexjob_{kind}_{name}", meaning, labels=labels)
        for values, subject in subjects:
            if (value := read(subject)) is not None:
                family.add_metric(values, value)
        yield family
