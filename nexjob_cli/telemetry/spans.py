"""The spans of a job's life. A trace travels in the job's `context`, which its follow-ups inherit."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from nexjob_cli.model.attempt import Attempt, Outcome
from nexjob_cli.model.checks import storable
from nexjob_cli.model.codec import compact
from nexjob_cli.model.times import SECOND
from nexjob_cli.telemetry.instruments import instruments

_W3C = TraceContextTextMapPropagator()


@contextmanager
def enqueue_span(inherited: Mapping[str, str]) -> Iterator[tuple[Span, dict[str, str]]]:
    """The span, and the context for the jobs that it enqueues."""
    parent = None
    if not trace.get_current_span().get_span_context().is_valid:
        parent = _W3C.extract({"traceparent": os.environ.get("TRACEPARENT", ""), **inherited})
    with instruments().tracer.start_as_current_span("nexjob.enqueue", parent, SpanKind.PRODUCER) as span:
        context = dict(inherited)
        _W3C.inject(context)
        yield span, context


class ExecuteSpans:
    """One for each attempt, from its claim to its end. The daemon makes them, so jobs need no SDK."""

    def __init__(self) -> None:
        self._open: dict[Attempt, Span] = {}

    def begin(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            details = json.loads(attempt.details or "{}")
            context = details.setdefault("context", {})
            facts: dict[str, str | int] = {"nexjob.job.id": attempt.job, "nexjob.attempt": attempt.number}
            span = self._open[attempt] = instruments().tracer.start_span(
                "nexjob.execute", _W3C.extract(context), SpanKind.CONSUMER, {**facts, **_names(attempt)}
            )
            _W3C.inject(context, trace.set_span_in_context(span))
            attempt.details = compact(details)

    def end(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            span = self._open.pop(outcome.attempt, None)
            if span is None or outcome.kind == "released":
                continue  # it never started, and a span that is not ended is not sent
            span.set_attribute("nexjob.outcome", outcome.kind)
            if outcome.kind == "foreign":
                span.update_name("nexjob.foreign_job")
            elif outcome.started_at:
                seconds = (outcome.finished_at - outcome.started_at) / SECOND
                instruments().duration.record(
                    max(0, seconds), {**_names(outcome.attempt), "nexjob.outcome": outcome.kind}
                )
            if outcome.kind not in ("succeeded", "foreign", "cancelled"):
                span.set_status(StatusCode.ERROR, storable(outcome.error or outcome.kind))
            span.end(outcome.finished_at * 1000 or None)


def _names(attempt: Attempt) -> dict[str, str]:
    # An ad hoc command is named by its text, which may hold secrets and has no end of values.
    task = attempt.task
    is_ad_hoc_command = task.launch.command is not None and "command" in json.loads(attempt.details or "{}")
    return {"nexjob.queue": task.queue, "nexjob.job.name": "command" if is_ad_hoc_command else task.name}
