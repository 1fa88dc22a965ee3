import type { Policy } from "../../coordinator/planner/index.ts";
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import { waitForJobsOf } from "../../shared/api/policy.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { ensure } from "../../shared/maps.ts";
import { isExpectedToFinish, runsToCompletion } from "../../shared/rules/jobs.ts";
import { isHealthy, isResident, isTerminating, type PodInfo } from "../../shared/rules/pods.ts";
import { plainText } from "../../shared/text.ts";
import { FROM_FILE } from "../read/policy-file.ts";
import { span } from "../screen.ts";
import { blocksOf } from "./blocks.ts";
import { type Finding, type Impact, REASONS, type Reason, worstFirst } from "./causes.ts";
import { lossOf } from "./losses.ts";
import type { Rollout, Workload } from "./rollout.ts";

export interface Verdict {
  namespace: string;
  kind: string;
  name: string;
  impact: Impact;
  /** A stable name for the cause. */
  reason: Reason;
  cause: string;
  detail: string;
  fix: string;
}

/** The labels that tell one workload's pods or revisions apart. */
const VARYING_LABEL = /hash$|version$|^(statefulset|apps|batch)\.kubernetes\.io\//;

/** Worst first. A DaemonSet's or a static pod goes down with its node by its nature, so it is listed only if it blocks. */
export function judge(pods: Iterable<PodInfo>, rollout: Rollout): Verdict[] {
  return workloadsOf(pods, rollout)
    .flatMap((workload) => {
      const [worst] = findingsOf(workload, rollout).sort(worstFirst);
      return worst ? verdictOf(workload, worst, rollout) : [];
    })
    .sort((a, b) => worstFirst(a, b) || (keyOf(a) < keyOf(b) ? -1 : 1));
}

function workloadsOf(pods: Iterable<PodInfo>, { snapshot }: Rollout): Workload[] {
  const workloads = new Map<string, Workload>();
  for (const pod of [...pods].sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (pod.phase === "Finished" || isTerminating(pod)) continue;
    const { namespace, owner, role } = pod;
    const deployment = snapshot.workloads.apps.deploymentOf(pod);
    const own = owner && role !== "Mirror" ? owner : { kind: "Pod", name: pod.name };
    const { kind, name } = deployment ? { kind: "Deployment", name: deployment.name } : own;
    ensure(workloads, `${namespace} ${kind} ${name}`, () => ({ namespace, kind, name, pods: [] })).pods.push(pod);
  }
  return [...workloads.values()];
}

function findingsOf(workload: Workload, rollout: Rollout): Finding[] {
  const { pods } = workload;
  const findings = pods.flatMap((pod) => {
    const policy = rollout.policyOn(pod.node);
    if (!policy) return [];
    return [
      ...blocksOf(pod, pods, policy, rollout),
      ...(runsToCompletion(pod) ? [jobFinding(pod, policy, rollout)] : []),
    ];
  });
  // No application notices that the coordinator is away.
  if (pods.every((pod) => isResident(pod) || matches({ matchLabels: COORDINATOR_LABELS }, pod.labels))) return findings;
  // An untouched verdict ranks last, so it stands only where there is no other.
  return [...findings, lossOf({ ...workload, pods: pods.filter(({ job }) => !job) }, rollout)];
}

function jobFinding(pod: PodInfo, { spec }: Policy, { now }: Rollout): Finding {
  const detail = `Pod ${pod.name} has run for ${span(pod.job?.startedAt ?? now, now)}.`;
  const place = { detail, node: pod.node, pod: pod.name };
  if (isExpectedToFinish(pod, spec, now)) return { impact: "None", reason: "JobAwaited", ...place };
  return { impact: "Interrupted", reason: waitForJobsOf(spec) > 0 ? "JobTooLong" : "JobEvicted", ...place };
}

function verdictOf({ namespace, kind, name, pods }: Workload, finding: Finding, rollout: Rollout): Verdict {
  const { impact, reason, detail, node = "", pod = "", pdb } = finding;
  const policy = rollout.policyOn(node);
  const selector = Object.entries(pods[0]?.labels ?? {})
    .filter(([key, value]) => !VARYING_LABEL.test(key) && pods.every(({ labels }) => labels[key] === value))
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
  const { cause, fix } = REASONS[reason];
  const inCluster = policy?.uid === FROM_FILE ? undefined : policy?.name;
  const ready = pods.filter(isHealthy).length;
  return {
    ...{ namespace, kind: plainText(kind), name: plainText(name, 253), impact, reason, cause: `${cause}.`, detail },
    fix: fix({ namespace, kind, name, ready, selector, pod, pdb, policy: inCluster }),
  };
}
