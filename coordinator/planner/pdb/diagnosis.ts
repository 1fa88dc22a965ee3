import type { PdbClass, PolicySpec } from "../../../shared/api/policy.ts";
import { ensure } from "../../../shared/maps.ts";
import type { Coverage } from "../../../shared/model/cluster/cluster.ts";
import { isClosed, type PdbInfo } from "../../../shared/model/cluster/pdb.ts";
import { hasBuiltInScale, isTerminating, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { WorkloadInfo } from "../../../shared/model/cluster/workload.ts";
import { wantsEveryReplica } from "../../../shared/model/disruption/surge.ts";
import { listOf } from "../../../shared/text.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { type Standing, standingOf } from "./exemption.ts";
import type { SurgeLookup } from "./surging.ts";

type ReaperSettings = PolicySpec["pdbReaper"];

export interface Circumstances {
  reaper: ReaperSettings;
  now: number;
  /** By PDB, when the earliest running turn that has pods under it was granted. */
  turnsSince: ReadonlyMap<string, number>;
  surger: SurgeLookup;
  /** A PDB is diagnosed once in a pass, however many nodes its pods are on. */
  diagnoses: Map<Coverage, PdbClass[]>;
  standings: Map<Coverage, Standing>;
}

export function circumstancesOf(
  reaper: ReaperSettings,
  now: number,
  turnsSince: ReadonlyMap<string, number>,
  surger: SurgeLookup = () => undefined,
): Circumstances {
  return { reaper, now, turnsSince, surger, diagnoses: new Map(), standings: new Map() };
}

export function standingIn(circumstances: Circumstances, coverage: Coverage): Standing {
  return ensure(circumstances.standings, coverage, () => standingOf(coverage));
}

/** Why a PDB will not open by waiting. Empty if it is open, or merely closed for the moment. */
export function classesOf(coverage: Coverage, circumstances: Circumstances): PdbClass[] {
  return ensure(circumstances.diagnoses, coverage, () => diagnose(coverage, circumstances));
}

/** Whether the PDB wants every replica of the pod's Deployment, and the drain can add one more. That is no fault. */
export function opensBySurge(pod: PodInfo, { pdb }: Coverage, { surger }: Circumstances): boolean {
  const deployment = pdb.spec.minAvailable === undefined || pdb.uncountable ? undefined : surger(pod);
  return (
    deployment !== undefined &&
    wantsEveryReplica(pdb.spec, deployment) &&
    pdb.desiredHealthy <= wantedUnder(pdb, deployment)
  );
}

/** A count above this asks for more pods than there will ever be. The PDB may cover other workloads too. */
function wantedUnder({ expected }: PdbInfo, { replicas = 0 }: WorkloadInfo): number {
  return Math.max(expected, replicas);
}

/** As `classesOf`, for one pod's drain. */
export function classesFor(pod: PodInfo, coverage: Coverage, circumstances: Circumstances): PdbClass[] {
  const classes = classesOf(coverage, circumstances);
  const isSound = classes.includes("Misconfigured") && opensBySurge(pod, coverage, circumstances);
  return isSound ? classes.filter((pdbClass) => pdbClass !== "Misconfigured") : classes;
}

function diagnose(coverage: Coverage, { reaper, now, turnsSince }: Circumstances): PdbClass[] {
  const { pdb } = coverage;
  if (!pdb.current || !isClosed(pdb) || coverage.pods.size === 0) return [];
  // What fell ill since a turn began may be that turn's doing.
  const turnSince = turnsSince.get(pdb.key) ?? Number.POSITIVE_INFINITY;
  const ailing = [...coverage.pods].filter((pod) => !isTerminating(pod) && (pod.unreadySince ?? turnSince) < turnSince);
  // A pod's times are cut to the second, and a turn can evict within the second of its grant.
  const longAgo = Math.min(now - parseDuration(reaper.unreadyAfter), turnSince - 1000);
  const isLooping = ({ crashRestarts = -1 }: PodInfo): boolean => crashRestarts >= reaper.crashLoopRestarts;
  const classes: PdbClass[] = [];
  if (isMisconfigured(coverage)) classes.push("Misconfigured");
  if (ailing.some(isLooping)) classes.push("CrashLoop");
  if (ailing.some((pod) => !isLooping(pod) && (pod.unreadySince ?? now) <= longAgo)) classes.push("Unready");
  return classes;
}

function isMisconfigured(coverage: Coverage): boolean {
  const { pdb, pods, wantedPods } = coverage;
  if (needsWantedPods(pdb, pods.size)) return wantedPods !== undefined && pdb.desiredHealthy >= wantedPods;
  // The count also fails for a moment while a ReplicaSet that has been deleted still has pods.
  if (pdb.uncountable) return [...pods].some((pod) => !isTerminating(pod) && !hasBuiltInScale(pod));
  // Pods without a controller are never expected. Others may just not have been counted yet.
  if (pdb.expected === 0) return [...pods].every(({ role }) => role === "Unmanaged");
  return pdb.desiredHealthy >= pdb.expected;
}

/**
 * Under a whole-number `minAvailable` the status counts the pods that exist, so a missing one makes a sound PDB look
 * bad, and a finished one a bad PDB look sound.
 */
export function needsWantedPods({ spec, expected, desiredHealthy }: PdbInfo, unfinished: number = expected): boolean {
  return typeof spec.minAvailable === "number" && expected > 0 && desiredHealthy >= Math.min(expected, unfinished);
}

export interface Explanation {
  problem: string;
  fix: string;
}

/** Letting unhealthy pods go does nothing for the eviction of a healthy one. */
export function explain(pdbClass: PdbClass, pdbs: readonly PdbInfo[], forHealthyPod = false): Explanation {
  const keys = listOf(pdbs.map(({ key }) => key).sort(), 5);
  const letThemGo =
    forHealthyPod || pdbs.some(({ spec }) => spec.unhealthyPodEvictionPolicy === "AlwaysAllow")
      ? "Repair the pods."
      : "Repair the pods, or set unhealthyPodEvictionPolicy: AlwaysAllow on the PDB.";
  switch (pdbClass) {
    case "Misconfigured":
      return {
        problem: `PDB ${keys} allows no disruption even with every pod healthy`,
        fix: pdbs.some(({ uncountable, expected }) => uncountable || expected === 0)
          ? "Its pods' owner has no scale, so give it a whole-number minAvailable below the number of pods."
          : "Add replicas, lower its minAvailable, or set maxUnavailable: 1.",
      };
    case "CrashLoop":
      return { problem: `PDB ${keys} is closed because its pods crash-loop`, fix: letThemGo };
    case "Unready":
      return { problem: `PDB ${keys} is closed because its pods have long been unready`, fix: letThemGo };
    case "Overlapping":
      return {
        problem: `PDBs ${keys} select the same pod, which the API then refuses to evict`,
        fix: "Change their selectors so that each pod has one PDB.",
      };
  }
}
