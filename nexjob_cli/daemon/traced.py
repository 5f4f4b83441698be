"""A node that reports to OpenTelemetry. The daemon uses it only when that is wanted."""

from collections.abc import Callable

from nexjob_cli.model.attempt import Report, Room
from nexjob_cli.node.node import Node, Orders
from nexjob_cli.store.database import Database
from nexjob_cli.telemetry.instruments import instruments
from nexjob_cli.telemetry.spans import ExecuteSpans


class TracedNode(Node):
    def join(self, db: Database) -> None:
        self._spans = ExecuteSpans()
        self._count = instruments().count
        super().join(db)

    def tick(
        self, db: Database, report: Report, room: Room | None, steady_for: Callable[[], float] = lambda: 0.0
    ) -> Orders:
        self._spans.end(report.outcomes)
        orders = super().tick(db, report, room, steady_for)
        self._count(db.events)
        self._spans.begin(orders.attempts)
        return orders
