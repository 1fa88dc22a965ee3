import { expect, test } from "vitest";
import { ConfigMaps, Pdbs, Pods } from "../../shared/kube/resources.ts";
import { simulate } from "../rig/simulate.ts";
import * as build from "../rig/workloads.ts";
import {
  applyPdbs,
  evictionsBy,
  failEvictions,
  isRelaxed,
  pdbOf,
  pdbsAsOwned,
  podOf,
  untilDetail,
  untilEvent,
  untilReason,
} from "./drain-support.ts";

const RELAX = { pdbReaper: { mode: "Relax", unreadyAfter: "1s" } };
const PROXIED = { machines: { proxied: true }, reaping: true };

test("Report warns once and evicts nothing, other nodes go ahead, and Relax works once it has the right (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { proxied: true } });
  await Promise.all(["strict", "twice", "bystander"].map((name) => cluster.deployment(name, { on: "a" })));
  await applyPdbs(cluster, {
    strict: { minAvailable: "100%" },
    one: { app: "twice", maxUnavailable: 1 },
    two: { app: "twice", maxUnavailable: 1 },
    bystander: { maxUnavailable: 1 },
  });
  const before = await pdbsAsOwned(cluster);
  const cordons = cluster.record(() => cluster.isCordoned("a"));

  const warning = await untilEvent(cluster, "strict", "Misconfigured");
  expect(warning).toMatchObject({ type: "Warning", message: expect.stringContaining("maxUnavailable: 1") });
  await cluster.stageUpdate();
  const reason = await untilReason(cluster, "a", "pdb/default/strict");
  expect(reason.code).toBe("DrainBlocked");
  expect(reason.message).toContain(podOf(cluster, "strict").metadata.name);
  expect(reason.unblockedBy).toContain("pdbReaper.mode: Relax");
  await untilReason(cluster, "a", "pdb/default/one", /default\/one, default\/two/);
  await cluster.untilRolledOut("b");

  await cluster.setPolicy(RELAX);
  await untilReason(cluster, "a", "pdb/default/strict", /kubectl apply -k manifests\/reaping/);
  const warnings = async (name: string) => (await cluster.events(name)).filter(({ type }) => type === "Warning");
  // The Deployment has the PDB's name.
  await untilEvent(cluster, "strict", "DelaysReboot");
  expect((await warnings("strict")).sort((a, b) => a.reason.localeCompare(b.reason))).toMatchObject([
    { reason: "DelaysReboot", count: 1, involvedObject: { kind: "Deployment" } },
    { reason: "Misconfigured", count: 1, involvedObject: { kind: "PodDisruptionBudget" } },
  ]);
  expect(await warnings("bystander")).toEqual([]);
  expect(evictionsBy(cluster, "a")).toEqual([]);
  expect(cordons).toEqual([false]);

  await cluster.kubectl("apply", "-k", "manifests/reaping");
  await cluster.untilRolledOut("a");
  await expect.poll(() => pdbsAsOwned(cluster)).toEqual(before);
  expect(cluster.coordinator.starts).toBe(1);
});

test.for(["lives", "is killed meanwhile"])(
  "Relax drains past each class and leaves every PDB as it began, if the coordinator %s (G5, G6)",
  async (fate, t) => {
    const policy = { ...RELAX, drain: { surge: { mode: "Never" } } };
    const cluster = await simulate(t, { nodes: ["a", "b"], policy, ...PROXIED });
    await Promise.all([
      ...["percent", "count", "twice", "sound"].map((name) => cluster.deployment(name, { on: "a" })),
      cluster.deployment("zero", { replicas: 2, startOn: "a" }),
      cluster.deployment("elsewhere", { on: "b" }),
      ...["looping", "unready"].map((name) => cluster.statefulSet(name, { localDisks: ["a", "b", "b"] })),
    ]);
    const pdbs = {
      percent: { minAvailable: "100%" },
      count: { minAvailable: 1 },
      zero: { maxUnavailable: 0 },
      looping: { minAvailable: 2 },
      unready: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "IfHealthyBudget" },
      one: { app: "twice", maxUnavailable: 1 },
      two: { app: "twice", maxUnavailable: 1 },
      sound: { maxUnavailable: 1 },
      elsewhere: { minAvailable: "100%" },
    } as const;
    await applyPdbs(cluster, pdbs);
    for (const member of [0, 1]) {
      cluster.behave(`looping-${member}`, { crashLoop: true });
      cluster.behave(`unready-${member}`, { unready: true });
    }
    await Promise.all([untilEvent(cluster, "looping", "CrashLoop"), untilEvent(cluster, "unready", "Unready")]);
    const before = await pdbsAsOwned(cluster);
    const names = Object.keys(pdbs);
    const allowEvictions = failEvictions(cluster, "a");

    await cluster.stageUpdate("a");
    await expect
      .poll(() => names.filter((name) => isRelaxed(cluster, name)))
      .toEqual(["percent", "count", "zero", "looping", "unready", "two"]);
    const lenient = { unhealthyPodEvictionPolicy: "AlwaysAllow" };
    expect(pdbOf(cluster, "looping")?.spec).toMatchObject({ minAvailable: 2, ...lenient });
    expect(pdbOf(cluster, "unready")?.spec).toMatchObject({ maxUnavailable: 1, ...lenient });
    expect(pdbOf(cluster, "zero")?.spec.maxUnavailable).toBe(1);
    const zeroServing = cluster.record(() => cluster.serving("zero"));
    if (fate !== "lives") await cluster.coordinator.restart();
    allowEvictions();
    await cluster.untilRolledOut("a");

    expect(cluster.host("a").reboots).toMatchObject([{ pods: [] }]);
    expect(zeroServing).not.toContain(0);
    await expect.poll(() => pdbsAsOwned(cluster)).toEqual(before);
    for (const name of ["one", "sound", "elsewhere"]) expect(pdbOf(cluster, name)?.metadata.generation).toBe(1);
    await applyPdbs(cluster, {
      percent: { minAvailable: "50%" },
      zero: { maxUnavailable: 2 },
      unready: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" },
      two: { app: "other", maxUnavailable: 1 },
    });
  },
);

