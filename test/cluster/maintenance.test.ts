import { expect, test } from "vitest";
import { MAINTENANCE, PHASE } from "../../shared/api/names.ts";
import { simulate } from "../rig/simulate.ts";

test("maintenance shares the budget, outlasts a power cycle and a pause, and ends with a soak (G1, G4, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { cordonedNodes: "Wait" } });
  await cluster.deployment("web", { startOn: "a" });
  await cluster.daemonSet("logs");
  await cluster.kubectl("cordon", "a");
  await cluster.requestReboot("a");
  expect(await cluster.untilWaiting("a", "Held")).toMatchObject({ cause: "NodeCordoned" });

  const asked = await cluster.rota("maintain", "a", "--reason", "replace a disk", "--wait", "--yes");
  expect(asked).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("a is drained, and safe to work on") });
  await expect.poll(() => cluster.pods("web").map(({ spec }) => spec.nodeName)).toEqual(["b"]);
  await cluster.requestReboot("b");
  await cluster.untilWaiting("b", "NoBudget");

  await cluster.rota("pause", "--yes");
  await cluster.kubectl("uncordon", "a");
  await cluster.until("Rota has cordoned it again", () =>
    cluster.node("a")?.metadata.annotations?.["rota.dev/marks"]?.includes('"cordon":true'),
  );
  const cordons = cluster.record(() => cluster.isCordoned("a"));
  await cluster.host("a").powerOff();
  await cluster.host("a").markUnreachable();
  const { turns } = JSON.parse((await cluster.rota("status", "-o", "json")).stdout);
  expect(turns).toMatchObject([{ node: "a", phase: "Maintenance", maintenance: "replace a disk" }]);
  expect((await cluster.rota("maintain", "a", "--reason", "again", "--wait", "--yes")).exitCode).toBe(0);
  await cluster.host("a").powerOn();
  await cluster.until("the agent is back", () => cluster.status("a").host?.bootId === cluster.host("a").root.bootId);
  expect([cluster.phase("a"), cordons]).toEqual(["Maintenance", [true]]);

  await cluster.rota("resume", "--yes");
  expect((await cluster.rota("maintain", "a", "--done", "--wait", "--yes")).exitCode).toBe(0);
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", maintenance: "replace a disk" });
  await cluster.untilRolledOut("b");
  expect(cluster.host("a").logind.calls).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("maintenance ends without a new boot, --wait gives up at its timeout, and a release calls it off, and cleanup leaves the cordon", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  await cluster.daemonSet("logs");
  await cluster.annotate("a", { [MAINTENANCE]: "a cable" });
  await cluster.untilPhase("a", "Maintenance");

  const second = await cluster.rota("maintain", "b", "--reason", "firmware", "--wait", "--timeout", "1s", "--yes");
  expect(second).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Do not touch b") });

  await cluster.annotate("a", { [MAINTENANCE]: null });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  await cluster.untilPhase("b", "Maintenance");
  await cluster.rota("release", "b", "--yes");
  await cluster.untilTurnEnds("b");
  await expect.poll(() => [cluster.phase("b"), ...cluster.leftoverMarks()]).toEqual(["Idle"]);

  await cluster.annotate("a", { [MAINTENANCE]: "a fan" });
  await cluster.until("a is open", () => cluster.node("a")?.metadata.labels?.[PHASE] === "Maintenance");
  const cordons = cluster.record(() => cluster.isCordoned("a"));
  expect((await cluster.rota("cleanup", "--yes")).exitCode).toBe(0);
  await cluster.untilWaiting("a", "Paused");
  expect([cordons, cluster.slotHolders(), cluster.rebootOrder()]).toEqual([[true], [], []]);
});
