import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { OLDEST } from "./test/rig/versions.ts";

const onTheRig = {
  globalSetup: "test/rig/global-setup.ts",
  // A worker keeps its control plane from one file to the next.
  isolate: false,
  // These tests mostly wait, so there can be more workers than cores.
  maxWorkers: Number(process.env.RIG_WORKERS) || Math.min(availableParallelism() + 1, 8),
  sequence: { groupOrder: 1 },
  expect: { poll: { timeout: 60_000, interval: 25 } },
  testTimeout: 180_000,
  hookTimeout: 180_000,
};

/** `npm test` runs these, and `npm run test:full` runs all the others. Without SUITE, any file can be run. */
const QUICK = {
  unit: "test/unit/**/*.test.ts",
  simulation: "test/simulation/{guarantees,floor}.test.ts",
  cluster: "test/cluster/{turn-rollout,floor,room}.test.ts",
};

function filesOf(all: string, quick?: string): { include: string[]; exclude?: string[] } {
  const chosen = quick ? [quick] : [];
  if (process.env.SUITE === "quick") return { include: chosen };
  return { include: [all], exclude: process.env.SUITE === "full" ? chosen : [] };
}

const onEveryCore = { maxWorkers: availableParallelism() };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...onEveryCore,
          ...filesOf(QUICK.unit, QUICK.unit),
          name: "unit",
          // Imports are most of a file's time, so a worker keeps its modules.
          isolate: false,
          testTimeout: 30_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          ...onEveryCore,
          ...filesOf("test/simulation/**/*.test.ts", QUICK.simulation),
          name: "simulation",
          testTimeout: 900_000,
        },
      },
      { test: { ...onTheRig, ...filesOf("test/cluster/**/*.test.ts", QUICK.cluster), name: "cluster" } },
      {
        test: {
          ...onTheRig,
          // What an older API server may refuse or judge otherwise: the manifests, and all of their CEL.
          ...filesOf("test/cluster/{admission*,amounts,chart,install,manifests}.test.ts"),
          name: "oldest",
          env: { RIG_KUBERNETES: OLDEST },
        },
      },
    ],
  },
});
