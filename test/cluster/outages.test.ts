import { expect, test } from "vitest";
import { FEWEST_NODES_TO_FENCE } from "../../coordinator/grants/watch-fence.ts";
import { DEFAULT_NAMESPACE, IGNORE } from "../../shared/api/names.ts";
import { Leases, NodeReboots, Nodes, resource } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import { simulate } from "../rig/simulate.ts";

const SLOT = { namespace: DEFAULT_NAMESPACE, name: "reboot-default-0" };
const proxied = { machines: { proxied: true }, coordinator: { proxied: true } };

/** A rollout over a and b, held in a's drain until `finish`, which checks that it ends as if nothing had happened. */
async function midRollout(t, scenario = {}) {
  const cluster = await simulate(t, { nodes: ["a", "b"], ...scenario });
  await cluster.deployment("web", { on: "a" });
  cluster.behave("web", { stuckTerminating: true });
  const holders = cluster.record(() => cluster.slotHolders());
  await cluster.stageUpdate("a");
  await cluster.until("a's pod is evicted", () => cluster.pods("web").some((pod) => pod.metadata.deletionTimestamp));
  await cluster.stageUpdate("b");
  const finish = async () => {
    cluster.behave("web", { stuckTerminating: false });
    await cluster.untilRolledOut();
    expect(cluster.rebootOrder()).toEqual(["a", "b"]);
    for (const { name, reboots } of cluster.hosts)
      expect(reboots).toMatchObject([{ cordoned: true, slotHolders: [name] }]);
    expect(Math.max(...holders.map(({ length }) => length))).toBe(1);
    await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  };
  return { cluster, finish };
}

test("a rollout outlasts a restart of kube-apiserver and of etcd (G6)", async (t) => {
  const { cluster, finish } = await midRollout(t);

  await cluster.plane.restart("apiServer");
  await cluster.plane.restart("etcd");

  await finish();
});

test("watches that etcd's compaction has overtaken get a real 410, and list again (G6)", async (t) => {
  // The watch cache would hide the compaction.
  const controlPlane = { flags: { apiServer: ["--watch-cache=false"] } };
  const { cluster, finish } = await midRollout(t, { ...proxied, controlPlane });
  const { proxy } = cluster.host("b").agent;
  const resume = [];
  const paused = new Promise((resolve) => resume.push(resolve));
  const lists = () => proxy.requests.filter(({ path, isWatch }) => !isWatch && path.includes("/nodes?")).length;
  proxy.intercept(({ isWatch }) => (isWatch ? paused : undefined));
  const watches = proxy.requests.length;
  proxy.cutOff()();
  await cluster.until(
    "b watches again",
    () => proxy.requests.slice(watches).filter(({ isWatch }) => isWatch).length >= 2,
  );
  const before = lists();

  await cluster.annotate("a", { "example.com/moves": "1" });
  await cluster.annotate("a", { "example.com/moves": "2" });
  const revision = (await cluster.api.get(Nodes, { name: "a" })).metadata.resourceVersion;
  const body = JSON.stringify({ revision, physical: true });
  expect((await fetch(`${cluster.plane.etcdUrl}/v3/kv/compaction`, { method: "POST", body })).status).toBe(200);
  resume[0]();

  await expect.poll(lists).toBeGreaterThan(before);
  await finish();
});

test("a rollout goes through an API server that answers many calls with 429 or 500 (G6)", async (t) => {
  const { cluster, finish } = await midRollout(t, proxied);
  const throttled = {
    status: 429,
    body: "Too many requests, please try again later.",
    headers: { "retry-after": "0" },
  };
  const injected = [];
  for (const { proxy } of cluster.processes) {
    proxy.intercept(() => {
      const fault = proxy.requests.length % 17 === 0 ? { status: 500 } : proxy.requests.length % 5 === 0 && throttled;
      if (fault) injected.push(fault.status);
      return fault || undefined;
    });
  }

  await finish();

  expect(new Set(injected)).toEqual(new Set([429, 500]));
});

