import { expect, test } from "vitest";
import { evictablePods, listPatch } from "../../coordinator/eviction-list.ts";
import * as names from "../../shared/api/names.ts";
import type { Patch } from "../../shared/kube/api.ts";
import { Pods, ReplicaSets, ServiceAccounts } from "../../shared/kube/resources.ts";
import { detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { install, untilAdmissionIsCurrent } from "../rig/install.ts";
import { until } from "../rig/wait.ts";
import { barePod } from "../rig/workloads.ts";
import { annotations, evict, labels, namespace, podOn, refused, setUp } from "./admission-support.ts";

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
