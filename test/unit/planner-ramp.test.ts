import { describe, expect, test } from "vitest";
import { whyReport } from "../../cli/why/report.ts";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { reasonsToStore } from "../../coordinator/status/node-status.ts";
import type { WaitReason } from "../../shared/api/reasons.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { decodeState, encodeState } from "../../shared/api/stored-state.ts";
import { iso } from "../../shared/time/clock.ts";
import { SENTINEL, wave } from "./ramp-fixtures.ts";
import { numbered, World } from "./snapshots.ts";

const WIDE = { maxUnavailable: "100%" };
const ARM = { labels: { "kubernetes.io/arch": "arm64" } };
const GPU = { labels: { "node.kubernetes.io/instance-type": "p5.48xlarge" } };

function waves(world: World) {
  const sizes = [];
  for (let size = wave(world).length; size > 0; size = wave(world).length) sizes.push(size);
  return sizes;
}

describe("the ramp (G12)", () => {
  test.for<[string, object, number[]]>([
    ["a version", { sources: ["update-engine"], targetVersion: "2.0" }, [1, 2, 4, 8, 5]],
    ["a sentinel file", SENTINEL, [1, 2, 4, 8, 5]],
    ["a request that boots an update", { bootsUpdate: true, targetVersion: "2.0" }, [1, 2, 4, 8, 5]],
    ["a request", {}, [20]],
    ["an old boot", { sources: ["max-uptime"] }, [20]],
  ])("for %s is as rota plan foresees it", ([, need, expected]) => {
    const world = new World(numbered(20), WIDE);
    world.request(undefined, need);
    const foreseen = forecast(world.snapshot(), world.now).waves.map(({ nodes }) => nodes.length);
    expect([waves(world), foreseen]).toEqual([expected, expected]);
  });

  test("widens with each turn that ends, with no barrier, and across policies", () => {
    const world = new World(["a", "b", "c", "d", "e", "f"], WIDE);
    world.setNode("c", { labels: { env: "other" } });
    world.setPolicy({ ...WIDE, priority: 1, nodeSelector: { matchLabels: { env: "other" } } }, "other");
    world.stage("2.0");
    expect([wave(world), world.grant()]).toEqual([["a"], ["b", "c"]]);
    world.finish("b");
    expect(world.grant()).toEqual(["d", "e"]);
  });

  test("begins again within each kind of node", () => {
    const plain = Object.fromEntries(numbered(7).map((name) => [name, {}]));
    const world = new World({ ...plain, p1: GPU, p2: GPU, p3: GPU, q1: ARM, q2: ARM }, WIDE);
    world.stage("2.0", numbered(7));
    expect(waves(world)).toEqual([1, 2, 4]);
    world.stage("2.0", ["p1", "p2", "p3", "q1", "q2"]);
    expect(world.why("p2")).toMatchObject([{ code: "Canary", message: expect.stringContaining("p5.48xlarge") }]);
    expect([wave(world), wave(world)]).toEqual([
      ["p1", "q1"],
      ["p2", "p3", "q2"],
    ]);
  });

  test.for<[string, (world: World) => unknown]>([
    ["aborted", (world) => world.abort("n01")],
    ["timed out", (world) => world.finish("n01", { soaked: false })],
    ["booted another version", (world) => [world.boot("n01", "3.0"), world.finish("n01")]],
  ])("does not count a turn that %s", ([, end]) => {
    const world = new World(numbered(9), WIDE);
    world.stage("2.0");
    wave(world);
    world.grant();
    end(world);
    expect(world.grant()).toHaveLength(1);
  });

  test("counts a node once, however often it comes through", () => {
    const world = new World(numbered(6), WIDE);
    for (let turns = 0; turns < 3; turns++) {
      world.stage("2.0", "n00");
      wave(world);
    }
    world.stage("2.0", numbered(6).slice(1));
    expect(world.grant()).toHaveLength(2);
  });

  test("needs nothing but the nodes' records, and without those only the first node counts, for its own kind", () => {
    const world = new World({ ...Object.fromEntries(numbered(9).map((name) => [name, {}])), p1: GPU, p2: GPU }, WIDE);
    world.stage("2.0", numbered(9));
    const done = [...wave(world), ...wave(world)];
    const { state } = world.plan();
    world.slots.clear();
    world.state = EMPTY_STATE;
    expect(world.plan().grants).toHaveLength(4);

    world.state = decodeState(encodeState(state, 1e6).text).value;
    for (const node of done) world.report(node, { history: [] });
    expect(world.plan().grants).toHaveLength(2);
    for (const node of numbered(9)) world.deleteNode(node);
    world.stage("2.0");
    expect(world.grant()).toEqual(["p1"]);
  });

  test.for([
    [{}, ["a", "b"]],
    [GPU, ["a", "d"]],
  ])("takes a version that 0.1.0 has soaked for one node, of no kind that is in doubt (%j)", ([d, expected]) => {
    const world = new World({ a: {}, b: {}, c: {}, d }, WIDE);
    world.state = decodeState('{"formatVersion":1,"soaked":["flatcar/2.0"],"rollbacks":{}}').value;
    world.stage("2.0");
    expect(world.grant()).toEqual(expected);
  });

  test("writes rota-state once, and each waiting node's reasons twice at most", () => {
    const world = new World(numbered(40), { maxUnavailable: 6 });
    world.stage("2.0");
    const [states, stored, writes] = [new Set(), new Map<string, WaitReason[]>(), new Map<string, number>()];
    do {
      world.grant();
      states.add(world.state);
      for (const [node, blockers] of world.plan().waiting) {
        const reasons = reasonsToStore(blockers, stored.get(node) ?? [], world.now);
        if (reasons) stored.set(node, reasons);
        if (reasons) writes.set(node, (writes.get(node) ?? 0) + 1);
      }
      world.finish(world.holders().slice(0, 1));
    } while (world.holders().length + world.plan().grants.length > 0);
    expect([states.size, Math.max(...writes.values())]).toEqual([2, 2]);
  });

  test("shows in rota why, with its width and who fills it", () => {
    const world = new World(numbered(5), WIDE);
    world.stage("2.0");
    wave(world);
    world.grant();
    const report = whyReport(
      "n04",
      world.snapshot(),
      { namespace: "", hasLeader: true, hasWorkloads: true },
      world.now,
    );
    const detail = expect.stringMatching(/^1 node has come through, so 2 may go at once\. In a turn: n01 .*, n02 /);
    expect(report?.reasons).toMatchObject([{ code: "Canary", cause: "RampFull", detail }]);
  });
});

