import { MARKS } from "../../shared/api/names.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Facts, FailedEffect } from "../facts/facts.ts";
import { type Decision, type Effect, waits } from "./decision.ts";
import { drainOf, lastPhaseOf, mayAbort, type TurnState } from "./record/state.ts";
import { fails } from "./transitions.ts";

/** What a turn does about reads and writes that keep failing. It neither waits in silence (G7) nor stops more than it must (G10). */

const WAITING_FOR = "Error";
const TOLD_AFTER = 3_000;
const PATIENCE = 30_000;

/** Up to the reboot, nothing happens that the NodeReboot does not show. Afterwards, finishing is the safer way. */
export function isUnrecorded(turn: TurnState, { statusFailure }: Facts): boolean {
  return statusFailure !== undefined && (mayAbort(turn) || turn.phase === "Rebooting");
}

/** Whether the phase has to wait for this effect of the upkeep. */
export function holdsUp(kind: Effect["kind"], turn: TurnState, facts: Facts): boolean {
  const failure = facts.failures.get(kind);
  if (!failure || mayAbort(turn) || turn.phase === "Rebooting") return true;
  // A Node that has never taken a mark has none to lose.
  const isUnmarked = failure.kind !== "Unknown" && facts.node.metadata.annotations?.[MARKS] === undefined;
  return !(kind === "RenewSlot" || (kind === "MarkNode" && turn.phase === "Aborting" && isUnmarked));
}

/** Overrules a decision that stays in its phase: before the reboot a lasting failure aborts, and after it it stalls. */
export function withFailures(decision: Decision, before: TurnState, facts: Facts, now: number): Decision {
  const { turn } = decision;
  if (turn.phase !== before.phase || decision.isOver) return decision;
  const unwritten = isUnrecorded(turn, facts) && facts.statusFailure ? [facts.statusFailure] : [];
  const [worst] = [...facts.failures.values(), ...unwritten].sort((a, b) => b.duration - a.duration);
  if (!worst || worst.duration < TOLD_AFTER) {
    const wait = turn.wait?.waitingFor === WAITING_FOR ? undefined : turn.wait;
    // The try that makes it worth telling is followed by a long back-off.
    const wakeAt = worst ? Math.min(decision.wakeAt, now + TOLD_AFTER / 3) : decision.wakeAt;
    return { ...decision, turn: wait === turn.wait ? turn : { ...turn, wait }, wakeAt };
  }
  const detail = `The agent keeps failing: ${worst.message}. ${adviceOn(worst)}`;
  const isLasting = worst.duration >= patienceWith(worst, turn);
  if (isLasting && mayAbort(turn)) return fails(turn, detail, now);
  const stalled = isLasting || before.wait?.stalled;
  return { ...decision, turn: waits(turn, { waitingFor: WAITING_FOR, detail, stalled }).turn };
}

/** The drain itself may have evicted the webhook's only pod, and then it is back as soon as any evicted pod is. */
function patienceWith({ kind }: FailedEffect, turn: TurnState): number {
  const last = lastPhaseOf(turn);
  const mayBeOurDoing = kind === "WebhookDown" && (drainOf(last)?.targets.length ?? 0) > 0;
  return Math.max(PATIENCE, mayBeOurDoing ? parseDuration(last.policySpec.drain.timeout) : 0);
}

function adviceOn({ kind }: FailedEffect): string {
  if (kind === "WebhookDown") return "It goes on once that webhook answers.";
  return kind === "Refused" ? "Mend the right or the admission rule that refuses it." : "Check the API server.";
}
