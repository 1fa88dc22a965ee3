import { type FleetNode, fleetOf, isUnreportedBoot, type Snapshot } from "../../coordinator/planner/index.ts";
import type { ServedNeed } from "../../shared/api/node-reboot.ts";
import { isUpdateNeed } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { neededSinceOf } from "../../shared/rules/deadline.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, MINUTE, parseDuration, SECOND } from "../../shared/time/duration.ts";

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

interface Question {
  within?: string;
  selected?: ReadonlySet<string>;
  /** The agents' pods, unless they may not be listed. */
  agents?: readonly PodInfo[];
}

/** Longer than an agent takes to start, or to be upgraded. */
const AGENT_ABSENCE = 15 * MINUTE;

export function patchReport(snapshot: Snapshot, { within, selected, agents }: Question, now: number): PatchReport {
  const served = new Set(
    agents?.flatMap(({ node, unreadySince = now }) => (now - unreadySince < AGENT_ABSENCE ? node : [])),
  );
  const hasAgent = ({ node }: FleetNode): boolean =>
    !agents || served.has(node.name) || now - node.createdAt < AGENT_ABSENCE;
  const nodes = [...fleetOf(snapshot, now).fleetNodes.values()]
    .filter(({ node }) => selected?.has(node.name) ?? true)
    .map((fleetNode) => rowOf(fleetNode, within ?? fleetNode.pool?.policy.spec.deadline, hasAgent(fleetNode), now))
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

function rowOf(fleetNode: FleetNode, limit: string | undefined, hasAgent: boolean, now: number): PatchRow {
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
  const doubt = pendingSince ? undefined : doubtOf(fleetNode, hasAgent);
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
function doubtOf(fleetNode: FleetNode, hasAgent: boolean): string | undefined {
  const { node, status, faults, joining } = fleetNode;
  if (faults[0]) return faults[0].message;
  if (!status.host) return joining ? "It is still joining the cluster." : "No agent has reported from it.";
  const required = conditionOf(status, "RebootRequired");
  if (required?.status === "Unknown") return required.message || "Its reboot source cannot be read.";
  if (status.turn) return undefined;
  if (!node.ready) return "It is NotReady, so what its agent last said may be out of date.";
  return isUnreportedBoot(fleetNode) || !hasAgent
    ? "Its agent is not running, so what it last said may be out of date."
    : undefined;
}

function waitOf({ status: { need, turn, waitReasons = [] } }: FleetNode): Wait {
  if (turn) return { waitingFor: [turn.phase], reason: turn.abort?.message ?? turn.detail ?? "It is in its turn." };
  if (!need) return { waitingFor: ["RolledBack"], reason: "It rebooted, and came back on its old version." };
  return {
    waitingFor: [...new Set(waitReasons.map(({ code }) => code))],
    reason: waitReasons.map(({ message }) => message).join(" ") || "The coordinator has not yet given a reason.",
  };
}
