import { because } from "../api/causes.ts";
import { HOLD } from "../api/names.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";
import { keyOf } from "../kube/objects.ts";
import { groupBy } from "../maps.ts";
import { failsIfEvicted, type JobInfo } from "../model/cluster/job.ts";
import { isResident, isTerminating, type PodInfo } from "../model/cluster/pod.ts";
import { parseDuration } from "../time/duration.ts";
import { isObeyed, type NamespaceInfo, type WorkloadRules } from "./workload-rules.ts";

/** Pods that run to completion, under `drain.waitForJobs`. */

/** Also one that the drain skips, since the reboot would cut that short just the same. */
export function runsToCompletion(pod: PodInfo): boolean {
  return pod.job !== undefined && pod.phase !== "Finished" && !isResident(pod) && !isTerminating(pod);
}

/** The pods that the drain waits for, after the cordon and before it evicts. */
export function awaitedJobs(pods: readonly PodInfo[], policy: PolicySpec): PodInfo[] {
  return parseDuration(policy.drain.waitForJobs) > 0 ? pods.filter(runsToCompletion) : [];
}

/**
 * Until this time the pod is expected to finish while the drain waits. So neither its hold nor whatever would stop its
 * eviction keeps the node from a turn: a busy node always has such a pod.
 */
function expectedToFinishUntil(pod: PodInfo, policy: PolicySpec): number | undefined {
  const span = pod.job && runsToCompletion(pod) ? parseDuration(policy.drain.waitForJobs) : 0;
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

/** A Cluster has both. */
interface JobFacts {
  namespaces: ReadonlyMap<string, NamespaceInfo>;
  jobs: ReadonlyMap<string, JobInfo>;
}

/** A pod that is not to be cut short, when the wait for it ends. `maxDelay` and `--ignore holds` lift that. */
export interface JobHold {
  source: PodInfo;
  /** Such as "it has rota.dev/hold". */
  reason: string;
  fix: string;
}

/** `pods` are all of one node's, since a Job counts every pod that it loses. */
export function jobHoldsOf(
  pods: readonly PodInfo[],
  { namespaces, jobs }: JobFacts,
  policy: PolicySpec,
  now: number,
): JobHold[] {
  const awaited = awaitedJobs(pods, policy);
  const byOwner = groupBy(awaited, ({ owner }) => owner?.uid);
  return awaited.flatMap((source) => {
    const { namespace, name, owner } = source;
    if (!isObeyed(source, namespaces.get(namespace), policy)) return [];
    const annotation = protectionOf(source, now);
    if (annotation) {
      const fix = `Let it finish, or run: kubectl annotate pod -n ${namespace} ${name} ${annotation}-`;
      return { source, reason: `it has ${annotation}`, fix };
    }
    const job = jobs.get(owner?.uid ?? "");
    const lost = byOwner.get(owner?.uid)?.flatMap((pod) => pod.job ?? []) ?? [];
    if (!job || !failsIfEvicted(job, lost)) return [];
    const fix = "Let it finish. A Job whose podFailurePolicy ignores DisruptionTarget can be evicted, and runs again.";
    return { source, reason: `an eviction would fail its Job ${owner?.name} for good`, fix };
  });
}

/** A node's rules, with the holds of the pods that run to completion and have had their time, and of no others. */
export function withJobHolds(
  rules: WorkloadRules,
  pods: readonly PodInfo[],
  cluster: JobFacts,
  policy: PolicySpec,
  now: number,
): WorkloadRules {
  const overdue = jobHoldsOf(pods, cluster, policy, now).filter(
    ({ source }) => source.rules?.[HOLD] === undefined && !isExpectedToFinish(source, policy, now),
  );
  const finishing = pods.filter((pod) => isExpectedToFinish(pod, policy, now));
  return { ...rules, holds: [...withoutHoldsOf(rules, finishing).holds, ...overdue] };
}

/** Why the turn aborts when the wait ends with these pods still running. */
export function interruptionBlockers(
  pods: readonly PodInfo[],
  cluster: JobFacts,
  policy: PolicySpec,
  now: number,
): Blocker[] {
  return jobHoldsOf(pods, cluster, policy, now).map(({ source, reason, fix }) => ({
    ...because("PodHold"),
    subject: `pod/${keyOf(source)}`,
    message: `Pod ${keyOf(source)} is still running after drain.waitForJobs (${policy.drain.waitForJobs}), and ${reason}.`,
    unblockedBy: fix,
  }));
}
