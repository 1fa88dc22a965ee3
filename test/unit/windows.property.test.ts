import { CronExpressionParser } from "cron-parser";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cronCalendar } from "../../shared/time/calendars.ts";
import { compileWindow, isOpen, nextChange, nextOpening } from "../../shared/time/windows.ts";

const MINUTE = 60_000;
const DAY = 1440;
const NAMES = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
/** The oracle walks this many minutes, with a change of the clocks in the middle. */
const LENGTH = 8 * DAY;
const LONGEST_WINDOW = 2 * DAY;

const changes = [
  ["UTC", "2027-01-01"],
  ["Asia/Kathmandu", "2028-02-29"],
  ["Europe/Berlin", "2027-03-28"],
  ["Europe/Berlin", "2027-10-31"],
  ["America/Santiago", "2024-09-08"], // Midnight is skipped.
  ["America/Santiago", "2024-04-07"], // The day's last hour is repeated.
  ["Australia/Lord_Howe", "2024-04-07"], // By half an hour.
  ["Pacific/Apia", "2011-12-30"], // The whole day is skipped.
].map(([timeZone, day]) => {
  const origin = Date.parse(day) - (LENGTH / 2) * MINUTE;
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
  const shown = Array.from({ length: LENGTH }, (_, minute) =>
    Date.parse(`${format.format(origin + minute * MINUTE)}Z`),
  );
  return { timeZone, origin, shown, [fc.toStringMethod]: () => `${timeZone} around ${day}` };
});

/** Watches the clock minute by minute, and opens whenever it first reaches or passes a start. */
function oracle({ shown }, { days, hours, minutes, length }) {
  let reached = shown[0];
  let openUntil = 0;
  return shown.map((reading, minute) => {
    while (reached < reading) {
      reached += MINUTE;
      const date = new Date(reached);
      const starts =
        minutes.includes(date.getUTCMinutes()) && hours.includes(date.getUTCHours()) && days.includes(date.getUTCDay());
      if (starts) openUntil = minute + length;
    }
    return minute < openUntil;
  });
}

function compile({ timeZone }, { cron, days, hours, minutes, length }) {
  const when = cron
    ? { schedule: `${minutes} ${hours} * * ${days}` }
    : { days: days.map((day) => NAMES[day]), start: `${hours[0]}:${String(minutes[0]).padStart(2, "0")}` };
  return compileWindow({ ...when, duration: `${length}m`, timeZone }, "window");
}

const some = (values, maxLength) => fc.uniqueArray(values, { minLength: 1, maxLength });
const windows = fc.boolean().chain((cron) =>
  fc.record({
    cron: fc.constant(cron),
    days: some(fc.nat(6), 7),
    hours: some(fc.oneof(fc.constantFrom(23, 0, 1, 2, 3), fc.nat(23)), cron ? 3 : 1),
    minutes: some(fc.oneof(fc.constantFrom(0, 30), fc.nat(59)), cron ? 3 : 1),
    length: fc.oneof(fc.integer({ min: 1, max: 120 }), fc.integer({ min: 1, max: LONGEST_WINDOW })),
  }),
);
// Earlier than this, a window could have opened before the oracle began to watch.
const judged = fc.integer({ min: LONGEST_WINDOW, max: LENGTH - 1 });
const options = { seed: 20270328, numRuns: 150 };

test("a window is open in just the minutes that the oracle says, and each change is announced", () => {
  const property = fc.property(fc.constantFrom(...changes), windows, (change, spec) => {
    const open = oracle(change, spec);
    const period = compile(change, spec);
    const wrong = [];
    for (let minute = LONGEST_WINDOW; minute < LENGTH; minute++) {
      const time = change.origin + minute * MINUTE;
      const announced = open[minute] === open[minute - 1] || nextChange([period], time - 1) === time;
      if (!announced || isOpen(period, time) !== open[minute]) wrong.push(new Date(time));
    }
    expect(wrong).toEqual([]);
  });
  fc.assert(property, options);
});

test("the next opening of several groups is the oracle's, in whatever order it is asked", () => {
  const groupsOfWindows = fc.array(fc.array(windows, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 });
  const property = fc.property(
    fc.constantFrom(...changes),
    groupsOfWindows,
    some(judged, 6),
    (change, specs, asked) => {
      const open = specs.map((group) => group.map((spec) => oracle(change, spec)));
      const allOpen = change.shown.map((_, minute) => open.every((group) => group.some((one) => one[minute])));
      const groups = specs.map((group) => group.map((spec) => compile(change, spec)));
      for (const minute of asked) {
        const opening = nextOpening(groups, change.origin + minute * MINUTE) ?? Number.POSITIVE_INFINITY;
        const found = (opening - change.origin) / MINUTE;
        expect(found < LENGTH ? found : -1).toBe(allOpen.indexOf(true, minute));
      }
    },
  );
  fc.assert(property, { ...options, numRuns: 60 });
});

test("a cron calendar finds the times that the library's own search does", () => {
  const fields = fc.tuple(
    fc.constantFrom("0", "59", "*/20", "*"),
    fc.constantFrom("0", "23", "1-5,22", "*"),
    fc.constantFrom("*", "?", "1", "29", "*/2", "10-12,31", "L", "15,L"),
    fc.constantFrom("*", "2", "jan,dec", "*/5"),
    fc.constantFrom("*", "?", "0", "7", "mon-fri", "0-6", "2#2", "1#5", "5L", "7L", "1,3L"),
  );
  const schedules = fc.oneof(
    { arbitrary: fields.map((each) => each.join(" ")), weight: 9 },
    fc.constantFrom("@weekly", "@yearly"),
  );
  fc.assert(
    fc.property(schedules, fc.integer({ min: 29_000_000, max: 33_000_000 }), (schedule, minute) => {
      const from = (time: number) => CronExpressionParser.parse(schedule, { tz: "UTC", currentDate: time });
      const [calendar, time] = [cronCalendar(schedule, ""), minute * MINUTE];
      const next = from(time).next().getTime();
      expect([calendar.after(time), calendar.atOrBefore(next)]).toEqual([next, next]);
      expect(calendar.atOrBefore(time)).toBe(
        from(time + 1000)
          .prev()
          .getTime(),
      );
    }),
    { numRuns: 200 },
  );
});
