import { expect, test } from "vitest";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";

/** Leaves a down for good, with b waiting behind it. */
async function loseNodeA(cluster: Cluster) {
  cluster.host("a").staysDown = true;
  await cluster.stageUpdate("a");
  await cluster.untilRebooted("a");
  await cluster.requestReboot("b");
}

test("a node that never comes back stops the rollout, also once its Node is deleted, until rota release (G4, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { maxUnavailable: 2, reboot: { timeout: "2s" } } });
  cluster.host("a").staysDown = true;
  await cluster.stageUpdate("a");
  await cluster.untilRebooted("a");
  await cluster.untilStalled("a");
  await cluster.requestReboot("b");
  await cluster.untilWaiting("b", "Stalled");

  await cluster.kubectl("delete", "node", "a");
  await cluster.settle();
  expect(cluster.slotHolders()).toEqual(["a"]);
  expect(cluster.why("b")).toContainEqual(
    expect.objectContaining({ unblockedBy: expect.stringContaining("rota release a") }),
  );
  expect(cluster.rebootOrder()).toEqual(["a"]);

  expect(await cluster.rota("release", "a", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilRolledOut("b");
});

test("rota release says that a dead Node still counts against the budget, until it is ignored (G1, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  await loseNodeA(cluster);
  await cluster.host("a").markUnreachable();

  const { exitCode, stdout } = await cluster.rota("release", "a", "--yes");
  expect(exitCode).toBe(0);
  expect(stdout).toContain("rota.dev/ignore");
  await cluster.settle();
  await cluster.untilWaiting("b", "NoBudget");
  expect(cluster.slotHolders()).toEqual([]);

  await cluster.kubectl("label", "node", "a", "rota.dev/ignore=true");
  await cluster.untilRolledOut("b");
});

test("a Node deleted while it drains gives up its slot with no person involved", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  await cluster.deployment("slow", { on: "a" });
  cluster.behave("slow", { stuckTerminating: true });
  await cluster.stageUpdate("a");
  await cluster.until("a is cordoned", () => cluster.isCordoned("a"));
  await cluster.stageUpdate("b");

  await cluster.host("a").powerOff();
  await cluster.kubectl("delete", "node", "a");
  await cluster.untilRolledOut("b");

  expect(cluster.rebootOrder()).toEqual(["b"]);
});

test("a Node deleted while it reboots stalls its slot before any timeout, and the next node says so (G4, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  await loseNodeA(cluster);

  await cluster.kubectl("delete", "node", "a");

  expect((await cluster.untilWaiting("b", "Stalled")).unblockedBy).toContain("rota release");
  expect(cluster.slotHolders()).toEqual(["a"]);
});

test("with lostNodePolicy Release, a Node deleted while it reboots gives up its slot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { reboot: { lostNodePolicy: "Release" } } });
  await loseNodeA(cluster);

  await cluster.kubectl("delete", "node", "a");
  await cluster.untilRolledOut("b");

  expect(cluster.host("b").reboots).toMatchObject([{ slotHolders: ["b"] }]);
});

test("a coordinator killed while a node reboots grants nothing until that node frees its slot (G1, G6)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  await loseNodeA(cluster);
  await cluster.untilWaiting("b", "NoBudget");
  const killed = cluster.leader();

  await cluster.coordinator.restart();
  await cluster.until("the new coordinator leads", () => cluster.leader() && cluster.leader() !== killed);
  await cluster.settle();
  expect(cluster.slotHolders()).toEqual(["a"]);

  await cluster.host("a").powerOn();
  await cluster.untilRolledOut();
  expect(cluster.host("b").reboots).toMatchObject([{ slotHolders: ["b"] }]);
});

test("a node whose Lease was deleted while it was down cleans up, and leaves the new holder's slot alone (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { maxUnavailable: 2 } });
  cluster.host("a").staysDown = cluster.host("b").staysDown = true;
  await cluster.requestReboot("a");
  await cluster.untilRebooted("a");
  await cluster.kubectl("delete", "lease", "-n", "rota-system", "reboot-default-0");
  await cluster.requestReboot("b");
  await cluster.untilRebooted("b");
  const slot = () => cluster.kubectl("get", "lease", "-n", "rota-system", "reboot-default-0", "-o", "yaml");
  const before = await slot();

  await cluster.host("a").powerOn();
  await cluster.untilRolledOut("a");

  await expect.poll(() => cluster.leftoverMarks().filter((mark) => mark.startsWith("node/a"))).toEqual([]);
  expect(before).toContain("holderIdentity: b");
  expect(await slot()).toBe(before);
});
