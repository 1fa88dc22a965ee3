import { VERSION } from "../../cli/version.ts";
import { because } from "../../shared/api/causes.ts";
import { DEFAULT_NAMESPACE, PENDING_TAINT, SLOT_GRANT, SLOT_POLICY } from "../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { TURN_PHASES } from "../../shared/api/phases.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { slotName } from "../../shared/api/slot.ts";
import { type KubeObject, microTime } from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";
import { digestOf, LONG_AGO, largeApp, largeNode, largePod, managed, metadataOf, uidOf } from "./large-objects.ts";

export const LARGE_CLUSTER =
  "The cluster is in mid-rollout over three zones: every node waits, one app in five is a StatefulSet with no PDB, the " +
  "rest are Deployments with one, one app in fifty lacks a pod, and a sixth of the pods belong to DaemonSets.";
export const HELD_SLOT = { name: slotName("default", 0), namespace: DEFAULT_NAMESPACE };

const APPS_A_NAMESPACE = 25;
const TAINTS = [{ key: PENDING_TAINT, effect: "PreferNoSchedule" }];

/** The objects of one kind, made on demand, for all of them together would take gigabytes. */
export interface Collection {
  resource: resources.Resource;
  count: number;
  at(index: number): KubeObject;
}

function nodeName(index: number): string {
  return `node-${String(index).padStart(4, "0")}`;
}

/** As many apps as nodes. */
export function largeCluster(nodes: number, pods: number): Collection[] {
  const replicas = Math.ceil((pods * 5) / 6 / nodes);
  const collection = (
    resource: resources.Resource,
    count: number,
    make: (index: number) => { metadata: object },
  ): Collection => {
    const { apiVersion, kind } = resource;
    return { resource, count, at: (index) => ({ apiVersion, kind, ...make(index) }) as KubeObject };
  };
  const apps = Array.from({ length: nodes }, (_, index) => index);
  const [sets = [], deployments = []] = [true, false].map((wanted) =>
    apps.filter((app) => appOf(app).isSet === wanted),
  );
  const pod = (index: number): KubeObject =>
    index < nodes * replicas ? appPod(index, replicas, nodes) : daemonPod(index - nodes * replicas, nodes);
  return [
    collection(resources.RebootPolicies, 1, policy),
    collection(resources.Leases, 1, heldSlot),
    collection(resources.Namespaces, Math.ceil(nodes / APPS_A_NAMESPACE), namespace),
    collection(resources.Nodes, nodes, (index) => largeNode(nodeName(index), `zone-${index % 3}`, TAINTS)),
    collection(resources.NodeReboots, nodes, nodeReboot),
    collection(resources.Pdbs, deployments.length, (index) => pdb(deployments[index] ?? 0, replicas)),
    collection(resources.Deployments, deployments.length, (index) =>
      largeApp(appOf(deployments[index] ?? 0), replicas),
    ),
    collection(resources.StatefulSets, sets.length, (index) => largeApp(appOf(sets[index] ?? 0), replicas)),
    collection(resources.Pods, pods, pod),
  ];
}

type Manifest = KubeObject & { spec?: object; status?: object };

function policy(): Manifest {
  const windows = [{ start: "00:00", duration: "24h", timeZone: "Europe/Berlin" }];
  const spec = { maxUnavailable: 1, topologyKey: "topology.kubernetes.io/zone", windows };
  return { metadata: { ...metadataOf("RebootPolicy", "default"), generation: 1 }, spec };
}

/** No agent is there to renew it, so it is renewed ahead of time. */
function heldSlot(): Manifest {
  const node = nodeName(0);
  const grant = {
    ...{ id: "held", by: "bench", at: LONG_AGO, node, nodeUid: metadataOf("Node", node).uid, zone: "zone-0" },
    ...{ policy: "default", policyRevision: "1", policySpec: PolicySpec.parse({}), controlPlane: false, pdbs: [] },
  };
  const metadata = {
    ...metadataOf("Lease", HELD_SLOT.name, HELD_SLOT.namespace),
    labels: { [SLOT_POLICY]: "default" },
    annotations: { [SLOT_GRANT]: JSON.stringify(grant) },
  };
  return { metadata, spec: { holderIdentity: node, renewTime: microTime(Date.now() + 3_600_000) } };
}

function namespace(index: number): Manifest {
  return { metadata: metadataOf("Namespace", `team-${index}`), status: { phase: "Active" } };
}

