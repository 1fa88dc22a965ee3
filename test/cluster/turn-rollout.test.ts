import { expect, test } from "vitest";
import { NEW_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";

test("four nodes reboot once each, one at a time, cordoned and empty, and no mark remains (G1, G2, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c", "d"] });
  await cluster.deployment("web", { replicas: 8 });
  await cluster.daemonSet("logs");
  const holders = cluster.record(() => cluster.slotHolders().length);

  await cluster.stageUpdate();
  await cluster.untilRolledOut();

  for (const { name, reboots, version } of cluster.hosts) {
    expect(reboots).toMatchObject([{ cordoned: true, pods: [], slotHolders: [name] }]);
    expect(version).toBe(NEW_VERSION);
    expect(cluster.status(name).history).toMatchObject([{ outcome: "Completed", toVersion: NEW_VERSION }]);
  }
  expect(Math.max(...holders)).toBe(1);
  expect(cluster.serving("web")).toBe(8);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(await cluster.events("a")).not.toEqual([]);
});

test("kubectl get lease names the holder, without a break, from the grant to the end of the soak (G4)", async (t) => {
  const hooks = { beforeReboot: [{ annotation: "example.com/go" }] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks } });
  await cluster.daemonSet("logs");
  cluster.behave("logs", { readyAfter: 3_600_000 });
  const holders = cluster.record(() => cluster.slotHolders());
  const leases = () => cluster.kubectl("get", "lease", "-n", "rota-system", "-L", "rota.dev/phase");

  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "BeforeReboot");
  await expect.poll(leases).toMatch(/^reboot-default-0 +a +\S+ +BeforeReboot$/m);
  await cluster.annotate("a", { "example.com/go": "true" });
  await expect.poll(leases).toMatch(/^reboot-default-0 +a +\S+ +Soaking$/m);
  expect(holders).toEqual([[], ["a"]]);

  cluster.behave("logs", { readyAfter: 0 });
  await cluster.host("a").reboot();
  await cluster.untilRolledOut();
  expect(holders).toEqual([[], ["a"], []]);
  expect(await leases()).not.toMatch(/^reboot-default-0 +a /m);
});

test("reboots are the downtime, the soak and minInterval apart, also across a coordinator restart (G1)", async (t) => {
  const policy = { soak: { minDuration: "6s" }, minInterval: "4s" };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], machines: { downtime: 1000 }, policy });
  await cluster.stageUpdate();
  await cluster.until("a node has rebooted", () => cluster.rebootOrder().length === 1);
  await cluster.untilRolledOut(...cluster.rebootOrder());

  await cluster.coordinator.stop();
  cluster.coordinator.start();
  await cluster.until("all three have rebooted", () => cluster.rebootOrder().length === 3);

  const [first, second, third] = cluster.rebootOrder().map((name) => cluster.host(name).reboots[0]?.at ?? 0);
  expect(Number(second) - Number(first)).toBeGreaterThanOrEqual(11_000);
  expect(Number(third) - Number(second)).toBeGreaterThanOrEqual(11_000);
});

test("a one-node cluster completes its turn, though the drain evicts the coordinator (G6)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], coordinator: { inPods: true } });
  await cluster.deployment("web");
  const leadersWhileDown = cluster.record(() => !cluster.host("a").up && cluster.coordinators.some((c) => c.running));

  await cluster.stageUpdate("a");
  await cluster.untilRolledOut();

  expect(cluster.host("a").reboots).toMatchObject([{ cordoned: true, pods: [], slotHolders: ["a"] }]);
  expect(leadersWhileDown).toEqual([false]);
  expect(cluster.serving("web")).toBe(1);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a node that an administrator cordoned counts once, reboots, and is still cordoned afterwards (G1, G5)", async (t) => {
  const hooks = { afterReboot: [{ annotation: "example.com/go" }] };
  const cluster = await simulate(t, {
    nodes: ["a", "b", "c"],
    policy: { maxUnavailable: 2, cordonedNodes: "Reboot", hooks },
  });
  await cluster.kubectl("cordon", "a");
  await cluster.stageUpdate("a", NEW_VERSION);
  await cluster.untilAsked("a", "AfterReboot");

  await cluster.requestReboot("b");
  await cluster.untilAsked("b", "AfterReboot");
  await cluster.requestReboot("c");
  await cluster.untilWaiting("c", "NoBudget");
  expect(cluster.slotHolders()).toEqual(["a", "b"]);

  await cluster.annotate("a", { "example.com/go": "true" });
  await cluster.untilRolledOut("a");
  await cluster.settle();
  expect(cluster.leftoverMarks().filter((mark) => mark.startsWith("node/a"))).toEqual(["node/a: cordon"]);
  expect(cluster.slotHolders()).toEqual(["b"]);
});

test("an idle node keeps an administrator's cordon when its agent restarts (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.kubectl("cordon", "a");
  const { agent } = cluster.host("a");

  await agent.restart();
  await cluster.until("the agent is ready", async () => (await agent.probe("/readyz")) === 200);
  await cluster.settle();

  expect(cluster.leftoverMarks()).toEqual(["node/a: cordon"]);
});

test("a node that is already NotReady uses up the budget, and the waiting node names it (G1, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["healthy", "sick"] });
  cluster.host("sick").setReady(false);
  await cluster.until("the API server knows", () => cluster.node("sick")?.status?.conditions?.[0]?.status === "False");

  await cluster.stageUpdate("healthy");
  const reason = await cluster.untilWaiting("healthy", "NoBudget");
  expect(JSON.stringify(reason)).toContain("sick");
  expect(cluster.slotHolders()).toEqual([]);

  cluster.host("sick").setReady(true);
  await cluster.untilRolledOut("healthy");
});

test("nothing reboots until a policy selects it, and the policy with the highest priority wins (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: { a: {}, db: { labels: { pool: "db" } } }, policy: null });
  await cluster.stageUpdate();
  await cluster.untilWaiting("a", "NoPolicy");
  expect(await cluster.kubectl("get", "nodereboots", "a")).toMatch(/^a +Waiting +NoPolicy/m);

  await cluster.setPolicy({ priority: 10, nodeSelector: { matchLabels: { pool: "db" } }, maxUnavailable: 0 }, "db");
  await cluster.setPolicy({});
  await cluster.untilRolledOut("a");
  await cluster.untilWaiting("db", "NoBudget");

  expect(cluster.rebootOrder()).toEqual(["a"]);
});

test("each new value of reboot-requested gets one reboot, and the annotation stays (G2, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.requestReboot("a", "ticket-1");
  await cluster.untilRolledOut();
  await cluster.settle();
  expect(cluster.rebootOrder()).toEqual(["a"]);

  await cluster.requestReboot("a", "ticket-2");
  expect(await cluster.untilTurnEnds("a", 2)).toMatchObject({ outcome: "Completed" });
  expect(cluster.rebootOrder()).toEqual(["a", "a"]);
  expect(cluster.node("a")?.metadata.annotations).toMatchObject({ "rota.dev/reboot-requested": "ticket-2" });
});

test("a waiting node that something else reboots into the update goes Idle and is left alone (G2, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { maxUnavailable: 0, taintPolicy: "Always" } });
  await cluster.stageUpdate("a");
  await expect.poll(() => cluster.leftoverMarks()).toEqual(["node/a: rota.dev/reboot-pending"]);

  await cluster.host("a").reboot();
  await cluster.untilRolledOut();
  await cluster.setPolicy({});
  await cluster.settle();

  expect(cluster.rebootOrder()).toEqual(["a"]);
  expect(cluster.host("a").logind.calls).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
