import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/vm/*.test.ts"],
    // Each test goes on from where the last one left the guest.
    bail: 1,
    reporters: "verbose",
    disableConsoleIntercept: true,
    expect: { poll: { timeout: 300_000, interval: 500 } },
    testTimeout: 3_600_000,
    hookTimeout: 3_600_000,
  },
});
