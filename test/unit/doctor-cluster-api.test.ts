import { expect, test } from "vitest";
import { clusterApiChecks } from "../../cli/doctor/cluster-api.ts";
import { IGNORE } from "../../shared/api/names.ts";
import { World } from "./snapshots.ts";

const annotations = { "cluster.x-k8s.io/machine": "workers-abc" };
const checksOf = (world: World) => clusterApiChecks(world.snapshot(), world.now);

test("doctor says which timeout to check for the nodes of Cluster API, against each one's policy", () => {
  const labels = { pool: "metal" };
  const world = new World({ a: { annotations }, b: { annotations, labels }, c: {} });
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: labels }, reboot: { timeout: "40m" } }, "metal");
  expect(checksOf(world).map(({ result, message, fix }) => `${result} ${message} ${fix}`)).toEqual([
    expect.stringMatching(/^warn 1 node \(a\).*MachineHealthCheck.*reboot\.timeout \(15m\).*timeoutSeconds/),
    expect.stringMatching(/^warn 1 node \(b\).*reboot\.timeout \(40m\)/),
  ]);
});

test("it says nothing of other nodes, or of those that Rota never reboots", () => {
  expect(checksOf(new World({ a: {}, b: { annotations, labels: { [IGNORE]: "true" } } }))).toEqual([]);
  expect(checksOf(new World({ a: { annotations } }, null))).toEqual([]);
});
