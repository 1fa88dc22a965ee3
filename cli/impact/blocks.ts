import {
  type DrainChecks,
  type Obstacle,
  type Policy,
  type Snapshot,
  standingOf,
} from "../../coordinator/planner/index.ts";
import { isClosed } from "../../shared/model/cluster/pdb.ts";
import { evictionRefusal, isDrained, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { isExpectedToFinish, jobHoldsOf, runsToCompletion } from "../../shared/rules/jobs.ts";
import { workloadBlockers, workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Finding, ImpactReason } from "./causes.ts";

/** The cluster before any turn. */
export interface Outset {
  snapshot: Snapshot;
  drains: DrainChecks;
  /** The keys of the workloads that a quota allows no further pod. */
  atQuota: ReadonlySet<string>;
  now: number;
}

type Block = Omit<Finding, "impact">;

/** Why a pod would keep its node from a reboot, by the planner's own checks. */
export function blocksOf(pod: PodInfo, siblings: readonly PodInfo[], policy: Policy, outset: Outset): Finding[] {
  const isHeard = parseDuration(policy.spec.workloadRules.maxDelay) > 0;
  const found = [...drainBlocks(pod, siblings, policy, outset), ...(isHeard ? ruleBlocks(pod, policy, outset) : [])];
  return found.map((block) => ({ impact: "Blocks", node: pod.node, pod: pod.name, ...block }));
}

function drainBlocks(pod: PodInfo, siblings: readonly PodInfo[], { spec }: Policy, outset: Outset): Block[] {
  if (!isDrained(pod, spec.drain) || isExpectedToFinish(pod, spec, outset.now)) return [];
  const refusal = evictionRefusal(pod, spec.drain);
  if (refusal)
    return [{ reason: refusal.cause === "UnmanagedPod" ? "UnmanagedPod" : "EmptyDirPod", detail: refusal.message }];
  if (spec.drain.timeoutPolicy === "Continue") return [];
  // The drain tries a PDB that has opted out, but no operator is there to open it.
  const isOptedOut = outset.snapshot.cluster.over(pod).some((each) => standingOf(each) === "opted out");
  return outset.drains.obstacles(pod, spec).flatMap(({ obstacle, blocker }) => {
    const [pdb] = obstacle.pdbs;
    if (!pdb || !(blocker || (isOptedOut && isClosed(pdb)))) return [];
    const reason = reasonOf(obstacle);
    const sick = reason === "PdbClosed" ? siblings.find(({ ready }) => !ready) : undefined;
    const detail = `PDB ${obstacle.pdbs.map(({ name }) => name).join(" and ")} keeps node ${pod.node} waiting.`;
    return { reason, detail, pdb: pdb.name, pod: (sick ?? pod).name };
  });
}

function reasonOf({ pdbs, pdbClass }: Obstacle): ImpactReason {
  if (pdbs.length > 1) return "PdbOverlap";
  if (pdbs.some(({ uncountable, expected }) => uncountable || expected === 0)) return "PdbCannotCount";
  const isWhole = pdbs.every(({ healthy, expected }) => healthy >= expected);
  // Where its owner's template or scale could not be read there is no class, and the status has to do.
  return pdbClass === "Misconfigured" || (!pdbClass && isWhole) ? "PdbCannotOpen" : "PdbClosed";
}

function ruleBlocks(pod: PodInfo, { spec, schedule }: Policy, { snapshot: { cluster }, now }: Outset): Block[] {
  const lifted = isExpectedToFinish(pod, spec, now) ? (["holds"] as const) : [];
  const blockers = workloadBlockers(workloadRulesOf([pod], cluster.namespaces, spec), schedule.windows, lifted, now);
  // However young it is: nothing says that it will have finished when the drain's wait ends.
  const jobHolds = runsToCompletion(pod) ? jobHoldsOf(cluster.on(pod.node).pods, cluster, spec, now) : [];
  const hold = runsToCompletion(pod) ? "JobHold" : "PodHold";
  return [
    ...jobHolds.flatMap<Block>(({ source, reason, fix }) =>
      source.uid === pod.uid ? { reason: "JobHold", detail: `Pod ${pod.name} holds its node: ${reason}.`, fix } : [],
    ),
    // A window that will open only delays the node.
    ...blockers.flatMap<Block>(({ cause, message, until }) =>
      until ? [] : { reason: cause === "PodHold" ? hold : "BadAnnotation", detail: message },
    ),
  ];
}
