import fc from "fast-check";
import { expect, test } from "vitest";
import { REPO_ROOT } from "../rig/binaries.ts";
import { campaign, explain } from "./campaign.ts";
import { FAULTS } from "./faults.ts";
import { MUTATIONS } from "./mutations.ts";
import { mutator } from "./mutator.ts";
import { scenarios } from "./scenario.ts";
import { simulate } from "./simulate.ts";

const RUNS = 30;

test("under random faults the guarantees hold, and the rollout ends clean once the faults stop", async () => {
  const [report] = await campaign([{ seed: 1, runs: RUNS }]);

  expect(explain(report).join()).toBe("");
  expect(report.runs).toBe(RUNS);
  expect(report.reboots).toBeGreaterThan(RUNS);
  expect(report.struck.length).toBeGreaterThan(Object.keys(FAULTS).length / 3);
});

test("every fault can be drawn", () => {
  const bursts = fc.sample(scenarios(), { seed: 1, numRuns: 500, unbiased: true }).flatMap((it) => it.bursts);
  const drawn = bursts.flatMap(({ strikes }) => strikes.map(({ fault }) => fault));
  expect(new Set(drawn)).toEqual(new Set(Object.keys(FAULTS)));
});

// The mutations themselves are slow, and an edit to the source should not have to wait for them to hear of this.
test("every mutation finds the code that it takes out", async () => {
  await expect(mutator(REPO_ROOT, MUTATIONS)).resolves.toHaveProperty("name", "mutations");
});

test("a scenario plays the same way every time", async () => {
  for (const scenario of fc.sample(scenarios(), { seed: 1, numRuns: 2, unbiased: true })) {
    expect(await simulate(scenario, true)).toEqual(await simulate(scenario, true));
  }
});
