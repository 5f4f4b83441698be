"""The part of the Python API that describes queues and nodes."""

from collections.abc import Collection

from nexjob_cli.client import reasons
from nexjob_cli.client.filters import job_id
from nexjob_cli.client.overview import Overview
from nexjob_cli.client.scene import Scene
from nexjob_cli.client.schedule_methods import ScheduleMethods
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.job import State
from nexjob_cli.model.new_job import Duration
from nexjob_cli.model.status import Activity, NodeStatus, QueueStatus, Status
from nexjob_cli.model.times import micros
from nexjob_cli.store import activity, lanes, tally


class StatusMethods(ScheduleMethods):
    def counts(self, queues: Collection[str] = ()) -> dict[State, int]:
        """How many jobs are in each state. This is quick however many there are."""
        with self._setting.pool.reading() as db:
            return tally.by_state(db, lanes.matching_lanes(db, queues=queues) if queues else None)

    def activity(self, queues: Collection[str] = (), *, within: Duration | None = None) -> list[Activity]:
        """Jobs that ended: by quarter of an hour `within` the last day at most, or else in all."""
        with self._setting.pool.reading() as db:
            return activity.read(
                db, queues, None if within is None else db.now() - micros(parse_duration(within))
            )

    def why_unserved(self, id: int) -> list[str]:
        """Why no live daemon would take this job, or others of its batch. Empty if one would."""
        with self._setting.pool.reading() as db:
            scene = Scene(db, self._setting)
            found = [reasons.unserved(scene, lane) for lane in lanes.lanes_of_batch(db, job_id(id))]
        return [why for why in dict.fromkeys(found) if why]

    def status(self, queues: Collection[str] = ()) -> Status:
        """Counts, queues, resources, nodes, schedules and problems, of all queues or of those given."""
        schedules = self.schedules(queues)
        with self._setting.pool.reading() as db:
            return Overview(Scene(db, self._setting), queues).status(schedules)

    def queues(self, names: Collection[str] = ()) -> list[QueueStatus]:
        with self._setting.pool.reading() as db:
            return Overview(Scene(db, self._setting), names).queues()

    def nodes(self, queues: Collection[str] = ()) -> list[NodeStatus]:
        with self._setting.pool.reading() as db:
            return Overview(Scene(db, self._setting), queues).nodes()
