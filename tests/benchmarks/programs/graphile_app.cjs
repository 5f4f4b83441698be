// graphile-worker behind the same command line as driver.py, with the same job as workload.py.
const { appendFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Logger, makeWorkerUtils, run } = require("graphile-worker");

const options = { connectionString: process.env.BENCH_STORE, logger: new Logger(() => () => {}) };
const nanoseconds = () => `${Math.round((performance.timeOrigin + performance.now()) * 1000)}000`;

async function enqueue(job, ...plan) {
  const [count, perCall, meanGap] = plan.map(Number);
  const queue = await makeWorkerUtils(options);
  await queue.migrate();
  const times = [];
  for (let first = 0; first < count; first += perCall) {
    if (meanGap) await sleep(1000 * meanGap * (0.5 + Math.random()));
    times.push(nanoseconds());
    const length = Math.min(perCall, count - first);
    await queue.addJobs(Array.from({ length }, (_, n) => ({ identifier: job, payload: { n: first + n } })));
  }
  console.log(times.join(" "), nanoseconds());
  await queue.release();
}

async function serve(workers, batchSize) {
  const batching = { localQueue: { size: Number(batchSize) }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  await run({
    ...options,
    taskList: { stamp: () => appendFileSync("stamps", `${nanoseconds()}\n`) },
    preset: { worker: { concurrentJobs: Number(workers), ...(batchSize ? batching : {}) } },
  });
}

const [command, ...rest] = process.argv.slice(2);
({ enqueue, serve })[command](...rest);
