import { expect, type TestContext, test } from "vitest";
import type { OwnerReference, Pod } from "../../shared/kube/objects.ts";
import { Pdbs, Pods } from "../../shared/kube/resources.ts";
import { FIELD_MANAGER, relaxPatch } from "../../shared/marks/relaxed-pdb.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import { serveWebhook } from "../rig/webhook.ts";
import { failEvictions, isRelaxed, pdbOf, podOf, takenDown, untilEvent } from "./drain-support.ts";
import { StandIn } from "./operator-support.ts";

const GUARD = { name: "guard", namespace: "default" };
const RELAX = { pdbReaper: { mode: "Relax" } };

/** Sets an operator's stand-in up, and returns the pod on node "a" that must not go before it has opened. */
type SetUp = (operator: StandIn, cluster: Cluster, t: TestContext) => Promise<Pod>;

function longhorn(priorityClassName?: string): SetUp {
  return async (operator, cluster) => {
    const manager = await operator.keepPod("manager-0", await operator.resource("InstanceManager"), "a");
    await operator.closedPdb({ app: "manager" }, 1);
    await cluster.statefulSet("user", { startOn: "a", spec: { priorityClassName } });
    expect(podOf(cluster, "user").spec.nodeName).toBe("a");
    const isDetached = () => cluster.pods("user").every(({ spec }) => spec.nodeName !== "a");
    operator.openWhen(
      () => cluster.isCordoned("a") && isDetached(),
      () => cluster.api.delete(Pdbs, GUARD),
    );
    return manager;
  };
}

/** The PDB follows a role label, which a cordon moves from db-0 to db-1. */
async function switchOver(operator: StandIn, cluster: Cluster, owner?: OwnerReference): Promise<Pod> {
  await operator.label("db-0", { role: "primary" });
  await operator.closedPdb({ app: "db", role: "primary" }, 1, owner);
  operator.openWhen(
    () => cluster.isCordoned("a"),
    () => operator.label("db-1", { role: "primary" }).then(() => operator.label("db-0", { role: "replica" })),
  );
  return operator.untilReady("db-0");
}

/** Returns whether the pod's eviction has been tried. */
async function refuseEviction(t: TestContext, cluster: Cluster, pod: string, code: number, message: string) {
  let isTried = false;
  await serveWebhook(t, cluster.plane, {
    resources: ["pods/eviction"],
    answer: ({ name }) => {
      isTried ||= name === pod;
      return name === pod ? { code, message } : undefined;
    },
  });
  return () => isTried;
}

const OPERATORS: Record<string, SetUp> = {
  Longhorn: longhorn(),
  "Longhorn under a critical pod": longhorn("system-cluster-critical"),

  async Zalando(operator, cluster) {
    await cluster.statefulSet("db", { localDisks: ["a", "b"] });
    return switchOver(operator, cluster);
  },

  async CloudNativePG(operator, cluster) {
    const owner = await operator.resource("Cluster");
    await Promise.all([operator.keepPod("db-0", owner, "a"), operator.keepPod("db-1", owner, "b")]);
    return switchOver(operator, cluster, owner);
  },

  async Strimzi(operator, cluster, t) {
    const [kafka, podSet] = await Promise.all([operator.resource("Kafka"), operator.resource("StrimziPodSet")]);
    const [broker] = await Promise.all([
      operator.keepPod("kafka-0", podSet, "a"),
      operator.keepPod("kafka-1", podSet, "b"),
    ]);
    await operator.closedPdb({ app: "kafka" }, 2, { ...kafka, controller: false });
    const isTried = await refuseEviction(t, cluster, "kafka-0", 500, "The operator will roll this pod");
    operator.openWhen(isTried, () => cluster.api.delete(Pods, broker.metadata));
    return broker;
  },

  async Rook(operator, cluster) {
    await cluster.deployment("osd", { on: "a" });
    await operator.closedPdb({ app: "osd" }, 1, await operator.resource("CephCluster"));
    // Ceph is still recovering from the last node when this one is cordoned.
    operator.openWhen(
      () => cluster.isCordoned("a"),
      () => cluster.api.delete(Pdbs, GUARD),
    );
    return podOf(cluster, "osd");
  },

  async KubeVirt(operator, cluster, t) {
    const owner = await operator.resource("VirtualMachineInstance");
    await operator.createPod("launcher-0", owner, "a");
    operator.openWhen(await refuseEviction(t, cluster, "launcher-0", 429, "A migration has begun"), async () => {
      await operator.createPod("launcher-1", owner, "b");
      await operator.untilReady("launcher-1");
      cluster.behave("launcher-0", { finished: "Succeeded" });
    });
    return operator.untilReady("launcher-0");
  },
};

