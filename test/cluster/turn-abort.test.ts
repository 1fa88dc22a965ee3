import { expect, test } from "vitest";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { simulate } from "../rig/simulate.ts";
import { optedOutPdb } from "./drain-support.ts";

test("a drain that cannot finish leaves the node as it was, and the others go once its pod is back (G3, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { drain: { timeout: "3s" } } });
  await Promise.all(["pinned", "kept"].map((name) => cluster.deployment(name, { on: "a" })));
  await optedOutPdb(cluster, "kept");
  cluster.behave("pinned", { readyAfter: 2000 });
  const replicas = cluster.record(() => cluster.serving("pinned"));
  const overlapped = cluster.record(() => cluster.slotHolders().includes("b") && cluster.serving("pinned") < 1);

  await cluster.stageUpdate("a");
  await cluster.untilPhase("a", "Draining");
  await cluster.stageUpdate("b");
  const turn = await cluster.untilTurnEnds("a");
  await cluster.untilRolledOut("b");

  expect(turn).toMatchObject({ outcome: "Aborted", message: expect.stringContaining("default/kept") });
  await cluster.untilWaiting("a", "BackOff");
  expect(cluster.rebootOrder()).toEqual(["b"]);
  expect(replicas).toEqual([1, 0, 1]);
  expect(overlapped).toEqual([false]);
  await expect.poll(() => cluster.leftoverMarks().filter((mark) => !mark.endsWith("reboot-pending"))).toEqual([]);
});

test("a drain timeout of 0s aborts the turn, and never skips the drain (G3)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { drain: { timeout: "0s" } } });
  await cluster.deployment("kept");
  await optedOutPdb(cluster, "kept");

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted" });
  expect(cluster.host("a").logind.calls).toEqual([]);
  await expect.poll(() => cluster.isCordoned("a")).toBe(false);
});

test("a reboot call that logind refuses aborts the turn at once and shows the error (G5, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { taintPolicy: "Never" } });
  cluster.host("a").logind.behaviour = "refuse";
  const stalled = cluster.record(() => cluster.condition("a", "Stalled")?.status === "True");

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringMatching(/denied/i),
  });
  await expect.poll(() => cluster.slotHolders()).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(stalled).toEqual([false]);
});

test("a turn whose policy is deleted in mid-drain ends cleanly, and counts against the node's new policy (G1, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { labels: { pool: "db" } }, b: {} } });
  await cluster.setPolicy({ priority: 10, nodeSelector: { matchLabels: { pool: "db" } } }, "db");
  await cluster.deployment("slow", { on: "a" });
  cluster.behave("slow", { stuckTerminating: true });
  await cluster.stageUpdate("a");
  await cluster.until("the pod is evicted", () => cluster.pods("slow").some((pod) => pod.metadata.deletionTimestamp));

  await cluster.api.delete(RebootPolicies, { name: "db" });
  await expect.poll(() => cluster.status("a").assignment?.policy).toBe("default");
  await cluster.requestReboot("b");
  await cluster.untilWaiting("b", "NoBudget");
  expect(cluster.slotHolders()).toEqual(["a"]);

  cluster.behave("slow", { stuckTerminating: false });
  await cluster.untilRolledOut();
  expect(cluster.rebootOrder()).toEqual(["a", "b"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
