import { expect, test } from "vitest";
import { withPause } from "../../cli/write/pause.ts";
import { steeringNotices } from "../../coordinator/status/people-notices.ts";
import { World } from "./snapshots.ts";

test.each(["10m", "3h"])("pausing again after %s makes an Event, if it gives a new reason", (delay) => {
  const world = new World(["a"]);
  const pause = (by: string, reason?: string) => {
    world.state = withPause(world.state, { by, reason }, world.now);
  };
  pause("on-call", "incident");
  const inherited = world.state.pauses;
  // The recorder sends one Event for each occasion.
  const events = new Map<string, string>();
  const told = () => {
    for (const { occasion, message } of steeringNotices(world.round(), inherited))
      if (!events.has(occasion)) events.set(occasion, message);
    return [...events.values()];
  };
  expect(told()).toEqual(["Rota was paused by on-call: incident."]);

  world.advance(delay);
  pause("sre");
  expect(told()).toHaveLength(1);
  pause("sre", "upgrade");
  expect(told()).toEqual(["Rota was paused by on-call: incident.", "Rota was paused by sre: upgrade."]);
});
