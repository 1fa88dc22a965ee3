import { expect, test } from "vitest";
import { campaign } from "./campaign.ts";
import { MUTATIONS } from "./mutations.ts";

/** The search stops at the first failure, which comes long before this. */
const MOST_RUNS = 5_000;

test.for(MUTATIONS)("without $name, random runs break a guarantee", async (mutation) => {
  const [report] = await campaign([{ seed: 1, runs: MOST_RUNS, focus: mutation.focus }], mutation);
  console.log(`Without ${mutation.name}, run ${report?.runs}: ${report?.failure?.violation}`);
  expect(report?.failure?.violation).toMatch(mutation.caughtAs);
});

test("a mutation whose target is gone fails, rather than test Rota as it is", async () => {
  const mutation = { name: "nothing", file: "agent/marks.ts", find: "no such code", replace: "", caughtAs: /./ };
  await expect(campaign([{ seed: 1, runs: 1 }], mutation)).rejects.toThrow("must contain this once, not 0 times");
});
