import { expect, test } from "vitest";
import { DETACHED, HOLD } from "../../shared/api/names.ts";
import { controllerOf, isReady } from "../../shared/kube/objects.ts";
import { Deployments, Pods } from "../../shared/kube/resources.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";

const key = (name: string) => ({ name, namespace: "default" });
const detachedOf = (cluster: Cluster, app: string) =>
  cluster.pods(app).filter(({ metadata }) => metadata.annotations?.[DETACHED] && !metadata.deletionTimestamp);
const uidsOf = (cluster: Cluster, app: string) => cluster.pods(app).map(({ metadata }) => metadata.uid);

/** Node "b" joins only once the workloads are on "a". */
async function onNodeA(t, policy: object, deploy: (cluster: Cluster) => Promise<unknown>[]) {
  const cluster = await simulate(t, { nodes: ["a"], policy, reaping: "pdbReaper" in policy });
  await Promise.all(deploy(cluster));
  await cluster.addMachine("b");
  return cluster;
}

async function expectOwned(cluster: Cluster, counts: Record<string, number>) {
  for (const [app, count] of Object.entries(counts))
    await expect
      .poll(() => cluster.pods(app).map((pod) => !!controllerOf(pod)), { message: app })
      .toEqual(Array(count).fill(true));
}

test("a single replica, a pair on one node and pods under closed PDBs are never down (G9)", async (t) => {
  const apps = { single: 1, pair: 2, guarded: 1, strict: 1 };
  const cluster = await onNodeA(t, { pdbReaper: { mode: "Relax" } }, (each) =>
    Object.entries(apps).map(([app, replicas]) => each.deployment(app, { replicas })),
  );
  await cluster.pdb("guarded", { minAvailable: 1 });
  await cluster.pdb("strict", { maxUnavailable: 0 });
  for (const app of Object.keys(apps)) cluster.behave(app, { readyAfter: 1000 });
  const serving = Object.keys(apps).map((app) => cluster.record(() => cluster.serving(app)));

  await cluster.requestReboot("a");
  const { outcome, surged } = await cluster.untilTurnEnds("a");

  expect(outcome).toBe("Completed");
  expect(serving.map((counts) => Math.min(...counts))).toEqual([1, 2, 1, 1]);
  expect(Math.max(...serving[1])).toBe(3);
  expect(
    surged
      ?.map(({ deployment }) => deployment)
      .slice(0, 2)
      .sort(),
  ).toEqual(["default/guarded", "default/strict"]);
  expect([...cluster.mirror.pdbs.items.values()].map(({ metadata }) => metadata.generation)).toEqual([1, 1]);
  expect(surged?.map(({ failure }) => failure)).toEqual(Array(5).fill(undefined));
  expect(cluster.host("a").reboots).toMatchObject([{ pods: [] }]);
  for (const app of Object.keys(apps))
    expect((await cluster.api.get(Deployments, key(app)))?.metadata.generation).toBe(1);
  await expectOwned(cluster, apps);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("two nodes that surge one Deployment keep it at full strength (G9)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { maxUnavailable: 2 } });
  const labelSelector = { matchLabels: { app: "web" } };
  const apart = [{ labelSelector, topologyKey: "kubernetes.io/hostname" }];
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
  await cluster.deployment("web", { replicas: 2, spec: { affinity } });
  await Promise.all(["c", "d"].map((name) => cluster.addMachine(name)));
  cluster.behave("web", { unready: true });
  for (const { metadata } of cluster.pods("web")) cluster.behave(metadata.name, { unready: false });
  const serving = cluster.record(() => cluster.serving("web"));

  await Promise.all(["a", "b"].map((name) => cluster.requestReboot(name)));
  await cluster.until("both wait", () => ["a", "b"].every((name) => cluster.status(name).turn?.waitingFor === "Surge"));
  cluster.behave("web", { unready: false, readyAfter: 500 });
  await cluster.untilRolledOut("a", "b");

  expect(Math.min(...serving)).toBe(2);
  await expectOwned(cluster, { web: 2 });
});

test("a surge outlasts an autoscaler, scaling to zero, a rollout and a deletion, and an abort gives the rest back (G5)", async (t) => {
  const apps = ["scaled", "emptied", "rolled", "deleted", "stuck"];
  const cluster = await onNodeA(t, {}, (each) => apps.map((app) => each.deployment(app)));
  const stuck = uidsOf(cluster, "stuck");
  for (const app of apps) {
    cluster.behave(app, { unready: true });
    cluster.behave(cluster.pods(app)[0].metadata.name, { unready: false });
  }
  const serving = ["scaled", "rolled", "stuck"].map((app) => cluster.record(() => cluster.serving(app)));
  await cluster.requestReboot("a");
  await cluster.until("all are detached", () => apps.every((app) => detachedOf(cluster, app).length === 1));

  // With no metrics, the real autoscaler still enforces its least number of replicas.
  await cluster.create({
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: key("scaled"),
    spec: {
      minReplicas: 3,
      maxReplicas: 5,
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" },
    },
  });
  await cluster.until("the autoscaler has scaled up", () => cluster.pods("scaled").length === 4);
  await cluster.api.patch(Deployments, key("emptied"), { spec: { replicas: 0 } });
  await cluster.api.patch(Deployments, key("rolled"), { spec: { template: { metadata: { labels: { v: "2" } } } } });
  await cluster.api.delete(Deployments, key("deleted"));
  await expectOwned(cluster, { emptied: 0, deleted: 0 });
  expect(["scaled", "rolled"].map((app) => detachedOf(cluster, app).length)).toEqual([1, 1]);
  for (const app of ["scaled", "rolled"]) cluster.behave(app, { unready: false });
  await expectOwned(cluster, { scaled: 3, rolled: 1 });

  await cluster.annotate("a", { [HOLD]: "disk" });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted" });
  await expectOwned(cluster, { stuck: 1 });
  expect(uidsOf(cluster, "stuck")).toEqual(stuck);
  expect(serving.map((counts) => Math.min(...counts))).toEqual([1, 1, 1]);
  expect(detachedOf(cluster, "stuck")).toEqual([]);
});

test("a reboot in mid-surge leaves the Deployment with its own number of pods, all owned (G5)", async (t) => {
  const cluster = await onNodeA(t, {}, (each) => ["replaced", "waiting"].map((app) => each.deployment(app)));
  for (const app of ["replaced", "waiting"]) {
    cluster.behave(app, { unready: true });
    cluster.behave(cluster.pods(app)[0].metadata.name, { unready: false });
  }
  await cluster.requestReboot("a");
  await cluster.until("both have a twin", () => ["replaced", "waiting"].every((app) => cluster.pods(app).length === 2));

  await cluster.host("a").powerOff();
  cluster.behave("replaced", { unready: false });
  await cluster.until("one twin is Ready", () => cluster.pods("replaced").every(isReady));
  await cluster.host("a").powerOn();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  await expectOwned(cluster, { replaced: 1, waiting: 1 });
  expect(["replaced", "waiting"].map((app) => cluster.pods(app)[0].spec.nodeName)).toEqual(["b", "a"]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a replacement that is never Ready costs no pod, and the node waits until the Deployment changes", async (t) => {
  const cluster = await onNodeA(t, { drain: { surge: { readyTimeout: "2s" } } }, (each) => [each.deployment("web")]);
  const [original] = cluster.pods("web");
  cluster.behave("web", { unready: true });
  cluster.behave(original.metadata.name, { unready: false });

  await cluster.requestReboot("a");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted", surged: [{ failure: "NotReady" }] });
  await cluster.until("it is held", () => cluster.why("a").some(({ cause }) => cause === "ReplacementNotReady"));
  await expectOwned(cluster, { web: 1 });
  expect(uidsOf(cluster, "web")).toEqual([original.metadata.uid]);
  await expect
    .poll(async () => (await cluster.events("web")).find(({ reason }) => reason === "SurgeFailed")?.message)
    .toContain('rota.dev/surge: "false"');

  cluster.behave("web", { unready: false });
  await cluster.api.patch(Deployments, key("web"), { spec: { revisionHistoryLimit: 5 } });
  await cluster.untilRolledOut("a");
  expect(cluster.status("a").surgeFailures).toBeUndefined();
});

test("a replacement that dies with its node is not held against its Deployment, though its successor is late too", async (t) => {
  const policy = { maxUnavailable: 3, drain: { surge: { readyTimeout: "15s" } } };
  const cluster = await onNodeA(t, policy, (each) => [each.deployment("web")]);
  const [original] = cluster.pods("web");
  await cluster.addMachine("c");
  await cluster.kubectl("cordon", "c");
  cluster.behave("web", { unready: true });
  cluster.behave(original.metadata.name, { unready: false });

  await cluster.requestReboot("a");
  const lost = await cluster.until("b has it", () => cluster.pods("web").find(({ spec }) => spec.nodeName === "b"));
  await cluster.host("b").powerOff();
  await cluster.host("b").markUnreachable();
  await cluster.kubectl("cordon", "b");
  await cluster.kubectl("uncordon", "c");
  // As Kubernetes does after five minutes. With no kubelet, the pod stays Terminating.
  await cluster.kubectl("delete", "pod", lost.metadata.name, "--wait=false");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted", surged: [{ failure: "NotReady" }] });
  expect((await cluster.untilWaiting("a", "BackOff")).message).toContain("went down with its node b");
  expect(cluster.status("a").surgeFailures).toBeUndefined();
  expect(uidsOf(cluster, "web")).toContain(original.metadata.uid);
});

test("under noRoomPolicy: Evict, a pod with no other node goes without a surge, and one under a full quota after its surge has failed", async (t) => {
  const cluster = await simulate(t, {
    nodes: ["a"],
    policy: { drain: { surge: { noRoomTimeout: "1s", noRoomPolicy: "Evict" } } },
  });
  await cluster.namespace("rationed");
  await Promise.all([
    cluster.deployment("picky", { on: ["a", "gone"] }),
    cluster.deployment("web", { namespace: "rationed" }),
  ]);
  const [hard, metadata] = [{ pods: "1" }, { name: "pods", namespace: "rationed" }];
  await cluster.create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard } });
  const quotas = await cluster.api.discover("v1", "ResourceQuota");
  await cluster.api.patch(quotas, metadata, { status: { hard, used: hard } }, { subresource: "status" });
  await cluster.addMachine("b");

  await cluster.requestReboot("a");
  await cluster.untilRebooted("a");
  await cluster.api.delete(quotas, metadata);

  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    surged: [{ deployment: "rationed/web", failure: "NoRoom" }],
  });
  expect(cluster.host("a").reboots).toMatchObject([{ pods: [] }]);
  const told = async (app: string) =>
    (await cluster.events(app)).find(({ reason }) => reason === "SurgeFailed")?.message;
  expect([await told("picky"), await told("web")]).toEqual([undefined, expect.stringContaining("exceeded quota")]);
  await expectOwned(cluster, { picky: 1, web: 1 });
});

