"""The tracer and the meters: the calling program's if it has set some up, otherwise nexjob's own."""

import logging
import os
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from nexjob_cli.model.status import DURATION_BOUNDS
from nexjob_cli.model.version import VERSION
from nexjob_cli.telemetry import is_configured, variables_for

_COUNTED = ("enqueued", "succeeded", "failed", "expired")


class Instruments:
    def __init__(self) -> None:
        self.tracer = trace.get_tracer("nexjob", VERSION, _own_tracer_provider())
        meter = metrics.get_meter("nexjob", VERSION, _own_meter_provider())
        self._counters = {event: meter.create_counter(f"nexjob.jobs.{event}", "{job}") for event in _COUNTED}
        self.duration = meter.create_histogram(
            "nexjob.job.duration",
            "s",
            "How long attempts ran",
            explicit_bucket_boundaries_advisory=DURATION_BOUNDS,
        )

    def count(self, events: Mapping[tuple[str, str], int]) -> None:
        """Add what one transaction did, by queue and event."""
        for (queue, event), jobs in events.items():
            if event in self._counters:
                self._counters[event].add(jobs, {"nexjob.queue": queue})


@cache
def instruments() -> Instruments:
    return Instruments()


def _own_tracer_provider() -> TracerProvider | None:
    if isinstance(trace.get_tracer_provider(), TracerProvider) or not is_configured():
        return None
    provider = TracerProvider(resource=_resource())
    for exporter in _exporters("TRACES"):
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _own_meter_provider() -> MeterProvider | None:
    if isinstance(metrics.get_meter_provider(), MeterProvider) or not is_configured():
        return None
    return MeterProvider([PeriodicExportingMetricReader(each) for each in _exporters("METRICS")], _resource())


def _resource() -> Resource:
    return Resource.create({SERVICE_NAME: "nexjob"}).merge(OTELResourceDetector().detect())


def _exporters(signal: str) -> Iterator[Any]:
    names, *endpoints = (os.environ.get(variable) for variable in variables_for(signal))
    protocol = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or os.environ.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    for name in (names or ("otlp" if any(endpoints) else "none")).replace(" ", "").split(","):
        if name == "otlp":
            name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
        installed = list(entry_points(group=f"opentelemetry_{signal.lower()}_exporter", name=name))
        if installed:
            yield installed[0].load()()
        elif name != "none":
            logging.getLogger("nexjob").warning("the OpenTelemetry exporter %r is not installed", name)