test("a coordinator whose watches of Nodes and slots hang grants nothing on what it last saw (G1)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], coordinator: { proxied: true } });
  await cluster.until("b has a policy", () => cluster.status("b").assignment);
  const resume = cluster.coordinator.proxy.holdWatches(/\/(nodes|leases)\?/);
  await cluster.kubectl("cordon", "b");

  await cluster.stageUpdate("a");
  expect(await cluster.untilWaiting("a", "NoBudget")).toMatchObject({ subject: "node/b" });
  expect(cluster.status("a").history).toBeUndefined();
  expect(cluster.rebootOrder()).toEqual([]);

  resume();
  await cluster.kubectl("uncordon", "b");
  await cluster.untilRolledOut("a");
});

test("in a large cluster a grant lists no Nodes, unless their watch hangs (G1)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], coordinator: { proxied: true } });
  const { proxy } = cluster.coordinator;
  const bystanders = Array.from({ length: FEWEST_NODES_TO_FENCE }, (_, index) => `bystander-${index}`);
  await inParallel(bystanders, (name) =>
    cluster.api.create(Nodes, { metadata: { name, labels: { [IGNORE]: "true" } } }),
  );
  const lists = () => proxy.requests.filter(({ path, isWatch }) => !isWatch && /\/nodes\?/.test(path)).length;
  const queue = async (name) => {
    await cluster.setPolicy({ maxUnavailable: 0 });
    await cluster.stageUpdate(name);
    await cluster.until(`${name} has its soft taint`, () => cluster.node(name).spec.taints?.length);
  };
  await queue("a");
  const before = lists();
  await cluster.setPolicy({ maxUnavailable: 1 });
  await cluster.untilRolledOut("a");
  expect(lists()).toBe(before);

  await queue("b");
  const resume = proxy.holdWatches(/\/nodes\?/);
  await cluster.kubectl("cordon", "a");
  await cluster.setPolicy({ maxUnavailable: 1 });
  await expect.poll(() => cluster.status("b").waitReasons).toMatchObject([{ subject: "node/a" }]);
  expect(cluster.rebootOrder()).toEqual(["a"]);

  resume();
  await cluster.kubectl("uncordon", "a");
  await cluster.untilRolledOut("b");
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a coordinator whose watches hang for good notices, and the rollout goes on (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], coordinator: { proxied: true } });
  await cluster.until("a has a policy", () => cluster.status("a").assignment);
  cluster.coordinator.proxy.holdWatches(/\/nodereboots\?/);

  await cluster.stageUpdate("a");
  await cluster.untilRebooted("a");

  expect(cluster.coordinator.log).toContain("no answer in");
});

test("both processes pick up a rotated token when the old one is revoked (G6)", async (t) => {
  const { cluster, finish } = await midRollout(t, { controlPlane: {} });
  const { api } = cluster;
  const accounts = resource("v1", "ServiceAccount", "serviceaccounts");
  // A token is tied to its account's UID, so a new account revokes them all.
  for (const name of ["rota-agent", "rota-coordinator"]) {
    await api.delete(accounts, { namespace: DEFAULT_NAMESPACE, name });
    await api.create(accounts, { metadata: { namespace: DEFAULT_NAMESPACE, name } });
  }
  await cluster.until("the old token is refused", () => cluster.coordinator.log.includes("Unauthorized"));

  await cluster.coordinator.renewToken();
  for (const host of cluster.hosts) await host.agent.renewToken(host.agentPod);
  await finish();

  expect(cluster.coordinator.starts).toBe(1);
});

test("a turn outlasts a restart of the node's bus (G6)", async (t) => {
  const { cluster, finish } = await midRollout(t);

  await cluster.host("a").bus.stop();
  await expect.poll(() => cluster.condition("a", "RebootRequired")?.message).toContain("update_engine");
  await cluster.host("a").bus.start();

  await finish();
});

