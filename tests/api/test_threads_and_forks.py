import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from nexjob_cli import Client

# In a process of its own, so that the first fork meets threads that are still importing and connecting.
FORKING = """
import multiprocessing, threading
from nexjob_cli import Client

client, done, ids = Client(), threading.Event(), []

def work(_=None):
    return client.get(client.enqueue("job")).id

def keep_working():
    while not done.is_set():
        ids.append(work())

threads = [threading.Thread(target=keep_working, daemon=True) for _ in range(3)]
for thread in threads:
    thread.start()
for _ in range(4):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        ids += pool.map_async(work, range(4)).get(40)
done.set()
for thread in threads:
    thread.join()
print(*ids, work())
"""


def test_threads_share_one_client_from_its_first_write(database):
    with Client(database) as client, ThreadPoolExecutor(12) as threads:
        ids = list(threads.map(lambda n: client.enqueue("mymod:job", n), range(120)))
        assert [job.input for job in threads.map(client.get, ids)] == list(range(120))


def test_a_used_client_can_be_sent_to_another_process(database):
    with Client(database) as client:
        job = client.enqueue("mymod:job", 7)
        with pickle.loads(pickle.dumps(client)) as copy:
            assert copy.get(job).input == 7


def test_a_process_may_fork_while_its_threads_are_enqueueing(project):
    project.write("jobs.toml", '[jobs.job]\nentrypoint = "mymod:job"')
    done = subprocess.run(
        [sys.executable, "-c", FORKING], cwd=project.folder, env=project.env, capture_output=True, timeout=90
    )
    assert done.returncode == 0, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    assert sorted(map(int, done.stdout.split())) == project.client.ids()
