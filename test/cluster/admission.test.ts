import { expect, type TestContext, test } from "vitest";
import { evictablePods, listPatch } from "../../coordinator/eviction-list.ts";
import * as names from "../../shared/api/names.ts";
import type { Api, Patch } from "../../shared/kube/api.ts";
import { connect } from "../../shared/kube/connect.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import {
  ConfigMaps,
  Leases,
  NodeReboots,
  Nodes,
  Pdbs,
  Pods,
  ReplicaSets,
  Secrets,
  ServiceAccounts,
} from "../../shared/kube/resources.ts";
import { detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { install, untilAdmissionIsCurrent } from "../rig/install.ts";
import { tokenFor } from "../rig/rota-process.ts";
import { installedPlane } from "../rig/simulate.ts";
import { until } from "../rig/wait.ts";
import { barePod, pdb } from "../rig/workloads.ts";

const namespace = names.DEFAULT_NAMESPACE;
const STATUS = { subresource: "status" };
const THEIR_TAINT = { key: "example.com/gpu", effect: "NoSchedule" };
const a = { name: "a" };
const podOn = (node: string) => ({ name: `web-${node}`, namespace: "default" });
const annotations = (values: object): Patch => ({ metadata: { annotations: values } });
const labels = (values: object): Patch => ({ metadata: { labels: values } });

/** Nodes a and b with a pod each, and clients with the real tokens of the coordinator and of a's agent. */
async function setUp(t: TestContext) {
  const plane = await installedPlane(t);
  const admin = plane.api;
  const client = async (role: "agent" | "coordinator", pod?: Pod): Promise<Api> => {
    const token = await tokenFor(admin, role, pod);
    const connection = connect({ kubeconfig: plane.writeKubeconfig(`admission-${role}`, { token }) });
    t.onTestFinished(() => connection.close());
    return connection.api;
  };
  const theirs = { [names.HOLD]: "backup", "example.com/done": "true", "node.kubernetes.io/note": "x" };
  const spec = { taints: [THEIR_TAINT] };
  for (const name of ["a", "b"]) {
    await admin.create(Nodes, { metadata: { name, labels: { pool: "web" }, annotations: theirs }, spec });
    await admin.create(Pods, barePod(`web-${name}`, { annotations: theirs, spec: { nodeName: name } }));
  }
  const agentPod = barePod("agent", { namespace, spec: { nodeName: "a", serviceAccountName: "rota-agent" } });
  const agent = await client("agent", await admin.create(Pods, agentPod));
  return { plane, admin, agent, client };
}

/** 422 is an admission policy's refusal, and 403 is RBAC's. */
async function refused(request: Promise<unknown>, code: 403 | 422, message = ""): Promise<void> {
  await expect(request).rejects.toMatchObject({ status: { code }, message: expect.stringContaining(message) });
}

function evict(api: Api, node: string, eviction: { labels?: object; deleteOptions?: object } = {}): Promise<unknown> {
  const { labels, deleteOptions } = { labels: { [names.DRAIN]: "true" }, ...eviction };
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { ...podOn(node), labels }, deleteOptions };
  return api.post(Pods, podOn(node), "eviction", body);
}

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

test("an agent can ask and evict its own node's pods, and touch no others", async (t) => {
  const { admin, agent } = await setUp(t);
  const question = annotations({ [names.PHASE]: "BeforeReboot", [names.ASKED]: "1", "example.com/done": null });
  const asked = await agent.patch(Pods, podOn("a"), question);
  expect(asked.metadata.annotations?.[names.PHASE]).toBe("BeforeReboot");

  await refused(agent.patch(Pods, podOn("b"), question), 422, "pods of its own node");
  const image = { spec: { containers: asked.spec.containers.map((container) => ({ ...container, image: "other" })) } };
  await refused(agent.patch(Pods, podOn("a"), image), 422, "spec or labels");
  await refused(agent.patch(Pods, podOn("a"), labels({ app: "db" })), 422, "spec or labels");
  for (const change of [{ "example.com/done": "true" }, { [names.HOLD]: null }]) {
    await refused(agent.patch(Pods, podOn("a"), annotations(change)), 422, "only ask");
  }
  const rehearsal = () => evict(agent, "b", { deleteOptions: { dryRun: ["All"] } }).catch(() => "refused");
  await until("the API server's own cache has the pod", async () => (await rehearsal()) === "refused");
  await refused(evict(agent, "b"), 422, "pods of its own node");
  await refused(evict(agent, "b", { labels: {} }), 422, "must carry the label");
  await refused(evict(agent, "a", { deleteOptions: { gracePeriodSeconds: 0 } }), 422, "its own grace period");
  await refused(agent.delete(Pods, podOn("a")), 403);

  await evict(agent, "a", { deleteOptions: { preconditions: { uid: asked.metadata.uid } } });
  expect((await admin.get(Pods, podOn("a")))?.metadata.deletionTimestamp).toBeDefined();
  expect((await admin.get(Pods, podOn("b")))?.metadata.deletionTimestamp).toBeUndefined();
});

