import { expect, type TestContext, test } from "vitest";
import { SPARE } from "../../shared/api/names.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import { expectNothingLeft, placeholders, recordOfAsks } from "./spare-support.ts";

const waitingFor = (noRoomTimeout: string) => ({ drain: { surge: { noRoomTimeout } } });

/** Two replicas that fill two nodes. One may be gone for a turn. */
async function fullPair(t: TestContext, noRoomTimeout: string, spec?: object): Promise<Cluster> {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: waitingFor(noRoomTimeout) });
  const metadata = { name: "polite" };
  await cluster.create({
    apiVersion: "scheduling.k8s.io/v1",
    kind: "PriorityClass",
    metadata,
    value: 0,
    preemptionPolicy: "Never",
  });
  await cluster.deployment("web", { replicas: 2, cpu: "5", spec });
  return cluster;
}

test("single replicas on full nodes wait without an autoscaler, and with one they go and none falls (G11)", async (t) => {
  const nodes = ["a", "b", "c"];
  // On 1.30 a replacement stays unschedulable for more than a second, though a node has been added for it.
  const cluster = await simulate(t, { nodes, policy: waitingFor("5s") });
  for (const node of nodes) await cluster.deployment(`on-${node}`, { cpu: "5", startOn: node });
  const fewest = cluster.record(() => Math.min(1, ...nodes.map((node) => cluster.serving(`on-${node}`))));
  const holders = cluster.record(() => cluster.slotHolders());

  await cluster.stageUpdate();
  for (const node of nodes) await cluster.untilWaiting(node, "NoRoom");
  await cluster.until("room is asked for", () => placeholders(cluster).length > 0);
  await cluster.settle(6500);
  expect(holders).toEqual([[]]);

  const autoscaler = cluster.autoscale();
  await cluster.untilRolledOut(...nodes);

  expect(fewest).toEqual([1]);
  expect(autoscaler.added).toEqual(["new-1"]);
  await expectNothingLeft(cluster);
});

test("noRoomTimeout does not run out during a scale-up, and a pod that cannot preempt gets its room", async (t) => {
  const cluster = await fullPair(t, "6s", { priorityClassName: "polite" });
  const fewest = cluster.record(() => Math.min(2, cluster.serving("web")));
  const autoscaler = cluster.autoscale({ startsAfter: 9000 });

  await cluster.requestReboot("a");
  await cluster.untilRolledOut("a");

  expect(fewest).toEqual([2]);
  expect(autoscaler.added).toEqual(["new-1"]);
  await expectNothingLeft(cluster);
});

test("a refused placeholder shows, and holds its node no longer than noRoomTimeout (G7)", async (t) => {
  const cluster = await fullPair(t, "1h");
  // Admission goes by the quota's status, and the rig does not run the controller that writes it.
  const setQuota = (status: object) =>
    cluster.kubectl(
      "patch",
      "quota",
      SPARE,
      "-n",
      SPARE,
      "--subresource=status",
      "--type=merge",
      "-p",
      JSON.stringify({ status }),
    );
  await setQuota({ hard: { pods: "128" }, used: { pods: "128" } });
  t.onTestFinished(async () => void (await setQuota({ hard: null, used: null })));

  await cluster.requestReboot("a");
  await expect
    .poll(async () => (await cluster.rota("why", "a")).stdout.replace(/\s+/g, " "), { interval: 500 })
    .toMatch(/cannot ask for spare capacity for a: .*exceeded quota/);

  await cluster.setPolicy(waitingFor("1s"));
  await cluster.untilRolledOut("a");
  await expectNothingLeft(cluster);
});

test("a new leader takes the placeholders over, and rota cleanup removes them (G5, G6)", async (t) => {
  const cluster = await fullPair(t, "1h");
  await cluster.requestReboot("a");
  await cluster.until("room is asked for", () => placeholders(cluster).length > 0 && recordOfAsks(cluster));
  const stored = cluster.record(() => [
    placeholders(cluster).map(({ metadata }) => metadata.uid),
    recordOfAsks(cluster),
  ]);

  const first = cluster.leader();
  await cluster.coordinator.stop();
  await cluster.startCoordinator();
  await cluster.until("another leads", () => cluster.leader() && cluster.leader() !== first);
  await cluster.settle();
  expect(stored).toHaveLength(1);

  await Promise.all(cluster.processes.map((process) => process.stop()));
  const { stdout, stderr, exitCode } = await cluster.rota("cleanup", "--yes");
  expect(exitCode, stderr).toBe(0);
  expect(stdout + stderr).toContain("1 placeholder pod");
  await expectNothingLeft(cluster);
});
