import { BoundedCache } from "../bounded-cache.ts";
import { ensure } from "../maps.ts";
import { DAY } from "./duration.ts";

/** From `start`, inclusive, to `end`, exclusive. */
export interface Interval {
  start: number;
  end: number;
}

/** A window or a freeze. */
export interface Period {
  /**
   * The occurrence that contains `time` (of overlapping ones, the one that ends last), else the next; undefined if
   * there is none. Cheap when called again with a nearby time.
   */
  occurrenceFrom(time: number): Interval | undefined;
}

const HORIZON = 370 * DAY;
/** Enough for a year of daily windows that never meet. Only cron schedules that interleave need more. */
const MAX_SEARCH_STEPS = 2000;

/** A search can cover a year, and every node of a pool asks the same question on every pass. */
const searches = new BoundedCache<{ from: number; opening: number | undefined }>(5000);
const serials = new WeakMap<Period, number>();
let lastSerial = 0;

export function isOpen(period: Period, time: number): boolean {
  return openFrom(period, time) === time;
}

/**
 * The earliest time, `from` included, at which every group has an open period. An empty group is always open.
 * Undefined if there is none within about a year.
 */
export function nextOpening(groups: Period[][], from: number): number | undefined {
  const limiting = groups.filter((group) => group.length > 0);
  if (limiting.every((group) => group.some((period) => isOpen(period, from)))) return from;

  const key = limiting.map((group) => group.map(serialOf).join()).join(";");
  const known = searches.get(key);
  if (known && known.from <= from && from <= (known.opening ?? known.from + DAY)) return known.opening;
  const opening = searchOpening(limiting, from);
  searches.set(key, { from, opening });
  return opening;
}

/** When one of the periods next opens or closes after `from`. If occurrences overlap, it may then prove still open. */
export function nextChange(periods: Period[], from: number): number | undefined {
  const changes = periods.flatMap((period) => {
    const occurrence = period.occurrenceFrom(from);
    return occurrence ? [occurrence.start > from ? occurrence.start : occurrence.end] : [];
  });
  return changes.length > 0 ? Math.min(...changes) : undefined;
}

function searchOpening(groups: Period[][], from: number): number | undefined {
  let order = groups;
  let time = from;
  for (let step = 0; step < MAX_SEARCH_STEPS && time <= from + HORIZON; step++) {
    const closed = order.find((group) => !group.some((period) => isOpen(period, time)));
    if (!closed) return time;
    time = Math.min(...closed.map((period) => openFrom(period, time)));
    // Groups that conflict gather at the front, so that the search does not ask all the others at every step.
    order = [closed, ...order.filter((group) => group !== closed)];
  }
  return undefined;
}

function openFrom(period: Period, time: number): number {
  return Math.max(time, period.occurrenceFrom(time)?.start ?? Number.POSITIVE_INFINITY);
}

function serialOf(period: Period): number {
  return ensure(serials, period, () => ++lastSerial);
}
