from collections import Counter
from itertools import pairwise

from tests.daemon.helpers import wait_for_jobs


def test_three_daemons_with_one_host_name_run_each_occurrence_once(project):
    project.write(
        "jobs.toml",
        """
        [jobs.tick]
        command = "echo $NEXJOB_SCHEDULED_FOR >> runs"
        every = "1s"
        overlap = "allow"
        """,
    )
    daemons = [project.daemon(ready=False) for _ in range(3)]
    for daemon in daemons:
        daemon.wait_for_log("ready")
    wait_for_jobs(project, len(project.client.ids()) + 2, state="succeeded")
    assert [daemon.stop() for daemon in daemons] == [0, 0, 0]
    times = sorted(job.scheduled_for.timestamp() for job in project.client.list())
    assert {later - earlier for earlier, later in pairwise(times)} == {1}
    assert set(Counter(project.read("runs").split()).values()) == {1}
