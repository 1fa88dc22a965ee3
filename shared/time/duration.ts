import { BoundedCache } from "../bounded-cache.ts";
import { UserError } from "../errors.ts";
import { ensure } from "../maps.ts";
import { plainText } from "../text.ts";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** About Go's own limit. Adding this much to any real time still gives a valid Date. */
const LONGEST = 100_000 * DAY;
const MOST_CHARACTERS = 64;

const UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
  d: DAY,
};
const TERM = `([0-9]+(\\.[0-9]*)?|\\.[0-9]+)(${Object.keys(UNITS).join("|")})`;

/** Go's durations plus `d`, without a sign. Valid both in JavaScript and in the API server's RE2. */
export const DURATION_PATTERN: string = `^(${TERM})+$`;

const WHOLE = new RegExp(DURATION_PATTERN);
const EACH_TERM = new RegExp(TERM, "g");

/** Each pass of the planner reads the same few for every node. */
const known = new BoundedCache<number>(64);

/** Milliseconds. A `d` is always 24 hours. */
export function parseDuration(text: string): number {
  return ensure(known, text, () => millisecondsOf(text));
}

function millisecondsOf(text: string): number {
  if (text.length > MOST_CHARACTERS || !WHOLE.test(text)) {
    throw new UserError(
      `"${plainText(text, 40)}" is not a duration. Write a number and a unit (s, m, h or d), such as 0s, 90m, 1h30m or 1.5h.`,
    );
  }
  let total = 0;
  for (const [, amount, , unit = ""] of text.matchAll(EACH_TERM)) total += Number(amount) * (UNITS[unit] ?? 0);
  if (total > LONGEST) {
    throw new UserError(`"${plainText(text, 40)}" is too long a duration. Write at most ${LONGEST / DAY}d.`);
  }
  return Math.round(total);
}

/** For people: at most two neighbouring units, rounded down, as in "2d3h", "1m30s" or "250ms". */
export function formatDuration(ms: number): string {
  const shown: [name: string, count: number][] = [
    ["d", Math.floor(ms / DAY)],
    ["h", Math.floor((ms % DAY) / HOUR)],
    ["m", Math.floor((ms % HOUR) / MINUTE)],
    ["s", Math.floor((ms % MINUTE) / SECOND)],
  ];
  const largest = shown.findIndex(([, count]) => count > 0);
  if (largest === -1) return ms >= 1 ? `${Math.floor(ms)}ms` : "0s";
  return shown
    .slice(largest, largest + 2)
    .filter(([, count]) => count > 0)
    .map(([name, count]) => `${count}${name}`)
    .join("");
}
