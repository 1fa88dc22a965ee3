import { expect, test } from "vitest";
import { FLOOR_CASES } from "./floor-cases.ts";
import { simulate } from "./simulate.ts";

test.for(Object.entries(FLOOR_CASES))("every node reboots, and the floor holds for %s (G8, G9)", async ([, setup]) => {
  const { violation, trace, reboots } = await simulate({ ...setup, jitter: 1 }, true);

  expect(violation, trace.slice(-60).join("\n")).toBeUndefined();
  expect(reboots).toBe(setup.nodes.length);
});
