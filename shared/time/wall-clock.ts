import { FixedOffsetZone, IANAZone, type Zone } from "luxon";
import { UserError } from "../errors.ts";
import { plainText } from "../text.ts";
import { DAY, MINUTE } from "./duration.ts";

/**
 * Converts between real times and readings of a zone's clock. A reading is held as the time at which a clock in UTC
 * would show the same, so calendars need know nothing of daylight saving.
 *
 * One rule covers both changes of the clocks: a reading is reached when the clock first shows it or anything later.
 * So a skipped 02:30 is reached when the clock jumps to 03:00, and a repeated 02:30 only the first time.
 */
export interface WallClock {
  /** The latest reading that has been reached at `time`. */
  reachedAt(time: number): number;
  /** When `reading` is reached. */
  timeOf(reading: number): number;
}

export function wallClockOf(timeZone: string | undefined, field: string): WallClock {
  const zone = zoneNamed(timeZone ?? "UTC", field);
  const offsetAt = (time: number): number => zone.offset(time) * MINUTE;

  /** The moment at which the offset changes, given that it does so once between the two times. */
  function changeBetween(from: number, to: number): number {
    const oldOffset = offsetAt(from);
    let [before, after] = [Math.floor(from / MINUTE), Math.ceil(to / MINUTE)];
    while (after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (offsetAt(middle * MINUTE) === oldOffset) before = middle;
      else after = middle;
    }
    return after * MINUTE;
  }

  return {
    reachedAt(time) {
      const [yesterday, now] = [offsetAt(time - DAY), offsetAt(time)];
      if (yesterday <= now) return time + now;
      return Math.max(time + now, changeBetween(time - DAY, time) + yesterday - 1);
    },
    // Luxon's own conversion resolves a repeated reading by today's offset, so its answer changes with the season.
    timeOf(reading) {
      const [before, after] = [offsetAt(reading - DAY), offsetAt(reading + DAY)];
      if (before === after) return reading - before;
      const change = changeBetween(reading - DAY, reading + DAY);
      return reading - before < change ? reading - before : Math.max(change, reading - after);
    },
  };
}

function zoneNamed(name: string, field: string): Zone {
  // Time zone data costs several MiB once touched, which UTC does not need.
  if (/^(UTC|GMT)$/i.test(name)) return FixedOffsetZone.utcInstance;
  const quoted = `${field}: "${plainText(name, 40)}"`;
  const fix = 'Use UTC or an IANA name such as "Europe/Berlin".';
  // Intl takes some abbreviations, and guesses: to it IST is India and BST is Bangladesh.
  if (!name.includes("/")) throw new UserError(`${quoted} is not a full time zone name. ${fix}`);
  try {
    // Luxon keeps every spelling it is given for good, so it gets only the canonical one.
    return IANAZone.create(new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone);
  } catch (cause) {
    throw new UserError(`${quoted} is not a known time zone. ${fix}`, { cause });
  }
}
