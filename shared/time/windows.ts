import { BoundedCache } from "../bounded-cache.ts";
import { messageOf, UserError } from "../errors.ts";
import { ensure } from "../maps.ts";
import { plainText } from "../text.ts";
import { type Calendar, cronCalendar, parseDate, parseDays, parseTimeOfDay, weeklyCalendar } from "./calendars.ts";
import { DAY, parseDuration } from "./duration.ts";
import type { Interval, Period } from "./periods.ts";
import { type WallClock, wallClockOf } from "./wall-clock.ts";

export { DATE_PATTERN, DAYS_PATTERN, TIME_OF_DAY_PATTERN } from "./calendars.ts";
export { type Interval, isOpen, nextChange, nextOpening, type Period } from "./periods.ts";

interface WindowSpec {
  days?: string[];
  start?: string;
  schedule?: string;
  duration: string;
  timeZone?: string;
}

/** Both days are frozen. */
interface FreezeSpec {
  firstDay: string;
  lastDay: string;
  timeZone?: string;
}

const MAX_WINDOW_TEXT_LENGTH = 160;
const WINDOW_TEXT = /^(?:(?<days>[a-z]\S*) )?(?<start>\d\S*) (?<duration>\S+)(?: (?<timeZone>\S+))?$/i;
const parsedTexts = new BoundedCache<Period | UserError>(2000);

/** A window opens by its zone's clock, and lasts for `duration` of elapsed time whatever that clock does meanwhile. */
export function compileWindow(spec: WindowSpec, field: string): Period {
  return recurring(
    calendarOf(spec, field),
    wallClockOf(spec.timeZone, `${field}.timeZone`),
    parseLength(spec.duration, `${field}.duration`),
  );
}

export function compileFreeze(spec: FreezeSpec, field: string): Period {
  const firstDay = parseDate(spec.firstDay, `${field}.firstDay`);
  const lastDay = parseDate(spec.lastDay, `${field}.lastDay`);
  if (lastDay < firstDay) {
    throw new UserError(
      `${field}.lastDay: "${spec.lastDay}" is before firstDay, "${spec.firstDay}". Swap them, or correct the year.`,
    );
  }
  const clock = wallClockOf(spec.timeZone, `${field}.timeZone`);
  const frozen = { start: clock.timeOf(firstDay), end: clock.timeOf(lastDay + DAY) };
  return { occurrenceFrom: (time) => (time < frozen.end ? frozen : undefined) };
}

/** Reads the annotation form, `Sat,Sun 02:00 4h Europe/Berlin`, in which the days and the zone are optional. */
export function parseWindowText(text: string): Period {
  if (text.length > MAX_WINDOW_TEXT_LENGTH) {
    throw notAWindow(text, `It is longer than ${MAX_WINDOW_TEXT_LENGTH} characters.`);
  }
  const parsed = ensure(parsedTexts, text, () => {
    try {
      return compileWindowText(text);
    } catch (error) {
      return notAWindow(text, messageOf(error));
    }
  });
  if (parsed instanceof UserError) throw parsed;
  return parsed;
}

function compileWindowText(text: string): Period {
  const tidy = text.trim().replace(/\s+/g, " ").replace(/ ?, ?/g, ",");
  const { days, start, duration, timeZone } = WINDOW_TEXT.exec(tidy)?.groups ?? {};
  if (!start || !duration) throw new UserError("It needs a start and a duration, and may have days and a time zone.");
  return recurring(
    weeklyCalendar(parseDays(days?.split(","), "Days"), parseTimeOfDay(start, "Start")),
    wallClockOf(timeZone, "Time zone"),
    parseLength(duration, "Duration"),
  );
}

function notAWindow(text: string, problem: string): UserError {
  return new UserError(`"${plainText(text, 60)}" is not a window like "Sat,Sun 02:00 4h Europe/Berlin". ${problem}`);
}

function calendarOf({ days, start, schedule }: WindowSpec, field: string): Calendar {
  if (schedule === undefined) {
    if (start === undefined) {
      throw new UserError(`${field}.start: missing. Give a start such as "02:00", or a cron schedule.`);
    }
    return weeklyCalendar(parseDays(days, `${field}.days`), parseTimeOfDay(start, `${field}.start`));
  }
  for (const [name, value] of Object.entries({ start, days })) {
    if (value === undefined) continue;
    throw new UserError(
      `${field}.${name}: "${plainText(String(value), 40)}" cannot be combined with a schedule. Keep either schedule, or days and start.`,
    );
  }
  return cronCalendar(schedule, `${field}.schedule`);
}

function parseLength(text: string, field: string): number {
  let length: number;
  try {
    length = parseDuration(text);
  } catch (cause) {
    throw new UserError(`${field}: ${messageOf(cause)}`, { cause });
  }
  if (length === 0) throw new UserError(`${field}: a window of "${text}" never opens. Give it a length, such as 4h.`);
  return length;
}

function recurring(calendar: Calendar, clock: WallClock, length: number): Period {
  const occurrenceAt = (reading: number | undefined): Interval | undefined => {
    if (reading === undefined) return undefined;
    const start = clock.timeOf(reading);
    return { start, end: start + length };
  };
  // The occurrences that start on either side of the time last asked about.
  let around: { latest?: Interval; next?: Interval } | undefined;
  return {
    occurrenceFrom(time) {
      if (!around || time < (around.latest?.start ?? time) || time >= (around.next?.start ?? Infinity)) {
        const reading = clock.reachedAt(time);
        around = { latest: occurrenceAt(calendar.atOrBefore(reading)), next: occurrenceAt(calendar.after(reading)) };
      }
      return around.latest && time < around.latest.end ? around.latest : around.next;
    },
  };
}
