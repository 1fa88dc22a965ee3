import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import type { Abort, Turn } from "../../../shared/api/node-reboot.ts";
import type { Outcome } from "../../../shared/api/phases.ts";
import type { Baseline } from "../../../shared/api/soak-record.ts";

/** A turn, as a union by phase. Fields marked "Memory" are not stored, and a restart resets them to the safe side. */

export interface Wait {
  /** A word for the column of `kubectl get`. */
  waitingFor: string;
  detail: string;
  /** It needs a person. The slot stays held and the phase goes on trying, so a late recovery clears it (G4). */
  stalled?: boolean;
}

export interface Common
  extends Pick<Turn, "id" | "slot" | "policy" | "policyRevision" | "policySpec" | "timeline" | "hooks">,
    Pick<
      Turn,
      | "grantedAt"
      | "bootId"
      | "os"
      | "fromVersion"
      | "targetVersion"
      | "staged"
      | "update"
      | "well"
      | "unaskedReboots"
      | "request"
      | "maintenance"
      | "requestedBy"
      | "reason"
      | "excused"
      | "evidence"
    > {
  /** Of the latest boot. */
  toVersion?: string;
  /** Memory. The node has been well for `soak.minDuration` on this boot. */
  hasSettled?: boolean;
  wait?: Wait;
}

/** A reboot can come in any phase, so also before there was a drain. */
interface NewBoot {
  newBootId: string;
  rolledBack?: boolean;
  drain?: DrainRecord;
  /** The runs of the node's pods on this boot. It is stored as `soaking`. */
  runs?: string[];
}

export interface BeforeReboot extends Common {
  phase: "BeforeReboot";
  baseline?: Baseline;
}

export interface Draining extends Common {
  phase: "Draining";
  baseline: Baseline;
  drain?: DrainRecord;
  untimed?: Turn["untimed"];
  /** Memory. A restarted agent may have been away for long, so each process checks before its own first eviction. */
  isChecked?: boolean;
  /** Memory. When it last said which pods are left. */
  reportedAt?: string;
}

export interface AfterDrain extends Common {
  phase: "AfterDrain";
  baseline: Baseline;
  drain: DrainRecord;
}

export interface Rebooting extends Common {
  phase: "Rebooting";
  baseline: Baseline;
  drain: DrainRecord;
  byZincati?: boolean;
  /** Memory. Only the process that entered the phase knows that no call has gone out. */
  isUncalled?: boolean;
  /** Memory. A call whose answer is still to be read. */
  call?: "First" | "Repeat";
  /** Memory. What came of the last attempt, and how long to leave it at that. */
  lastAttempt?: { at: string; retryAfter: number; detail: string };
  /** Memory. When Zincati was first told to go ahead. */
  permittedAt?: string;
}

export interface Maintenance extends Common {
  phase: "Maintenance";
  baseline: Baseline;
  drain: DrainRecord;
}

export interface AfterReboot extends Common, NewBoot {
  phase: "AfterReboot";
  baseline?: Baseline;
  /** When the Node was back, and so the hooks' time began. */
  hooksSince?: string;
}

export interface AfterUncordon extends Common, NewBoot {
  phase: "AfterUncordon";
  baseline: Baseline;
}

export interface Soaking extends Common, NewBoot {
  phase: "Soaking";
  baseline: Baseline;
  /** Memory: nobody vouches for the time in which the agent was away. */
  streak?: HealthyStreak;
}

export interface HealthyStreak {
  since: string;
  /** These two change with a flap, also one that came and went between two looks. */
  nodeReadySince?: string;
  /** By UID, every pod that was known: its incarnation if it counted, and else undefined. */
  pods: ReadonlyMap<string, string | undefined>;
}

export interface Aborting extends Common {
  phase: "Aborting";
  abort: Abort;
  baseline?: Baseline;
  drain?: DrainRecord;
}

export type Running =
  BeforeReboot | Draining | AfterDrain | Rebooting | Maintenance | AfterReboot | AfterUncordon | Soaking | Aborting;

/** Only the clean-up remains. It is stored as its last phase with an outcome. */
export interface Ended {
  phase: "Ended";
  last: Running;
  outcome: Outcome;
  /** The soak passed, rather than timed out. */
  soaked?: boolean;
  wait?: Wait;
}

export type TurnState = Running | Ended;

/** Whether it is certain that no reboot call has gone out, so that the turn can still be given up. */
export function mayAbort(
  turn: TurnState,
): turn is BeforeReboot | Draining | AfterDrain | (Rebooting & { isUncalled: true }) {
  if (turn.phase === "Rebooting") return turn.isUncalled === true;
  return turn.phase === "BeforeReboot" || turn.phase === "Draining" || turn.phase === "AfterDrain";
}

export function lastPhaseOf(turn: TurnState): Running {
  return turn.phase === "Ended" ? turn.last : turn;
}

export function drainOf(turn: Running): DrainRecord | undefined {
  return turn.phase === "BeforeReboot" ? undefined : turn.drain;
}

/** Names one stay in one phase, so that an answer to an earlier one never counts. */
export function phaseEntryOf({ timeline, phase }: Pick<Running, "phase" | "timeline">): string {
  return `${phase}@${timeline.at(-1)?.at}`;
}

/** Only what every phase has. */
export function commonOf(turn: Common): Common {
  const { id, slot, policy, policyRevision, policySpec, timeline, hooks, excused, evidence } = turn;
  const { bootId, os, fromVersion, targetVersion, toVersion, unaskedReboots, staged, request, maintenance } = turn;
  const boot = { bootId, os, fromVersion, targetVersion, toVersion, unaskedReboots, staged, request, maintenance };
  const { grantedAt, requestedBy, reason, update, well } = turn;
  return {
    id,
    slot,
    policy,
    policyRevision,
    policySpec,
    timeline,
    hooks,
    excused,
    evidence,
    grantedAt,
    requestedBy,
    reason,
    update,
    well,
    ...boot,
  };
}
