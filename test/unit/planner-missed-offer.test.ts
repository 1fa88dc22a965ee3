import { expect, test } from "vitest";
import { iso } from "../../shared/time/clock.ts";
import { HOUR, SECOND } from "../../shared/time/duration.ts";
import { START, World } from "./snapshots.ts";

/** Node a is first in the queue, and has missed an offer. Both times count from now. */
function afterMiss(missedAt: number, agentStartedAt: number) {
  const world = new World(["a", "b"]);
  world.request();
  const host = { ...world.status("a").host, agentStartedAt: iso(START + agentStartedAt) };
  world.report("a", { host, missedOffer: { at: iso(START + missedAt), count: 1 } });
  return world;
}

test.for([
  ["goes to the next node", -SECOND, -HOUR, "b"],
  ["goes to it again once its agent has restarted", -SECOND, 0, "a"],
  ["goes to it again once its back-off is over", -HOUR, -2 * HOUR, "a"],
  ["goes to the next node if its agent started on a clock that was ahead (G10)", -SECOND, 2 * HOUR, "b"],
  ["goes to it again if the miss was noted on a clock that was ahead", 2 * HOUR, -HOUR, "a"],
])("the slot that a node did not accept %s", ([, missedAt, agentStartedAt, next]) => {
  const { grants } = afterMiss(missedAt, agentStartedAt).plan();
  expect(grants.map(({ node }) => node)).toEqual([next]);
});
