import { expect, test } from "vitest";
import { Comparison } from "../placement/comparison.ts";

/** Such as PLACEMENT_SEEDS=1-110 for the long run. In 32 and 75, a spread counts pods that it otherwise overlooks. */
const seeds = (process.env.PLACEMENT_SEEDS ?? "1,32,75").split(",").flatMap((range) => {
  const [first = 1, last = first] = range.split("-").map(Number);
  return Array.from({ length: last - first + 1 }, (_, at) => first + at);
});

test("fits agrees with the real scheduler on random clusters (G11)", {
  timeout: 120_000 * (seeds.length + 1),
}, async (t) => {
  const comparison = await Comparison.start();
  t.onTestFinished(() => comparison.plane.stop());

  for (const seed of seeds) await comparison.tryCluster(seed);

  if (process.env.PLACEMENT_SEEDS) console.log(comparison.counts, comparison.disagreements.join("\n"));
  expect(comparison.disagreements.length, comparison.disagreements[0]).toBe(0);
  expect(comparison.counts.placements).toBe(100 * seeds.length);
});
