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

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 30_000, hookTimeout: 120_000 } },
      { test: { name: "simulation", include: ["test/simulation/**/*.test.ts"], testTimeout: 900_000 } },
      { test: { ...onTheRig, name: "cluster", include: ["test/cluster/**/*.test.ts"] } },
      {
        test: {
          ...onTheRig,
          // What an older API server may refuse or judge otherwise: the manifests, and all of their CEL.
          name: "oldest",
          include: ["test/cluster/{admission*,amounts,chart,install,manifests}.test.ts"],
          env: { RIG_KUBERNETES: OLDEST },
        },
      },
    ],
  },
});