test("a node that always runs a Job with a hold reboots, and no Job is cut short", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { drain: { waitForJobs: "10m" } } });
  await cluster.barePod("report", { annotations: { [HOLD]: "working" }, spec: { restartPolicy: "Never" } });

  await cluster.requestReboot("a");
  await cluster.until("it waits for the Job", () => cluster.status("a").turn?.waitingFor === "Jobs");
  await expect.poll(() => cluster.isCordoned("a")).toBe(true);
  expect(cluster.status("a").turn?.detail).toContain("default/report");
  cluster.behave("report", { finished: "Succeeded" });

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect((await cluster.api.get(Pods, key("report")))?.status?.phase).toBe("Succeeded");
});

test("a member that fails after the grant stops the drain, and the reboot of a node that is not drained (G8)", async (t) => {
  const hook = [{ annotation: "example.com/ok" }];
  const cluster = await simulate(t, { nodes: ["a", "b", "c"] });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "c"] });
  const members = uidsOf(cluster, "db").sort();
  const cases = [
    ["BeforeReboot", { hooks: { beforeReboot: hook } }],
    ["AfterDrain", { hooks: { afterDrain: hook }, drain: { mode: "Skip" } }],
  ] as const;
  for (const [index, [phase, policy]] of cases.entries()) {
    await cluster.setPolicy(policy);
    await cluster.requestReboot("a", "once");
    cluster.behave("db-1", { unready: false });
    await cluster.untilAsked("a", phase);
    cluster.behave("db-1", { unready: true });
    await cluster.until("db-1 is unready", () => cluster.pods("db").some((pod) => !isReady(pod)));
    await cluster.annotate("a", { "example.com/ok": "true" });
    expect((await cluster.untilTurnEnds("a", index + 1)).message).toContain("db-1 is unready");
    await cluster.untilWaiting("a", "WorkloadDegraded");
  }
  expect([uidsOf(cluster, "db").sort(), cluster.host("a").reboots]).toEqual([members, []]);
});
