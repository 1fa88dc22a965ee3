import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";
import { COREOS_NEW, COREOS_OLD, Zincati } from "../rig/zincati.ts";

const DAY = 86_400_000;

test("Zincati is told why it waits, gets its yes only on a drained node, and reboots by itself", async (t) => {
  const hooks = {
    afterDrain: [{ annotation: "example.com/drained" }],
    afterReboot: [{ annotation: "example.com/up" }],
  };
  const cluster = await simulate(t, { nodes: ["spare"], policy: { hooks } });
  const zincati = await Zincati.onNewMachine(cluster, "a");
  await cluster.deployment("web", { startOn: "a" });
  await cluster.annotate("a", { "rota.dev/hold": "debugging" });
  expect(cluster.phase("a")).toBe("Idle");

  expect(await zincati.preReboot()).toMatchObject({ status: 423 });
  await cluster.untilWaiting("a", "Held");
  await expect
    .poll(() => zincati.preReboot())
    .toMatchObject({ status: 423, value: expect.stringContaining("debugging") });

  await cluster.annotate("a", { "rota.dev/hold": null });
  await cluster.until(
    "a waits for its hook",
    () => cluster.phase("a") === "AfterDrain" && cluster.status("a").turn.waitingFor === "Hook",
  );
  expect(await zincati.preReboot()).toMatchObject({ status: 423 });
  await cluster.annotate("a", { "example.com/drained": "true" });
  await zincati.askUntilGranted();

  // Zincati restarts, and asks again. So does the agent.
  expect(await zincati.steadyState()).toEqual({ status: 200 });
  expect(await zincati.preReboot()).toEqual({ status: 200 });
  await cluster.host("a").agent.restart();
  await zincati.askUntilGranted();
  expect(cluster.host("a").logind.calls).toEqual([]);

  await zincati.finalize();
  await cluster.until(
    "a waits for its hook",
    () => cluster.phase("a") === "AfterReboot" && cluster.status("a").turn.waitingFor === "Hook",
  );
  expect(await zincati.steadyState()).toEqual({ status: 200 });
  await cluster.settle();
  expect(cluster.slotHolders()).toEqual(["a"]);

  await cluster.annotate("a", { "example.com/up": "true" });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Completed",
    fromVersion: COREOS_OLD,
    toVersion: COREOS_NEW,
  });
  await cluster.untilRolledOut("a");
  expect(cluster.host("a").reboots).toMatchObject([{ cordoned: true, pods: [], slotHolders: ["a"] }]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a new request during the soak is not granted on the strength of the last turn", async (t) => {
  const cluster = await simulate(t, { nodes: [], policy: { soak: { minDuration: "1h" } } });
  const zincati = await Zincati.onNewMachine(cluster, "a");
  await zincati.askUntilGranted();
  await zincati.finalize();
  await cluster.untilPhase("a", "Soaking");

  expect(await zincati.preReboot()).toMatchObject({ status: 423 });
  await cluster.settle();
  expect(await zincati.preReboot()).toMatchObject({ status: 423 });
  expect(cluster.phase("a")).toBe("Soaking");
});

test("a drained node whose slot is taken away before Zincati calls again says no (G2)", async (t) => {
  const cluster = await simulate(t, { nodes: [] });
  const zincati = await Zincati.onNewMachine(cluster, "a");
  await zincati.preReboot();
  await cluster.until("a is cordoned", () => cluster.isCordoned("a"));
  await cluster.settle();

  await cluster.coordinator.kill();
  await cluster.kubectl("delete", "lease", "-n", "rota-system", "reboot-default-0");
  expect(await zincati.preReboot()).toMatchObject({ status: 423 });
  await cluster.until("a is uncordoned", () => !cluster.isCordoned("a"));
});

test("past maxUptime, Zincati reboots if it has staged an update, and otherwise the agent does", async (t) => {
  const cluster = await simulate(t, { nodes: [], policy: { maxUptime: "30d", maxUnavailable: 0 } });
  const zincati = await Zincati.onNewMachine(cluster, "staged", { uptime: 31 * DAY });
  await Zincati.onNewMachine(cluster, "plain", { uptime: 31 * DAY });
  await zincati.preReboot();
  await expect.poll(() => cluster.status("staged").need?.sources.toSorted()).toEqual(["fleetlock", "max-uptime"]);

  await cluster.setPolicy({ maxUptime: "30d", maxUnavailable: 2 });
  await zincati.askUntilGranted();
  await zincati.finalize();
  await cluster.untilRolledOut();

  const [staged, plain] = [cluster.host("staged"), cluster.host("plain")];
  expect([staged.version, staged.reboots.length, staged.logind.calls.length]).toEqual([COREOS_NEW, 1, 0]);
  expect([plain.version, plain.reboots.length, plain.logind.calls.length]).toEqual([COREOS_OLD, 1, 1]);
  expect(cluster.status("plain").history).toMatchObject([{ outcome: "Completed" }]);
});

test("a node that Zincati brings back on the old version halts its policy", async (t) => {
  const cluster = await simulate(t, { nodes: [] });
  const [first, second] = await Promise.all(["a", "b"].map((name) => Zincati.onNewMachine(cluster, name)));
  await first.askUntilGranted();
  await second.preReboot();
  await first.finalize(COREOS_OLD);

  await cluster.untilWaiting("b", "Halted");
  expect(await second.preReboot()).toMatchObject({ status: 423 });
  expect(cluster.isCordoned("b")).toBe(false);
});