function appOf(index: number): { app: string; namespace: string; isSet: boolean; isBroken: boolean } {
  return {
    app: `app-${index}`,
    namespace: `team-${Math.floor(index / APPS_A_NAMESPACE)}`,
    isSet: index % 5 === 0,
    isBroken: index % 100 === 99 || index % 100 === 95,
  };
}

function appPod(index: number, replicas: number, nodes: number): KubeObject {
  const { app, namespace, isSet, isBroken } = appOf(Math.floor(index / replicas));
  const set = `${app}-${digestOf(app).slice(0, 10)}`;
  const controller = isSet
    ? { kind: "StatefulSet", name: app, uid: metadataOf("App", app, namespace).uid }
    : { kind: "ReplicaSet", name: set, uid: uidOf(set) };
  const owner = { apiVersion: "apps/v1", ...controller, controller: true };
  const name = isSet ? `${app}-${index % replicas}` : `${set}-${index.toString(36).padStart(5, "x")}`;
  // A prime stride, so that the same nodes do not share all their apps.
  const node = nodeName((index * 7919 + Math.floor(index / nodes) * 31) % nodes);
  // Enough to put a set at its limit.
  const unready = isSet ? Math.ceil(replicas / 10) : 1;
  return largePod({ name, namespace, app, node, owner, ready: !isBroken || index % replicas >= unready });
}

function daemonPod(index: number, nodes: number): KubeObject {
  const app = `daemon-${Math.floor(index / nodes)}`;
  const owner = { apiVersion: "apps/v1", kind: "DaemonSet", name: app, uid: uidOf(app), controller: true };
  const name = `${app}-${index.toString(36).padStart(5, "x")}`;
  return largePod({ name, namespace: "kube-system", app, node: nodeName(index % nodes), owner, ready: true });
}

function pdb(index: number, replicas: number): Manifest {
  const { app, namespace, isBroken } = appOf(index);
  const spec = { maxUnavailable: 1, selector: { matchLabels: { app } } };
  const status = {
    observedGeneration: 1,
    disruptionsAllowed: isBroken ? 0 : 1,
    currentHealthy: replicas - Number(isBroken),
    desiredHealthy: replicas - 1,
    expectedPods: replicas,
  };
  return { metadata: { ...metadataOf("PodDisruptionBudget", app, namespace), generation: 1 }, spec, status };
}

function nodeReboot(index: number): Manifest {
  const name = nodeName(index);
  const [os, version, targetVersion] = ["flatcar", "4081.2.0", "4230.2.0"];
  const condition = (type: string, status: "True" | "False") => ({
    type,
    status,
    reason: "Waiting",
    message: "",
    lastTransitionTime: LONG_AGO,
  });
  const phases = TURN_PHASES.filter((phase) => phase !== "Aborting");
  const timeOf = (turn: number, step: number): string =>
    new Date(1.7e12 + index * 1e5 + turn * 1e9 + step * 60_000).toISOString();
  const status: NodeRebootStatus = {
    phase: "Waiting",
    conditions: [condition("RebootRequired", "True"), condition("Progressing", "False"), condition("Stalled", "False")],
    host: {
      bootId: uidOf(name),
      bootedAt: LONG_AGO,
      os,
      version,
      versions: [{ version, since: LONG_AGO }],
      seenReady: true,
      agentVersion: VERSION,
      agentStartedAt: LONG_AGO,
    },
    // Updates arrive in no order of names.
    need: {
      since: new Date(Date.parse(LONG_AGO) + ((index * 7919) % 3600) * 1000).toISOString(),
      sources: ["update-engine"],
      targetVersion,
    },
    history: [3, 2, 1].map((turn) => ({
      id: uidOf(name + turn),
      policy: "default",
      os,
      timeline: phases.map((phase, step) => ({ phase, at: timeOf(turn, step) })),
      outcome: "Completed",
      endedAt: timeOf(turn, phases.length),
    })),
    assignment: { policy: "default" },
    waitReasons: [
      {
        ...because("BudgetInUse"),
        subject: "policy/default",
        message: "Policy default allows 1 unavailable, and other nodes are in their turns.",
        unblockedBy: "Wait for a turn to end.",
        since: LONG_AGO,
      },
    ],
    waitingFor: "NoBudget",
  };
  const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: metadataOf("Node", name).uid }];
  const managedFields = [managed("rota", { status }, "rota.dev/v1")];
  return { metadata: { ...metadataOf("NodeReboot", name), ownerReferences, managedFields }, status };
}
