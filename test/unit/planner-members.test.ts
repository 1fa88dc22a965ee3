import { describe, expect, test } from "vitest";
import { member, NOW } from "./app-fixtures.ts";
import { AppWorld, WIDE } from "./app-world.ts";

describe("a member that has moved", () => {
  function moved(policy = {}, set = {}) {
    const world = new AppWorld({ ...WIDE, ...policy });
    world.addSet("db", "abc", set);
    world.request("a");
    world.grant();
    world.drain("a", "db-0");
    world.put(member("db-0", "d", { uid: "again", since: NOW }));
    world.request("b");
    return world;
  }

  test("stays gone until its turn has soaked, though it is Ready (G8)", () => {
    const world = moved();
    world.enter("a", "Soaking");
    expect(world.causes("b")).toEqual(["MemberInTurn"]);
    world.finish("a");
    expect(world.grant()).toEqual(["b"]);
  });

  test("does so too if it was still starting when its turn began (G8)", () => {
    const world = moved();
    const { baseline } = world.turn("a");
    const workloads = baseline.workloads.map((workload) => ({ ...workload, pods: [], unready: workload.pods }));
    world.setTurn("a", { ...world.turn("a"), baseline: { ...baseline, workloads } });
    world.enter("a", "Soaking");
    expect(world.causes("b")).toEqual(["MemberInTurn"]);
  });

  test("and if it was down for long, so that the soak does not wait for it, but only once it is Ready (G8)", () => {
    const world = moved();
    world.setTurn("a", { ...world.turn("a"), baseline: { ...world.turn("a").baseline, workloads: [] } });
    world.enter("a", "Soaking");
    expect(world.causes("b")).toEqual(["MemberInTurn"]);
    world.put(member("db-0", "d", { uid: "again", ready: false }));
    expect(world.causes("b")).toEqual(["MemberDown"]);
  });

  test("counts only after minReadySeconds (G8)", () => {
    const world = moved({}, { minReadySeconds: 900 });
    world.advance("5m");
    world.finish("a");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 900_000 });
    world.advance("10m");
    expect(world.grant()).toEqual(["b"]);
  });

  test("does not pay for its new neighbour's eviction before minReadySeconds (G8)", () => {
    const world = moved({}, { minReadySeconds: 900 });
    world.put(member("db-0", "b", { uid: "again", since: NOW }));
    world.finish("a");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 900_000 });
  });

  test("for a maintenance counts once it has been Ready for the soak's length", () => {
    const world = moved();
    world.setTurn("a", { ...world.turn("a"), maintenance: "disk" });
    world.enter("a", "Maintenance");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 300_000 });
    world.advance("5m");
    expect(world.grant()).toEqual(["b"]);
  });

  test.for([
    ["an only member", "a"],
    ["two members", "abc"],
  ])("a maintenance keeps the node of %s only until the one that it moved has caught up", ([, nodes]) => {
    const world = new AppWorld(WIDE);
    world.addSet("db", nodes);
    world.request("a");
    world.grant();
    world.drain("a", "db-0");
    world.setTurn("a", { ...world.turn("a"), maintenance: "disk" });
    world.enter("a", "Maintenance");
    world.put(member("db-0", "b", { uid: "again", since: NOW }));
    world.request("b");
    expect(world.grant()).toEqual([]);
    world.advance("5m");
    expect(world.grant()).toEqual(["b"]);
  });
});

test("an ordered set keeps its pods while a lower one only shows Ready, on a node that is down (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 2 });
  world.addSet("db", "abc");
  world.addPdb("db", { pods: 3, maxUnavailable: 2 });
  world.setNode("a", { ready: false });
  world.request("b");
  expect(world.causes("b")).toEqual(["CannotRecreate"]);
});

test("an ordered set keeps the node that another turn's lower pod is still starting on (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 2 });
  world.addSet("db", "abc");
  world.addPdb("db", { pods: 3, maxUnavailable: 2 });
  world.request("a");
  world.grant();
  world.drain("a", "db-0");
  world.put(member("db-0", "b", { ready: false, uid: "again" }));
  world.enter("a", "Rebooting");
  world.request("b");
  expect(world.causes("b")).toEqual(["MemberInTurn"]);
});
