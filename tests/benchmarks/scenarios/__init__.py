from tests.benchmarks.scenarios import command_line, drain, enqueue, idle, latency, recovery

SCENARIOS = {
    scenario.name: scenario
    for group in (drain, latency, enqueue, command_line, idle, recovery)
    for scenario in group.SCENARIOS
}
