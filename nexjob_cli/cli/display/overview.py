"""Tables of queues, nodes, resources and schedules."""

from collections.abc import Sequence
from datetime import datetime

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Cell, Column, Row, Styled, dim, duration, joined, state_label
from nexjob_cli.model.job import State
from nexjob_cli.model.status import NodeStatus, QueueStatus, ResourceStatus, ScheduleStatus

_QUEUE_STATES: dict[str, tuple[State, ...]] = {
    "queued": ("queued",),
    "running": ("running",),
    "later": ("scheduled", "waiting", "retrying"),
    "failed": ("failed",),
}


def print_queues(queues: Sequence[QueueStatus]) -> None:
    columns = [
        Column("queue", least=16),
        *(Column(title, right=True) for title in (*_QUEUE_STATES, "nodes")),
        Column("oldest due", spare=1),
        Column("notes", least=18, wraps=True),
    ]
    display.stdout().table(columns, map(_queue_row, queues))


def _queue_row(queue: QueueStatus) -> Row:
    counts = {states[0]: sum(queue.counts[each] for each in states) for states in _QUEUE_STATES.values()}
    notes: list[Cell] = [
        Styled("paused", "bold yellow") if queue.paused else None,
        queue.window and f"{'open' if queue.window_open else 'closed'}: runs {queue.window}",
        queue.workers and f"workers {queue.workers}",
        queue.priority and f"priority {queue.priority}",
        queue.max_per_group and f"{queue.max_per_group} per group",
    ]
    cells = [state_label(state, f"{count:,}") if count else dim("0") for state, count in counts.items()]
    return queue.name, *cells, queue.nodes or dim("0"), queue.oldest_due_at, joined(notes, "; ")


def print_nodes(nodes: Sequence[NodeStatus]) -> None:
    columns = [
        Column("node", least=20),
        Column("state"),
        Column("app", least=12),
        Column("busy", right=True),
        Column("started", spare=1),
        Column("version", spare=2),
        Column("queues", least=16, wraps=True),
    ]
    display.stdout().table(columns, map(_node_row, nodes))


def _node_row(node: NodeStatus) -> Row:
    state = Styled("draining", "yellow") if node.draining else Styled("alive", "green")
    notes = [
        state if node.alive else Styled("lost", "bold red"),
        node.outdated and Styled("outdated", "yellow"),
    ]
    busy = f"{node.running}/{node.workers}"
    return node.name, joined(notes), node.app, busy, node.started_at, node.version, ", ".join(node.queues)


def print_resources(resources: Sequence[ResourceStatus]) -> None:
    rows = [
        (
            each.name,
            each.max_concurrent and f"{each.running}/{each.max_concurrent}",
            each.rate and f"{each.rate_used} of {each.rate}",
        )
        for each in resources
    ]
    display.stdout().table([Column("resource", least=16), Column("in use"), Column("rate")], rows)


def print_schedules(schedules: Sequence[ScheduleStatus]) -> None:
    columns = [
        Column("schedule", least=16),
        Column("app", least=10, spare=1),
        Column("runs", least=16, spare=2),
        Column("when", least=22, wraps=True),
        Column("zone", spare=3),
        Column("next run"),
        Column("last result"),
        Column("usually", right=True),
    ]
    rows = [
        (
            *(each.name, each.app, None if each.declared else each.target, each.description),
            *(
                each.cron and each.timezone,
                next_run(each),
                last_result(each.last_state, each.last_run),
                duration(each.usual_duration),
            ),
        )
        for each in schedules
    ]
    display.stdout().table(columns, rows)


def next_run(schedule: ScheduleStatus) -> Cell:
    if schedule.paused or not schedule.enabled:
        return Styled("paused", "bold yellow") if schedule.paused else dim("disabled")
    return Styled("overdue", "bold red") if schedule.overdue else schedule.next_run


def last_result(state: State | None, at: datetime | None) -> Cell:
    return [state_label(state), " ", at] if state else None