test("an abort restores the PDB, also one whose pods' owner has no scale (G5)", async (t) => {
  const policy = { ...RELAX, drain: { timeout: "4s" } };
  const cluster = await simulate(t, { nodes: ["a"], policy, ...PROXIED });
  const { metadata } = await cluster.api.create(ConfigMaps, { metadata: { name: "operator", namespace: "default" } });
  const owner = { apiVersion: "v1", kind: "ConfigMap", name: "operator", uid: metadata.uid, controller: true };
  const pod = build.barePod("member");
  await cluster.create({ ...pod, metadata: { ...pod.metadata, ownerReferences: [owner] } });
  await applyPdbs(cluster, { member: { maxUnavailable: 1 } });
  expect((await untilEvent(cluster, "member", "Misconfigured")).message).toContain("has no scale");
  const before = await pdbsAsOwned(cluster);
  const rooms = cluster.record(() => pdbOf(cluster, "member")?.status?.disruptionsAllowed);
  failEvictions(cluster, "a");

  await cluster.stageUpdate();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted" });
  expect(rooms).toContain(1);
  await expect.poll(() => pdbsAsOwned(cluster)).toEqual(before);
  await expect.poll(() => cluster.leftoverMarks().filter((mark) => !mark.includes("reboot-pending"))).toEqual([]);
});

test("two turns share a relaxed PDB until the last has drained, and its healthy member stays (G5)", async (t) => {
  const policy = { ...RELAX, maxUnavailable: 3 };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy, ...PROXIED });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "c"] });
  await applyPdbs(cluster, { db: { maxUnavailable: 1 } });
  for (const member of ["db-0", "db-1"]) cluster.behave(member, { crashLoop: true });
  await untilEvent(cluster, "db", "CrashLoop");
  const before = await pdbsAsOwned(cluster);
  const policies = cluster.record(() => pdbOf(cluster, "db")?.spec.unhealthyPodEvictionPolicy);
  const [allowA, allowB] = [failEvictions(cluster, "a"), failEvictions(cluster, "b")];

  await Promise.all(["a", "b", "c"].map((node) => cluster.requestReboot(node)));
  await Promise.all(["a", "b"].map((node) => untilDetail(cluster, node, /could not be evicted/)));
  allowA();
  await cluster.untilRolledOut("a");
  expect(isRelaxed(cluster, "db")).toBe(true);
  allowB();
  await cluster.untilRolledOut("b");

  await expect.poll(() => pdbsAsOwned(cluster)).toEqual(before);
  expect(policies).toEqual([undefined, "AlwaysAllow", undefined]);
  await untilReason(cluster, "c", "pdb/default/db");
  expect(evictionsBy(cluster, "c")).toEqual([]);
});

test("an owner who edits or recreates a relaxed PDB wins, and Rota gives up on one that is always reverted (G5, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: RELAX, ...PROXIED });
  const names = ["edited", "recreated", "reverted"];
  await Promise.all(names.map((name) => cluster.deployment(name)));
  await applyPdbs(cluster, Object.fromEntries(names.map((name) => [name, { maxUnavailable: 0 }])));
  const keyOf = (name: string) => ({ name, namespace: "default" });
  const allowEvictions = failEvictions(cluster, "a");
  await cluster.stageUpdate();
  await cluster.until("all are relaxed", () => names.every((name) => isRelaxed(cluster, name)));

  await cluster.api.patch(Pdbs, keyOf("edited"), { spec: { maxUnavailable: 2 } });
  await cluster.api.delete(Pdbs, keyOf("recreated"));
  await cluster.create(build.pdb("recreated", { maxUnavailable: 1 }));
  for (let reverts = 0; reverts < 3; reverts++) {
    await cluster.until("it is relaxed", () => pdbOf(cluster, "reverted")?.spec.maxUnavailable === 1);
    cluster.mirror.pdbs.observe(await cluster.api.patch(Pdbs, keyOf("reverted"), { spec: { maxUnavailable: 0 } }));
  }
  await untilReason(cluster, "a", "pdb/default/reverted", /given up.*GitOps/);
  await untilEvent(cluster, "reverted", "ReapingAbandoned");
  allowEvictions();
  await untilDetail(cluster, "a", /until PDB default\/reverted allows/);
  expect(pdbOf(cluster, "reverted")?.spec.maxUnavailable).toBe(0);

  await cluster.api.patch(Pdbs, keyOf("reverted"), { spec: { maxUnavailable: "100%" } });
  await cluster.untilRolledOut();
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(names.map((name) => pdbOf(cluster, name)?.spec.maxUnavailable)).toEqual([2, 1, "100%"]);
});

