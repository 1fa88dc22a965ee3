import type { Abort, NodeRebootStatus, PastTurn, Turn } from "../../../shared/api/node-reboot.ts";
import type { Release } from "../../../shared/api/slot.ts";
import { startedAt } from "../../../shared/api/turn.ts";
import { overdueAt } from "../../../shared/rules/deadline.ts";
import { delayDeadline } from "../../../shared/rules/workload-rules.ts";
import { iso } from "../../../shared/time/clock.ts";

const SURGES_KEPT = 20;
const EVIDENCE_KEPT = 3;
const TURNS_KEPT = 10;
/** An interruption is nobody's fault and the planner sees its cause too, so that wait only has to prevent a busy loop. */
const FIRST_BACK_OFF: Record<Abort["cause"], number> = {
  Failure: 120_000,
  Workload: 120_000,
  Interrupted: 2_000,
};
const LONGEST_BACK_OFF = 6 * 3_600_000;

/** The status once the turn has cleaned up and freed its slot. */
export function closed(status: NodeRebootStatus, turn: Turn, now: number, release?: Release): NodeRebootStatus {
  const { id, policy, timeline, os, fromVersion, targetVersion, outcome = "Aborted", abort } = turn;
  const toVersion = turn.newBootId && status.host?.version;
  const past: PastTurn = {
    id,
    policy,
    timeline,
    os,
    fromVersion,
    targetVersion,
    maintenance: turn.maintenance,
    requestedBy: turn.requestedBy,
    reason: turn.reason,
    release: release?.of === id ? { by: release.by, reason: release.reason } : undefined,
    outcome,
    endedAt: iso(now),
    toVersion,
    soaked: abort || turn.maintenance ? undefined : turn.soaked === true,
    message: abort?.message,
    excused: turn.excused,
    update: turn.update,
    well: turn.well,
    evidence: turn.evidence?.slice(0, EVIDENCE_KEPT),
    surged: surgedIn(turn),
  };
  return {
    ...status,
    turn: undefined,
    history: [past, ...(status.history ?? [])].slice(0, TURNS_KEPT),
    backOff: abort && backOffAfter(status, turn, abort, now),
    surgeFailures: abort && surgeFailuresAfter(status, abort),
    unclearedReboots: abort || turn.maintenance ? status.unclearedReboots : unclearedAfter(status, turn),
  };
}

function surgedIn({ drain }: Turn): PastTurn["surged"] {
  return drain?.surges
    ?.toSorted((a, b) => Number(!a.failure) - Number(!b.failure))
    .slice(0, SURGES_KEPT)
    .map(({ pod, deployment, failure }) => ({ pod, deployment, failure }));
}

function surgeFailuresAfter({ surgeFailures }: NodeRebootStatus, { surge }: Abort): NodeRebootStatus["surgeFailures"] {
  if (!surge) return surgeFailures;
  return [surge, ...(surgeFailures ?? []).filter(({ uid }) => uid !== surge.uid)].slice(0, SURGES_KEPT);
}

function backOffAfter(
  status: NodeRebootStatus,
  turn: Turn,
  { cause, message }: Abort,
  now: number,
): NodeRebootStatus["backOff"] {
  const attempts = (status.backOff?.attempts ?? 0) + 1;
  // Each kind grows by its own count, or a few interruptions would make a first failure wait for hours.
  const interruptions = (status.backOff?.interruptions ?? 0) + Number(cause === "Interrupted");
  const ofThisKind = cause === "Interrupted" ? interruptions : attempts - interruptions;
  const workloadSince = status.backOff?.workloadSince ?? (cause === "Workload" ? iso(startedAt(turn)) : undefined);
  const backOff = { attempts, interruptions, until: "", message, policyRevision: turn.policyRevision, workloadSince };
  // The coordinator's clock ends the wait. One that is ahead would find it over at once, and offer again and again.
  const from = turn.grantedAt ? Math.max(now, Date.parse(turn.grantedAt)) : now;
  const grown = from + Math.min(FIRST_BACK_OFF[cause] * 2 ** (ofThisKind - 1), LONGEST_BACK_OFF);
  // An app team's say ends at maxDelay or the deadline, and so does the wait that it caused.
  const ends = [delayDeadline({ ...status, backOff }, turn.policySpec) ?? grown, overdueAt(status, turn.policySpec)];
  const bounds = cause === "Workload" ? ends.filter((end) => end > now) : [];
  return { ...backOff, until: iso(Math.min(grown, ...bounds)) };
}

/** A reboot that changed the version did its job, even if another update is already waiting. */
function unclearedAfter({ host, unclearedReboots = 0 }: NodeRebootStatus, { fromVersion }: Turn): number | undefined {
  return host?.version === fromVersion ? unclearedReboots + 1 : undefined;
}
