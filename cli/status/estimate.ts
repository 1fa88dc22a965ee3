import { countOf, limitOf, type Pool } from "../../coordinator/planner/index.ts";
import type { Amount } from "../../shared/api/policy.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { nextAllowed, nextScheduleChange } from "../../shared/rules/schedule.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { parseDuration, SECOND } from "../../shared/time/duration.ts";
import { recentTurnLength } from "../read/turns.ts";

const MOST_WINDOWS = 200;

/**
 * When the running turns and `queued` more will be done, at the pace of recent ones and within the windows.
 * It knows nothing of zones and PDBs. `rota plan` does, and takes longer.
 */
export function estimateFinish(pool: Pool, queued: number, cap: number, now: number): number | undefined {
  const length = recentTurnLength(pool);
  if (length === undefined) return undefined;
  const { schedule, spec } = pool.policy;
  const pace = Math.max(length + parseDuration(spec.minInterval), SECOND);
  const ends = pool.heldSlots.map(({ slot }) => (slot.turn ? startedAt(slot.turn) : now) + length);
  let finish = Math.max(now, ...ends);
  for (let left = queued, time = finish, windows = 0; left > 0; windows++) {
    const opening = nextAllowed(schedule, time);
    if (opening === undefined || windows === MOST_WINDOWS) return undefined;
    const closing = nextScheduleChange(schedule, opening) ?? NEVER;
    const limit = Math.min(limitOf(pool, opening), cap);
    if (limit === 0 && closing === NEVER) return undefined;
    const waves = limit && Math.min(Math.ceil(left / limit), Math.ceil((closing - opening) / pace));
    left -= waves * limit;
    finish = opening + (waves - 1) * pace + length;
    time = Math.max(closing, opening + waves * pace);
  }
  return finish;
}

export function capOf(amount: Amount | undefined, nodes: number): number {
  return amount === undefined ? NEVER : countOf(amount, nodes);
}
