import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE, EVICTABLE, EVICTIONS_ACCOUNT } from "../../shared/api/names.ts";
import { isReady } from "../../shared/kube/objects.ts";
import { Namespaces, Pdbs, Pods, ServiceAccounts, VolumeAttachments } from "../../shared/kube/resources.ts";
import { simulate } from "../rig/simulate.ts";
import * as build from "../rig/workloads.ts";
import {
  evictionRequestsBy,
  evictionsBy,
  isEviction,
  optedOutPdb,
  podOf,
  takenDown,
  untilDetail,
  untilEvent,
  untilReason,
} from "./drain-support.ts";

const machines = { proxied: true };

test("a replica with nowhere to go keeps its node undrained, until the policy insists (G7, G11)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.deployment("web", { replicas: 2 });
  await cluster.pdb("web", { minAvailable: 1 });
  await cluster.deployment("dns", { spec: { priorityClassName: "system-cluster-critical" } });
  const critical = podOf(cluster, "dns").metadata.uid;
  const serving = cluster.record(() => cluster.serving("web"));

  await cluster.stageUpdate();
  expect((await cluster.untilWaiting("a", "NoRoom")).message).toContain("PDB default/web");
  expect([serving, cluster.isCordoned("a"), cluster.slotHolders()]).toEqual([[2], false, []]);

  await cluster.setPolicy({ drain: { timeout: "1s", timeoutPolicy: "Continue" } });
  await cluster.untilRolledOut();
  expect(takenDown(cluster, "a")).toContainEqual(expect.stringContaining("default/web-"));
  await expect.poll(() => cluster.pods("dns").map(({ metadata }) => metadata.uid)).not.toContain(critical);
});

test("a drain evicts by the coordinator's list, and without it while that cannot be written (G10)", async (t) => {
  const hook = "example.com/go";
  const policy = { hooks: { beforeReboot: [{ annotation: hook }] } };
  const cluster = await simulate(t, { nodes: ["a"], machines, coordinator: { proxied: true }, policy });
  await cluster.statefulSet("db");
  const lists = async () =>
    (await cluster.api.get(ServiceAccounts, { namespace: DEFAULT_NAMESPACE, name: EVICTIONS_ACCOUNT }))?.metadata
      .annotations?.[EVICTABLE];

  await cluster.requestReboot("a");
  await cluster.untilAsked("a", "BeforeReboot");
  await expect.poll(lists).toEqual(expect.stringContaining(podOf(cluster, "db").metadata.uid));
  await cluster.annotate("a", { [hook]: "true" });
  await cluster.untilTurnEnds("a");
  expect(evictionRequestsBy(cluster, "a")).toEqual([{ name: "db-0", label: "listed" }]);
  await expect.poll(lists).toBeUndefined();

  cluster.coordinator.proxy.intercept(({ path }) => (path.includes(EVICTIONS_ACCOUNT) ? { status: 403 } : undefined));
  await cluster.setPolicy({});
  await cluster.requestReboot("a");
  expect((await cluster.untilTurnEnds("a", 2)).outcome).toBe("Completed");
  expect(evictionRequestsBy(cluster, "a").map(({ label }) => label)).toEqual(["listed", "listed", "true"]);
});

test("evictions that the agent may not make abort the turn, undo its marks and show the error (G3, G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], machines, policy: { taintPolicy: "Never" } });
  await cluster.deployment("web");
  const forbidden = { status: 403, body: { reason: "Forbidden", message: 'cannot create resource "pods/eviction"' } };
  cluster.host("a").agent.proxy.intercept((request) => (isEviction(request) ? forbidden : undefined));

  await cluster.stageUpdate();

  const turn = await cluster.untilTurnEnds("a");
  expect(turn).toMatchObject({ outcome: "Aborted", message: expect.stringContaining('"pods/eviction"') });
  expect(cluster.host("a").reboots).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("a pod with no controller blocks until the policy says Evict, and the drain takes only what it should, critical pods last", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], machines });
  const mirror = {
    annotations: { "kubernetes.io/config.mirror": "x" },
    spec: { nodeName: "a", serviceAccountName: "" },
  };
  await Promise.all([
    cluster.barePod("bare"),
    cluster.barePod("static", mirror),
    cluster.daemonSet("logs"),
    cluster.statefulSet("skipped"),
    cluster.statefulSet("dns", { spec: { priorityClassName: "system-cluster-critical" } }),
    cluster.statefulSet("clingy", { spec: { tolerations: [{ operator: "Exists" }] } }),
  ]);
  cluster.behave("bare", { stuckTerminating: true });
  cluster.host("a").agent.proxy.intercept(({ path }) => (path.includes("/daemonsets") ? { status: 500 } : undefined));
  const clingy = podOf(cluster, "clingy").metadata.uid;

  await cluster.stageUpdate();
  expect(await untilReason(cluster, "a", "pod/default/bare", /unmanagedPods: Evict/)).toMatchObject({
    code: "DrainBlocked",
  });
  expect(evictionsBy(cluster, "a")).toEqual([]);

  const skipPodSelector = { matchLabels: { app: "skipped" } };
  await cluster.setPolicy({ drain: { unmanagedPods: "Evict", skipPodSelector } });
  await cluster.until("the pod that tolerates the cordon is back", () =>
    cluster.pods("clingy").some((pod) => pod.metadata.uid !== clingy && isReady(pod)),
  );
  await untilDetail(cluster, "a", /^Waiting for pods to go: default\/bare\.$/);
  expect(evictionsBy(cluster, "a").sort()).toEqual(["bare", "clingy-0"]);
  cluster.behave("bare", { stuckTerminating: false });
  await cluster.untilRolledOut();

  expect(evictionsBy(cluster, "a").slice(2)).toEqual(["dns-0"]);
  expect(takenDown(cluster, "a")).toEqual(["default/clingy-0", "default/skipped-0", "default/static"]);
});

