import { because, type Cause } from "../../api/causes.ts";
import * as names from "../../api/names.ts";
import type { PolicySpec } from "../../api/policy.ts";
import type { Blocker } from "../../api/reasons.ts";
import {
  type ContainerStatus,
  conditionOf,
  controllerOf,
  isReady,
  keyOf,
  type Labels,
  type OwnerReference,
  type Pod,
} from "../../kube/objects.ts";
import { matches, tolerates } from "../../kube/selectors.ts";
import { type Detachment, detachmentOf } from "../../marks/detached.ts";
import type { PodSoloCause } from "./pod-traits.ts";
import { CORDON_TAINT, type JobTraits, jobTraitsOf, podSoloCauseOf } from "./pod-traits.ts";
import { type PodShape, shapeOf } from "./shape.ts";
import { workloadKeyOf, workloadRefOf } from "./workload.ts";

/** What Rota needs to know of any pod. The coordinator keeps one for every pod in the cluster, so it stays small. */
export interface PodInfo {
  namespace: string;
  name: string;
  uid: string;
  node: string;
  labels: Labels;
  shape: PodShape;
  /** For a detached pod, the ReplicaSet that it was taken from. */
  owner?: OwnerReference;
  role: "Workload" | "DaemonSet" | "Mirror" | "Unmanaged";
  phase: "Pending" | "Running" | "Finished";
  ready: boolean;
  emptyDir: boolean;
  /** It mounts a host path or sees the host's processes, which an app team's pod normally may not. */
  reachesHost?: boolean;
  unreadySince?: number;
  readySince?: number;
  /** What the scheduler says, if it has found no node or a scheduling gate holds the pod. */
  unschedulable?: string;
  /** Why a container is not running, such as `ImagePullBackOff`. */
  waitingReason?: string;
  /** Its workload's key, unless it stays with its node, has no controller or runs to completion. */
  workload?: string;
  /** What, in the pod itself, rules out a twin. */
  soloCause?: PodSoloCause;
  toleratesCordon?: boolean;
  /** The restarts of its worst container that keeps crashing. */
  crashRestarts?: number;
  /** While it is terminating: when its grace period ends. */
  graceEndsAt?: number;
  /** Its containers are gone or given up, and only finalizers keep the object. */
  deleted?: boolean;
  /** The annotations by which its owners steer Rota. */
  rules?: Labels;
  /** Set for a pod that runs to completion. */
  job?: JobTraits;
  /** A surge's record. It outlasts the surge if someone else puts the label back: see `isDetached`. */
  detachment?: Detachment;
}

const RULE_KEYS = [names.HOLD, names.WINDOW, names.MIN_SOAK, names.BEFORE_REBOOT_HOOKS, names.AFTER_UNCORDON_HOOKS];
/** Longer than any rule that is well formed. Rules are parsed on every pass, so their length must not be a tenant's choice. */
const MAX_RULE_LENGTH = 4096;
const NO_LABELS: Labels = {};
const SCALED_KINDS = ["apps/v1 ReplicaSet", "apps/v1 StatefulSet", "v1 ReplicationController"];
/** After a run this long, the kubelet too forgets a container's earlier crashes. */
export const STABLE_RUN: number = 10 * 60_000;

export function podInfoOf(pod: Pod): PodInfo {
  const { metadata, spec, status = {} } = pod;
  const detachment = detachmentOf(pod);
  const owner = controllerOf(pod) ?? formerOwnerOf(detachment);
  const ready = isReady(pod);
  const since = Date.parse(conditionOf(status, "Ready")?.lastTransitionTime ?? metadata.creationTimestamp);
  const rules = RULE_KEYS.flatMap((key) =>
    metadata.annotations?.[key] === undefined ? [] : [[key, metadata.annotations[key].slice(0, MAX_RULE_LENGTH)]],
  );
  const info: PodInfo = {
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    uid: metadata.uid,
    node: spec.nodeName ?? "",
    labels: metadata.labels ?? NO_LABELS,
    shape: shapeOf(pod, detachment?.hash),
    owner,
    role: roleOf(pod, owner),
    phase: phaseOf(status),
    ready,
    emptyDir: spec.volumes?.some((volume) => volume.emptyDir) ?? false,
    reachesHost: spec.hostPID || spec.volumes?.some((volume) => volume.hostPath),
    unreadySince: ready ? undefined : since,
    readySince: ready ? since : undefined,
    unschedulable: spec.nodeName ? undefined : unschedulableOf(status),
    waitingReason: ready
      ? undefined
      : containersOf(status).find(({ state }) => state?.waiting?.reason)?.state?.waiting?.reason,
    workload: undefined,
    soloCause: podSoloCauseOf(pod),
    toleratesCordon: tolerates(spec.tolerations, CORDON_TAINT),
    crashRestarts: ready ? undefined : crashRestartsOf(status, since),
    graceEndsAt: metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) : undefined,
    deleted: metadata.deletionGracePeriodSeconds === 0,
    rules: rules.length > 0 ? Object.fromEntries(rules) : undefined,
    job: jobTraitsOf(pod),
    detachment,
  };
  if (info.role === "Workload" && !info.job) info.workload = workloadKeyOf(workloadRefOf(info));
  return info;
}

function unschedulableOf(status: NonNullable<Pod["status"]>): string | undefined {
  const { reason, message = "" } = conditionOf(status, "PodScheduled") ?? {};
  return reason === "Unschedulable" || reason === "SchedulingGated" ? message : undefined;
}

