import subprocess
import sys

from nexjob_cli import NewJob

RACER = """
import sys
from nexjob_cli import Client, NewJob
client = Client(db=sys.argv[1])
client.counts()
print(flush=True)
input()
keys = [str(n) for n in range(20)]
ids = [client.enqueue("m:f", key=key) for key in keys]
order = keys if sys.argv[2] == "0" else keys[::-1]
found = dict(zip(order, client.enqueue_many(NewJob("m:f", key=f"many {key}") for key in order)))
print(ids + [found[key] for key in keys])
"""


def test_a_key_holds_while_its_job_is_unfinished(cluster, client):
    node = cluster.node()
    job = client.enqueue("m:f", 1, key="k")
    for step in (node.tick, lambda: node.finish(job, "failed"), lambda: client.run_now(job)):
        step()
        assert client.enqueue("m:other", 2, key="k") == job
    assert [each.input for each in client.list()] == [1]
    node.drain()
    assert client.enqueue("m:f", key="k") > job


def test_unique_for_counts_from_the_end_of_the_job(cluster, client):
    node = cluster.node()
    job = client.enqueue("m:f", key="k", unique_for="1h")
    cluster.advance("5h")
    node.drain()
    cluster.advance("59m")
    assert client.enqueue("m:f", key="k", unique_for="1h") == job
    cluster.advance("1m")
    assert client.enqueue("m:f", key="k", unique_for="1h") > job


def test_removing_a_job_frees_its_key_but_not_its_successors(client):
    first = client.enqueue("m:f", key="k", unique_for="1h")
    client.cancel(first)
    client.remove(first)
    second = client.enqueue("m:f", key="k")
    client.cancel(second)
    third = client.enqueue("m:f", key="k")
    client.remove(second)
    assert first < second < third == client.enqueue("m:f", key="k")


def test_a_duplicate_in_a_batch_stands_for_the_holder(cluster, client):
    held = client.enqueue("m:f", key="old")
    ids = client.enqueue_many(
        [
            NewJob("m:f", key="new"),
            NewJob("m:f", key="new", ref="twin"),
            NewJob("m:f", key="old", ref="stored"),
            NewJob("m:f", after=["twin", "stored"]),
        ]
    )
    assert ids[1:3] == [ids[0], held]
    assert client.get(ids[3]).parents == [held, ids[0]]
    assert cluster.node().drain() == [held, ids[0], ids[3]]


def test_each_app_has_its_own_keys(cluster):
    ids = {cluster.configure(f'app = "{app}"', f"{app}.toml").enqueue("m:f", key="k") for app in "ab"}
    assert len(ids) == 2


def test_many_processes_with_the_same_keys_make_one_job_for_each(cluster):
    cluster.connect()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [
        subprocess.Popen([sys.executable, "-c", RACER, cluster.database, str(n % 2)], **pipes)
        for n in range(5)
    ]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    answers = {racer.communicate()[0] for racer in racers}
    assert [racer.returncode for racer in racers] == [0] * 5
    assert len(answers) == 1
    assert len(cluster.client.list()) == 40
    cluster.assert_counts_are_exact()
