import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RoutineChanges } from "../../coordinator/pacing.ts";
import { SystemClock } from "../../shared/time/clock.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each pass takes in every change, as the planner's does. */
function planner(nodes: number) {
  const began = performance.now();
  const passes: number[] = [];
  const changes = new RoutineChanges(
    new SystemClock(),
    () => {
      passes.push(performance.now() - began);
      changes.planned(nodes);
    },
    new AbortController().signal,
  );
  return { changes, passes };
}

test.each([
  [10, Array.from({ length: 101 }, (_, index) => index * 100)],
  [1_250, [0, 2_500, 5_000, 7_500, 10_000]],
  [50_000, [0, 5_000, 10_000]],
])("changes that never stop are planned less often the larger the cluster: %i nodes", async (nodes, expected) => {
  const { changes, passes } = planner(nodes);
  for (let change = 0; change < 200; change++) {
    changes.note();
    await vi.advanceTimersByTimeAsync(50);
  }
  await vi.advanceTimersByTimeAsync(60_000);
  expect(passes).toEqual(expected);
});

test("a change that another pass has taken in plans nothing, and a later one is not lost", async () => {
  const { changes, passes } = planner(500);
  changes.planned(500);
  changes.note();
  await vi.advanceTimersByTimeAsync(400);
  changes.planned(500);
  await vi.advanceTimersByTimeAsync(700);
  expect(passes).toEqual([]);
  changes.note();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(passes).toEqual([1_400]);
});
