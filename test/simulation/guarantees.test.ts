import fc from "fast-check";
import { expect, test } from "vitest";
import { campaign, explain, ordersFor } from "./campaign.ts";
import { FAULTS } from "./faults.ts";
import { scenarios } from "./scenario.ts";
import { simulate } from "./simulate.ts";

const RUNS = 300;
/** Fixed, as is the seed, so that every machine plays the same runs. */
const SHARDS = 1;

test("under random faults G1 to G10 hold, and the rollout ends clean once the faults stop", async () => {
  const reports = await campaign(ordersFor(RUNS, SHARDS, 1));

  const failures = reports.flatMap((report) => explain(report));
  expect(failures.length, failures.join("\n\n")).toBe(0);
  expect(reports.reduce((sum, { runs }) => sum + runs, 0)).toBe(RUNS);
  expect(reports.reduce((sum, { reboots }) => sum + reboots, 0)).toBeGreaterThan(RUNS);
  expect(new Set(reports.flatMap(({ struck }) => struck))).toEqual(new Set(Object.keys(FAULTS)));
});

test("a scenario plays the same way every time", async () => {
  for (const scenario of fc.sample(scenarios(), { seed: 1, numRuns: 3, unbiased: true })) {
    expect(await simulate(scenario, true)).toEqual(await simulate(scenario, true));
  }
});
