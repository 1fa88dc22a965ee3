import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { isDetached } from "../../../shared/model/cluster/pod.ts";
import { soloCauseOf } from "../../../shared/model/disruption/surge.ts";
import { parseDuration, SECOND } from "../../../shared/time/duration.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { pdbsOver } from "../../facts/pods.ts";
import type { Draining } from "../record/state.ts";
import { failureOf } from "../surge/replacements.ts";
import type { Situation } from "./floor.ts";
import { remainingTargets, stuckAt } from "./targets.ts";

/** An abort cannot save a pod that is stopping already. So such pods get up to `workloadRules.maxSoak` more. */

/** It is terminating, within its grace period. */
export function isStopping(pod: Pod, now: number): boolean {
  return pod.metadata.deletionTimestamp !== undefined && now < stuckAt(pod);
}

export function evictedAt({ metadata }: Pod): number {
  return Date.parse(metadata.deletionTimestamp ?? "") - (metadata.deletionGracePeriodSeconds ?? 0) * SECOND;
}

/** The pods that are stopping, if nothing else holds the drain up. */
export function slowPodsOf({ policySpec }: Draining, drain: DrainRecord, facts: Facts, now: number): Pod[] {
  const remaining = remainingTargets(facts, drain, policySpec.drain, now);
  const slow = remaining.filter((pod) => isStopping(pod, now));
  const closed = new Set(slow.flatMap((pod) => pdbsOver(pod, facts.pdbs)));
  const isInLine = (pod: Pod): boolean => {
    if (pod.metadata.deletionTimestamp) return slow.includes(pod);
    const { refusal } = facts.evictions.get(pod.metadata.uid) ?? {};
    return !refusal || (refusal.kind === "Pdb" && pdbsOver(pod, facts.pdbs).every((pdb) => closed.has(pdb)));
  };
  return remaining.every(isInLine) ? slow : [];
}

/** What is left to do after the slow pods, such as detaching their volumes, gets `drain.timeout` anew. */
export function withOvertime(limit: number, { drain, policySpec }: Draining): number {
  if (!drain?.slowUntil) return limit;
  const wanted = Date.parse(drain.slowUntil) + parseDuration(policySpec.drain.timeout);
  return Math.max(limit, Math.min(wanted, limit + parseDuration(policySpec.workloadRules.maxSoak)));
}

/** A pod that may come back to this node goes on record and holds it, or every turn would restart that pod in vain. */
export function abortForSlow(slow: readonly Pod[], { scene, setting }: Situation): Abort {
  const { drain, workloadRules } = setting.policy;
  const pods = slow.map(podHealthOf);
  const lone = pods.find((pod) => scene.infoOf(pod) && !isDetached(pod) && soloCauseOf(pod, scene.cluster, setting));
  const info = lone && scene.infoOf(lone);
  const name = keyOf(lone ?? pods[0] ?? { name: "" });
  const message = `Pod ${name} takes longer to stop than drain.timeout (${drain.timeout}) and workloadRules.maxSoak (${workloadRules.maxSoak}) together`;
  return {
    cause: "Workload",
    message: `${message}. Raise either, or have the pod stop sooner.`,
    surge: info && failureOf(info, { failure: "NotReady", message, kind: info.kind }, scene.now),
  };
}
