import { expect, test } from "vitest";
import { StepWatcher, timeOf } from "../../agent/facts/clock-steps.ts";
import { iso } from "../../shared/time/clock.ts";
import { HOUR } from "../../shared/time/duration.ts";
import { NOW } from "./drain-fixtures.ts";

test("a time that was recorded after a step is not moved by that step", () => {
  const clock = { wall: NOW, now: () => clock.wall, monotonic: () => 0, sleep: async () => {} };
  const watcher = new StepWatcher(clock, {});
  clock.wall += HOUR;
  watcher.remember(watcher.read().now, {});
  clock.wall += HOUR;
  const { now, clockSteps } = watcher.read();
  expect([timeOf(clockSteps, iso(NOW)), timeOf(clockSteps, iso(NOW + HOUR))]).toEqual([now, now]);
});

test("a time that an earlier process recorded as the future counts from this one's start", () => {
  const clock = { now: () => NOW, monotonic: () => 0, sleep: async () => {} };
  const [past, future, later] = [iso(NOW - HOUR), iso(NOW + HOUR), iso(NOW + 2 * HOUR)];
  const { clockSteps } = new StepWatcher(clock, { timeline: [{ at: past }, { at: future }], since: later }).read();
  expect([past, future, later].map((stamp) => timeOf(clockSteps, stamp))).toEqual([NOW - HOUR, NOW, NOW]);
});
