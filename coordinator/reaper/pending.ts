import type { PdbClass, PolicySpec } from "../../shared/api/policy.ts";
import { isInPlace } from "../../shared/marks/relaxed-pdb.ts";
import { isClosed, type PdbInfo } from "../../shared/model/cluster/pdb.ts";
import { hasBuiltInScale, isTerminating, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { turnsSinceOf } from "../planner/fleet/fleet.ts";
import { circumstancesOf, needsWantedPods } from "../planner/pdb/diagnosis.ts";
import { isExempt, standingOf } from "../planner/pdb/exemption.ts";
import { obstaclesTo, type Remedy } from "../planner/pdb/obstacles.ts";
import { surgerOf } from "../planner/pdb/surging.ts";
import type { Round } from "../round.ts";

/** What the reaper has to do for the drains that are running. It follows from the cluster alone, so a crash loses nothing. */

export interface Drain {
  node: string;
  turnId: string;
  policy: PolicySpec;
  /** The pods that have still to go. */
  pods: PodInfo[];
  /** The UIDs of the controllers that have lost a pod to it. */
  thinned: Set<string>;
  /** The PDBs that its grant has it surge past. */
  surgePdbs?: readonly string[];
}

export type Reaping = Remedy & { drain: Drain; pdbClass?: PdbClass };

export interface ForceDeletion {
  pod: PodInfo;
  drain: Drain;
  dueAt: number;
}

/** Only once the agent has made its last checks, so that a turn which gives up there costs no PDB. */
export function drainsOf({ snapshot, plan }: Round): Drain[] {
  return plan.fleet.heldSlots.flatMap(({ slot: { holder, grant, turn } }) => {
    if (!grant || turn?.phase !== "Draining" || !turn.drain) return [];
    const targets = new Set(turn.drain.targets.map(({ uid }) => uid));
    const pods = snapshot.cluster.on(holder).pods.filter((pod) => targets.has(pod.uid));
    const left = new Set(pods.map(({ uid }) => uid));
    const thinned = new Set(turn.drain.targets.flatMap(({ uid, owner }) => (owner && !left.has(uid) ? [owner] : [])));
    return [{ node: holder, turnId: grant.id, policy: grant.policySpec, pods, thinned, surgePdbs: grant.surgePdbs }];
  });
}

/** Relaxed PDBs that no drain needs any longer, whose owners have had their say, or that turn out to be an operator's. */
export function pdbsToRestore({ snapshot }: Round, drains: readonly Drain[]): PdbInfo[] {
  const staying = drains.flatMap(({ policy, pods }) =>
    policy.pdbReaper.mode === "Relax" ? pods.filter((pod) => !isTerminating(pod)) : [],
  );
  return [...snapshot.cluster.coverages.values()]
    .filter(({ pdb }) => pdb.relaxed)
    .filter((each) => each.pdb.lapsed || isExempt(standingOf(each)) || !staying.some((pod) => each.pods.has(pod)))
    .map(({ pdb }) => pdb);
}

/** At most one change for each PDB, since the next must be worked out from its result. */
export function reapingsOf({ snapshot, plan, now }: Round, drains: readonly Drain[]): Reaping[] {
  const turnsSince = turnsSinceOf(plan.fleet);
  const reapings = new Map<string, Reaping>();
  for (const drain of drains.filter(({ policy }) => policy.pdbReaper.mode !== "Report")) {
    const circumstances = circumstancesOf(drain.policy.pdbReaper, now, turnsSince, surgerOf(snapshot, drain.policy));
    const obstacles = drain.pods.flatMap((pod) => obstaclesTo(pod, snapshot.cluster, circumstances));
    for (const { pod, remedies, pdbClass } of obstacles) {
      // An owner with no scale seems to want only the pods it has, so a sound PDB that this drain closed looks broken.
      const mayBeShort =
        pdbClass === "Misconfigured" && !hasBuiltInScale(pod) && drain.thinned.has(pod.owner?.uid ?? "");
      for (const { pdb, change, orSurge } of remedies) {
        if ((mayBeShort && needsWantedPods(pdb)) || (orSurge && drain.surgePdbs?.includes(pdb.key))) continue;
        if (!pdb.lapsed && !isInPlace(pdb.spec, change) && !reapings.has(pdb.key))
          reapings.set(pdb.key, { pdb, change, drain, pdbClass });
      }
    }
  }
  return [...reapings.values()];
}

export function forceDeletionsOf(drains: readonly Drain[]): ForceDeletion[] {
  return drains.flatMap((drain) => {
    const after = drain.policy.drain.forceDeleteAfter;
    if (after === undefined) return [];
    return drain.pods.flatMap((pod) =>
      pod.graceEndsAt === undefined || pod.deleted
        ? []
        : [{ pod, drain, dueAt: pod.graceEndsAt + parseDuration(after) }],
    );
  });
}

/** When the next pod behind a closed PDB will have been unready for long. */
export function nextUnreadyAt({ snapshot, plan, now }: Round): number {
  const thresholds = new Set(
    [...plan.fleet.pools.values()].map(({ policy }) => parseDuration(policy.spec.pdbReaper.unreadyAfter)),
  );
  let soonest = NEVER;
  for (const { pdb, pods } of snapshot.cluster.coverages.values()) {
    for (const { unreadySince = NEVER } of isClosed(pdb) ? pods : []) {
      for (const after of thresholds) if (unreadySince + after > now) soonest = Math.min(soonest, unreadySince + after);
    }
  }
  return soonest;
}
