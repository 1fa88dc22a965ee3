import { expect, test } from "vitest";
import * as names from "../../shared/api/names.ts";
import type { Api, Patch } from "../../shared/kube/api.ts";
import { ConfigMaps, Leases, NodeReboots, Nodes, Pdbs, Pods, Secrets } from "../../shared/kube/resources.ts";
import { until } from "../rig/wait.ts";
import { pdb } from "../rig/workloads.ts";
import { a, annotations, evict, labels, namespace, podOn, refused, setUp, THEIR_TAINT } from "./admission-support.ts";

const STATUS = { subresource: "status" };

test("an agent can set and lift Rota's marks on its own Node, and change nothing else on any Node", async (t) => {
  const { agent, client } = await setUp(t);
  const marks = (value: string | null): Patch => ({
    metadata: {
      labels: {
        [names.PHASE]: value,
        [names.EXCLUDE_FROM_LOAD_BALANCERS]: value,
        [names.MEDIK8S_EXCLUDE]: value,
        [`${names.FLUO_PREFIX}before-reboot`]: value,
      },
      annotations: {
        [names.MARKS]: value,
        [names.AUTOSCALER_KEEP]: value,
        [names.KARPENTER_KEEP]: value,
        [`${names.FLUO_PREFIX}status`]: value,
        "example.com/done": null,
      },
    },
    spec: { unschedulable: value ? true : null },
  });
  expect((await agent.patch(Nodes, a, marks("true"))).spec?.unschedulable).toBe(true);
  expect((await agent.patch(Nodes, a, marks(null))).metadata.labels).toEqual({ pool: "web" });

  await refused(agent.patch(Nodes, { name: "b" }, { spec: { unschedulable: true } }), 422, "only its own Node");
  for (const change of [{ pool: "db" }, { pool: null }, { [names.IGNORE]: "true" }]) {
    await refused(agent.patch(Nodes, a, labels(change)), 422, "only Rota's own labels");
  }
  for (const change of [
    { "example.com/done": "true" },
    { [names.REBOOT_REQUESTED]: "1" },
    { [names.HOLD]: null },
    { "node.kubernetes.io/note": null },
    { [`${names.FLUO_PREFIX}reboot-paused`]: "false" },
  ]) {
    await refused(agent.patch(Nodes, a, annotations(change)), 422, "Rota's own annotations");
  }
  await refused(agent.patch(Nodes, a, { spec: { taints: [{ key: "x", effect: "NoExecute" }] } }), 422, "the cordon");
  await refused(agent.patch(Nodes, a, { metadata: { finalizers: ["example.com/keep"] } }), 422, "finalizers");
  await refused(agent.patch(Nodes, a, { status: { nodeInfo: { bootID: "new" } } }, STATUS), 403);
  await refused(agent.delete(Nodes, a), 403);
  const unbound = await client("agent");
  await refused(unbound.patch(Nodes, a, marks("true")), 422, "only its own Node");
});

test("an agent writes only its own part of its own NodeReboot", async (t) => {
  const { admin, agent } = await setUp(t);
  const created = await agent.create(NodeReboots, { metadata: a });
  await agent.replace(NodeReboots, { ...created, status: { phase: "Idle" } }, STATUS);
  const own = await admin.patch(NodeReboots, a, { status: { waitingFor: "Held" } }, STATUS);
  const write = (status: object, object = own) => agent.replace(NodeReboots, { ...object, status }, STATUS);

  await refused(agent.create(NodeReboots, { metadata: { name: "b" } }), 422, "only its own NodeReboot");
  const other = await admin.create(NodeReboots, { metadata: { name: "b" } });
  await refused(write({ phase: "Waiting" }, other), 422, "only its own NodeReboot");
  await refused(write({ ...own.status, offer: { slot: "reboot-default-0", id: "1" } }), 422, "coordinator's part");
  await refused(write({ phase: "Waiting" }), 422, "coordinator's part");
  expect((await write({ ...own.status, phase: "Waiting" })).status).toEqual({ phase: "Waiting", waitingFor: "Held" });
});

