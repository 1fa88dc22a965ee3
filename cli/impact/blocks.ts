import { isClosed, type Obstacle, type Policy, standingOf } from "../../coordinator/planner/index.ts";
import { waitForJobsOf } from "../../shared/api/policy.ts";
import { interruptionBlockers, isExpectedToFinish, runsToCompletion } from "../../shared/rules/jobs.ts";
import { describeShort } from "../../shared/rules/members.ts";
import { evictionRefusal, isDrained, type PodInfo } from "../../shared/rules/pods.ts";
import { workloadBlockers, workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Finding, Reason } from "./causes.ts";
import type { Rollout } from "./rollout.ts";

type Block = Omit<Finding, "impact">;

/** Why a pod would keep its node from a reboot, by the planner's own checks. */
export function blocksOf(pod: PodInfo, siblings: readonly PodInfo[], policy: Policy, rollout: Rollout): Finding[] {
  const isHeard = parseDuration(policy.spec.workloadRules.maxDelay) > 0;
  const found = [
    ...drainBlocks(pod, siblings, policy, rollout),
    ...(isHeard ? [...ruleBlocks(pod, policy, rollout), ...memberBlocks(pod, policy, rollout)] : []),
  ];
  return found.map((block) => ({ impact: "Blocks", node: pod.node, pod: pod.name, ...block }));
}

function drainBlocks(pod: PodInfo, siblings: readonly PodInfo[], { spec }: Policy, rollout: Rollout): Block[] {
  if (!isDrained(pod, spec.drain) || isExpectedToFinish(pod, spec, rollout.now)) return [];
  const refusal = evictionRefusal(pod, spec.drain);
  if (refusal)
    return [{ reason: refusal.cause === "UnmanagedPod" ? "UnmanagedPod" : "EmptyDirPod", detail: refusal.message }];
  if (spec.drain.timeoutPolicy === "Continue") return [];
  // The drain tries a PDB that has opted out, but no operator is there to open it.
  const isOptedOut = rollout.snapshot.workloads.over(pod).some((each) => standingOf(each) === "opted out");
  return rollout.drains.obstacles(pod, spec).flatMap(({ obstacle, blocker }) => {
    const [pdb] = obstacle.pdbs;
    if (!pdb || !(blocker || (isOptedOut && isClosed(pdb)))) return [];
    const reason = reasonOf(obstacle);
    const sick = reason === "PdbClosed" ? siblings.find(({ ready }) => !ready) : undefined;
    const detail = `PDB ${obstacle.pdbs.map(({ name }) => name).join(" and ")} keeps node ${pod.node} waiting.`;
    return { reason, detail, pdb: pdb.name, pod: (sick ?? pod).name };
  });
}

function reasonOf({ pdbs, pdbClass }: Obstacle): Reason {
  if (pdbs.length > 1) return "PdbOverlap";
  if (pdbs.some(({ uncountable, expected }) => uncountable || expected === 0)) return "PdbCannotCount";
  const isWhole = pdbs.every(({ healthy, expected }) => healthy >= expected);
  // Where its owner's template or scale could not be read there is no class, and the status has to do.
  return pdbClass === "Misconfigured" || (!pdbClass && isWhole) ? "PdbCannotOpen" : "PdbClosed";
}

function ruleBlocks(pod: PodInfo, { spec, schedule }: Policy, { snapshot, now }: Rollout): Block[] {
  const { namespaces } = snapshot.workloads;
  const isFinishing = isExpectedToFinish(pod, spec, now);
  const blockers = [
    ...workloadBlockers(workloadRulesOf([pod], namespaces, spec), schedule.windows, isFinishing ? ["holds"] : [], now),
    ...(isFinishing || waitForJobsOf(spec) === 0 ? [] : interruptionBlockers([pod], namespaces, spec, now)),
  ];
  const hold = runsToCompletion(pod) ? "JobHold" : "PodHold";
  // A window that will open only delays the node.
  return blockers.flatMap(({ cause, message, until }) =>
    until ? [] : { reason: cause === "PodHold" ? hold : "BadAnnotation", detail: message },
  );
}

function memberBlocks(pod: PodInfo, policy: Policy, { members }: Rollout): Block[] {
  return (pod.owner?.kind === "StatefulSet" ? members.shortages(pod.node, policy) : [])
    .filter(({ taken, short }) => taken.includes(pod) && !short.some(({ passing }) => passing))
    .map((shortage) => ({
      reason: "MemberDown",
      detail: `Node ${pod.node} waits, because ${describeShort(shortage)}.`,
      pod: shortage.short[0]?.name,
    }));
}
