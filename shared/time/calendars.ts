import { CronExpressionParser, type CronFieldCollection } from "cron-parser";
import { messageOf, UserError } from "../errors.ts";
import { plainText } from "../text.ts";
import { DAY, HOUR, MINUTE, SECOND } from "./duration.ts";

/** The readings of a wall clock at which a window opens. */
export interface Calendar {
  atOrBefore(reading: number): number | undefined;
  after(reading: number): number | undefined;
}

/** In the order of `Date.getUTCDay`. */
const WEEK = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const DAY_NAME =
  "([Mm]on(day)?|[Tt]ue(s|sday)?|[Ww]ed(nesday)?|[Tt]hu(rs?|rsday)?|[Ff]ri(day)?|[Ss]at(urday)?|[Ss]un(day)?" +
  "|MON|TUE|WED|THU|FRI|SAT|SUN)";

/** One entry of `days`: a day, or a range of days. */
export const DAYS_PATTERN: string = `^${DAY_NAME}(-${DAY_NAME})?$`;
export const TIME_OF_DAY_PATTERN: string = "^([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?$";
export const DATE_PATTERN: string = "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$";

const CRON_MACRO = /^@(yearly|annually|monthly|weekly|daily|hourly)$/;
/** February's fifth Monday may be 40 years away. */
const MOST_MONTHS = 41 * 12;

export function weeklyCalendar(days: ReadonlySet<number>, timeOfDay: number): Calendar {
  const latestDaily = (reading: number): number => Math.floor((reading - timeOfDay) / DAY) * DAY + timeOfDay;
  const firstListed = (from: number, step: number): number | undefined =>
    WEEK.map((_, index) => from + index * step).find((reading) => days.has(new Date(reading).getUTCDay()));
  return {
    atOrBefore: (reading) => firstListed(latestDaily(reading), -DAY),
    after: (reading) => firstListed(latestDaily(reading) + DAY, DAY),
  };
}

export function cronCalendar(schedule: string, field: string): Calendar {
  const refusal = (problem: string): UserError =>
    new UserError(
      `${field}: "${plainText(schedule, 60)}" ${problem}. Write minute, hour, day of month, month and day of week, such as "0 3 1 * *".`,
    );
  const text = schedule.trim();
  // The library would pad a short expression, and read a sixth field as seconds where others mean years.
  if (!CRON_MACRO.test(text) && text.split(/\s+/).length !== 5) throw refusal("does not have five fields");
  // The library draws a number for every H outside a name such as THU, also for one beside a digit.
  if (/(?<![A-Za-z])L*H/.test(text)) throw refusal("uses H, which would give each process a different random time");

  let fields: CronFieldCollection;
  try {
    fields = CronExpressionParser.parse(text, { tz: "UTC" }).fields;
  } catch (error) {
    throw refusal(`is not a usable cron schedule (${plainText(messageOf(error), 100)})`);
  }
  // The library's own search takes up to milliseconds, which a file of many windows would multiply.
  function search(from: number, step: 1 | -1): number | undefined {
    const times = fields.hour.values.flatMap((hour) =>
      fields.minute.values.map((minute) => hour * HOUR + minute * MINUTE),
    );
    if (step < 0) times.reverse();
    for (const day of cronDays(fields, from, step)) {
      const time = times.find((each) => (step > 0 ? day + each > from : day + each <= from));
      if (time !== undefined) return day + time;
    }
    return undefined;
  }
  if (cronDays(fields, 0, 1).next().done) throw refusal("names a day that never comes");
  return { atOrBefore: (reading) => search(reading, -1), after: (reading) => search(reading, 1) };
}

/** The days that the fields name, from that of `from` on, forwards or backwards. */
function* cronDays(
  { month, dayOfMonth, dayOfWeek }: CronFieldCollection,
  from: number,
  step: 1 | -1,
): Generator<number> {
  const [dates, weekdays] = [new Set<unknown>(dayOfMonth.values), new Set<unknown>(dayOfWeek.values)];
  const [year, firstMonth] = [new Date(from).getUTCFullYear(), new Date(from).getUTCMonth()];
  for (let passed = 0; passed <= MOST_MONTHS; passed++) {
    const index = firstMonth + passed * step;
    if (!month.values.some((each) => (each - 1 - index) % 12 === 0)) continue;
    const first = new Date(Date.UTC(year, index));
    const length = (Date.UTC(year, index + 1) - first.getTime()) / DAY;
    for (let date = step > 0 ? 1 : length; date >= 1 && date <= length; date += step) {
      const weekday = (first.getUTCDay() + date - 1) % 7;
      const isDate = dates.has(date) || (date === length && dayOfMonth.hasLastChar);
      const isWeekday =
        (weekdays.has(weekday) && (!dayOfWeek.nthDay || dayOfWeek.nthDay === Math.ceil(date / 7))) ||
        (date > length - 7 &&
          dayOfWeek.hasLastChar &&
          dayOfWeek.values.some((each) => Number.parseInt(String(each), 10) % 7 === weekday));
      // With both restricted, cron takes either.
      const isNamed = dayOfWeek.isWildcard ? isDate : isWeekday || (isDate && !dayOfMonth.isWildcard);
      const day = first.getTime() + (date - 1) * DAY;
      if (isNamed && (step > 0 ? day + DAY > from : day <= from)) yield day;
    }
  }
}

/** Numbers the days from Sunday, 0. With no list, every day. */
export function parseDays(entries: readonly string[] | undefined, field: string): Set<number> {
  if (entries === undefined) return new Set(WEEK.keys());
  if (entries.length === 0)
    throw new UserError(`${field}: the list is empty. Name a day, or leave it out for every day.`);
  const days = new Set<number>();
  for (const entry of entries) {
    const lowered = entry.toLowerCase();
    if (!new RegExp(DAYS_PATTERN).test(lowered)) {
      throw new UserError(
        `${field}: "${plainText(entry, 40)}" is not a day. Write one such as Sat, Saturday or Mon-Fri.`,
      );
    }
    const [first = 0, last = first] = lowered.split("-").map((name) => WEEK.indexOf(name.slice(0, 3)));
    for (let step = 0; step <= (last - first + 7) % 7; step++) days.add((first + step) % 7);
  }
  return days;
}

/** Milliseconds after midnight. */
export function parseTimeOfDay(text: string, field: string): number {
  if (!new RegExp(TIME_OF_DAY_PATTERN).test(text)) {
    throw new UserError(`${field}: "${plainText(text, 40)}" is not a time of day. Write one from 00:00 to 23:59.`);
  }
  const [hours = 0, minutes = 0, seconds = 0] = text.split(":").map(Number);
  return hours * HOUR + minutes * MINUTE + seconds * SECOND;
}

/** The reading at which that day begins. */
export function parseDate(text: string, field: string): number {
  const midnight = new Date(`${text}T00:00:00Z`);
  // Date reads 30 February as a day in March.
  if (!new RegExp(DATE_PATTERN).test(text) || !midnight.toISOString().startsWith(text)) {
    throw new UserError(`${field}: "${plainText(text, 40)}" is not a date. Write year-month-day, such as 2026-12-20.`);
  }
  return midnight.getTime();
}
