import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import { incarnationsOf } from "../../facts/pod-health.ts";
import { waits } from "../decision.ts";
import type { Running, TurnState } from "../record/state.ts";

/** Another reboot can come at any moment, and the API server then goes on showing these pods as Ready. */
export function withRuns(turn: TurnState, { knowsPods, pods }: Facts): TurnState {
  return knowsPods && "newBootId" in turn ? { ...turn, runs: incarnationsOf(pods).sort() } : turn;
}

/** A node that keeps rebooting passes through the phases again and again, and must stay stalled in all of them. */
export function withRebootStall(turn: TurnState, facts: Facts, now: number): TurnState {
  if (turn.phase === "Ended" || !turn.unaskedReboots || turn.wait?.stalled || turn.well) return turn;
  const { count, firstAt, soakSince } = turn.unaskedReboots;
  const { minDuration, timeout } = turn.policySpec.soak;
  const limit = Math.max(parseDuration(minDuration), turn.baseline?.minSoak ?? 0) + parseDuration(timeout);
  // One more reboot before the soak may be a hook's doing.
  if ((!soakSince && count === 1) || now < timeOf(facts.clockSteps, soakSince ?? firstAt) + limit) return turn;
  const detail = `It has not recovered within soak.timeout (${timeout}). ${rebootsStory(turn)} Check its kernel's log.`;
  return waits(turn, { waitingFor: turn.wait?.waitingFor ?? "Node", detail, stalled: true }).turn;
}

export function rebootsStory({ unaskedReboots: reboots }: Running): string | undefined {
  return reboots && `The node has rebooted again, unasked, ${reboots.count === 1 ? "once" : `${reboots.count} times`}.`;
}
