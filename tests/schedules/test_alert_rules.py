"""Which alerts are enqueued. tests/daemon/test_alerts.py has their delivery."""

from tests.schedules.rig import job


def events_after(rig, text, *endings):
    """The alerts that each run in turn led to."""
    node, events = rig.start(text), []
    for kind, output in endings:
        before = len(rig.alerts())
        rig.run_for(1, node)
        node.finish(kind, output)
        events.append(" ".join(each.get("event") or each["ping"] for each in rig.alerts()[before:]))
    return events


GOOD, BAD, LOUD = ("succeeded", b""), ("failed", b""), ("succeeded", b"hello")


def test_by_default_each_failure_alerts_and_so_does_the_recovery(rig):
    events = events_after(rig, job(notify="ops"), LOUD, BAD, BAD, GOOD, GOOD)
    assert events == ["", "failure", "failure", "recovery", ""]


def test_notify_after_waits_for_failures_in_a_row_and_announces_no_recovery_from_fewer(rig):
    events = events_after(rig, job(notify="ops", notify_after=2), BAD, GOOD, BAD, BAD, GOOD)
    assert events == ["", "", "", "failure", "recovery"]


def test_output_alerts_whatever_the_exit_code_as_under_cron(rig):
    events = events_after(rig, job(notify="ops", notify_on="output"), GOOD, BAD, LOUD, ("failed", b"oh"))
    assert events == ["", "", "output", "output"]


def test_a_ping_marks_each_start_and_end(rig):
    events = events_after(rig, job(ping="http://127.0.0.1/check"), GOOD, BAD)
    assert events == ["start success", "start fail"]


def test_an_attempt_that_will_be_retried_does_not_alert(rig):
    node = rig.start(job(cron="1 * * * *", notify="ops", retries=1))
    rig.run_for(1, node)
    node.finish("failed", b"first")
    assert rig.alerts() == []
    rig.run_for(1, node)
    node.finish("failed", b"x" * 10_000 + b"last words")
    [alert] = rig.alerts()
    assert alert["body"].endswith("last words") and len(alert["body"]) < 5000