test("Delete removes only what blocks the granted node, logs its manifest, and waits for an operator's PDB", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { pdbReaper: { mode: "Delete" } }, reaping: true });
  await Promise.all([
    ...["strict", "twice", "sound", "primary"].map((name) => cluster.deployment(name, { on: "a" })),
    cluster.deployment("elsewhere", { on: "b" }),
  ]);
  const { metadata } = await cluster.api.create(ConfigMaps, { metadata: { name: "operator", namespace: "default" } });
  const owner = { apiVersion: "v1", kind: "ConfigMap", name: "operator", uid: metadata.uid, controller: true };
  const operators = build.pdb("primary", { minAvailable: 1 });
  for (const name of ["primary", "switchover"])
    await cluster.create({ ...operators, metadata: { ...operators.metadata, name, ownerReferences: [owner] } });
  await applyPdbs(cluster, {
    strict: { minAvailable: "100%" },
    one: { app: "twice", maxUnavailable: 1 },
    two: { app: "twice", maxUnavailable: 1 },
    sound: { maxUnavailable: 1 },
    elsewhere: { minAvailable: "100%" },
  });
  const remaining = async () => (await cluster.api.list(Pdbs, { namespace: "default" })).map((pdb) => pdb.metadata);
  const untouched = ["elsewhere", "one", "primary", "sound"].map((name) => ({ name, generation: 1 }));

  await cluster.stageUpdate("a");
  await cluster.until("only the primary is left", () =>
    ["strict", "twice"].every((app) => !cluster.pods(app).some(({ spec }) => spec.nodeName)),
  );
  await untilDetail(cluster, "a", /several PDBs select it: default\/primary, default\/switchover/);
  await cluster.api.delete(Pdbs, { name: "switchover", namespace: "default" });
  await untilDetail(cluster, "a", /until PDB default\/primary allows/);
  expect(await remaining()).toMatchObject(untouched);
  await cluster.api.patch(Pdbs, operators.metadata, { spec: { minAvailable: 0 } });
  await cluster.untilRolledOut("a");

  const line = cluster.coordinator.log.split("\n").find((each) => /"manifest".*"name":"strict"/.test(each));
  expect(JSON.parse(line ?? "{}").manifest).toMatchObject({
    ...build.pdb("strict", { minAvailable: "100%" }),
    metadata: { name: "strict", labels: { team: "shop" } },
  });
  await untilEvent(cluster, "strict", "Deleted");
});

test("a PDB is judged by the pods that its workloads want: not by those that are missing, nor by finished ones", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], coordinator: false });
  const refused = { serviceAccountName: "missing" };
  await cluster.deployment("stuck", { replicas: 4 });
  await cluster.kubectl("patch", "deployment/stuck", "-p", JSON.stringify({ spec: { template: { spec: refused } } }));
  for (const name of ["zk-a", "zk-b"]) await cluster.statefulSet(name, { labels: { quorum: "zk" } });
  await cluster.create(...build.statefulSet("zk-c", { labels: { quorum: "zk" }, spec: refused }));
  await cluster.statefulSet("db");
  const leftover = build.barePod("leftover", { labels: { app: "db" }, spec: { schedulerName: "none" } });
  const { metadata } = await cluster.api.create(Pods, leftover);
  await cluster.api.patch(Pods, metadata, { status: { phase: "Failed" } }, { subresource: "status" });
  await cluster.until("the rollout is stuck", () => cluster.pods("stuck").length === 3);

  await cluster.pdb("stuck", { minAvailable: 3 });
  await cluster.pdb("db", { minAvailable: 1 });
  const zk = { ...build.pdb("zk", {}), spec: { selector: { matchLabels: { quorum: "zk" } }, minAvailable: 2 } };
  await cluster.create(zk);
  const counts = () => ["stuck", "zk", "db"].map((name) => pdbOf(cluster, name)?.status?.expectedPods);
  await expect.poll(counts).toEqual([3, 2, 2]);

  const { stdout } = await cluster.rota("pdbs", "-o", "json");
  expect(JSON.parse(stdout).findings).toMatchObject([{ pdb: "default/db", class: "Misconfigured" }]);
});
