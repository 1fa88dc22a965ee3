import type { Allowance } from "../../api/slot.ts";
import { ensure } from "../../maps.ts";
import { NEVER } from "../../time/alarm.ts";
import { SECOND } from "../../time/duration.ts";
import type { Coverage, PodGroup } from "../cluster/cluster.ts";
import { isClosed } from "../cluster/pdb.ts";
import { isDetached, isHealthy, isLive, type PodInfo } from "../cluster/pod.ts";
import { isBuiltIn, isStandby, isWantedBy, type WorkloadInfo } from "../cluster/workload.ts";
import { type RunningTurn, tagOf } from "./running-turn.ts";
import { wantsEveryReplica } from "./surge.ts";

/** How the pods of a workload, or those under a PDB, stand beside other nodes' turns. */
export interface Census {
  wanted: number;
  /** The pods that are available, whatever the turns are about to do. */
  available: number;
  /** Those that can be counted on. */
  standing: number;
  /** What `standing` will be, once the turns that are moving have ended and `minReadySeconds` has passed. */
  atRest: number;
  /** The pods that show Ready, which is all that the API server goes by. */
  ready: number;
  /** Ready, and not yet for `minReadySeconds`. */
  warming: PodInfo[];
  /** Down, and through no turn's doing. */
  down: PodInfo[];
  /** Gone for a turn that is stalled or in maintenance. */
  stuck: PodInfo[];
  /** Wanted, not there, and not evicted by a turn that is moving. */
  missing: number;
  /** The other nodes' turns that have, or had, one of its pods. */
  turns: Set<RunningTurn>;
  /** By turn, its pods that serve on a node that is about to drain. */
  exposed: Map<RunningTurn, number>;
  /** When time alone changes this. */
  changesAt: number;
}

/** What a census is taken in. */
export interface Surroundings {
  now: number;
  /** By node. */
  turns: ReadonlyMap<string, RunningTurn>;
  /** The turns that drain pods of this workload. */
  drainersOf(workload: string | undefined): readonly RunningTurn[];
  /** The turns whose drain was to remove an earlier pod of this name. */
  moversOf(member: PodInfo): readonly RunningTurn[];
  /** A pod on a Node that is gone or NotReady goes on showing Ready for a while. */
  isDown(node: string): boolean;
  infoOf(pod: PodInfo): WorkloadInfo | undefined;
}

/** When the pod counts as available, if it stays Ready. */
export function availableAt(pod: PodInfo, workload: WorkloadInfo | undefined): number {
  if (!isHealthy(pod)) return NEVER;
  return workload?.minReadySeconds ? (pod.readySince ?? 0) + workload.minReadySeconds * SECOND : 0;
}

export function censusOf(group: PodGroup, pods: Iterable<PodInfo>, around: Surroundings): Census {
  const census: Census = {
    wanted: 0,
    available: 0,
    standing: 0,
    atRest: 0,
    ready: 0,
    warming: [],
    down: [],
    stuck: [],
    missing: 0,
    turns: new Set(),
    exposed: new Map(),
    changesAt: NEVER,
  };
  const workloads = new Set<string | undefined>("pdb" in group ? [] : [group.key]);
  const detached: PodInfo[] = [];
  let present = 0;
  for (const pod of pods) {
    const info = around.infoOf(pod);
    workloads.add(pod.workload);
    if (!isLive(pod) || (info && !isWantedBy(info, pod))) continue;
    if (isStandby(info, pod) && !("pdb" in group)) continue;
    if (!isDetached(pod)) present++;
    if (count(census, pod, info, around) && isDetached(pod)) detached.push(pod);
  }

  census.wanted =
    "pdb" in group ? Math.max(group.pdb.expected - detached.length, present) : (group.info?.replicas ?? 0);
  const absent = Math.max(0, census.wanted - present - detached.length);
  let evicted = 0;
  for (const workload of workloads) {
    for (const turn of around.drainersOf(workload)) {
      // A maintenance may last for weeks, and no longer touches a workload whose pods are all back.
      if (absent > 0 || turn.catchUp === undefined || turn.stage !== "Away") census.turns.add(turn);
      if (!turn.isStuck) evicted += turn.drained.get(workload ?? "")?.pods.size ?? 0;
    }
  }
  // A turn that has evicted only unready pods shows nowhere else, and may be why the PDB is closed.
  if ("pdb" in group && isClosed(group.pdb) && census.turns.size === 0 && !isClosedAtRest(group, census, around))
    for (const turn of around.turns.values()) if (turn.pdbs?.includes(group.pdb.key)) census.turns.add(turn);
  census.missing = Math.max(0, absent - evicted);
  const surplus = "pdb" in group ? 0 : surplusOf(census, detached);
  census.available -= surplus;
  census.standing -= surplus;
  census.atRest += absent - census.missing - surplus;
  for (const [turn, count] of census.exposed) {
    const claim = Math.min(count, allowanceOf(turn, group));
    census.standing -= claim;
    if (turn.isStuck) census.atRest -= claim;
  }
  return census;
}

