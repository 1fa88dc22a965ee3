import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";
import { barePod } from "../rig/workloads.ts";

test("two turns at once share a Job's last retry, so only one evicts its pod", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { maxUnavailable: 2, drain: { waitForJobs: "3s" } } });
  // The host port puts one pod on each node.
  const containers = [{ name: "main", image: "simulated", ports: [{ containerPort: 80, hostPort: 80 }] }];
  const { spec } = barePod("pair", { spec: { restartPolicy: "Never", containers } });
  await cluster.create({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "pair", namespace: "default" },
    spec: { template: { metadata: { labels: { app: "pair" } }, spec }, parallelism: 2, backoffLimit: 1 },
  });
  await cluster.until("both pods run", () => cluster.serving("pair") === 2);

  await Promise.all(["a", "b"].map((name) => cluster.requestReboot(name)));
  const turns = await Promise.all(["a", "b"].map((name) => cluster.untilTurnEnds(name)));

  expect(turns.sort((a, b) => a.outcome.localeCompare(b.outcome))).toMatchObject([
    { outcome: "Aborted", message: expect.stringContaining("would fail its Job pair for good") },
    { outcome: "Completed" },
  ]);
});
