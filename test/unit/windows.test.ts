import { describe, expect, test } from "vitest";
import { UserError } from "../../shared/errors.ts";
import {
  compileFreeze,
  compileWindow,
  DAYS_PATTERN,
  isOpen,
  nextChange,
  nextOpening,
  parseWindowText,
} from "../../shared/time/windows.ts";

const at = (text) => Date.parse(text);
const span = (start, end) => ({ start: at(start), end: at(end) });
const window = (spec) => compileWindow(spec, "windows[0]");

describe("a window", () => {
  test("that crosses midnight belongs to the day on which it opens", () => {
    const friday = parseWindowText("Fri 21:00 8h");
    expect(isOpen(friday, at("2027-01-09T00:49Z"))).toBe(true);
    expect(isOpen(friday, at("2027-01-08T00:49Z"))).toBe(false);
  });

  test("is open at its start and shut at its end", () => {
    const daily = window({ start: "2:00", duration: "90m" });
    const times = ["01:59:59.999", "02:00", "03:29:59.999", "03:30"];
    expect(times.map((time) => isOpen(daily, at(`2027-01-08T${time}Z`)))).toEqual([false, true, true, false]);
  });

  test.each([
    ["forward", "2027-03-28T00:00Z", span("2027-03-28T01:00Z", "2027-03-28T05:00Z"), "2027-04-04T00:00Z"],
    ["back", "2027-10-30T22:00Z", span("2027-10-31T00:00Z", "2027-10-31T04:00Z"), "2027-11-07T01:00Z"],
  ])("opens once, for four elapsed hours, when the clocks go %s", (_, before, expected, nextWeek) => {
    const cron = window({ schedule: "0 2 * * sun", duration: "4h", timeZone: "Europe/Berlin" });
    for (const sunday of [parseWindowText("Sun 02:00 4h Europe/Berlin"), cron]) {
      expect(sunday.occurrenceFrom(at(before))).toEqual(expected);
      expect(sunday.occurrenceFrom(expected.end - 1)).toEqual(expected);
      expect(sunday.occurrenceFrom(expected.end).start).toBe(at(nextWeek));
    }
  });

  test("whose start is skipped opens when the clocks jump", () => {
    const skipped = parseWindowText("02:30 10m Europe/Berlin").occurrenceFrom(at("2027-03-28T00:00Z"));
    expect(skipped).toEqual(span("2027-03-28T01:00Z", "2027-03-28T01:10Z"));
  });

  test("whose start is repeated does not open again", () => {
    expect(isOpen(parseWindowText("02:30 10m Europe/Berlin"), at("2027-10-31T01:35Z"))).toBe(false);
  });

  test.each([
    ["sat", [9]],
    ["Saturday", [9]],
    ["SUN", [10]],
    ["Mon-Fri", [4, 5, 6, 7, 8]],
    ["Fri-Mon", [4, 8, 9, 10]],
  ])("takes the days %s", (days, expected) => {
    const period = window({ days: [days], start: "0:00", duration: "1h" });
    expect([4, 5, 6, 7, 8, 9, 10].filter((day) => isOpen(period, Date.UTC(2027, 0, day)))).toEqual(expected);
    expect(days).toMatch(new RegExp(DAYS_PATTERN));
  });

  test.each([
    ["0 3 1 * *", "2027-02-01T03:00Z"],
    ["@weekly", "2027-01-10T00:00Z"],
    ["0 3 * * THU", "2027-01-14T03:00Z"],
    ["0 3 * * 2#2", "2027-01-12T03:00Z"],
    ["0 0 29 2 *", "2028-02-29T00:00Z"],
  ])("on the schedule %s next opens at %s", (schedule, expected) => {
    expect(window({ schedule, duration: "2h" }).occurrenceFrom(at("2027-01-08T12:00Z")).start).toBe(at(expected));
  });

  test.each([
    [{ start: "25:00" }, 'start: "25:00"', "00:00 to 23:59"],
    [{ start: "2am" }, 'start: "2am"', "00:00 to 23:59"],
    [{}, "start: missing", "cron schedule"],
    [{ start: "02:00", schedule: "@daily" }, 'start: "02:00"', "Keep either"],
    [{ days: ["Sat"], schedule: "@daily" }, 'days: "Sat"', "Keep either"],
    [{ start: "02:00", days: ["Satruday"] }, 'days: "Satruday"', "Mon-Fri"],
    [{ start: "02:00", days: [] }, "days: the list is empty", "every day"],
    [{ start: "02:00", duration: "10" }, 'duration: "10"', "1h30m"],
    [{ start: "02:00", duration: "0s" }, 'duration: a window of "0s"', "4h"],
    ...["CEST", "CET", "EST", "IST", "+02:00", "local", "", "Europe/Berln"].map((timeZone) => [
      { start: "02:00", timeZone },
      `timeZone: "${timeZone}"`,
      "Europe/Berlin",
    ]),
    ...["", "0 3 *", "0 0 3 * * *", "61 3 * * *", "0 0 30 2 *", "0 0 31 4,6 *"].map((schedule) => [
      { schedule },
      `schedule: "${schedule}"`,
      "0 3 1 * *",
    ]),
    ...["H 3 * * *", "H0 3 1 * *", "0 1H * * *", "HHH 3 * * *", "0 3 LH * *", "0 3 * * THU,H", "H(0-9) 3 * * *"].map(
      (schedule) => [{ schedule }, `schedule: "${schedule}" uses H`, "0 3 1 * *"],
    ),
    ...["0 3 1 MARCH *", "0 3 * * THUH", "0 3 * * FRILH", "h 3 * * *"].map((schedule) => [
      { schedule },
      `schedule: "${schedule}" is not a usable`,
      "0 3 1 * *",
    ]),
  ])("%j is refused with the field and the fix", (spec, problem, fix) => {
    const compile = () => window({ duration: "1h", ...spec });
    expect(compile).toThrow(UserError);
    expect(compile).toThrow(`windows[0].${problem}`);
    expect(compile).toThrow(fix);
  });
});

