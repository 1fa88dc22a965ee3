import { TEMPLATE_HASH } from "../../api/names.ts";
import {
  conditionOf,
  type Deployment,
  type Key,
  type KubeCondition,
  keyOf,
  type LabelSelector,
  type Labels,
  type StatefulSet,
} from "../../kube/objects.ts";
import { selectorText } from "../../kube/selectors.ts";
import { extended } from "../../records.ts";

/** Names a workload. */
export interface WorkloadRef {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

/** What a workload's own object says. Of its status only a refusal is kept, so a rollout changes nothing here. */
export interface WorkloadInfo extends WorkloadRef {
  uid: string;
  generation: number;
  /** How many pods it wants. 0 if it is gone or going, and unset if it does not say. */
  replicas?: number;
  /** Its rolling update's limits, as counts. */
  maxUnavailable: number;
  maxSurge: number;
  minReadySeconds: number;
  /** As a query takes it. */
  selector?: string;
  podLabels?: Labels;
  /** What, in a Deployment itself, rules out a second pod. */
  soloCause?: "Recreate" | "NoMaxSurge";
  /** Its template names a node, so no scheduler places its pods. */
  namesNode?: boolean;
  /** Set for a StatefulSet. `isOrdered` is `OrderedReady`. */
  members?: { firstOrdinal: number; isOrdered: boolean };
  /** Why its controller cannot create pods. */
  refusal?: { message: string; since: number };
}

const DEFAULT_ROLLING_LIMIT = "25%";
export const ROLLOUT_HASH = "rollouts-pod-template-hash";
/** Each of these names its ReplicaSets after itself and the value of a label, which saves watching ReplicaSets. */
const ABOVE_REPLICA_SETS = [
  { apiVersion: "apps/v1", kind: "Deployment", label: TEMPLATE_HASH },
  { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", label: ROLLOUT_HASH },
];

interface OwnedPod {
  namespace: string;
  name: string;
  labels: Labels;
  owner?: Omit<WorkloadRef, "namespace">;
  role: string;
  detachment?: { hash: string };
}

/** The one rule for a pod's workload: its controller, or its ReplicaSet's. A static or bare pod stands for itself. */
export function workloadRefOf({ namespace, name, labels, owner, role, detachment }: OwnedPod): WorkloadRef {
  if (!owner || role === "Mirror") return { apiVersion: "v1", kind: "Pod", namespace, name };
  for (const { apiVersion, kind, label } of isBuiltIn(owner, "ReplicaSet") ? ABOVE_REPLICA_SETS : []) {
    const hash = labels[label] ?? detachment?.hash;
    if (hash && owner.name.endsWith(`-${hash}`))
      return { apiVersion, kind, namespace, name: owner.name.slice(0, -hash.length - 1) };
  }
  return { apiVersion: owner.apiVersion, kind: owner.kind, namespace, name: owner.name };
}

/** Such as "Deployment shop/web". A custom kind may be called anything, so it comes with its group. */
export function workloadKeyOf(ref: WorkloadRef): string {
  const [group = ""] = ref.apiVersion.split("/");
  return `${ref.kind}${group.includes(".") ? `.${group}` : ""} ${keyOf(ref)}`;
}

export function isBuiltIn(
  { apiVersion, kind }: Pick<WorkloadRef, "apiVersion" | "kind">,
  wanted: "Deployment" | "StatefulSet" | "ReplicaSet",
): boolean {
  return kind === wanted && apiVersion === "apps/v1";
}

/** A workload of which no more is known than its `scale`, if it has one. */
export function scaledInfoOf(
  ref: WorkloadRef,
  known: Pick<WorkloadInfo, "uid" | "replicas" | "selector">,
): WorkloadInfo {
  const { apiVersion, kind, namespace, name } = ref;
  return {
    apiVersion,
    kind,
    namespace,
    name,
    generation: 0,
    maxUnavailable: 0,
    maxSurge: 0,
    minReadySeconds: 0,
    ...known,
  };
}

/** Rounds as the Deployment controller does. */
export function deploymentInfoOf(deployment: Deployment): WorkloadInfo {
  const { strategy } = deployment.spec;
  const common = commonInfoOf("Deployment", deployment);
  const { maxSurge = DEFAULT_ROLLING_LIMIT, maxUnavailable = DEFAULT_ROLLING_LIMIT } = strategy?.rollingUpdate ?? {};
  if (strategy?.type === "Recreate") return extended<WorkloadInfo>(common, { soloCause: "Recreate" });
  return extended<WorkloadInfo>(common, {
    maxUnavailable: scaled(maxUnavailable, common.replicas, Math.floor),
    maxSurge: scaled(maxSurge, common.replicas, Math.ceil),
    soloCause: scaled(maxSurge, 1, Math.ceil) === 0 ? "NoMaxSurge" : undefined,
  });
}

export function statefulSetInfoOf(set: StatefulSet): WorkloadInfo {
  const { ordinals, updateStrategy, podManagementPolicy } = set.spec;
  const common = commonInfoOf("StatefulSet", set);
  return extended<WorkloadInfo>(common, {
    maxUnavailable: scaled(updateStrategy?.rollingUpdate?.maxUnavailable ?? 1, common.replicas, Math.floor),
    members: { firstOrdinal: ordinals?.start ?? 0, isOrdered: podManagementPolicy !== "Parallel" },
  });
}

interface Templated {
  metadata: Deployment["metadata"];
  spec: {
    replicas?: number;
    selector?: LabelSelector;
    minReadySeconds?: number;
    template?: { metadata?: { labels?: Labels }; spec?: { nodeName?: string } };
  };
  status?: { conditions?: KubeCondition[] };
}

function commonInfoOf(kind: string, { metadata, spec, status }: Templated): WorkloadInfo & { replicas: number } {
  const { namespace = "", name, uid, generation = 1, deletionTimestamp } = metadata;
  return {
    apiVersion: "apps/v1",
    kind,
    namespace,
    name,
    uid,
    generation,
    replicas: deletionTimestamp ? 0 : (spec.replicas ?? 1),
    maxUnavailable: 0,
    maxSurge: 0,
    minReadySeconds: spec.minReadySeconds ?? 0,
    selector: spec.selector && selectorText(spec.selector),
    podLabels: spec.template?.metadata?.labels,
    namesNode: Boolean(spec.template?.spec?.nodeName),
    refusal: creationRefusalOf(status),
  };
}

/** Set while a Deployment or a ReplicaSet is refused new pods. */
export function creationRefusalOf(status: Templated["status"]): WorkloadInfo["refusal"] {
  const failure = conditionOf(status, "ReplicaFailure");
  if (failure?.status !== "True" || failure.reason !== "FailedCreate") return undefined;
  return { message: failure.message ?? "", since: Date.parse(failure.lastTransitionTime ?? "") || 0 };
}

/** A count, or a percentage of the total. */
export function scaled(amount: number | string, total: number, round: (exact: number) => number): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}

/** NaN for a pod that is not named like a StatefulSet's. */
export function ordinalOf({ name }: Key): number {
  // By hand, because a census asks this of every member, and a pattern takes ten times as long.
  let start = name.length;
  while (start > 0 && isDigit(name.charCodeAt(start - 1))) start--;
  return start < name.length && name[start - 1] === "-" ? Number(name.slice(start)) : Number.NaN;
}

function isDigit(code: number): boolean {
  return code >= 48 && code <= 57;
}

/** False for a StatefulSet's pod that scaling down is about to remove. */
export function isWantedBy({ members, replicas = 0 }: WorkloadInfo, pod: Key): boolean {
  if (!members) return true;
  const index = ordinalOf(pod) - members.firstOrdinal;
  return index >= 0 && index < replicas;
}

/** A blue-green Rollout's `scale` selects only the pods that its active Service does. The others serve no user. */
export function isStandby(info: WorkloadInfo | undefined, { labels }: { labels: Labels }): boolean {
  if (info?.kind !== "Rollout" || !info.selector?.includes(`${ROLLOUT_HASH}=`)) return false;
  return !info.selector.split(",").includes(`${ROLLOUT_HASH}=${labels[ROLLOUT_HASH]}`);
}
