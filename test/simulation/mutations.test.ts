import { beforeAll, expect, test } from "vitest";
import { campaign, explain } from "./campaign.ts";
import { MUTATIONS } from "./mutations.ts";
import type { ShardReport } from "./shard.ts";

/** The search stops at the first failure, which comes long before this. */
const MOST_RUNS = 40;

let reports: ShardReport[];
beforeAll(async () => {
  const orders = MUTATIONS.map(({ name, focus, theme }) => ({
    seed: 1,
    runs: theme ? MOST_RUNS : 8,
    mutant: name,
    focus,
    theme,
  }));
  reports = await campaign(orders, MUTATIONS);
}, 900_000);

test.for(MUTATIONS)("without $name, a run breaks a guarantee", (mutation) => {
  const report = reports[MUTATIONS.indexOf(mutation)] as ShardReport;
  console.log(`Without ${mutation.name}, run ${report.runs}: ${report.failures[0]?.violation}`);
  expect(report.failures[0]?.violation ?? "nothing", explain(report, 60).join()).toMatch(mutation.caughtAs);
});

test("a mutation whose target is gone fails, rather than test Rota as it is", async () => {
  const mutation = { name: "nothing", file: "agent/agent.ts", find: "no such code", replace: "", caughtAs: /./ };
  await expect(campaign([{ seed: 1, runs: 1 }], [mutation])).rejects.toThrow("must contain this once, not 0 times");
});
