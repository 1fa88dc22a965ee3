import { type HeldSlot, type Member, type Pool, releaseAdvice } from "../../coordinator/planner/index.ts";
import { whoAndWhy } from "../../shared/api/attribution.ts";
import type { PastTurn } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { phaseSince, startedAt } from "../../shared/api/turn.ts";
import { iso } from "../../shared/time/clock.ts";

/** Who holds a slot, and how far it has come. */
export interface TurnSummary {
  node: string;
  slot: string;
  phase: string;
  phaseSince: string;
  startedAt: string;
  /** What the phase waits for: in a word, and in full. */
  waitingFor?: string;
  detail?: string;
  /** The reason, for a maintenance turn. */
  maintenance?: string;
  requestedBy?: string;
  reason?: string;
  stall?: { reason: string; message: string; unblockedBy: string };
}

const RECENT_TURNS = 20;

export function summaryOf({ slot, member, stall }: HeldSlot): TurnSummary {
  // The slot's copy leaves out the running commentary, but it outlives the Node.
  const turn = (member?.status.turn?.id === slot.grant?.id && member?.status.turn) || slot.turn;
  return {
    node: slot.holder,
    slot: slot.name,
    phase: turn && slot.state === "Accepted" ? turn.phase : slot.state,
    phaseSince: iso((turn && phaseSince(turn)) || slot.renewedAt),
    startedAt: iso((turn && startedAt(turn)) || slot.renewedAt),
    waitingFor: turn?.waitingFor,
    detail: turn?.detail,
    maintenance: turn?.maintenance,
    requestedBy: turn?.requestedBy,
    reason: turn?.reason,
    stall: stall && { ...stall, unblockedBy: releaseAdvice(slot.holder) },
  };
}

/** A person freed its slot after it may have rebooted, and its agent has not ended the turn. */
export function isGivenUp({ status: { turn, offer }, slot }: Member): boolean {
  return turn !== undefined && !turn.outcome && !slot && !offer && PHASE_RULES[turn.phase].mayHaveRebooted;
}

/** The median of the policy's recent completed turns, so that one long stall does not distort it. */
export function recentTurnLength({ policy, members }: Pool): number | undefined {
  const lengths = members
    .flatMap(({ status }) => status.history ?? [])
    .filter((turn) => turn.outcome === "Completed" && !turn.maintenance && turn.policy === policy.name)
    .sort((a, b) => (a.endedAt < b.endedAt ? 1 : -1))
    .slice(0, RECENT_TURNS)
    .map((turn) => Date.parse(turn.endedAt) - startedAt(turn))
    .sort((a, b) => a - b);
  return lengths[Math.floor((lengths.length - 1) / 2)];
}

/** "4081.2.0 → 4230.2.0" */
export function versionChangeOf({
  outcome,
  fromVersion,
  toVersion,
  targetVersion,
}: Omit<PastTurn, "timeline">): string {
  const change = toVersion && toVersion !== fromVersion ? `${fromVersion} → ${toVersion}` : (fromVersion ?? "");
  return outcome === "RolledBack" && targetVersion ? `${change}, not ${targetVersion}` : change;
}

/** Empty unless a person asked for the turn. */
export function askerOf({ requestedBy: by, reason }: Pick<TurnSummary, "requestedBy" | "reason">): string {
  return by ? `It was asked for${whoAndWhy({ by, reason })}.` : "";
}
