"""What no single key shows: keys that contradict each other, and names that lead nowhere."""

from collections.abc import Collection, Mapping

from nexjob_cli.config import values
from nexjob_cli.config.findings import Place
from nexjob_cli.config.schema import DefaultsTable, JobTable
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean, quoted

_HINTED_ERRORS = 20  # finding the nearest of thousands of names is slow

_EXCLUSIVE = (("command", "entrypoint"), ("cron", "every"), ("input", "stdin"))
_SCHEDULE = ("cron", "every")
_NEEDS = {"stdin": ("command",), "upgrades": ("entrypoint",)}
_IDLE_WITHOUT = {
    "when": ("depends_on",),
    "enabled": _SCHEDULE,
    "jitter": _SCHEDULE,
    "overlap": _SCHEDULE,
    "misfire": _SCHEDULE,
}


def check_combination(written: Mapping[str, object], place: Place) -> None:
    """Goes by the keys as written, so that a bad value is not also reported as a missing key."""
    if "command" not in written and "entrypoint" not in written:
        place.error("a job needs a command or an entrypoint")
    for one, other in _EXCLUSIVE:
        if one in written and other in written:
            place.error(f"give {one} or {other}, not both")
    for key in written:
        if key in _NEEDS and written.keys().isdisjoint(_NEEDS[key]):
            (place / key).error(f"it applies only to a job with {_NEEDS[key][0]} set")
        if key in _IDLE_WITHOUT and written.keys().isdisjoint(_IDLE_WITHOUT[key]):
            (place / key).warn(f"it has no effect without {' or '.join(_IDLE_WITHOUT[key])}")


def check_upgrades(job: JobTable, place: Place) -> None:
    if not (upgrades := job.get("upgrades")):
        return
    version = job.get("version", 1)
    if max(upgrades) >= version:
        (place / "upgrades").error(
            f"{max(upgrades)} leads past the job's version, {version}; set version = {max(upgrades) + 1}"
        )
    elif gaps := [step + 1 for step in sorted(upgrades) if step + 1 < version and step + 1 not in upgrades]:
        (place / "upgrades").error(
            f"nothing upgrades version {gaps[0]}; every step to {version} needs a function"
        )


def check_references(
    table: DefaultsTable, jobs: Collection[str], resources: Collection[str], place: Place
) -> None:
    for name in table.get("resources", ()):
        require_known("resource", name, resources, place / "resources")
    handler = table.get("on_failure", "")
    if ":" in handler:
        try:
            values.entrypoint(handler)
        except InputError as error:
            (place / "on_failure").error(error)
    elif handler:
        require_known("job", handler, jobs, place / "on_failure")


def require_known(kind: str, name: str, known: Collection[str], place: Place) -> bool:
    if name not in known:
        hint = did_you_mean(name, known) if len(place.findings.errors) < _HINTED_ERRORS else ""
        place.error(f"there is no {kind} named {quoted(name)}{hint or f'; declare it under [{kind}s]'}")
    return name in known
