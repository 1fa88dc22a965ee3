import { describe, expect, test } from "vitest";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { iso } from "../../shared/time/clock.ts";
import { change, FAILING, free, HEALTHY, onTrial, UNKNOWN } from "./canary-fixtures.ts";
import { World } from "./snapshots.ts";

const halted = (world: World) => world.plan().state.halts.map(({ version, policy }) => version ?? policy);

describe("a version is proven", () => {
  test("only if it is the one that ran", () => {
    const world = onTrial();
    world.boot("a", "3.0");
    world.finish("a");
    expect(world.plan().state.soaked).toEqual(["flatcar/3.0"]);
    expect(world.grant()).toEqual(["b"]);
  });

  test("as the updater spells it, though os-release leaves the build out", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    world.stage("2.0+nightly-1");
    world.grant();
    world.boot("a", "2.0");
    world.finish("a");
    expect(world.grant()).toEqual(["b", "c"]);
  });

  test("and not halted, if it was staged where it already ran", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    world.stage("1.0");
    expect([world.rollOut(), halted(world)]).toEqual([[["a"], ["b", "c"]], []]);
  });

  test("and not halted, if an earlier agent took that for a rollback", () => {
    const world = new World(["a", "b"]);
    world.stage("1.0");
    world.grant();
    world.boot("a");
    change(world, "a", { rolledBack: true });
    world.finish("a");
    expect(world.grant()).toEqual(["b"]);
  });
});

describe("a canary", () => {
  const failing = (world: World) => {
    world.boot("a");
    change(world, "a", FAILING);
  };
  const ENDS: [string, (world: World) => unknown][] = [
    ["is released while its pods fail", (world) => [failing(world), free(world, "a")]],
    ["is released while it is down", (world) => [world.enter("a", "Rebooting"), free(world, "a")]],
    ["has its slot deleted", (world) => [failing(world), world.slots.clear()]],
    ["is lost", (world) => [world.enter("a", "Rebooting"), world.deleteNode("a"), free(world, "a", "NodeLost")]],
    ["times out", (world) => world.finish("a", { soaked: false })],
    ["times out, and its slot goes", (world) => [world.finish("a", { soaked: false }), world.slots.clear()]],
    [
      "dies in a healthy soak and is released",
      (world) => [world.boot("a"), change(world, "a", HEALTHY), world.setNode("a", { ready: false }), free(world, "a")],
    ],
  ];

  test.for(ENDS)("that %s halts its version, once", ([, end]) => {
    const world = onTrial();
    end(world);
    expect(world.grant()).toEqual([]);
    expect(world.why("b")).toMatchObject([{ code: "Halted", message: expect.stringContaining("its canary a was") }]);

    world.state = { ...world.state, halts: [] };
    expect([world.grant(), halted(world)]).toEqual([["b"], []]);
  });

  test.for(ENDS)("is not what a node on a proven version is, that %s", ([, end]) => {
    const world = onTrial();
    world.state = { ...world.state, soaked: ["flatcar/2.0"] };
    end(world);
    expect(halted(world)).toEqual([]);
  });

  test("that is released before its reboot halts nothing", () => {
    const world = onTrial();
    world.enter("a", "AfterDrain");
    free(world, "a");
    expect(world.grant()).toEqual(["b"]);
  });

  test("that is released in good health neither proves nor halts, until its soak goes wrong", () => {
    const world = onTrial();
    world.boot("a");
    change(world, "a", HEALTHY);
    free(world, "a");
    change(world, "a", {});
    expect(world.plan().grants.map(({ node }) => node)).toEqual(["b"]);
    change(world, "a", FAILING);
    expect(halted(world)).toEqual(["2.0"]);
  });

  test.for<[boolean | undefined, string[]]>([
    [undefined, ["2.0"]],
    [true, []],
  ])("that keeps rebooting and is released between two reboots halts, unless it is well (%s)", ([well, halts]) => {
    const world = onTrial();
    world.enter("a", "Soaking");
    change(world, "a", { ...HEALTHY, well, unaskedReboots: { count: 3, firstAt: iso(world.now) } });
    free(world, "a");
    expect(halted(world)).toEqual(halts);
  });

  test("whose failure cannot be stored keeps its slot from being used again", () => {
    const world = onTrial();
    world.finish("a", { soaked: false });
    world.request("b");
    const state = { what: "", message: "Refused.", unblockedBy: "", since: iso(world.now) };
    const refused = { nodes: new Map(), policies: new Map(), lastAt: new Map(), state };
    const snapshot = world.snapshot();
    world.snapshot = () => ({ ...snapshot, refused });
    expect(world.plan().grants).toMatchObject([{ node: "b", slot: "reboot-default-1" }]);
  });
});

