import { expect, test } from "vitest";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { aborts, begun } from "../../agent/turn/transitions.ts";
import { World } from "./snapshots.ts";

test("failures and interruptions each double their own back-off, and not the other's", () => {
  const world = new World(["a"]);
  world.request();
  const { now } = world;
  const [grant] = world.plan().grants;
  let status = world.status("a");
  const turn = begun(grant.slot, { ...grant, id: "1", by: "test", at: "" }, status, { id: "first", uptime: 0 }, now);

  const seconds = (["Interrupted", "Interrupted", "Failure", "Interrupted", "Failure"] as const).map((cause) => {
    status = closed(status, encode(aborts(turn, { cause, message: "why" }, now).turn), now);
    return (Date.parse(status.backOff.until) - now) / 1000;
  });

  expect(seconds).toEqual([2, 4, 120, 8, 240]);
});

test("a back-off counts from the grant, if the coordinator's clock has that later than the abort", () => {
  const world = new World(["a"]);
  world.request();
  const [{ now }, [planned], status] = [world, world.plan().grants, world.status("a")];
  const grant = { ...planned, id: "1", by: "test", at: new Date(now + 60_000).toISOString() };
  const turn = begun(grant.slot, grant, status, { id: "first", uptime: 0 }, now);

  const { backOff } = closed(status, encode(aborts(turn, { cause: "Interrupted", message: "why" }, now).turn), now);

  expect(Date.parse(backOff.until) - now).toBe(62_000);
});