test("by the coordinator's list, an agent can evict only the very pods that are listed for its node", async (t) => {
  const { plane, admin, agent, client } = await setUp(t);
  // After a reinstall, the API server must still hear of changes to the list.
  await plane.kubectl(["delete", "validatingadmissionpolicybinding/rota-agent-eviction-listed"]);
  await untilAdmissionIsCurrent(plane);
  await install(plane);
  const pods = await admin.list(Pods, { namespace: "default" });
  const uidOn = (node: string) => pods.find(({ spec }) => spec.nodeName === node)?.metadata.uid;
  const listed = (node: string, uid?: string, dryRun?: string[]) =>
    evict(agent, node, { labels: { [names.DRAIN]: "listed" }, deleteOptions: { preconditions: { uid }, dryRun } });
  const lists = { name: names.EVICTIONS_ACCOUNT, namespace };
  const offers = ["a", "b"].map((holder) => ({
    name: holder,
    resourceVersion: "1",
    policy: "default",
    state: "Offered" as const,
    holder,
  }));
  const lines = evictablePods(offers, (node) => pods.filter(({ spec }) => spec.nodeName === node).map(podInfoOf));
  await refused(listed("a", uidOn("a")), 422, "has not listed");
  await refused(agent.patch(ServiceAccounts, lists, listPatch(lines)), 403);

  await (await client("coordinator")).patch(ServiceAccounts, lists, listPatch(lines));
  await until("admission has the list", () => listed("a", uidOn("a"), ["All"]).catch(() => false));
  const others = [["b", uidOn("b")], ["b", uidOn("a")], ["a", uidOn("b")], ["a"], ["b"]] as const;
  for (const [node, uid] of others) await refused(listed(node, uid), 422, "has not listed");
  await listed("a", uidOn("a"));
  expect((await admin.get(Pods, podOn("a")))?.metadata.deletionTimestamp).toBeDefined();
  expect((await admin.get(Pods, podOn("b")))?.metadata.deletionTimestamp).toBeUndefined();

  await admin.delete(ServiceAccounts, lists);
  await expect.poll(() => listed("a", uidOn("a"), ["All"]).catch(String)).toContain("no params found");
  await refused(listed("b", uidOn("b")), 422);
  await evict(admin, "b", { labels: {} });
});

test("an agent can detach its own node's pods and give them back, but set no other label and no owner (G9)", async (t) => {
  const { admin, agent } = await setUp(t);
  const owner = { name: "web-abc", uid: "1" };
  const hash = (value: string | null) => ({ [names.TEMPLATE_HASH]: value });
  const record = {
    hash: "abc",
    replicaSet: owner,
    deployment: owner,
    turn: "host_1/2030-01-02T03:04:05.678Z/1",
    at: "2030-01-02T03:04:05.678Z",
  };
  const change = (labels: object, value: string | null, more: object = {}): Patch => ({
    metadata: { labels, annotations: { [names.DETACHED]: value }, ...more },
  });
  const refuses = (patch: Patch, message = "Rota") => refused(agent.patch(Pods, podOn("a"), patch), 422, message);
  for (const node of ["a", "b"]) await admin.patch(Pods, podOn(node), labels(hash("abc")));
  await refuses(detachPatch(record), "spec or labels");
  const selector = { matchLabels: { app: "web-a", ...hash("abc") } };
  const template = { metadata: { labels: selector.matchLabels }, spec: barePod("any").spec };
  const set = await admin.create(ReplicaSets, {
    metadata: { name: owner.name, namespace: "default" },
    spec: { replicas: 1, selector, template },
  });
  await until(
    "its ReplicaSet has adopted the pod",
    async () => (await admin.get(Pods, podOn("a")))?.metadata.ownerReferences,
  );
  owner.uid = set.metadata.uid;
  const text = JSON.stringify({ ...record, serving: 1 });
  const owners = {
    ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "other", uid: set.metadata.uid }],
  };

  await refused(agent.patch(Pods, podOn("b"), detachPatch(record)), 422, "pods of its own node");
  for (const patch of [
    labels(hash(null)),
    labels(hash("def")),
    annotations({ [names.DETACHED]: text }),
    detachPatch({ ...record, hash: "def" }),
    detachPatch({ ...record, replicaSet: { ...owner, uid: "gone" } }),
    change(hash(null), text.replace(/}$/, ',"hash":"def"}')),
    change(hash("def"), text),
    change({ ...hash(null), app: null }, text),
    change({ ...hash(null), tier: "db" }, text),
    detachPatch(record, { "argocd.argoproj.io/sync-options": "Force=true" }),
  ]) {
    await refuses(patch);
  }
  await refuses(change(hash(null), text, owners), "owners");
  await refuses(change(hash(null), text, { ownerReferences: null }), "owners");
  const detached = await agent.patch(Pods, podOn("a"), detachPatch({ ...record, serving: 1 }));
  expect(detached.metadata.labels).toEqual({ app: "web-a" });

  for (const patch of [
    annotations({ [names.DETACHED]: null }),
    annotations({ [names.DETACHED]: text.replace("abc", "def") }),
    labels(hash("abc")),
    change(hash("def"), null),
    change({ ...hash("abc"), tier: "db" }, null),
  ]) {
    await refuses(patch);
  }
  await refuses(change(hash("abc"), null, owners), "owners");
  const back = await agent.patch(Pods, podOn("a"), reattachPatch(detached));
  expect([back.metadata.labels, back.metadata.annotations?.[names.DETACHED]]).toEqual([
    selector.matchLabels,
    undefined,
  ]);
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
