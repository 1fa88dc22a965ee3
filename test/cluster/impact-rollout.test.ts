import { expect, test } from "vitest";
import { impactOf, measureDisruption } from "../bench/disruption.ts";
import { deployMixedWorkloads, NODES, predictions, untilFullStrength } from "../bench/mixed-workloads.ts";
import { simulate } from "../rig/simulate.ts";

test("a rollout does to each workload what rota impact said it would (G9)", { timeout: 400_000 }, async (t) => {
  const cluster = await simulate(t, { nodes: NODES, policy: { maxUnavailable: 1, drain: { waitForJobs: "0s" } } });
  await deployMixedWorkloads(cluster, { replica: 300, member: 1000 });
  // This node joins last, so that every other workload starts on one that reboots.
  await cluster.addMachine("blocked");
  await cluster.deployment("ledger", { on: "blocked" });
  await cluster.pdb("ledger", { maxUnavailable: 0 });
  await cluster.until("the PDBs have counted their pods", () =>
    [...cluster.mirror.pdbs.items.values()].every(({ status }) => status.currentHealthy === status.expectedPods),
  );
  const { ledger, ...predicted } = await predictions(cluster);

  const end = measureDisruption(cluster);
  await cluster.stageUpdate();
  for (const turns of NODES.keys())
    await cluster.until("another node reboots", () => cluster.rebootOrder().length > turns);
  await cluster.untilRolledOut(...NODES);
  await untilFullStrength(cluster);

  expect(Object.fromEntries(end().map((each) => [each.name, impactOf(each)]))).toEqual(predicted);
  expect(predicted).toEqual({
    "single-recreate": "Outage",
    batch: "Interrupted",
    "pair-pdb": "Reduced",
    db: "Reduced",
    "db-pdb": "Reduced",
    single: "None",
    "single-pdb": "None",
    pair: "None",
  });
  expect(ledger).toBe("Blocks");
  expect((await cluster.untilWaiting("blocked", "DrainBlocked")).message).toContain("ledger");
  expect([cluster.host("blocked").reboots, cluster.serving("ledger")]).toEqual([[], 1]);
});