test.for(Object.entries(OPERATORS))(
  "beside a stand-in for %s, the drain waits for the operator and the reaper keeps away",
  async ([, setUp], t) => {
    const cluster = await simulate(t, { nodes: ["a", "b"], policy: RELAX, reaping: true });
    const operator = new StandIn(t, cluster);
    const { name, uid } = (await setUp(operator, cluster, t)).metadata;
    const wentEarly = cluster.record(() => {
      const now = operator.pod(name)?.metadata;
      return !operator.opened && (now?.uid !== uid || now.deletionTimestamp !== undefined);
    });
    const relaxed = cluster.record(() => isRelaxed(cluster, "guard"));
    const advised = cluster.record(() => cluster.why("a").some(({ cause }) => cause === "PdbCannotOpen"));

    await cluster.stageUpdate("a");
    expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });

    expect([operator.opened, wentEarly, relaxed, advised]).toEqual([true, [false], [false], [false]]);
    const hasFinished = (key: string) => cluster.mirror.pods.items.get(key)?.status?.phase === "Succeeded";
    expect(takenDown(cluster, "a").filter((key) => !hasFinished(key))).toEqual([]);
    expect(await cluster.events("guard")).not.toContainEqual(expect.objectContaining({ type: "Warning" }));
  },
);

test("a timeout names rota.dev/reap, an operator's PDB that was relaxed is restored, and the annotation hands it back (G5, G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: RELAX, reaping: true, machines: { proxied: true } });
  const operator = new StandIn(t, cluster);
  await cluster.statefulSet("db");
  await operator.label("db-0", { role: "primary" });
  await operator.closedPdb({ role: "primary" }, 1);
  expect(JSON.parse((await cluster.rota("pdbs", "-o", "json")).stdout)).toMatchObject({
    findings: [],
    closed: [{ pdb: "default/guard", exemption: "selects a label that its pods' template lacks" }],
  });

  await cluster.setPolicy({ ...RELAX, drain: { timeout: "3s" } });
  await cluster.stageUpdate();
  expect((await cluster.untilTurnEnds("a")).message).toContain('rota.dev/reap: "true"');

  const allowEvictions = failEvictions(cluster, "a");
  await cluster.setPolicy(RELAX);
  await cluster.until("the drain has begun", () => cluster.status("a").turn?.drain);
  // As the earlier release would have, before this coordinator took over.
  await cluster.coordinator.stop();
  const relaxed = await cluster.api.update(Pdbs, GUARD, (pdb) => relaxPatch(pdb, { minAvailable: 0 }), {
    fieldManager: FIELD_MANAGER,
  });
  cluster.mirror.pdbs.observe(relaxed);
  expect(isRelaxed(cluster, "guard")).toBe(true);
  await cluster.startCoordinator();
  await cluster.until("the PDB is restored", () => !isRelaxed(cluster, "guard"));
  expect([pdbOf(cluster, "guard")?.spec.minAvailable, cluster.phase("a")]).toEqual([1, "Draining"]);

  await cluster.kubectl("annotate", "pdb", "guard", "rota.dev/reap=true");
  await untilEvent(cluster, "guard", "Relaxed");
  allowEvictions();
  await cluster.untilRolledOut();
});
