import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { campaign, explain, ordersFor } from "./campaign.ts";

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "100000" },
    shards: { type: "string", default: String(availableParallelism()) },
    seed: { type: "string", default: String(randomInt(2 ** 30)) },
    path: { type: "string" },
  },
});
const [runs, shards, seed] = (["runs", "shards", "seed"] as const).map((flag) => {
  if (!/^[1-9]\d*$/.test(values[flag]))
    throw new Error(`--${flag} must be a positive whole number, not ${values[flag]}`);
  return Number(values[flag]);
}) as [number, number, number];
const { path } = values;

console.log(
  path ? `Playing run ${path} of seed ${seed}.` : `Playing ${runs} runs in ${shards} shards from seed ${seed}.`,
);
const reports = await campaign(path ? [{ seed, path, runs: 1 }] : ordersFor(runs, shards, seed));
const failures = reports.flatMap((report) => explain(report, path ? Number.POSITIVE_INFINITY : undefined));
const total = (field: "runs" | "reboots" | "cpuMs") => reports.reduce((sum, report) => sum + report[field], 0);
for (const failure of failures) console.log(`${failure}\n`);
console.log(
  `${total("runs")} runs, ${total("reboots")} reboots, ${failures.length} failures, ` +
    `${(total("cpuMs") / total("runs")).toFixed(1)} ms of CPU per run.`,
);
process.exitCode = failures.length > 0 ? 1 : 0;