describe("a freeze", () => {
  test("covers both of its days whole, in its zone", () => {
    const freeze = compileFreeze({ firstDay: "2026-12-20", lastDay: "2027-01-04", timeZone: "Asia/Tokyo" }, "f");
    expect(freeze.occurrenceFrom(0)).toEqual(span("2026-12-19T15:00Z", "2027-01-04T15:00Z"));
    expect(freeze.occurrenceFrom(at("2027-01-04T15:00Z"))).toBeUndefined();
  });

  test.each([
    ["2026-12-20", "2026-01-04", 'f.lastDay: "2026-01-04" is before firstDay'],
    ["2027-02-30", "2027-03-04", 'f.firstDay: "2027-02-30" is not a date'],
    ["2026-12-20", "4/1/2027", 'f.lastDay: "4/1/2027" is not a date'],
  ])("from %s to %s is refused", (firstDay, lastDay, message) => {
    expect(() => compileFreeze({ firstDay, lastDay }, "f")).toThrow(message);
  });
});

describe("a window annotation", () => {
  test("forgives spacing and case", () => {
    const period = parseWindowText("  sat, SUNDAY  2:00 1.5h europe/berlin\n");
    expect(period.occurrenceFrom(at("2027-01-09T12:00Z"))).toEqual(span("2027-01-10T01:00Z", "2027-01-10T02:30Z"));
  });

  test.each(["", "weekends", "Sat 02:00", "02:00-06:00", "Sat 02:00 4h CEST", "Sat 02:00 4h UTC please"])(
    "%j is refused with the right form, each time",
    (text) => {
      expect(() => parseWindowText(text)).toThrow(UserError);
      expect(() => parseWindowText(text)).toThrow("Sat,Sun 02:00 4h Europe/Berlin");
    },
  );

  test.each(["Sat\u001b[2J 02:00 4h", "Sat,".repeat(50_000)])("is quoted as short, plain text", (text) => {
    expect(() => parseWindowText(text)).toThrow(/^\P{Cc}{1,300}$/u);
  });
});

describe("several windows", () => {
  const now = at("2027-01-06T12:00Z");
  const nightly = parseWindowText("01:00 4h");

  test("open when each group has one open", () => {
    const tenant = [parseWindowText("Fri 12:00 1h"), parseWindowText("Sat 03:00 8h")];
    expect(nextOpening([[nightly], [], tenant], now)).toBe(at("2027-01-09T03:00Z"));
    expect(nextOpening([[]], now)).toBe(now);
  });

  test("that only touch never open", () => {
    expect(nextOpening([[nightly], [parseWindowText("05:00 20h")]], now)).toBeUndefined();
  });

  test("that meet only in summer are found months ahead", () => {
    const berlin = parseWindowText("06:00 1h Europe/Berlin");
    expect(nextOpening([[nightly], [berlin]], now)).toBe(at("2027-03-28T04:00Z"));
  });

  test("that alternate every minute end the search", () => {
    const groups = ["*/2", "1-59/2"].map((minutes) => [window({ schedule: `${minutes} * * * *`, duration: "1m" })]);
    expect(nextOpening(groups, now)).toBeUndefined();
  });

  test("change at the nearest opening or closing", () => {
    expect(nextChange([nightly, parseWindowText("12:00 1h")], now)).toBe(at("2027-01-06T13:00Z"));
    expect(nextChange([nightly], now)).toBe(at("2027-01-07T01:00Z"));
    expect(nextChange([], now)).toBeUndefined();
  });
});
