import { expect, test } from "vitest";
import { campaign, explain } from "./campaign.ts";
import { MUTATIONS } from "./mutations.ts";

/** The search stops at the first failure, which comes long before this. */
const MOST_RUNS = 200;

test.for(MUTATIONS)("without $name, random runs break a guarantee", async (mutation) => {
  const [report] = await campaign(
    [{ seed: 1, runs: MOST_RUNS, focus: mutation.focus, theme: mutation.theme }],
    mutation,
  );
  console.log(`Without ${mutation.name}, run ${report?.runs}: ${report?.failure?.violation}`);
  expect(report?.failure?.violation ?? "nothing", report && explain(report, 60).join()).toMatch(mutation.caughtAs);
});

test("a mutation whose target is gone fails, rather than test Rota as it is", async () => {
  const mutation = { name: "nothing", file: "agent/agent.ts", find: "no such code", replace: "", caughtAs: /./ };
  await expect(campaign([{ seed: 1, runs: 1 }], mutation)).rejects.toThrow("must contain this once, not 0 times");
});
