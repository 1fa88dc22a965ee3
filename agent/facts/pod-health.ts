import { createHash } from "node:crypto";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import { type ContainerStatus, conditionOf, type OwnerReference, type Pod } from "../../shared/kube/objects.ts";
import { isDetached, type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";
import { plainClause } from "../../shared/text.ts";

export const REVISION_HASH = "controller-revision-hash";
const REVISION_LABELS = [TEMPLATE_HASH, REVISION_HASH, "rollouts-pod-template-hash"];
const CRASHES = ["CrashLoopBackOff", "RunContainerError", "CreateContainerError", "StartError", "Error", "OOMKilled"];
const MAX_COMPLAINT_LENGTH = 300;

/** What the soak needs to know of a pod, on this node or another. */
export interface PodHealth {
  namespace: string;
  name: string;
  uid: string;
  /** Empty while it is not scheduled. */
  node: string;
  owner?: OwnerReference;
  role: PodInfo["role"];
  ready: boolean;
  /** Changes when its containers restart. A pod can show Ready from before a reboot, and clocks cannot tell. */
  incarnation: string;
  /** Its revision's label or, with none, a digest of its images. */
  template: string;
  isDetached: boolean;
  createdAt: number;
  /** When `ready` last changed. */
  since: number;
  /** When the last of its containers started, if all of them run. */
  runningSince?: number;
  isCrashing: boolean;
  /** What the scheduler or a container says of a pod that is not Ready. */
  complaint?: string;
}

/** Undefined for a pod that is on its way out, or that is meant to end. */
export function podHealthOf(pod: Pod): PodHealth | undefined {
  const info = podInfoOf(pod);
  const { namespace, name, uid, node, owner, role, ready, phase, graceEndsAt } = info;
  if (phase === "Finished" || graceEndsAt !== undefined || (pod.spec.restartPolicy ?? "Always") !== "Always")
    return undefined;
  const { containerStatuses, initContainerStatuses = [] } = pod.status ?? {};
  const runs = containerStatuses?.map(({ containerID, restartCount, state }) => [
    containerID,
    restartCount,
    state?.running?.startedAt,
  ]);
  const changedAt = conditionOf(pod.status, "Ready")?.lastTransitionTime;
  const starts = (containerStatuses ?? []).map(({ state }) => Date.parse(state?.running?.startedAt ?? ""));
  const stopped = ready ? [] : [...initContainerStatuses, ...(containerStatuses ?? [])].filter(stopReasonOf);
  const crashing = stopped.find((container) => CRASHES.includes(stopReasonOf(container) ?? ""));
  return {
    namespace,
    name,
    uid,
    node,
    owner,
    role,
    ready,
    incarnation: digestOf([uid, runs, changedAt]),
    template: templateOf(pod, info),
    isDetached: isDetached(info),
    createdAt: Date.parse(pod.metadata.creationTimestamp),
    since: Date.parse(changedAt ?? pod.metadata.creationTimestamp),
    runningSince: Math.max(0, ...starts) || undefined,
    isCrashing: crashing !== undefined,
    complaint: ready ? undefined : complaintOf(pod, crashing ?? stopped[0]),
  };
}

export function podHealthsOf(pods: Iterable<Pod>): PodHealth[] {
  return [...pods].flatMap((pod) => podHealthOf(pod) ?? []);
}

export function incarnationsOf(pods: Iterable<Pod>): string[] {
  return podHealthsOf(pods).map(({ incarnation }) => incarnation);
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 11);
}

function templateOf({ spec }: Pod, { labels, detachment }: PodInfo): string {
  const revision = REVISION_LABELS.map((key) => labels[key]).find(Boolean) ?? detachment?.hash;
  return revision ?? digestOf(spec.containers?.map(({ image }) => image) ?? []);
}

function stopReasonOf({ state }: ContainerStatus): string | undefined {
  const reason = (state?.waiting ?? state?.terminated)?.reason;
  return reason === "Completed" || reason === "PodInitializing" ? undefined : reason;
}

function complaintOf({ spec, status }: Pod, container: ContainerStatus | undefined): string | undefined {
  const { message } = container?.state?.waiting ?? container?.state?.terminated ?? {};
  const text = container
    ? `container ${container.name} is in ${stopReasonOf(container)}${message ? ` (${message})` : ""}`
    : conditionOf(status, spec.nodeName ? "Ready" : "PodScheduled")?.message;
  return text && plainClause(text, MAX_COMPLAINT_LENGTH);
}
