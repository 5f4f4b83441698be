from tests.support.waiting import wait_until


def test_a_running_daemon_sweeps_by_itself(project):
    project.write("jobs.toml", 'retention = { succeeded = "1s" }')
    _, failed = (project.client.enqueue(shell=command) for command in ("true", "false"))
    project.daemon()
    wait_until(lambda: project.client.ids() == [failed])
