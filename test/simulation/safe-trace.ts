import { expect } from "vitest";
import { PLAIN_RULES } from "./model/policies.ts";
import type { Burst, Scenario } from "./scenario.ts";
import { nodes } from "./script.ts";
import { simulate } from "./simulate.ts";

export async function safeTrace(bursts: Burst[], setup: Partial<Scenario>, mostSteps = Number.POSITIVE_INFINITY) {
  const base = { nodes: nodes("main", "main"), coordinators: "one", hooks: "none", rules: PLAIN_RULES } as const;
  const { violation, trace, struck, steps } = await simulate({ ...base, bursts, ...setup }, true);
  expect(violation, trace.slice(-60).join("\n")).toBeUndefined();
  expect(struck).toHaveLength(bursts.flatMap(({ strikes }) => strikes).length);
  expect(steps).toBeLessThan(mostSteps);
  return trace.join("\n");
}

export async function expectSafe(bursts: Burst[], setup: Partial<Scenario> = {}, mostSteps?: number) {
  const traces = [];
  for (const jitter of [1, 2]) traces.push(await safeTrace(bursts, { jitter, ...setup }, mostSteps));
  return traces;
}
