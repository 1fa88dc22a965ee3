import type { Abort, NodeRebootStatus, PastTurn, Turn } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES, type TurnPhase } from "../../shared/api/phases.ts";
import type { Hook } from "../../shared/api/policy.ts";
import type { Grant } from "../../shared/api/slot.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { delayDeadline } from "../../shared/rules/workload-rules.ts";
import { plainText } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Boot } from "../host/host.ts";

/** Every way in which a turn's record changes. Each is stored before anything is done about it (G6). */

const TURNS_KEPT = 3;
const STEPS_KEPT = 16;
const INCARNATIONS_KEPT = 1000;
const MAX_DETAIL_LENGTH = 1000;
/** An interruption is nobody's fault and the planner sees its cause too, so that wait only has to prevent a busy loop. */
const FIRST_BACK_OFF: Record<Abort["cause"], number> = { Failure: 120_000, Workload: 120_000, Interrupted: 2_000 };
const LONGEST_BACK_OFF = 6 * 3_600_000;

/** What a phase makes of the present: the turn as it should be stored, and when to look again unasked. */
export interface Progress {
  turn: Turn;
  wakeAt: number;
}

export interface Wait {
  /** A word for the column of `kubectl get`. */
  waitingFor: string;
  detail: string;
}

export function begun(slot: string, grant: Grant, { need }: NodeRebootStatus, boot: Boot, now: number): Turn {
  return {
    id: grant.id,
    slot,
    policy: grant.policy,
    policyRevision: grant.policyRevision,
    policySpec: grant.policySpec,
    phase: "BeforeReboot",
    timeline: [{ phase: "BeforeReboot", at: iso(now) }],
    bootId: boot.id,
    os: boot.os,
    fromVersion: boot.version,
    targetVersion: grant.targetVersion,
    // Zincati's update boots only if Zincati does the reboot.
    staged: need?.sources.includes("update-engine") ?? false,
    request: need?.request,
    hooks: [],
  };
}

export function entered(turn: Turn, phase: TurnPhase, now: number): Progress {
  // A machine that keeps crashing must not grow the record for ever. The first step says when the turn began.
  const earlier = turn.timeline.length < STEPS_KEPT ? turn.timeline : turn.timeline.toSpliced(1, 1);
  return at({
    ...unblocked(turn),
    phase,
    timeline: [...earlier, { phase, at: iso(now) }],
    hooksSince: undefined,
    hooks: turn.hooks.filter((hook) => hook.phase !== phase),
  });
}

export function aborted(turn: Turn, cause: Abort["cause"], message: string, now: number): Progress {
  return entered({ ...turn, abort: { cause, message: plainText(message, MAX_DETAIL_LENGTH) } }, "Aborting", now);
}

/** Only a new boot id proves a reboot, and it does so in any phase (G2). */
export function hasRebooted(turn: Turn, boot: Boot): boolean {
  return boot.id !== (turn.newBootId ?? turn.bootId);
}

export function rebooted(turn: Turn, boot: Boot, now: number): Progress {
  const rolledBack = turn.staged && boot.version !== undefined && boot.version === turn.fromVersion;
  // What was Ready on the boot that has just ended proves as little as what was Ready before the turn.
  const incarnations = [...(turn.baseline?.incarnations ?? []), ...(turn.soaking ?? [])].slice(-INCARNATIONS_KEPT);
  const baseline = turn.baseline && { ...turn.baseline, incarnations };
  const reopened = { ...turn, baseline, abort: undefined, outcome: undefined, soaked: undefined, soaking: undefined };
  return entered(
    { ...reopened, newBootId: boot.id, rolledBack: turn.rolledBack || rolledBack || undefined },
    "AfterReboot",
    now,
  );
}

export function waiting(turn: Turn, { waitingFor, detail }: Wait, wakeAt: number = NEVER): Progress {
  return { turn: { ...turn, waitingFor, detail: plainText(detail, MAX_DETAIL_LENGTH), stalled: undefined }, wakeAt };
}

/** The slot stays held and the phase goes on trying, so a late recovery clears it (G4). */
export function stalled(turn: Turn, wait: Wait, wakeAt: number = NEVER): Progress {
  return { turn: { ...waiting(turn, wait).turn, stalled: true }, wakeAt };
}

export function ended(turn: Turn, soaked: boolean): Progress {
  const afterReboot = turn.rolledBack ? "RolledBack" : "Completed";
  const outcome = turn.phase === "Aborting" ? "Aborted" : afterReboot;
  return at({ ...unblocked(turn), outcome, soaked: soaked || undefined });
}

/** A person has taken the slot of a stalled turn, which is how they say to stop trying. */
export function released(turn: Turn): Progress {
  const { turn: last } = ended(turn, false);
  return at(last.outcome === "Completed" ? { ...last, outcome: "Released" } : last);
}

/** A record that has changed is stored, and looked at again at once. */
export function at(turn: Turn): Progress {
  return { turn, wakeAt: 0 };
}

function unblocked(turn: Turn): Turn {
  return { ...turn, waitingFor: undefined, detail: undefined, stalled: undefined };
}

/** The status once the turn has cleaned up and freed its slot. */
export function closed(status: NodeRebootStatus, turn: Turn, now: number): NodeRebootStatus {
  const { id, policy, timeline, os, fromVersion, targetVersion, outcome = "Aborted", abort } = turn;
  const toVersion = turn.newBootId && status.host?.version;
  const past: PastTurn = {
    id,
    policy,
    timeline,
    os,
    fromVersion,
    targetVersion,
    outcome,
    endedAt: iso(now),
    toVersion,
    message: abort?.message,
  };
  return {
    ...status,
    turn: undefined,
    history: [past, ...(status.history ?? [])].slice(0, TURNS_KEPT),
    backOff: abort && backOffAfter(status, turn, abort, now),
    unclearedReboots: abort ? status.unclearedReboots : (status.unclearedReboots ?? 0) + 1,
  };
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
  const grown = now + Math.min(FIRST_BACK_OFF[cause] * 2 ** (ofThisKind - 1), LONGEST_BACK_OFF);
  // An app team's say ends at maxDelay, and so does the wait that it caused.
  const bound = cause === "Workload" ? delayDeadline({ ...status, backOff }, turn.policySpec) : undefined;
  return { ...backOff, until: iso(bound !== undefined && bound > now ? Math.min(grown, bound) : grown) };
}

/** Names one stay in one phase, so that an answer to an earlier one never counts. */
export function visitOf({ timeline, phase }: Turn): string {
  return `${phase}@${timeline.at(-1)?.at}`;
}

export function hooksOf({ phase, policySpec }: Turn): Hook[] {
  const point = PHASE_RULES[phase].hooks;
  return point ? policySpec.hooks[point] : [];
}

export function mayAbort({ phase }: Turn): boolean {
  return phase !== "Aborting" && !PHASE_RULES[phase].mayHaveRebooted;
}
