import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { campaign, explain } from "./campaign.ts";
import type { Order, ShardReport } from "./shard.ts";
import { addUp, describeTally, type Tally } from "./tally.ts";

/** Each batch is a process that has to warm up, and the totals are printed as each ends. */
const LARGEST_BATCH = 2_000;
/** So many mean that something is plainly broken. */
const MOST_FAILURES = 200;

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "10000" },
    shards: { type: "string", default: String(availableParallelism()) },
    seed: { type: "string", default: String(randomInt(2 ** 30)) },
    path: { type: "string" },
    shrink: { type: "boolean" },
  },
});
const [runs, shards, seed] = (["runs", "shards", "seed"] as const).map((flag) => {
  if (!/^[1-9]\d*$/.test(values[flag]))
    throw new Error(`--${flag} must be a positive whole number, not ${values[flag]}`);
  return Number(values[flag]);
}) as [number, number, number];
const { path, shrink } = values;

const total = { runs: 0, reboots: 0, cpuMs: 0, failures: 0 };
const tally: Tally = {};

async function play(order: Order): Promise<void> {
  const [report] = (await campaign([order])) as [ShardReport];
  for (const failure of explain(report, path ? Number.POSITIVE_INFINITY : 0)) console.log(`${failure}\n`);
  for (const field of ["runs", "reboots", "cpuMs"] as const) total[field] += report[field];
  addUp(tally, report.tally);
  total.failures += report.failures.length;
  console.log(
    `${total.runs} runs, ${total.reboots} reboots, ${total.failures} failures, ` +
      `${(total.cpuMs / total.runs).toFixed(1)} ms of CPU per run.`,
  );
}

let [unclaimed, nextSeed] = [runs, seed];

async function playBatches(): Promise<void> {
  while (unclaimed > 0 && total.failures < MOST_FAILURES) {
    const size = Math.min(LARGEST_BATCH, Math.ceil(runs / shards), unclaimed);
    unclaimed -= size;
    await play({ seed: nextSeed++, runs: size, mostFailures: MOST_FAILURES, shrink });
  }
}

console.log(
  path ? `Playing run ${path} of seed ${seed}.` : `Playing ${runs} runs in ${shards} shards from seed ${seed}.`,
);
await (path ? play({ seed, path, runs: 1, shrink }) : Promise.all(Array.from({ length: shards }, playBatches)));
if (!path) console.log(describeTally(tally));
process.exitCode = total.failures > 0 ? 1 : 0;
