import { createHash } from "node:crypto";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import { type ContainerStatus, conditionOf, type Pod } from "../../shared/kube/objects.ts";
import { ensure } from "../../shared/maps.ts";
import { isLive, type PodInfo, podInfoOf, STABLE_RUN } from "../../shared/model/cluster/pod.ts";
import { ROLLOUT_HASH } from "../../shared/model/cluster/workload.ts";
import { plainClause } from "../../shared/text.ts";

export const REVISION_HASH = "controller-revision-hash";
const REVISION_LABELS = [TEMPLATE_HASH, REVISION_HASH, ROLLOUT_HASH];
/** That of `system-cluster-critical`. Only `system-node-critical` is higher. */
const CRITICAL_PRIORITY = 2_000_000_000;
const MAX_COMPLAINT_LENGTH = 300;
/** The kubelet waits this long only after several crashes in a row. */
const LONG_BACK_OFF = 30_000;

/** A pod, on this node or another, with what the soak needs besides. */
export interface PodHealth extends PodInfo {
  /** Changes when its containers restart, and with each flap. */
  incarnation: string;
  /** The same, but a flap leaves it. A pod can show Ready from before a reboot, and clocks cannot tell. */
  run: string;
  /** Its revision's label or, with none, a digest of its images. */
  template: string;
  createdAt: number;
  /** When `ready` last changed or, until its kubelet has reported, when it got its node. */
  since: number;
  /** When the last of its containers started, if all of them run. */
  runningSince?: number;
  isCrashLooping: boolean;
  /** When the last run that failed began. */
  crashedRunAt?: number;
  /** Until then it may be running only between two crashes. */
  loopsUntil?: number;
  /** What the scheduler or a container says of a pod that is not Ready. */
  complaint?: string;
}

/** One decision looks at each of the node's pods many times. */
const healths = new WeakMap<Pod, PodHealth>();

export function podHealthOf(pod: Pod): PodHealth {
  return ensure(healths, pod, () => project(pod));
}

function project(pod: Pod): PodHealth {
  const info = podInfoOf(pod);
  const { uid, ready } = info;
  const { containerStatuses, initContainerStatuses = [] } = pod.status ?? {};
  const runs = containerStatuses?.map(({ containerID, restartCount, state }) => [
    containerID,
    restartCount,
    state?.running?.startedAt,
  ]);
  const changedAt = conditionOf(pod.status, "Ready")?.lastTransitionTime;
  const boundAt = info.node ? conditionOf(pod.status, "PodScheduled")?.lastTransitionTime : undefined;
  const starts = (containerStatuses ?? []).map(({ state }) => Date.parse(state?.running?.startedAt ?? ""));
  const containers = [...initContainerStatuses, ...(containerStatuses ?? [])];
  const stopped = ready ? [] : containers.filter(stopReasonOf);
  const crashing = stopped.find((container) => stopReasonOf(container) === "CrashLoopBackOff");
  const incarnation = digestOf([uid, runs, changedAt]);
  return {
    ...info,
    incarnation,
    run: containerStatuses?.[0]?.containerID ? digestOf([uid, runs]) : incarnation,
    template: templateOf(pod, info),
    createdAt: Date.parse(pod.metadata.creationTimestamp),
    since: Date.parse(changedAt ?? boundAt ?? pod.metadata.creationTimestamp),
    runningSince: Math.max(0, ...starts) || undefined,
    isCrashLooping: crashing !== undefined,
    crashedRunAt: Math.max(0, ...(crashing ? [crashing] : containers).map(crashedRunOf)) || undefined,
    loopsUntil: Math.max(0, ...containers.map(loopEndOf)) || undefined,
    complaint: ready ? undefined : complaintOf(pod, crashing ?? stopped[0]),
  };
}

/** False for a pod that is on its way out, or that is meant to end. */
export function isLasting(pod: PodInfo): boolean {
  return isLive(pod) && !pod.job;
}

export function isCritical({ shape }: PodInfo): boolean {
  return shape.priority >= CRITICAL_PRIORITY;
}

/** Only those that last. */
export function podHealthsOf(pods: Iterable<Pod>): PodHealth[] {
  return [...pods].map(podHealthOf).filter(isLasting);
}

export function incarnationsOf(pods: Iterable<Pod>): string[] {
  return podHealthsOf(pods).map(({ run }) => run);
}

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 11);
}

function templateOf({ spec }: Pod, { labels, detachment }: PodInfo): string {
  const revision = REVISION_LABELS.map((key) => labels[key]).find(Boolean) ?? detachment?.hash;
  return revision ?? digestOf(spec.containers?.map(({ image }) => image) ?? []);
}

/** A container that could not be started at all reports the epoch as its start. */
function crashedRunOf({ lastState }: ContainerStatus): number {
  const { exitCode, startedAt = "", finishedAt = "" } = lastState?.terminated ?? {};
  return (exitCode !== 0 && (Date.parse(startedAt) || Date.parse(finishedAt))) || 0;
}

/** A container that has just come out of a back-off has recovered once it has well outlived its last run. */
function loopEndOf({ state, lastState }: ContainerStatus): number {
  const { startedAt = "", finishedAt = "" } = lastState?.terminated ?? {};
  const restartedAt = Date.parse(state?.running?.startedAt ?? "");
  const [lastRun, backOff] = [Date.parse(finishedAt) - Date.parse(startedAt), restartedAt - Date.parse(finishedAt)];
  return backOff >= LONG_BACK_OFF && lastRun < STABLE_RUN ? restartedAt + 2 * lastRun + LONG_BACK_OFF : 0;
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
