import { expect, test } from "vitest";
import { policyStatusOf } from "../../coordinator/planner/explain/policy-status.ts";
import { iso } from "../../shared/time/clock.ts";
import { START, World } from "./snapshots.ts";

const db = { labels: { pool: "db" } };
const DB = { priority: 1, nodeSelector: { matchLabels: db.labels } };

function statusOf(world: World, name = "default") {
  const pool = world.plan().fleet.pools.get(name);
  return pool && policyStatusOf(pool, world.now);
}

test("the highest priority wins, ties go by name, and a node that none selects waits", () => {
  const world = new World({ a: db, stray: {} }, null);
  world.setPolicy({ ...DB, priority: 0 }, "a-low");
  world.setPolicy(DB, "z-high");
  world.setPolicy(DB, "m-high");
  world.request();
  expect(world.plan().grants).toMatchObject([{ node: "a", policy: "m-high" }]);
  expect(world.codes("stray")).toEqual(["NoPolicy"]);
});

test.each([
  { days: ["mon"], start: "11:00", duration: "90m" },
  { days: ["Monday"], start: "11:00", duration: "1h30m" },
  { days: ["Mon-Fri"], start: "9:00", duration: "3.5h" },
])("the window %j is understood, and open on Monday at noon", (window) => {
  const world = new World(["a"], { windows: [window] });
  world.request();
  expect(world.grant()).toEqual(["a"]);
});

test.each([
  [{ windows: [{ start: "25:00", duration: "1h" }] }, /spec\.windows\[0\]\.start.*23:59/],
  [{ windows: [{ start: "2:00", duration: "1h", timeZone: "CEST" }] }, /spec\.windows\[0\]\.timeZone.*Europe/],
  [{ windows: [{ start: "2:00", duration: "10" }] }, /spec\.windows\[0\]\.duration.*unit/],
  [{ windows: [{ schedule: "every night", duration: "1h" }] }, /spec\.windows\[0\]\.schedule/],
  [{ maxUnavailable: "150%" }, /spec\.maxUnavailable.*100%/],
  [{ freezes: [{ firstDay: "2026-12-20", lastDay: "2026-01-04" }] }, /spec\.freezes\[0\]\.lastDay.*Swap/],
  [{ after: { policy: "db" } }, /spec\.after\.policy.*cycle/],
  [{ minInterval: "999999d" }, /spec\.minInterval.*at most 100000d/],
  [{ maxUptime: "999999d" }, /spec\.maxUptime.*at most 100000d/],
])("%j blocks its own nodes and no others, with the field and the fix in its status", (spec, problem) => {
  const world = new World({ a: {}, db });
  world.setPolicy({ ...DB, ...spec }, "db");
  world.request();
  expect(world.rollOut()).toEqual([["a"]]);
  expect(world.codes("db")).toEqual(["InvalidPolicy"]);
  expect(statusOf(world, "db")?.conditions).toMatchObject([
    { type: "Valid", status: "False", message: expect.stringMatching(problem) },
  ]);
});

test("a policy's status counts its nodes, and one that has not reported is not up to date", () => {
  const world = new World(["a", "b", "c", "done", "silent"], { maxUnavailable: 2 });
  world.reboots.delete("silent");
  world.request(["a", "b", "c"]);
  world.grant();
  world.enter("a", "Rebooting");
  world.advance("15m");
  expect(statusOf(world)).toMatchObject({ selected: 5, upToDate: 1, waiting: 1, inTurn: 2, stalled: 1 });
});

test("a policy's status gives the next window only while none is open", () => {
  const world = new World(["a"], { windows: [{ start: "14:00", duration: "1h" }] });
  expect(statusOf(world)?.nextWindow).toBe("2026-06-01T14:00:00Z");
  world.advance("2h");
  expect(statusOf(world)?.nextWindow).toBeUndefined();
});

test("a rollout lasts from the first turn until no node waits, across the gaps between turns", () => {
  const world = new World(["a", "b"]);
  const publish = () => {
    const [policy, status] = [world.policies.get("default"), statusOf(world)];
    if (policy) world.policies.set("default", { ...policy, status });
    return status?.rollingSince;
  };
  world.request();
  expect(publish()).toBeUndefined();
  world.grant();
  expect(publish()).toBe(iso(START));
  world.advance("1h");
  world.finish();
  expect(publish()).toBe(iso(START));
  world.rollOut();
  expect(publish()).toBeUndefined();
});