describe("evidence against a proven version", () => {
  function suspected() {
    const world = new World(["a", "b"], { maxUnavailable: 2 });
    world.state = { ...world.state, soaked: ["flatcar/2.0"] };
    world.stage("2.0", "a");
    world.grant();
    world.stage("2.0", "b");
    const evidence = { workload: "Deployment shop/web", pod: "web-1", node: "a", template: "", message: "" };
    change(world, "a", { evidence: [{ ...evidence, at: iso(world.now) }] });
    return world;
  }

  test("keeps other nodes from it until the pod recovers", () => {
    const world = suspected();
    world.boot("a");
    expect(world.causes("b")).toEqual(["ReleaseSuspect"]);
    change(world, "a", { evidence: undefined });
    expect(world.grant()).toEqual(["b"]);
  });

  test("keeps them from it also if the turn did not know what it would boot", () => {
    const world = new World(["a", "b"], { maxUnavailable: 2 });
    world.state = { ...world.state, soaked: ["flatcar/2.0"] };
    world.request("a", UNKNOWN);
    world.grant();
    world.boot("a", "2.0");
    world.stage("2.0", "b");
    change(world, "a", { evidence: suspected().turn("a").evidence });
    expect(world.causes("b")).toEqual(["ReleaseSuspect"]);
  });

  test("ends the other turns that have yet to boot it, and none for another version", () => {
    const world = new World(["a", "b", "c", "d"], { maxUnavailable: 4 });
    world.state = { ...world.state, soaked: ["flatcar/2.0"] };
    for (const node of ["a", "b"]) world.stage("2.0", node);
    world.stage("3.0", "c");
    world.request("d");
    expect(world.grant()).toHaveLength(4);
    const refused = () => {
      const plan = world.plan();
      const members = [...plan.fleet.fleetNodes.values()];
      return members
        .filter((each) => bookkeepingOf(each, plan, world.now).assignment?.refusal)
        .map(({ node }) => node.name);
    };
    expect(refused()).toEqual([]);
    change(world, "a", { evidence: suspected().turn("a").evidence });
    expect(refused()).toEqual(["b"]);
  });

  test.for<[string, (world: World) => unknown]>([
    ["is released", (world) => [world.boot("a"), free(world, "a")]],
    ["times out", (world) => world.finish("a", { soaked: false })],
    ["aborts", (world) => world.abort("a")],
  ])("halts it if the turn %s", ([, end]) => {
    const world = suspected();
    end(world);
    expect(world.why("b")).toMatchObject([{ code: "Halted", message: expect.stringContaining("web-1") }]);
  });
});

describe("updates of unknown version", () => {
  test("have a canary whatever has been proven, and prove the version that they boot", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    world.state = { ...world.state, soaked: ["flatcar/1.5"] };
    world.request(undefined, UNKNOWN);
    expect(world.grant()).toEqual(["a"]);
    world.advance("1m");
    world.enter("a", "Rebooting");
    world.boot("a", "2.0");
    expect(world.grant()).toEqual([]);
    world.finish("a");
    expect([world.grant(), world.state.soaked]).toEqual([
      ["b", "c"],
      ["flatcar/1.5", "flatcar/2.0"],
    ]);
  });

  test.for<[string, string[], string[]]>([
    ["a", [], ["a", "c"]],
    ["b", [], ["a", "c"]],
    ["a", ["flatcar/2.0"], ["a", "b", "c"]],
    ["b", ["flatcar/2.0"], ["a", "c"]],
  ])("share no trial: with %s unknown and %j proven, %j go", ([unknown, soaked, expected]) => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    world.state = { ...world.state, soaked };
    world.stage("2.0");
    world.request(unknown, UNKNOWN);
    world.request("c");
    expect(world.grant()).toEqual(expected);
  });

  test.for([
    ["2.0", "2.0"],
    [undefined, "default"],
  ])("that are released on %s halt %s", ([version, scope]) => {
    const world = new World(["a", "b"]);
    world.request(undefined, UNKNOWN);
    world.grant();
    if (version) world.boot("a", version);
    else world.enter("a", "Rebooting");
    free(world, "a");
    expect([halted(world), world.codes("b")]).toEqual([[scope], ["Halted"]]);
  });
});