/** Whether it has all its pods and wants them all, which is no turn's doing. A surge opens it. */
function isClosedAtRest({ pdb, pods }: Coverage, { available, wanted }: Census, { infoOf }: Surroundings): boolean {
  if (pdb.exemption || available < Math.max(wanted, pdb.desiredHealthy)) return false;
  return [...pods].map(infoOf).every((it) => it && isBuiltIn(it, "Deployment") && wantsEveryReplica(pdb.spec, it));
}

/** Adds one pod to the census, and tells whether it is available. */
function count(census: Census, pod: PodInfo, info: WorkloadInfo | undefined, around: Surroundings): boolean {
  const host = around.turns.get(pod.node);
  const from = around.isDown(pod.node) ? NEVER : availableAt(pod, info);
  const isAvailable = from <= around.now;
  if (pod.ready) census.ready++;
  if (isAvailable) census.available++;
  if (host) census.turns.add(host);

  const holder = host && keepsOnNode(host, pod, info) ? host : moverOf(census, pod, info, around);
  if (holder) census.turns.add(holder);
  if (holder?.isStuck) census.stuck.push(pod);
  else if (!holder && from === NEVER) census.down.push(pod);
  else census.atRest++;
  if (holder || from === NEVER) return isAvailable;

  if (isAvailable) {
    census.standing++;
    if (host?.stage === "Leaving") census.exposed.set(host, ensure(census.exposed, host, () => 0) + 1);
  } else {
    census.warming.push(pod);
    census.changesAt = Math.min(census.changesAt, from);
  }
  return isAvailable;
}

/** Whether a pod on the turn's own node counts as gone. Before the reboot, most count by the turn's allowance instead. */
function keepsOnNode({ stage, backSince, terms }: RunningTurn, pod: PodInfo, info: WorkloadInfo | undefined): boolean {
  if (stage === "Away") return true;
  if (stage === "Leaving") return pod.ready && (info?.members !== undefined || !terms);
  return stage === "Back" && (info?.members !== undefined || (pod.readySince ?? 0) < backSince);
}

/** The turn whose eviction this pod is the result of, for as long as it counts as gone. */
function moverOf(
  census: Census,
  pod: PodInfo,
  info: WorkloadInfo | undefined,
  { drainersOf, moversOf, now }: Surroundings,
): RunningTurn | undefined {
  if (!info?.members) return drainersOf(pod.workload).find((turn) => (pod.unreadySince ?? -1) >= turn.startedAt);
  return moversOf(pod).find((turn) => {
    // One that was not Ready before and still is not is simply down, whoever has moved it.
    if (!pod.ready && !turn.drained.get(pod.workload ?? "")?.pods.has(pod.name)) return false;
    // Ready is not caught up, so a member is back only once the turn that moved it has soaked.
    const caughtUpAt = (pod.readySince ?? NEVER) + (turn.catchUp ?? NEVER);
    if (caughtUpAt > now) census.changesAt = Math.min(census.changesAt, caughtUpAt);
    return caughtUpAt > now;
  });
}

/** The available pods that a rollout, scaling down or the end of a surge is about to remove. */
function surplusOf({ available, wanted }: Census, detached: readonly PodInfo[]): number {
  const beforeSurges = Math.max(0, ...detached.map(({ detachment }) => detachment?.serving ?? wanted));
  return Math.max(0, available - Math.min(wanted, Math.max(available - detached.length, beforeSurges)));
}

/** Of the pods that are down, how many the workload does not lack, such as those that a stuck rollout has added. */
export function extrasOf({ wanted, atRest, down, stuck, missing }: Census): number {
  return Math.min(down.length, Math.max(0, atRest + down.length + stuck.length + missing - wanted));
}

/** How many of the group's pods the turn may have gone at once. */
export function allowanceOf(turn: RunningTurn, group: PodGroup): number {
  return grantedTo(turn, group)?.pods ?? 1;
}

/**
 * Undefined, which means one, for a turn of an earlier release. So it is for a workload that never surges and is not
 * listed: it had no floor of its own at the grant, as when an operator has since taken its pod from under a PDB.
 */
export function grantedTo({ terms }: RunningTurn, group: PodGroup): Allowance | undefined {
  const mayNeedNone = "pdb" in group || isBuiltIn(group.ref, "Deployment");
  return terms && (terms.allowances[tagOf(group.key)] ?? (mayNeedNone ? { pods: 0 } : undefined));
}
