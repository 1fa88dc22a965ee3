import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";

const KUBELET_LOCK = { who: "kubelet", why: "Kubelet needs time to handle node shutdown", mode: "delay" } as const;
const afterDrain = { hooks: { afterDrain: [{ annotation: "example.com/go" }] } };
const untilAsked = (cluster) =>
  cluster.until(
    "a waits for its hook",
    () => cluster.phase("a") === "AfterDrain" && cluster.status("a").turn.waitingFor === "Hook",
  );

test("a block inhibitor keeps its node waiting, undrained and named, and the kubelet's delay lock never does", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  for (const { logind } of cluster.hosts) logind.inhibit(KUBELET_LOCK);
  const release = cluster.host("a").logind.inhibit({ who: "restic", why: "Nightly backup" });
  const cordoned = cluster.record(() => cluster.isCordoned("a"));
  await cluster.stageUpdate();
  await cluster.untilRolledOut("b");

  await expect
    .poll(() => cluster.why("a"))
    .toMatchObject([{ code: "Inhibited", message: expect.stringMatching(/restic.*Nightly backup/) }]);
  expect(cordoned).toEqual([false]);
  release();
  await cluster.untilRolledOut("a");
});

test("root's lock taken after the drain stops the reboot, also where logind would let root through", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: afterDrain });
  const { logind } = cluster.host("a");
  logind.systemdVersion = 255;
  await cluster.stageUpdate("a");
  await untilAsked(cluster);
  logind.inhibit({ who: "restic", uid: 0 });
  await cluster.annotate("a", { "example.com/go": "true" });

  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringContaining("restic"),
  });
  expect(logind.calls).toEqual([]);
  await expect.poll(() => cluster.isCordoned("a")).toBe(false);
});

test("a refused call aborts at once, shows the error and frees the slot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  cluster.host("a").logind.behaviour = "refuse";
  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringContaining("AccessDenied"),
  });
  await cluster.untilWaiting("a", "BackOff");
  await expect.poll(() => [cluster.isCordoned("a"), cluster.slotHolders()]).toEqual([false, []]);
});

test("a shutdown that someone else began is not asked for again, and counts as the reboot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: afterDrain });
  const host = cluster.host("a");
  await cluster.stageUpdate("a");
  await untilAsked(cluster);
  host.logind.preparingForShutdown = true;
  await cluster.annotate("a", { "example.com/go": "true" });
  await cluster.untilPhase("a", "Rebooting");
  await cluster.settle();
  await host.reboot();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(host.logind.calls).toEqual([]);
});

test("with the reply lost and the agent restarted on the old boot, the node keeps its slot and reboots once", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const host = cluster.host("a");
  host.logind.behaviour = "drop-reply";
  host.logind.onShutdown = () => undefined;
  await cluster.stageUpdate("a");
  await cluster.until("logind is called", () => host.logind.calls.length > 0);
  await cluster.settle();
  await host.agent.restart();
  await cluster.settle();
  // Late in a shutdown the bus has gone too. Failing to reach logind then is no refusal.
  await host.bus.stop();
  await host.agent.restart();
  await cluster.settle(3000);
  await host.reboot();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(host.reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);
  expect(host.logind.calls).toHaveLength(1);
});
