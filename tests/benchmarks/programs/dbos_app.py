import os
import signal

import driver
import workload
from dbos import DBOS, DBOSClient, run_dbos_database_migrations

STORE = os.environ["BENCH_STORE"]
URL = STORE if "://" in STORE else f"sqlite:///{STORE}"


def enqueue(*plan):
    run_dbos_database_migrations(URL)
    client = DBOSClient(system_database_url=URL)

    def send(job, numbers):
        for n in numbers:
            client.enqueue({"workflow_name": job, "queue_name": "jobs"}, n)

    driver.produce(send, *plan)
    client.destroy()


def serve(poll_interval=None):
    DBOS(config={"name": "bench", "system_database_url": URL})
    DBOS.workflow(name="stall")(workload.stall)
    DBOS.launch()
    tuning = {"polling_interval_sec": float(poll_interval)} if poll_interval else {}
    DBOS.register_queue("jobs", **tuning)
    signal.pause()


driver.main(enqueue=enqueue, serve=serve)
