import { expect, test } from "vitest";
import { UserError } from "../../shared/errors.ts";
import { DURATION_PATTERN, formatDuration, parseDuration } from "../../shared/time/duration.ts";

test.each([
  ["0s", 0],
  ["250ms", 250],
  ["90m", 5_400_000],
  ["1h30m", 5_400_000],
  ["1.5h", 5_400_000],
  [".5s", 500],
  ["1m500ms", 60_500],
  ["30d", 2_592_000_000],
])("%s is %i ms, and the CRD accepts it", (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
  expect(text).toMatch(new RegExp(DURATION_PATTERN));
});

test.each(["", "10", "0", "-5m", "1h 30m", "1H", "h", "1w", "5m\n"])("%j is refused with the right form", (text) => {
  expect(() => parseDuration(text)).toThrow(UserError);
  expect(() => parseDuration(text)).toThrow("1h30m");
  expect(text).not.toMatch(new RegExp(DURATION_PATTERN));
});

test("a duration that no date could hold is refused", () => {
  expect(() => parseDuration("99999999999d")).toThrow("at most 100000d");
});

test.each([
  [-5000, "0s"],
  [0, "0s"],
  [250, "250ms"],
  [90_000, "1m30s"],
  [3_605_000, "1h"],
  [183_660_000, "2d3h"],
])("%i ms reads as %s", (ms, text) => {
  expect(formatDuration(ms)).toBe(text);
});
