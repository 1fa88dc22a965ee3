import { countOf, limitOf, type Pool } from "../../coordinator/planner/index.ts";
import type { Amount } from "../../shared/api/policy-fields.ts";
import type { State } from "../../shared/api/state.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { nextAllowed, nextScheduleChange, type Schedule } from "../../shared/rules/schedule.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { parseDuration, SECOND } from "../../shared/time/duration.ts";
import { recentTurnLength } from "../read/turns.ts";

const MOST_WINDOWS = 200;

/**
 * When the running turns and those of the `queued` nodes will be done, at the pace of recent ones and within the windows
 * and overrides. It knows nothing of zones and PDBs. `rota plan` does, and takes longer.
 */
export function estimateFinish(
  pool: Pool,
  queued: readonly string[],
  { overrides }: State,
  cap: number,
  now: number,
): number | undefined {
  const length = recentTurnLength(pool);
  if (length === undefined) return undefined;
  const { schedule, spec } = pool.policy;
  const pace = Math.max(length + parseDuration(spec.minInterval), SECOND);
  const ends = pool.heldSlots.map(({ slot }) => (slot.turn ? startedAt(slot.turn) : now) + length);
  let finish = Math.max(now, ...ends);
  let time = finish;
  /** Gives how many of them no turn begins for before `end`. */
  const serve = (count: number, within: Schedule, end: number): number => {
    let left = count;
    for (let from = time, windows = 0; left > 0 && windows < MOST_WINDOWS; windows++) {
      const opening = nextAllowed(within, from);
      if (opening === undefined || opening >= end) break;
      const closing = Math.min(nextScheduleChange(within, opening) ?? NEVER, end);
      const limit = Math.min(limitOf(pool, opening), cap);
      if (limit === 0 && closing === NEVER) break;
      const waves = limit && Math.min(Math.ceil(left / limit), Math.ceil((closing - opening) / pace));
      left -= waves * limit;
      if (waves > 0) [finish, time] = [opening + (waves - 1) * pace + length, opening + waves * pace];
      from = Math.max(closing, time);
    }
    return Math.max(left, 0);
  };

  const waiting = new Set(queued);
  let unserved = 0;
  for (const { nodes, ignore, until } of overrides.toReversed()) {
    const windows = ignore.includes("windows") ? [] : schedule.windows;
    const freezes = ignore.includes("freezes") ? [] : schedule.freezes;
    const count = nodes.filter((node) => waiting.delete(node)).length;
    unserved += serve(count, { ...schedule, windows, freezes }, Date.parse(until));
  }
  return serve(waiting.size + unserved, schedule, NEVER) === 0 ? finish : undefined;
}

export function capOf(amount: Amount | undefined, nodes: number): number {
  return amount === undefined ? NEVER : countOf(amount, nodes);
}