describe("the first canary", () => {
  function withPodOnC(policy: object) {
    const world = new World(["a", "b", "c"], policy);
    world.addPod("web", "c");
    world.stage("2.0", "a");
    world.advance("1m");
    world.request("b");
    world.advance("1m");
    world.stage("2.0", "c");
    return world;
  }

  test("has pods to move", () => expect(withPodOnC(WIDE).grant()).toEqual(["c", "b"]));

  test("does not lose its place to a better one that cannot go", () => {
    const world = withPodOnC({ maxUnavailable: 1 });
    world.setNode("c", { annotations: { "rota.dev/hold": "" } });
    expect(world.grant()).toEqual(["a"]);
  });
});

describe("an update of unknown version", () => {
  test("counts no turn that rebooted before its need arose", () => {
    const world = new World(numbered(9), WIDE);
    world.request(numbered(3), SENTINEL);
    waves(world);
    world.request(numbered(9).slice(3), SENTINEL);
    expect(world.causes("n04")).toEqual(["CanaryUnknown"]);
    expect(waves(world)).toEqual([1, 2, 3]);
  });

  test("counts none from before its sentinel was last written", () => {
    const world = new World(numbered(9), WIDE);
    world.request(undefined, SENTINEL);
    const since = iso(world.now);
    wave(world);
    wave(world);
    expect(world.plan().grants).toHaveLength(4);
    world.request(numbered(9).slice(3), {
      ...SENTINEL,
      update: { since, changedAt: iso(world.now), bySentinel: true },
    });
    expect(world.plan().grants).toHaveLength(1);
  });

  test("starts again for the running turns too, if their sentinels are written before they reboot", () => {
    const world = new World(numbered(7), WIDE);
    world.request(undefined, SENTINEL);
    const since = iso(world.now);
    wave(world);
    wave(world);
    const running = world.grant();
    const goingOn = () => {
      const { ramp, fleet } = world.plan();
      return running.filter((node) => !ramp.suspicion(fleet.fleetNodes.get(node)));
    };
    world.advance("1m");
    expect(goingOn()).toEqual(["n03", "n04", "n05", "n06"]);
    world.request(running, { ...SENTINEL, update: { since, changedAt: iso(world.now), bySentinel: true } });
    expect(goingOn()).toEqual(["n03"]);
    world.enter("n05", "Rebooting");
    expect(goingOn()).toEqual(["n05"]);
  });

  test("counts no reboot that brought no update, and none of another OS", () => {
    const world = new World({ a: {}, b: {}, c: {}, d: {}, e: { os: "ubuntu" } }, WIDE);
    world.request(["a", "b"], SENTINEL);
    for (const node of ["a", "b"]) world.setNode(node, { annotations: { "rota.dev/hold": "" } });
    world.request(["c", "d"]);
    world.request("e", SENTINEL);
    expect(waves(world)).toEqual([3]);
    for (const node of ["a", "b"]) world.setNode(node);
    expect(world.grant()).toEqual(["a"]);
  });
});
