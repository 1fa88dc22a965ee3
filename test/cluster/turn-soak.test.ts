import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";

test("a slow database on local disks, with no PDB and no hook, is never two members down (G4)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"] });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "c"] });
  cluster.behave("db", { readyAfter: 3000 });
  const members = cluster.record(() => cluster.serving("db"));

  await cluster.stageUpdate();
  await cluster.untilRolledOut();

  expect(members).toEqual([3, 2, 3, 2, 3, 2, 3]);
});

test("a Node and pods that only look Ready from before the reboot do not free the slot (G4)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.daemonSet("storage");
  Object.assign(cluster.host("a"), { nodeStatusDelay: 2000, podStatusDelay: 4000 });
  const turn = cluster.record(() => ({ held: cluster.slotHolders().length > 0, serving: cluster.serving("storage") }));
  const uncordonedTooSoon = cluster.record(() => {
    const isStale = cluster.node("a")?.status?.nodeInfo?.bootID !== cluster.host("a").root.bootId;
    return isStale && !cluster.isCordoned("a");
  });

  await cluster.stageUpdate("a");
  await cluster.untilRolledOut();

  expect(turn).toContainEqual({ held: true, serving: 0 });
  expect(turn).not.toContainEqual({ held: false, serving: 0 });
  expect(uncordonedTooSoon).toEqual([false]);
});

test("a DaemonSet pod that drops out during the soak makes the soak start again (G4)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { soak: { minDuration: "4s" } } });
  await cluster.daemonSet("storage");
  await cluster.stageUpdate("a");
  await cluster.untilPhase("a", "Soaking");
  await cluster.settle(1000);

  cluster.behave("storage", { unready: true });
  await expect.poll(() => cluster.status("a").turn?.detail).toContain("storage");
  const recoveredAt = Date.now();
  cluster.behave("storage", { unready: false });
  await cluster.untilRolledOut();

  expect(Date.now() - recoveredAt).toBeGreaterThanOrEqual(4000);
});

test("a pod that keeps flapping does not move the soak's deadline, and recovery clears the stall (G4, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { soak: { minDuration: "3s", timeout: "1s" } } });
  await cluster.daemonSet("storage");
  let unready = false;
  const flapping = setInterval(() => {
    unready = !unready;
    if (cluster.host("a").reboots.length > 0) cluster.behave("storage", { unready });
  }, 500);
  t.onTestFinished(() => clearInterval(flapping));

  await cluster.stageUpdate("a");
  await cluster.untilStalled("a");
  expect(cluster.slotHolders()).toEqual(["a"]);

  clearInterval(flapping);
  cluster.behave("storage", { unready: false });
  await cluster.untilRolledOut();
  expect(cluster.condition("a", "Stalled")).toMatchObject({ status: "False" });
});

test("what was broken before the turn does not hold up the soak", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.deployment("broken");
  await cluster.daemonSet("also-broken");
  cluster.behave("broken", { crashLoop: true });
  cluster.behave("also-broken", { unready: true });
  await expect.poll(() => cluster.kubectl("get", "pods", "--no-headers")).not.toContain("1/1");

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
});

test("a kernel that panics again and again, while its Node stays Ready, stalls the soak (G4, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { soak: { minDuration: "3s", timeout: "1s" } } });
  const host = cluster.host("a");
  const turn = () => cluster.status("a").turn;
  await cluster.stageUpdate("a");
  await cluster.untilPhase("a", "Soaking");
  while (!turn().stalled) {
    await cluster.settle(500);
    await host.reboot();
    await cluster.until("it soaks again", () => turn().phase === "Soaking" && turn().newBootId === host.root.bootId);
  }

  expect(turn().detail).toContain("rebooted again, unasked");
  expect([turn().well, cluster.slotHolders()]).toEqual([undefined, ["a"]]);
});

test("a node that comes back without its GPUs is the only one to reboot (G4, G7)", async (t) => {
  const gpu = "example.com/gpu";
  const nodes = { a: { allocatable: { [gpu]: "2" } }, b: { allocatable: { [gpu]: "2" } } };
  const cluster = await simulate(t, { nodes, policy: { soak: { timeout: "1s" } } });
  cluster.host("a").staysDown = true;
  await cluster.stageUpdate("a");
  await cluster.until("a is down", () => cluster.host("a").reboots.length > 0);
  await cluster.stageUpdate("b");
  const status = JSON.stringify({ status: { allocatable: { [gpu]: "0" } } });
  await cluster.kubectl("patch", "node", "a", "--subresource=status", "--type=merge", "-p", status);
  await cluster.host("a").powerOn();
  await cluster.untilStalled("a");

  expect(cluster.status("a").turn.detail).toContain(`offers 0 of ${gpu}, and had 2`);
  expect([cluster.status("a").turn.well, cluster.rebootOrder()]).toEqual([undefined, ["a"]]);
});

test("no pod lands on a node before its network's DaemonSet is Ready on the new boot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.daemonSet("network", { spec: { priorityClassName: "system-node-critical" } });
  await cluster.deployment("web");
  cluster.behave("network", { readyAfter: 3000 });
  const tooSoon = cluster.record(
    () => cluster.serving("network") === 0 && cluster.pods("web").some(({ spec }) => spec.nodeName),
  );

  await cluster.stageUpdate("a");
  await cluster.untilRolledOut();

  expect([tooSoon, cluster.serving("web")]).toEqual([[false], 1]);
});
