import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import { controllerOf, keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { tolerates } from "../../../shared/kube/selectors.ts";
import { isDrained } from "../../../shared/model/cluster/pod.ts";
import { CORDON_TAINT } from "../../../shared/model/cluster/pod-traits.ts";
import { listOf } from "../../../shared/text.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import type { ClockSteps } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";

/** Which pods a drain removes, and when it stops waiting for one. */

type DrainPolicy = PolicySpec["drain"];

/** The scheduler may bind a pod or two before it sees the cordon. An owner that sends more names the node itself. */
const MOST_LATECOMERS = 2;
const STUCK_AFTER = 1_500;

/** Pods to evict that the record does not list yet. One that would only come back is left, or the drain would never end. */
export function newTargets(pods: readonly Pod[], record: DrainRecord | undefined, drain: DrainPolicy): Pod[] {
  const drained = pods.filter((pod) => isDrained(podHealthOf(pod), drain));
  if (!record) return drained;
  return drained.filter((pod) => {
    if (record.targets.some(({ uid }) => uid === pod.metadata.uid)) return false;
    const owner = controllerOf(pod)?.uid;
    const siblings = record.targets.filter((target) =>
      owner ? target.owner === owner : target.name === keyOf(pod.metadata),
    );
    if (tolerates(pod.spec.tolerations, CORDON_TAINT)) return siblings.length === 0;
    return siblings.filter(({ late }) => late).length < MOST_LATECOMERS;
  });
}

export function drainTargetOf(pod: Pod, late: boolean): DrainRecord["targets"][number] {
  return { uid: pod.metadata.uid, name: keyOf(pod.metadata), owner: controllerOf(pod)?.uid, late: late || undefined };
}

/** When a pod that only finalizers keep stops holding the drain up. Rota never removes another's finalizer. */
export function abandonedAt({ metadata }: Pod, { forceDeleteAfter }: DrainPolicy, steps: ClockSteps): number {
  if (forceDeleteAfter === undefined || metadata.deletionGracePeriodSeconds !== 0) return NEVER;
  // The API server's stamp may be from before a step of the clock or after it, so the later reading counts.
  const deletedAt = Date.parse(metadata.deletionTimestamp ?? "") + Math.max(steps.total, 0);
  return deletedAt + parseDuration(forceDeleteAfter);
}

/** By UID, for a StatefulSet reuses the name. A target that finishes while terminating may still hold its volumes. */
export function remainingTargets(
  { pods, clockSteps }: Pick<Facts, "pods" | "clockSteps">,
  record: DrainRecord,
  drain: DrainPolicy,
  now: number,
): Pod[] {
  const uids = new Set(record.targets.map(({ uid }) => uid));
  return pods.filter((pod) => {
    const hasFinishedByItself = podHealthOf(pod).phase === "Finished" && !pod.metadata.deletionTimestamp;
    return uids.has(pod.metadata.uid) && !hasFinishedByItself && now < abandonedAt(pod, drain, clockSteps);
  });
}

/** A pod that goes as it should is also past its grace period for a moment. */
export function stuckAt({ metadata }: Pod): number {
  return metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) + STUCK_AFTER : NEVER;
}

export function describeStuck(pod: Pod, { forceDeleteAfter }: DrainPolicy): string {
  const { finalizers = [] } = pod.metadata;
  const cause = finalizers.length > 0 ? `, with the finalizers ${listOf(finalizers, 5)}` : "";
  const fix = forceDeleteAfter === undefined ? " Find out why, or set drain.forceDeleteAfter." : "";
  return `Pod ${keyOf(pod.metadata)} is stuck Terminating${cause}.${fix}`;
}
