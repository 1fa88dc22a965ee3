import { because } from "../api/causes.ts";
import { HOLD } from "../api/names.ts";
import { type PolicySpec, waitForJobsOf } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";
import { keyOf } from "../kube/objects.ts";
import { isResident, isTerminating, type PodInfo } from "./pods.ts";
import { isObeyed, type NamespaceInfo, type WorkloadRules } from "./workload-rules.ts";

/** Pods that run to completion, under `drain.waitForJobs`. */

/** Also one that the drain skips, since the reboot would cut that short just the same. */
export function runsToCompletion(pod: PodInfo): boolean {
  return pod.job !== undefined && pod.phase !== "Finished" && !isResident(pod) && !isTerminating(pod);
}

/** The pods that the drain waits for, after the cordon and before it evicts. */
export function awaitedJobs(pods: readonly PodInfo[], policy: PolicySpec): PodInfo[] {
  return waitForJobsOf(policy) > 0 ? pods.filter(runsToCompletion) : [];
}

/**
 * Until this time the pod is expected to finish while the drain waits. So neither its hold nor whatever would stop its
 * eviction keeps the node from a turn: a busy node always has such a pod.
 */
function expectedToFinishUntil(pod: PodInfo, policy: PolicySpec): number | undefined {
  const span = pod.job && runsToCompletion(pod) ? waitForJobsOf(policy) : 0;
  return pod.job && span > 0 ? pod.job.startedAt + span : undefined;
}

export function isExpectedToFinish(pod: PodInfo, policy: PolicySpec, now: number): boolean {
  return now <= (expectedToFinishUntil(pod, policy) ?? Number.NEGATIVE_INFINITY);
}

export function withoutHoldsOf(rules: WorkloadRules, pods: readonly PodInfo[]): WorkloadRules {
  return { ...rules, holds: rules.holds.filter(({ source }) => !pods.some(({ uid }) => uid === source.uid)) };
}

/** The annotation by which a pod that runs to completion asks not to be cut short. */
export function protectionOf({ rules, job }: PodInfo, now: number): string | undefined {
  if (rules?.[HOLD] !== undefined) return HOLD;
  return job?.plea && now < (job.plea.until ?? Number.POSITIVE_INFINITY) ? job.plea.annotation : undefined;
}

/** Why the turn aborts when the wait ends with these pods still running. `maxDelay` and `--ignore holds` lift it. */
export function interruptionBlockers(
  pods: readonly PodInfo[],
  namespaces: ReadonlyMap<string, NamespaceInfo>,
  policy: PolicySpec,
  now: number,
): Blocker[] {
  return awaitedJobs(pods, policy).flatMap((pod) => {
    const annotation = protectionOf(pod, now);
    if (!annotation || !isObeyed(pod, namespaces.get(pod.namespace), policy)) return [];
    return {
      ...because("PodHold"),
      subject: `pod/${keyOf(pod)}`,
      message: `Pod ${keyOf(pod)} is still running after drain.waitForJobs (${policy.drain.waitForJobs}), and has ${annotation}.`,
      unblockedBy: `Let it finish, or run: kubectl annotate pod -n ${pod.namespace} ${pod.name} ${annotation}-`,
    };
  });
}