test("a leader that freezes in mid-grant, past its Lease, and then wakes grants no second slot (G1)", async (t) => {
  const cluster = await simulate(t, {
    nodes: ["a", "b"],
    coordinator: { proxied: true },
    policy: { taintPolicy: "Never" },
  });
  const old = cluster.coordinator;
  const leader = cluster.leader();
  const holders = cluster.record(() => cluster.slotHolders());
  await cluster.startCoordinator();
  await cluster.until("b has a policy", () => cluster.status("b").assignment);
  // It has checked its reservation for a and is about to offer it. The offer arrives only after it wakes.
  const wakers = [];
  const frozen = new Promise((reached) => {
    old.proxy.intercept(({ body }) => {
      if (wakers.length > 0 || !body.includes('"Offered"')) return undefined;
      old.freeze();
      reached();
      return new Promise((resolve) => wakers.push(resolve));
    });
  });
  cluster.host("b").staysDown = true;
  await cluster.stageUpdate("a");
  await frozen;
  await cluster.annotate("a", { "rota.dev/hold": "let b go first" });
  await cluster.stageUpdate("b");
  await cluster.untilRebooted("b");
  expect(cluster.leader()).not.toBe(leader);

  await cluster.annotate("a", { "rota.dev/hold": null });
  wakers[0]();
  old.thaw();
  await cluster.until("the old leader has stepped down", () => old.log.includes("No longer leading"));
  await cluster.settle();
  expect(cluster.slotHolders()).toEqual(["b"]);

  await cluster.host("b").powerOn();
  await cluster.untilRolledOut();
  expect(cluster.rebootOrder()).toEqual(["b", "a"]);
  expect(Math.max(...holders.map(({ length }) => length))).toBe(1);
});

test("a NodeReboot that is deleted in mid-drain, and again while the node is down, loses no turn (G4, G6)", async (t) => {
  const { cluster, finish } = await midRollout(t);
  const { id } = cluster.status("a").turn;
  cluster.host("a").staysDown = true;

  await cluster.kubectl("delete", "nodereboot", "a", "--wait=false");
  cluster.behave("web", { stuckTerminating: false });
  await cluster.untilRebooted("a");
  await cluster.api.delete(NodeReboots, { name: "a" });
  await cluster.settle(500);
  expect(cluster.slotHolders()).toEqual(["a"]);
  await cluster.host("a").powerOn();

  await finish();
  expect(cluster.status("a").history).toMatchObject([{ id, outcome: "Completed" }]);
});

test("a held Lease that is deleted in mid-drain aborts that turn, and the next node goes (G2, G5)", async (t) => {
  const { cluster } = await midRollout(t);

  await cluster.api.delete(Leases, SLOT);
  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringContaining("slot"),
  });
  await cluster.untilRolledOut("b");

  expect(cluster.rebootOrder()).toEqual(["b"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual(["node/a: rota.dev/reboot-pending"]);
});

test("ten nodes need a reboot at once, the limit is two and the watch of the slots lags: never a third holder (G1)", async (t) => {
  const nodes = [..."abcdefghij"];
  const cluster = await simulate(t, { nodes, coordinator: { proxied: true }, policy: null });
  await Promise.all(nodes.map((name) => cluster.requestReboot(name)));
  await Promise.all(nodes.map((name) => cluster.untilWaiting(name, "NoPolicy")));
  const holders = cluster.record(() => cluster.slotHolders().length);
  const { proxy } = cluster.coordinator;
  let resume = proxy.holdWatches(/\/leases\?/);
  const lag = setInterval(() => {
    resume();
    setTimeout(() => {
      resume = proxy.holdWatches(/\/leases\?/);
    }, 20);
  }, 1500);
  t.onTestFinished(() => clearInterval(lag));

  await cluster.setPolicy({ maxUnavailable: 2 });
  await cluster.untilRolledOut();

  expect(Math.max(...holders)).toBe(2);
  expect(cluster.rebootOrder().sort()).toEqual(nodes);
});
