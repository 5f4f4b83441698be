"""Which alerts a job's start or end calls for, and what they say."""

from typing import NamedTuple

from nexjob_cli.model.codec import compact
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.job import AttemptRecord, Job
from nexjob_cli.model.lane import ALERT_QUEUE, Lane
from nexjob_cli.model.policy import AlertEvent, Backoff, Policy

SKIPS_THAT_ALERT = 3
OUTPUT_TAIL = 4000  # bytes in a message, unless the output is itself what was asked for

_MESSAGE = Policy(retries=10, backoff=Backoff(initial=10), timeout=120)
_END_PING = Policy(retries=3, timeout=60)
_START_PING = Policy(retries=0, timeout=60)  # sent late, it would announce a run that is over
_HEADLINES = {
    "failure": "failed",
    "recovery": "is working again",
    "success": "succeeded",
    "output": "printed output",
}


class Ending(NamedTuple):
    job: Job
    last: AttemptRecord | None
    output: str
    failures_before: int  # in a row, of jobs with this name


def tells_of_success(policy: Policy) -> bool:
    """Whether a success can call for an alert, even with no failures before it."""
    return bool(policy.ping) or "success" in policy.notify_on or "output" in policy.notify_on


def event_for(policy: Policy, ending: Ending) -> AlertEvent | None:
    """The most telling of the events that happened and are wanted, so that a run sends one message."""
    succeeded = ending.job.state == "succeeded"
    happened: dict[AlertEvent, bool] = {
        "failure": not succeeded and ending.failures_before + 1 >= policy.notify_after,
        "recovery": succeeded and ending.failures_before >= policy.notify_after,
        "success": succeeded,
        "output": bool(ending.output),
    }
    return next((event for event, did in happened.items() if did and event in policy.notify_on), None)


def alerts_for(lane: Lane, policy: Policy, ending: Ending, host: str) -> list[Draft]:
    job, body = ending.job, _body(ending, host)
    drafts = []
    if event := event_for(policy, ending):
        headline = {"expired": "expired", "skipped": "keeps being skipped"}.get(job.state, _HEADLINES[event])
        message = {"event": event, "title": f"{job.name[:80]} {headline} on {host}", "body": body}
        drafts += [_alert(lane, _MESSAGE, to, message) for to in policy.notify]
    if policy.ping:
        ping = {"ping": "success" if job.state == "succeeded" else "fail", "body": body}
        drafts.append(_alert(lane, _END_PING, policy.ping, ping))
    return drafts


def start_ping(lane: Lane, destination: str) -> Draft:
    return _alert(lane, _START_PING, destination, {"ping": "start", "body": ""})


def _alert(about: Lane, policy: Policy, destination: str, message: dict[str, str]) -> Draft:
    lane = Lane(about.app, ALERT_QUEUE, "alert", f"alert:{about.name or 'command'}", solo=True)
    details = compact({"destination": destination})
    return Draft(Stencil(lane, policy, group=destination, details=details), compact(message))


def _body(ending: Ending, host: str) -> str:
    job, last = ending.job, ending.last
    facts = {
        "Job": f"{job.name} (id {job.id})",
        "Host": host,
        "State": job.state,
        "Reason": job.reason,
        "Error": job.error,
        "Exit code": last.exit_code if last else None,
        "Attempts": job.attempt or None,
        "Scheduled for": job.scheduled_for.isoformat() if job.scheduled_for else None,
        "Details": f"nexjob show {job.id}",
    }
    lines = "".join(f"{label}: {value}\n" for label, value in facts.items() if value is not None)
    return f"{lines}\n{ending.output}" if ending.output else lines
