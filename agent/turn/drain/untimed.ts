import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import type { Draining } from "../record/state.ts";

/** The clock of `drain.timeout` stands still while the drain waits for Jobs or for a replacement. */

function totalOf({ untimed }: Draining, { clockSteps }: Facts, now: number): number {
  return (untimed?.total ?? 0) + (untimed?.since ? Math.max(0, now - timeOf(clockSteps, untimed.since)) : 0);
}

/** Stops the clock, or lets it run again. */
export function withUntimed(turn: Draining, isUntimed: boolean, facts: Facts, now: number): Draining {
  if (isUntimed === (turn.untimed?.since !== undefined)) return turn;
  return { ...turn, untimed: { total: totalOf(turn, facts, now), since: isUntimed ? iso(now) : undefined } };
}

/** Another node's surge is read from its pod, which a team can edit. So that wait gets one surge's time and no more. */
export function mayQueue(turn: Draining, facts: Facts, now: number): boolean {
  const { readyTimeout, noRoomTimeout } = turn.policySpec.drain.surge;
  const span = parseDuration(readyTimeout) + parseDuration(noRoomTimeout);
  return (
    totalOf(turn, facts, now) <
    parseDuration(turn.policySpec.drain.waitForJobs) + span * ((turn.drain?.surges?.length ?? 0) + 1)
  );
}