test("an agent can accept and free a slot that it was offered, but not create, take or change one", async (t) => {
  const { admin, agent } = await setUp(t);
  let count = 0;
  const slot = (holderIdentity: string, phase?: string) => ({
    metadata: {
      name: `reboot-default-${count++}`,
      namespace,
      labels: { [names.SLOT_POLICY]: "default", [names.PHASE]: phase },
      annotations: { [names.SLOT_GRANT]: "{}" },
    },
    spec: { holderIdentity },
  });
  const accept: Patch = {
    metadata: { labels: { [names.PHASE]: "BeforeReboot" }, annotations: { [names.SLOT_TURN]: "{}" } },
    spec: { holderIdentity: "a", renewTime: "2030-01-02T03:04:05.678000Z" },
  };

  await refused(agent.create(Leases, slot("a", "Offered")), 403);
  const leader = { metadata: { name: names.LEADER_LEASE, namespace }, spec: { holderIdentity: "a" } };
  for (const lease of [slot(""), slot("b", "Offered"), slot("b", "Draining"), slot("a", "Reserved"), leader]) {
    await admin.create(Leases, lease);
    await refused(agent.patch(Leases, lease.metadata, accept), 422, "offered to its node");
  }

  const { metadata } = await admin.create(Leases, slot("a", "Offered"));
  expect((await agent.patch(Leases, metadata, accept)).metadata.labels?.[names.PHASE]).toBe("BeforeReboot");
  await refused(agent.patch(Leases, metadata, { spec: { holderIdentity: "b" } }), 422, "not pass it on");
  await refused(agent.patch(Leases, metadata, annotations({ [names.SLOT_GRANT]: "[]" })), 422, "not change the grant");
  await refused(agent.patch(Leases, metadata, labels({ [names.SLOT_POLICY]: "other" })), 422, "not change the grant");
  await refused(agent.delete(Leases, metadata), 403);
  await agent.patch(Leases, metadata, { ...labels({ [names.PHASE]: null }), spec: { holderIdentity: "" } });
  await refused(agent.patch(Leases, metadata, accept), 422, "offered to its node");
});

test("the coordinator can only set its own taint, and reaps only once that right is added", async (t) => {
  const { plane, admin, agent, client } = await setUp(t);
  const coordinator = await client("coordinator");
  const ours = { key: names.PENDING_TAINT, effect: "PreferNoSchedule" };
  await until(
    "the node controller has lifted its taint",
    async () => (await admin.get(Nodes, a))?.spec?.taints?.length === 1,
  );
  const taint = (...taints: object[]) => coordinator.patch(Nodes, a, { spec: { taints } });
  expect((await taint(THEIR_TAINT, ours)).spec?.taints).toContainEqual(ours);
  expect((await taint(THEIR_TAINT)).spec?.taints).toEqual([THEIR_TAINT]);
  await refused(taint(ours), 422, "nothing on a Node but");
  await refused(taint(THEIR_TAINT, { ...ours, effect: "NoExecute" }), 422, "nothing on a Node but");
  await refused(coordinator.patch(Nodes, a, { spec: { unschedulable: true } }), 422, "nothing on a Node but");
  await refused(coordinator.patch(Nodes, a, labels({ pool: "db" })), 422, "nothing on a Node but");

  const excluded = (value: string | null, recorded: object, more = {}): Patch => ({
    metadata: {
      labels: { [names.MEDIK8S_EXCLUDE]: value, ...more },
      annotations: { [names.MARKS]: JSON.stringify({ labels: recorded }) },
    },
  });
  const byTurn = { [names.MEDIK8S_EXCLUDE]: "true" };
  await refused(coordinator.patch(Nodes, a, excluded("true", byTurn)), 422, "nothing on a Node but");
  await admin.patch(Nodes, a, labels(byTurn));
  await refused(coordinator.patch(Nodes, a, excluded(null, {})), 422, "nothing on a Node but");
  await agent.patch(Nodes, a, excluded("true", byTurn));
  await refused(coordinator.patch(Nodes, a, excluded(null, {}, { pool: null })), 422, "nothing on a Node but");
  expect((await coordinator.patch(Nodes, a, excluded(null, {}))).metadata.labels).toEqual({ pool: "web" });

  const { metadata: budget } = await admin.create(Pdbs, pdb("web", { minAvailable: 1 }));
  const relax = (api: Api) => api.patch(Pdbs, budget, { spec: { minAvailable: 0 } });
  for (const api of [agent, coordinator]) {
    await refused(relax(api), 403);
    await refused(api.delete(Pods, podOn("a")), 403);
    await refused(api.get(Secrets, { name: "any", namespace }), 403);
  }
  await refused(agent.patch(ConfigMaps, { name: names.STATE_CONFIG_MAP, namespace }, { data: {} }), 403);

  await plane.kubectl(["apply", "-k", "manifests/reaping"]);
  await until("the coordinator may change PDBs", () => relax(coordinator).catch(() => undefined));
  await coordinator.delete(Pods, podOn("a"), { gracePeriodSeconds: 0 });
  expect(await admin.get(Pods, podOn("a"))).toBeUndefined();
  await refused(relax(agent), 403);
});

test("nobody else's evictions or writes are affected", async (t) => {
  const { admin } = await setUp(t);
  const patch = { ...labels({ pool: "db" }), spec: { unschedulable: true, taints: [] } };
  expect((await admin.patch(Nodes, a, patch)).metadata.labels).toEqual({ pool: "db" });
  expect((await admin.patch(Pods, podOn("a"), labels({ app: "db" }))).metadata.labels).toEqual({ app: "db" });

  await evict(admin, "a", { labels: {}, deleteOptions: { gracePeriodSeconds: 0 } });
  // Not even one that carries Rota's label.
  await evict(admin, "b", { deleteOptions: { gracePeriodSeconds: 0 } });
  expect(await admin.list(Pods, { namespace: "default" })).toEqual([]);
});
