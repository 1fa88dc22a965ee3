import { type FleetNode, type HeldSlot, releaseAdvice } from "../../coordinator/planner/index.ts";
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

export function summaryOf({ slot, fleetNode, stall }: HeldSlot): TurnSummary {
  // The slot's copy leaves out the running commentary, but it outlives the Node.
  const turn = (fleetNode?.status.turn?.id === slot.grant?.id && fleetNode?.status.turn) || slot.turn;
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
export function isGivenUp({ status: { turn, offer }, slot }: FleetNode): boolean {
  return turn !== undefined && !turn.outcome && !slot && !offer && PHASE_RULES[turn.phase].mayHaveRebooted;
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
