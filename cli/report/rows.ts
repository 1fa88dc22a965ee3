import { type FleetNode, fleetOf, type Snapshot } from "../../coordinator/planner/index.ts";
import type { ServedNeed } from "../../shared/api/node-reboot.ts";
import { isUpdateNeed } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { neededSinceOf } from "../../shared/rules/deadline.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration, SECOND } from "../../shared/time/duration.ts";

/** One node's last update. Every key is always there, with null for what does not apply. */
export interface PatchRow {
  node: string;
  policy: string | null;
  /** The one that runs. */
  version: string | null;
  targetVersion: string | null;
  /** `Unknown`: nobody can tell whether it needs a reboot. */
  state: "UpToDate" | "Pending" | "Unknown";
  neededSince: string | null;
  rebootedAt: string | null;
  /** From the need to the reboot, or to now. */
  seconds: number | null;
  /** The need may be older than `neededSince`, because the release that served it did not store when it arose. */
  estimated: boolean;
  overdue: boolean;
  ignored: boolean;
  /** Wait codes, or the phase of its turn. */
  waitingFor: string[];
  reason: string | null;
}

export interface PatchReport {
  time: string;
  within: string | null;
  nodes: PatchRow[];
}

type Wait = Pick<PatchRow, "waitingFor" | "reason">;

export function patchReport(
  snapshot: Snapshot,
  { within, selected }: { within?: string; selected?: ReadonlySet<string> },
  now: number,
): PatchReport {
  const nodes = [...fleetOf(snapshot, now).fleetNodes.values()]
    .filter(({ node }) => selected?.has(node.name) ?? true)
    .map((fleetNode) => rowOf(fleetNode, within ?? fleetNode.pool?.policy.spec.deadline, now))
    .sort((a, b) => (a.node < b.node ? -1 : 1));
  return { time: iso(now), within: within ?? null, nodes };
}

/** The nodes that keep the report from proving the fleet patched. Rota is not asked to know of one that it ignores. */
export function unprovenOf({ nodes }: PatchReport): { overdue: string[]; unknown: string[] } {
  const named = (isOne: (row: PatchRow) => boolean): string[] => nodes.filter(isOne).map(({ node }) => node);
  return {
    overdue: named(({ overdue }) => overdue),
    unknown: named(({ state, ignored, overdue }) => state === "Unknown" && !ignored && !overdue),
  };
}

function rowOf(fleetNode: FleetNode, limit: string | undefined, now: number): PatchRow {
  const { node, pool, status } = fleetNode;
  const { need, host, servedNeeds = [] } = status;
  const longest = limit === undefined ? NEVER : parseDuration(limit);
  const failed = status.lapsedUpdate?.rebooted ? status.lapsedUpdate : undefined;
  const pendingSince = failed?.neededSince ?? neededSinceOf(need);
  const last = servedNeeds.find(({ update }) => update) ?? servedNeeds[0];
  // Neither a request nor the next update may hide one that came late.
  const late = last?.update && spanOf(last) > longest ? last : undefined;
  const isHiding = !failed && !isUpdateNeed(need) && late;
  const served = pendingSince && !isHiding ? undefined : last;
  const span = served ? spanOf(served) : pendingSince ? Math.max(0, now - Date.parse(pendingSince)) : undefined;
  const doubt = pendingSince ? undefined : doubtOf(fleetNode);
  const wait = pendingSince ? waitOf(fleetNode) : { waitingFor: [], reason: doubt ?? null };
  if (late && !served) wait.reason = `Its previous update took ${formatDuration(spanOf(late))}. ${wait.reason}`;
  return {
    node: node.name,
    policy: pool?.policy.name ?? null,
    version: host?.version ?? null,
    targetVersion: need?.targetVersion ?? failed?.version ?? null,
    state: pendingSince ? "Pending" : doubt ? "Unknown" : "UpToDate",
    neededSince: served?.neededSince ?? pendingSince ?? null,
    rebootedAt: served?.rebootedAt ?? null,
    seconds: span === undefined ? null : Math.floor(span / SECOND),
    estimated: served?.estimated ?? false,
    overdue: late !== undefined || (span ?? 0) > longest,
    ignored: node.ignored,
    ...wait,
  };
}

function spanOf({ neededSince, rebootedAt }: ServedNeed): number {
  return Date.parse(rebootedAt) - Date.parse(neededSince);
}

/** Why nobody can tell that the node needs no reboot. */
function doubtOf({ node, status, faults, joining }: FleetNode): string | undefined {
  if (faults[0]) return faults[0].message;
  if (!status.host) return joining ? "It is still joining the cluster." : "No agent has reported from it.";
  const required = conditionOf(status, "RebootRequired");
  if (required?.status === "Unknown") return required.message || "Its reboot source cannot be read.";
  return node.ready || status.turn ? undefined : "It is NotReady, so what its agent last said may be out of date.";
}

function waitOf({ status: { need, turn, waitReasons = [] } }: FleetNode): Wait {
  if (turn) return { waitingFor: [turn.phase], reason: turn.abort?.message ?? turn.detail ?? "It is in its turn." };
  if (!need) return { waitingFor: ["RolledBack"], reason: "It rebooted, and came back on its old version." };
  return {
    waitingFor: [...new Set(waitReasons.map(({ code }) => code))],
    reason: waitReasons.map(({ message }) => message).join(" ") || "The coordinator has not yet given a reason.",
  };
}
