import { describe, expect, test } from "vitest";
import { statusReport } from "../../cli/status/report.ts";
import { prospectsOf } from "../../coordinator/planner/forecast/bound.ts";
import { type ForecastOptions, finishOf, forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { DAY, HOUR, MINUTE } from "../../shared/time/duration.ts";
import type { PodOptions } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";
import { CONTROL_PLANE, numbered, World } from "./snapshots.ts";

const asking = (cpu: string): PodOptions => ({
  spec: { containers: [{ resources: { requests: { cpu } } }] } as object,
});
const ahead = (world: World, options?: ForecastOptions) => forecast(world.snapshot(), world.now, options);
const wavesOf = (world: World) => ahead(world).waves.map(({ nodes }) => nodes.join(""));
const prospects = (world: World) => prospectsOf(ahead(world), world.snapshot(), world.now, {});

/** Three free nodes, and three with a member each that its disk ties there. */
function withChain(policy: object): AppWorld {
  const world = new AppWorld(policy, "abcdef");
  world.addSet("db", "def", {}, { spec: { nodeSelector: { "kubernetes.io/hostname": "none" } } });
  return world;
}

describe("the queue", () => {
  test("the longest chain goes first, so six nodes take three waves", () => {
    const world = withChain({ maxUnavailable: 2 });
    world.request();
    expect(wavesOf(world)).toEqual(["da", "eb", "cf"]);
    expect(world.rollOut().map((wave) => wave.join(""))).toEqual(["da", "eb", "cf"]);
  });

  test("control-plane nodes are a chain too", () => {
    const [plane, labels] = [["x", "y", "z"], CONTROL_PLANE];
    const world = new World({ a: {}, b: {}, c: {}, ...Object.fromEntries(plane.map((name) => [name, { labels }])) });
    world.setPolicy({ maxUnavailable: 2 });
    world.request();
    expect(world.rollOut()).toHaveLength(3);
  });

  test("maintenance and overdue nodes come before a chain", () => {
    const world = withChain({ maxUnavailable: 2, deadline: "2h" });
    world.request("c");
    world.advance("3h");
    world.request();
    world.request("b", { maintenance: "a disk" });
    expect(world.grant()).toEqual(["b", "c"]);
  });

  test("chains whose nodes keep needing reboots starve no other node", () => {
    const world = withChain({ maxUnavailable: 2 });
    world.addSet("queue", "bc", {}, { spec: { nodeSelector: { "kubernetes.io/hostname": "none" } } });
    const granted: string[] = [];
    for (let wave = 0; wave < 3; wave++) {
      world.request();
      granted.push(...world.grant());
      world.advance("1m");
      world.finish();
    }
    expect(granted.sort().join("")).toBe("abcdef");
  });
});

describe("the forecast", () => {
  test("pods move, and take their windows along", () => {
    const world = new AppWorld({}, "ab");
    world.addDeployment("web", "a", {}, { annotations: { "rota.dev/window": "Mon 12:00 5m UTC" } });
    world.addDeployment("other", "bb");
    world.request();
    expect(ahead(world).waves.map(({ nodes, start }) => `${nodes} ${start.slice(5, 16)}`)).toEqual([
      "a 06-01T12:00",
      "b 06-08T12:00",
    ]);
  });

  test("it leaves the cluster as it found it", () => {
    const world = new AppWorld({ maxUnavailable: 2 }, "abcd", 4);
    world.addDeployment("web", "abc", {}, asking("2"));
    world.addSet("db", "abd", {}, asking("1"));
    world.request();
    const look = () =>
      [..."abcd"].map((name) => [world.cluster.on(name).pods, { ...world.placement.host(name), pods: 0 }]);
    const [before, played] = [structuredClone(look()), ahead(world)];
    expect(look()).toEqual(before);
    expect(ahead(world)).toEqual(played);
  });

  test("a pod that lacks room waits out noRoomTimeout, or for ever at its floor", () => {
    const world = new AppWorld({ drain: { surge: { noRoomTimeout: "3m" } } }, "abc", 8);
    world.addDeployment("pair", "ab", {}, asking("5"));
    world.addDeployment("single", "c", {}, asking("5"));
    world.request();
    const { waves, never } = ahead(world);
    expect(waves.map(({ nodes, start }) => `${nodes} ${start.slice(11, 16)}`)).toEqual(["a 12:03", "b 12:13"]);
    expect(never).toMatchObject([{ node: "c", reasons: [{ code: "NoRoom", subject: "pod/default/single-0" }] }]);
  });

  test("it plays every node of a thousand, with hundreds held, at the length that it is given", () => {
    const world = new World(numbered(1000));
    for (const name of numbered(200)) world.setNode(name, { annotations: { "rota.dev/hold": "kept" } });
    world.request();
    const { waves, never } = ahead(world, { turnLength: HOUR });
    expect([waves.length, finishOf(waves) - world.now, never.length]).toEqual([800, 800 * HOUR, 200]);
    expect(new Set(never.flatMap(({ reasons }) => reasons.map(({ cause }) => cause)))).toEqual(new Set(["NodeHold"]));
  });

  test("from a later time, a turn that is running has ended and not stalled", () => {
    const world = new World(["a", "b", "c"], { windows: [{ start: "12:00", duration: "15m" }] });
    world.request();
    world.grant();
    const { waves, never } = ahead(world, { from: world.now + DAY, turnLength: MINUTE });
    const starts = waves.map(({ nodes, start }) => `${nodes} ${start.slice(8, 16)}`);
    expect([starts, never]).toEqual([["a 01T12:00", "b 02T12:00", "c 02T12:01"], []]);
  });

  test("a pod's min-soak lengthens its node's turn, as far as maxSoak allows", () => {
    const world = new AppWorld({ workloadRules: { maxSoak: "1h" } }, "ab");
    world.addDeployment("web", "a", {}, { annotations: { "rota.dev/min-soak": "3d" } });
    world.request("a");
    expect(finishOf(ahead(world).waves) - world.now).toBe(HOUR + 5 * MINUTE);
  });

  test("status counts the min-soak that a running turn has recorded", () => {
    const world = new World(["a", "b"]);
    world.request();
    world.grant();
    world.advance("3m");
    world.finish();
    world.grant();
    world.boot("b");
    const baseline = { workloads: [], residents: [], incarnations: [], minSoak: HOUR };
    world.setTurn("b", { ...world.turn("b"), baseline });
    const [policy] = statusReport(world.snapshot(), { namespace: "", leader: "someone" }, world.now).policies;
    expect(Date.parse(policy.estimatedFinish ?? "") - world.now).toBe(HOUR);
  });
});

describe("what bounds a rollout", () => {
  test("the budget, up to where a workload takes over", () => {
    const world = withChain({ maxUnavailable: 1 });
    world.request();
    const soonestFinish = new Date(world.now + 30 * MINUTE).toISOString();
    expect(prospects(world)).toMatchObject({ bound: { by: "Budget" }, largestUsefulBudget: 2, soonestFinish });
    for (const maxUnavailable of [2, 5]) {
      world.setPolicy({ maxUnavailable });
      const bound = { by: "Workload", subject: "statefulset/default/db" };
      expect(prospects(world)).toMatchObject({ bound, largestUsefulBudget: 2, soonestFinish });
    }
  });

  test("a window", () => {
    const world = new World(numbered(4), { windows: [{ start: "12:00", duration: "15m" }] });
    world.request();
    expect(finishOf(ahead(world).waves) - world.now).toBe(DAY + 20 * MINUTE);
    expect(prospects(world)).toMatchObject({ bound: { by: "Window" }, largestUsefulBudget: 4 });
  });

  test("room", () => {
    const world = new AppWorld({ maxUnavailable: "100%" }, "abcd", 8);
    for (const node of "abc") world.addDeployment(`on${node}`, node, {}, asking("5"));
    world.request([..."abc"]);
    expect(prospects(world)).toMatchObject({ bound: { by: "Room" }, largestUsefulBudget: 1 });
  });
});

test("a member that the forecast has moved stays gone until its turn ends, whatever else ends meanwhile (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 3 }, "abcxyz");
  world.addSet("db", "abc");
  world.request("x");
  world.grant();
  world.advance("3m");
  world.request(["a", "b", "c"]);
  const [, first, second, third] = ahead(world).waves;
  expect([second.start, third.start]).toEqual([first.end, second.end]);
});
