"""OpenTelemetry. Only this file is imported unless telemetry is wanted, so it costs nothing when off."""

import os
import sys
from functools import cache
from importlib.util import find_spec


def is_on() -> bool:
    """The calling program has loaded an SDK of its own, or the standard variables ask for one."""
    return "opentelemetry.sdk.trace" in sys.modules or (is_configured() and is_installed())


@cache
def is_configured() -> bool:
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    return any(os.environ.get(name) for signal in ("TRACES", "METRICS") for name in variables_for(signal))


@cache
def is_installed() -> bool:
    return find_spec("opentelemetry") is not None and find_spec("opentelemetry.sdk") is not None


def variables_for(signal: str) -> tuple[str, ...]:
    return f"OTEL_{signal}_EXPORTER", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
