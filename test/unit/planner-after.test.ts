import { describe, expect, test } from "vitest";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR } from "../../shared/time/duration.ts";
import { SENTINEL, wave } from "./ramp-fixtures.ts";
import { World } from "./snapshots.ts";

describe("after, with no version to go by", () => {
  function twoStages() {
    const staging = { labels: { env: "staging" } };
    const world = new World({ prod: {}, s1: staging, s2: staging }, { after: { policy: "staging", delay: "24h" } });
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: staging.labels } }, "staging");
    world.request("prod", SENTINEL);
    return world;
  }
  const goesAt = (world: World, time: number) => {
    world.now = time - 1;
    expect(world.codes("prod")).toEqual(["After"]);
    expect(world.plan().wakeAt).toBe(time);
    world.now = time;
    expect(world.plan().grants.map(({ node }) => node)).toContain("prod");
  };

  test("waits its delay from when the need arose, whenever the sentinel is written again", () => {
    const world = twoStages();
    const update = { since: iso(world.now), changedAt: iso(world.now + 20 * HOUR), bySentinel: true };
    world.request("prod", { ...SENTINEL, update });
    goesAt(world, world.now + DAY);
  });

  test("waits as long again after the other policy has come through what it needed by then", () => {
    const world = twoStages();
    world.advance("23h");
    world.request(["s1", "s2"], SENTINEL);
    wave(world);
    world.advance("3d");
    expect(world.why("prod")).toMatchObject([{ code: "After", message: expect.stringContaining("s2 has not") }]);
    wave(world);
    goesAt(world, world.now + DAY);
  });

  test("is foreseen", () => {
    const world = twoStages();
    world.request(["s1", "s2"], SENTINEL);
    const [, second, third] = forecast(world.snapshot(), world.now).waves;
    expect(third).toMatchObject({ nodes: ["prod"], start: iso(Date.parse(second.end) + DAY) });
  });

  test("does not start again for a later need, or for a request", () => {
    const world = twoStages();
    world.request("s1", SENTINEL);
    world.advance("2h");
    wave(world);
    const end = world.now + DAY;
    world.request("s2");
    wave(world);
    world.advance("23h");
    world.request("s1", SENTINEL);
    world.setNode("s1", { labels: { env: "staging" }, annotations: { "rota.dev/hold": "" } });
    goesAt(world, end);
  });

  test("waits for a healthy turn of a node whose own ended badly", () => {
    const world = twoStages();
    world.request("s1", SENTINEL);
    world.grant();
    world.boot("s1");
    world.setTurn("s1", { ...world.turn("s1"), well: true });
    world.finish("s1", { soaked: false });
    world.advance("9d");
    expect(world.why("prod")).toMatchObject([{ unblockedBy: expect.stringContaining("rota request s1") }]);
    world.request("s1");
    wave(world);
    goesAt(world, world.now + DAY);
  });

  test("takes a reboot that a deleted NodeReboot no longer explains for one that it waited for", () => {
    const world = twoStages();
    world.request("s1", SENTINEL);
    world.advance("2h");
    wave(world);
    const { host } = world.status("s1");
    world.reboots.delete("s1");
    world.setNode("s1", { labels: { env: "staging" } });
    world.report("s1", { host });
    goesAt(world, world.now + DAY);
  });
});
