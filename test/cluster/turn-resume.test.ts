import { expect, test } from "vitest";
import { NEW_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";

test("logind accepts but nothing reboots: a restarted agent keeps the cordon and the slot (G4, G6)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  const { logind, agent } = cluster.host("a");
  logind.behaviour = "accept-and-do-nothing";
  await cluster.stageUpdate("a");
  await cluster.until("logind has been called", () => logind.calls.length > 0);
  await cluster.stageUpdate("b");

  await agent.kill();
  const callsBefore = logind.calls.length;
  agent.start();
  await cluster.until("the new agent calls logind too", () => logind.calls.length > callsBefore);
  await cluster.settle();

  expect(cluster.phase("a")).toBe("Rebooting");
  expect(cluster.isCordoned("a")).toBe(true);
  expect(cluster.slotHolders()).toEqual(["a"]);
  expect(cluster.rebootOrder()).toEqual([]);
});

test("the reboot call gets no reply and the agent restarts before the host goes down: one reboot (G2, G6)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const host = cluster.host("a");
  const goDown = host.logind.onShutdown;
  Object.assign(host.logind, { behaviour: "drop-reply", onShutdown: () => undefined });
  const cordoned = cluster.record(() => cluster.isCordoned("a"));
  await cluster.stageUpdate("a");
  await cluster.until("logind has been called", () => host.logind.calls.length > 0);
  await cluster.settle(500);

  await host.agent.restart();
  await cluster.until("the agent is ready", async () => (await host.agent.probe("/readyz")) === 200);
  await cluster.settle();
  goDown();
  await cluster.untilRolledOut();

  expect(host.logind.calls).toHaveLength(1);
  expect(host.reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);
  await expect.poll(() => cordoned).toEqual([false, true, false]);
});

test("the reply to the write that accepts a slot is lost: one turn, one reboot (G2, G6)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { proxied: true } } });
  const { proxy } = cluster.host("a").agent;
  const dropped = proxy.once(({ isWrite, path }) => isWrite && path.includes("/leases/"), { dropReply: true });
  const holders = cluster.record(() => cluster.slotHolders());

  await cluster.stageUpdate("a");
  await cluster.untilRolledOut();

  expect((await dropped).body).toContain("BeforeReboot");
  expect(holders).toEqual([[], ["a"], []]);
  expect(cluster.rebootOrder()).toEqual(["a"]);
  expect(cluster.status("a").history).toMatchObject([{ outcome: "Completed" }]);
});

test("an agent whose watch expires before it sees an offer lists again and accepts (G6)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { proxied: true } }, policy: null });
  const { proxy } = cluster.host("a").agent;
  await cluster.stageUpdate("a");
  await cluster.untilWaiting("a", "NoPolicy");
  const resume = proxy.holdWatches();
  await cluster.setPolicy({});
  const offer = await cluster.until("a is offered a slot", () => cluster.status("a").offer);
  expect(cluster.phase("a")).toBe("Waiting");

  proxy.expireWatches();
  resume();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ id: offer.id, outcome: "Completed" });
});

test("SIGTERM ends the agent and the coordinator cleanly in mid-drain, and the turn resumes (G6)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.deployment("slow");
  cluster.behave("slow", { stuckTerminating: true });
  await cluster.stageUpdate("a");
  await cluster.until("the pod is evicted", () => cluster.pods("slow").some((pod) => pod.metadata.deletionTimestamp));

  for (const process of cluster.processes) {
    expect(await process.probe("/healthz")).toBe(200);
    expect(await process.stop()).toEqual({ code: 0, signal: undefined });
  }
  expect(cluster.isCordoned("a")).toBe(true);
  expect(cluster.slotHolders()).toEqual(["a"]);

  cluster.behave("slow", { stuckTerminating: false });
  for (const process of cluster.processes) process.start();
  await cluster.untilRolledOut();
  expect(cluster.host("a").reboots).toMatchObject([{ cordoned: true, pods: [] }]);
  expect(cluster.status("a").history).toMatchObject([{ outcome: "Completed" }]);
});

test("SIGTERM does not wait for an API server that hangs", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { proxied: true } }, coordinator: { proxied: true } });
  const hung = cluster.processes.map(({ proxy }) => proxy.once(({ isWrite }) => isWrite, { hang: true }));
  for (const { proxy } of cluster.processes) proxy.intercept(() => ({ hang: true }));
  await cluster.requestReboot("a");
  await Promise.all(hung);

  const exits = await Promise.all(cluster.processes.map((process) => process.stop()));

  expect(exits).toMatchObject([{ code: 0 }, { code: 0 }]);
  // A call's deadline passing would have been logged.
  for (const { log } of cluster.processes) expect(log).not.toContain("no answer in");
});

test("an update_engine that cannot be read is a condition, and the agent outlasts it and the bus (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: null });
  const { bus, updateEngine } = cluster.host("a");
  const rebootRequired = () => cluster.condition("a", "RebootRequired")?.status;
  await expect.poll(rebootRequired).toBe("False");

  await bus.stop();
  await expect.poll(rebootRequired).toBe("Unknown");
  await bus.start();
  await expect.poll(rebootRequired).toBe("False");

  await cluster.stageUpdate("a");
  await expect.poll(() => cluster.status("a").need?.targetVersion).toBe(NEW_VERSION);
  await updateEngine.restart();
  await cluster.settle(500);
  await cluster.setPolicy({});
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", targetVersion: NEW_VERSION });
});
