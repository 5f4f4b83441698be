import json
import os

import asyncpg
import driver
import uvloop
import workload
from pgqueuer import AsyncpgDriver, PgQueuer, Queries

URL = os.environ["BENCH_STORE"]


def enqueue(*plan):
    run = uvloop.new_event_loop().run_until_complete
    queries = Queries(AsyncpgDriver(run(asyncpg.connect(URL))))
    if not run(queries.driver.fetch("SELECT 1 FROM pg_tables WHERE tablename = 'pgqueuer'")):
        run(queries.install())

    def send(job, numbers):
        payloads = [json.dumps({"n": n}).encode() for n in numbers]
        run(queries.enqueue([job] * len(numbers), payloads, [0] * len(numbers)))

    driver.produce(send, *plan)


async def work(batch_size):
    queuer = PgQueuer(AsyncpgDriver(await asyncpg.connect(URL)))

    @queuer.entrypoint("stamp")
    async def stamp(job):
        workload.stamp(**json.loads(job.payload))

    await queuer.run(batch_size=batch_size)


def serve(workers, batch_size):
    driver.fork_workers(lambda: uvloop.run(work(int(batch_size))), workers)


driver.main(enqueue=enqueue, serve=serve)