test("Skip reboots a cordoned node with its pods in place, whatever their PDBs say", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], machines, policy: { drain: { mode: "Skip" } } });
  await cluster.barePod("bare");
  await cluster.pdb("bare", { minAvailable: 1 });

  await cluster.stageUpdate();
  await cluster.untilRolledOut();

  expect(cluster.host("a").reboots).toMatchObject([{ cordoned: true }]);
  expect(takenDown(cluster, "a")).toEqual(["default/bare"]);
  expect(evictionsBy(cluster, "a")).toEqual([]);
});

test("a late eviction spares a successor of the same name, and a pod in a terminating namespace is waited for", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines });
  await cluster.namespace("leaving");
  await cluster.statefulSet("db", { startOn: "a" });
  await cluster.statefulSet("doomed", { namespace: "leaving", on: "a" });
  await optedOutPdb(cluster, "db");
  const { proxy } = cluster.host("a").agent;
  const details = cluster.record(() => cluster.status("a").turn?.detail);
  const old = podOf(cluster, "db").metadata;
  let successor: string | undefined;

  const replaceDb = async (): Promise<void> => {
    await cluster.api.delete(Pods, old);
    const onB = () => cluster.pods("db").find((pod) => pod.spec.nodeName === "b" && isReady(pod));
    successor = (await cluster.until("db-0 runs on b", onB)).metadata.uid;
    await cluster.api.delete(Pdbs, { name: "db", namespace: "default" });
  };
  const deleteNamespace = async (): Promise<void> => {
    await cluster.api.delete(Namespaces, { name: "leaving" });
    const probe = () => cluster.create(build.pdb(`probe-${Date.now()}`, { namespace: "leaving", app: "none" }));
    await cluster.until("admission has heard of it", () => probe().then(() => false, Boolean));
  };
  // Each happens while an eviction is on its way: the first for the doomed pod, and the retry for db-0.
  proxy.intercept(async ({ path, body }) => {
    if (!body.includes('"listed"')) return undefined;
    const tries = (pod: string) =>
      path.includes(`/${pod}/eviction`) && evictionsBy(cluster, "a").filter((name) => name === pod).length;
    if (tries("doomed-0") === 1) await deleteNamespace();
    if (tries("db-0") === 2) await replaceDb();
    return undefined;
  });

  await cluster.stageUpdate("a");
  await cluster.untilRolledOut("a");

  expect(details).toContainEqual(expect.stringContaining("goes when its namespace has been deleted"));
  expect(cluster.host("a").reboots).toMatchObject([{ pods: [] }]);
  expect(cluster.pods("db")).toMatchObject([{ metadata: { uid: successor } }]);
  expect(podOf(cluster, "db").metadata.deletionTimestamp).toBeUndefined();
});

test("stuck pods are named with their finalizers, and forceDeleteAfter ends the wait once it has the right (G7)", async (t) => {
  const cluster = await simulate(t, {
    nodes: ["a"],
    policy: { drain: { forceDeleteAfter: "3s", unmanagedPods: "Evict" } },
  });
  await Promise.all(
    ["hung", "kept"].map((name) => cluster.barePod(name, { spec: { terminationGracePeriodSeconds: 1 } })),
  );
  const finalizers = ["example.com/backup"];
  await cluster.api.patch(Pods, podOf(cluster, "kept").metadata, { metadata: { finalizers } });
  for (const name of ["hung", "kept"]) cluster.behave(name, { stuckTerminating: true });

  await cluster.stageUpdate();
  await untilDetail(cluster, "a", /default\/kept is stuck Terminating, with the finalizers example\.com\/backup/);
  await untilDetail(cluster, "a", /default\/hung is stuck Terminating\./);
  await untilReason(cluster, "a", "pod/default/hung", /allowReaping/);
  expect(cluster.host("a").reboots).toEqual([]);
  await cluster.kubectl("apply", "-k", "manifests/reaping");
  await cluster.untilRolledOut();

  await untilEvent(cluster, "hung", "ForceDeleted");
  expect(cluster.pods("hung")).toEqual([]);
  expect(podOf(cluster, "kept").metadata.finalizers).toEqual(finalizers);
});

test("the reboot waits for an evicted pod's volume to detach, and not for a DaemonSet's", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.statefulSet("db", { localDisks: ["a"] });
  await cluster.create(...build.statefulSet("logs", { localDisks: ["a"] }).slice(0, 2));
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data-logs-0" } }];
  await cluster.daemonSet("logs", { spec: { volumes } });
  for (const name of ["db", "logs"]) {
    const source = { persistentVolumeName: `default-data-${name}-0` };
    const spec = { attacher: "disks.example.com", nodeName: "a", source };
    await cluster.api.create(VolumeAttachments, { metadata: { name }, spec });
  }

  await cluster.stageUpdate();
  expect(await untilDetail(cluster, "a", /volumes/)).toBe("Waiting for volumes to detach: default-data-db-0.");
  expect(cluster.host("a").reboots).toEqual([]);
  await cluster.api.delete(VolumeAttachments, { name: "db" });
  await cluster.untilRolledOut();
});
