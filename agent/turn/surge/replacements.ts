import type { DrainRecord, Surge, SurgeFailure } from "../../../shared/api/drain-record.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import { isDetached, isHealthy, isLive, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { WorkloadInfo } from "../../../shared/model/cluster/workload.ts";
import { availableAt } from "../../../shared/model/disruption/census.ts";
import { failureMessageOf } from "../../../shared/model/disruption/recreation.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { type ClockSteps, timeOf } from "../../facts/clock-steps.ts";
import type { PodHealth } from "../../facts/pod-health.ts";

/** How a detached pod's replacement is getting on, and when it has failed. */

interface Prospect {
  /** What the surge comes to at `failsAt`, if nothing changes. */
  failure: SurgeFailure["failure"];
  message: string;
  failsAt: number;
  /** A replacement has a node. */
  isPlaced: boolean;
  /** When one will have been Ready for `minReadySeconds`. */
  availableAt: number;
}

const MOST_UNREADY_KEPT = 20;
/** A condition's time is in whole seconds, on another clock. */
const CLOCK_MARGIN = 3_000;
/** For a ReplicaSet to notice the detached pod and create another. */
const CREATION_TIME = 15_000;

export function shortUid({ uid }: PodInfo): string {
  return uid.slice(-8);
}

export function surgeOn({ uid }: { uid: string }, drain: DrainRecord | undefined): Surge | undefined {
  return drain?.surges?.find((surge) => surge.uid === uid);
}

export function failureOf(
  { namespace, name, uid, generation }: WorkloadInfo,
  why: Pick<SurgeFailure, "failure" | "message" | "kind" | "pdb" | "isDetachRefused">,
  now: number,
): SurgeFailure {
  return { namespace, name, uid, generation, ...why, message: failureMessageOf(why.message), since: iso(now) };
}

/** For a pod that is not available. */
export function describeUnready({ name, node, ready, unschedulable, waitingReason }: PodInfo): string {
  if (ready) return `Pod ${name} has not been Ready for minReadySeconds`;
  if (node) return `Pod ${name} on node ${node} is not Ready${waitingReason ? ` (${waitingReason})` : ""}`;
  return unschedulable === undefined ? `Pod ${name} has no node yet` : `Pod ${name} is unschedulable: ${unschedulable}`;
}

function unavailableOf({ info, pods }: Workload, now: number): PodInfo[] {
  return [...pods].filter((pod) => isLive(pod) && !isDetached(pod) && availableAt(pod, info) > now);
}

/**
 * For a surge's record, so that a pod which was broken or starting before is not taken for the replacement. Those of
 * older surges are left out: each only takes the place of a detached pod, which the record already counts as serving.
 */
export function unreadyBefore(app: Workload, known: readonly PodHealth[], now: number): string[] | undefined {
  const older = [...app.pods].filter((pod) => isDetached(pod) && isHealthy(pod));
  const since = Math.min(NEVER, ...older.map(({ detachment }) => Date.parse(detachment?.at ?? ""))) - CLOCK_MARGIN;
  const young = new Set(known.flatMap(({ uid, createdAt }) => (createdAt >= since ? uid : [])));
  const unavailable = unavailableOf(app, now);
  const theirs = unavailable.filter(({ uid }) => young.has(uid)).slice(0, older.length);
  const unready = unavailable.filter((pod) => !theirs.includes(pod));
  return unready.length > 0 ? unready.slice(0, MOST_UNREADY_KEPT).map(shortUid) : undefined;
}

export function prospectOf(surge: Surge, app: Workload, policy: PolicySpec, steps: ClockSteps, now: number): Prospect {
  const { readyTimeout, noRoomTimeout } = policy.drain.surge;
  const unavailable = unavailableOf(app, now);
  const newcomers = unavailable.filter((pod) => !surge.unready?.includes(shortUid(pod)));
  const placed = newcomers.find(({ node }) => node !== "");
  const soonest = Math.min(NEVER, ...unavailable.map((pod) => availableAt(pod, app.info)));
  const patience = parseDuration(readyTimeout);
  const readyBy = timeOf(steps, surge.placedAt ?? surge.at) + patience;
  const prospect = (failure: Prospect["failure"], message: string, failsAt: number): Prospect => ({
    failure,
    message: failureMessageOf(message),
    failsAt,
    isPlaced: placed !== undefined,
    availableAt: soonest,
  });
  // `minReadySeconds` is a team's choice, so it can at most double the wait.
  if (placed) return prospect("NotReady", describeUnready(placed), placed.ready ? readyBy + patience : readyBy);
  // A rollout may swap a replacement that had a node for one that has none yet, which is no lack of room.
  const roomBy = surge.placedAt ? readyBy : timeOf(steps, surge.at) + parseDuration(noRoomTimeout);
  const homeless = newcomers.find(({ unschedulable }) => unschedulable !== undefined);
  if (homeless) return prospect("NoRoom", describeUnready(homeless), roomBy);
  // Only the message tells a quota from a rule, and either from a webhook that is merely down.
  const refusal = (newcomers.length === 0 && app.info?.refusal?.message) || "";
  if (refusal.includes("exceeded quota")) return prospect("NoRoom", refusal, roomBy);
  if (/forbidden|denied/.test(refusal)) {
    // One from before the surge may be about a stuck rollout's template, and not the detached pod's.
    const isOld = (app.info?.refusal?.since || NEVER) < Date.parse(surge.at) - CLOCK_MARGIN;
    return prospect("Refused", refusal, isOld ? Math.min(roomBy, timeOf(steps, surge.at) + CREATION_TIME) : now);
  }
  const message = newcomers[0] ? describeUnready(newcomers[0]) : refusal || "No pod has been created yet";
  return prospect("NotReady", message, readyBy);
}