function containersOf({
  initContainerStatuses = [],
  containerStatuses = [],
}: NonNullable<Pod["status"]>): ContainerStatus[] {
  return [...initContainerStatuses, ...containerStatuses];
}

function formerOwnerOf(detachment: Detachment | undefined): OwnerReference | undefined {
  const { name = "", uid = "" } = detachment?.replicaSet ?? {};
  return detachment && { apiVersion: "apps/v1", kind: "ReplicaSet", name, uid, controller: true };
}

function phaseOf({ phase }: NonNullable<Pod["status"]>): PodInfo["phase"] {
  if (phase === "Succeeded" || phase === "Failed") return "Finished";
  return (phase ?? "Pending") === "Pending" ? "Pending" : "Running";
}

function roleOf({ metadata }: Pod, owner: OwnerReference | undefined): PodInfo["role"] {
  if (metadata.annotations?.["kubernetes.io/config.mirror"] !== undefined) return "Mirror";
  if (!owner) return "Unmanaged";
  return owner.kind === "DaemonSet" && owner.apiVersion.startsWith("apps/") ? "DaemonSet" : "Workload";
}

/**
 * A crash loop spends part of its time running, so the last exit counts as well as the back-off. But the restart count
 * and the last exit are kept for the pod's whole life, so they count only if neither that run nor this one went well.
 */
function crashRestartsOf(status: NonNullable<Pod["status"]>, unreadySince: number): number | undefined {
  const isLooping = ({ state, lastState }: ContainerStatus): boolean => {
    const { exitCode, startedAt = "", finishedAt = "" } = lastState?.terminated ?? {};
    // A container that could not be started at all reports the epoch as its start.
    const ranLong = Date.parse(startedAt) > 0 && Date.parse(finishedAt) - Date.parse(startedAt) >= STABLE_RUN;
    const wasReady = Date.parse(state?.running?.startedAt ?? "") < unreadySince;
    return !ranLong && !wasReady && (state?.waiting?.reason === "CrashLoopBackOff" || !!exitCode);
  };
  const restarts = containersOf(status)
    .filter(isLooping)
    .map(({ restartCount = 0 }) => restartCount);
  return restarts.length > 0 ? Math.max(...restarts) : undefined;
}

/** Whether its owner is of a built-in kind that says how many pods it wants. */
export function hasBuiltInScale({ owner }: PodInfo): boolean {
  return SCALED_KINDS.includes(`${owner?.apiVersion} ${owner?.kind}`);
}

export function isTerminating(pod: PodInfo): boolean {
  return pod.graceEndsAt !== undefined;
}

/** Whether a surge has taken it from its ReplicaSet. */
export function isDetached({ detachment, labels }: PodInfo): boolean {
  return detachment !== undefined && labels[names.TEMPLATE_HASH] === undefined;
}

/** A pod whose surge has just been undone has no owner until its ReplicaSet adopts it. Its siblings show whose it is. */
export function asAdopted(pod: PodInfo, pods: readonly PodInfo[]): PodInfo {
  if (pod.owner || !hashOf(pod)) return pod;
  const sibling = pods.find((it) => it.workload && it.namespace === pod.namespace && hashOf(it) === hashOf(pod));
  return sibling ? { ...pod, owner: sibling.owner, role: sibling.role, workload: sibling.workload } : pod;
}

function hashOf({ labels, detachment }: PodInfo): string | undefined {
  return labels[names.TEMPLATE_HASH] ?? detachment?.hash;
}

/** It has neither finished nor been told to go. */
export function isLive(pod: PodInfo): boolean {
  return pod.phase !== "Finished" && !isTerminating(pod);
}

export function isHealthy(pod: PodInfo): boolean {
  return pod.ready && !isTerminating(pod);
}

/** A DaemonSet's pod or a static one, which no drain evicts. */
export function isResident({ role }: PodInfo): boolean {
  return role === "DaemonSet" || role === "Mirror";
}

/** Whether a drain has to get this pod off its node. A finished pod runs nothing, so it keeps its logs and stays. */
export function isDrained(pod: PodInfo, drain: PolicySpec["drain"]): boolean {
  if (drain.mode === "Skip" || pod.phase === "Finished" || pod.shape.spareFor !== undefined) return false;
  return !isResident(pod) && !matches(drain.skipPodSelector, pod.labels);
}

/** Why the policy forbids evicting a pod that the drain has to remove. */
export function evictionRefusal(pod: PodInfo, drain: PolicySpec["drain"]): Blocker | undefined {
  const refuse = (cause: Cause, loss: string, field: string): Blocker => ({
    ...because(cause),
    subject: `pod/${keyOf(pod)}`,
    message: `Pod ${keyOf(pod)} ${loss}.`,
    unblockedBy: `Remove the pod, or set drain.${field}: Evict.`,
  });
  if (isTerminating(pod)) return undefined;
  if (pod.role === "Unmanaged" && drain.unmanagedPods === "Block") {
    return refuse("UnmanagedPod", "has no controller, so nothing would recreate it", "unmanagedPods");
  }
  return pod.emptyDir && drain.emptyDirPods === "Block"
    ? refuse("EmptyDirPod", "would lose its emptyDir", "emptyDirPods")
    : undefined;
}
