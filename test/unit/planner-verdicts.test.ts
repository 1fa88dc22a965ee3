import { describe, expect, test } from "vitest";
import { fleetChecks } from "../../cli/doctor/checks.ts";
import { renderWhy } from "../../cli/why/render.ts";
import { whyReport } from "../../cli/why/report.ts";
import { liftedBy } from "../../cli/write/pause.ts";
import { verdictOnRelease } from "../../coordinator/planner/index.ts";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import { decodeState, encodeState } from "../../shared/api/stored-state.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { iso } from "../../shared/time/clock.ts";
import { World } from "./snapshots.ts";

const GPU = { labels: { "node.kubernetes.io/instance-type": "gpu" } };
const STALLED = { waitingFor: "Recovery", detail: "Not Ready.", stalled: true };

const change = (world: World, node: string, fields: Partial<Turn>) =>
  world.setTurn(node, { ...world.turn(node), ...fields });
const halted = (world: World) => world.plan().state.halts.map(({ version, policy }) => version ?? policy);
const failing = (node: string, more = {}) => [
  { workload: "Deployment shop/web", pod: "web-1", node, template: "", message: "", at: iso(0), ...more },
];

/** As `rota release` does it. Returns whether it said that it would halt. */
function release(world: World, node: string) {
  const slot = [...world.slots.values()].find(({ holder }) => holder === node);
  const verdict = verdictOnRelease(slot, world.snapshot(), world.now)?.verdict ?? { halts: false };
  const record = { by: "test", at: iso(world.now), of: slot.grant.id, node, verdict };
  const free = { state: "Free" as const, holder: "", outcome: "Released", releasedAt: world.now };
  world.slots.set(slot.name, { ...slot, ...free, release: record });
  world.state = decodeState(encodeState(world.plan().state, 1e6).text).value;
  return verdict.halts;
}

/** `first` has come through, and `node` is in its turn. */
function inTurn(node: string, need: object = { sources: ["update-engine"], targetVersion: "2.0" }) {
  const nodes = { first: {}, a: {}, b: {}, c: {}, gpu: GPU };
  const world = new World(nodes, { maxUnavailable: "100%", maxStalled: 5 });
  const hold = { "rota.dev/hold": "" };
  const admit = (name: string) => {
    world.setNode(name, nodes[name]);
    return world.grant();
  };
  for (const name of Object.keys(nodes)) world.setNode(name, { ...nodes[name], annotations: hold });
  world.request(undefined, need);
  world.advance("1m");
  world.finish(admit("first"));
  admit(node);
  return { world, admit };
}

type Step = (world: World, node: string) => unknown;
const booted =
  (fields: (node: string) => Partial<Turn>): Step =>
  (world, node) => [world.boot(node), change(world, node, fields(node))];
const down: Step = (world, node) => [world.enter(node, "Rebooting"), world.advance("1h")];

describe("rota release says whether it will halt, and does just that", () => {
  // biome-ignore format: one case a line
  const CASES: [string, Step, asCanary: boolean, otherwise: boolean][] = [
    ["has not rebooted", (world, node) => world.enter(node, "Draining"), false, false],
    ["is rebooting", (world, node) => world.enter(node, "Rebooting"), true, false],
    ["has not come back", down, true, false],
    ["will not go down", (world, node) => [down(world, node), change(world, node, { stalled: true })], false, false],
    ["soaks in health", booted(() => ({ well: true, waitingFor: "Soak" })), false, false],
    ["is well, and waits for a workload", booted(() => ({ ...STALLED, well: true })), false, false],
    ["is well, and waits for a hook", booted(() => ({ ...STALLED, well: true, phase: "AfterReboot" })), false, false],
    ["is not well at its timeout", booted(() => STALLED), true, false],
    ["has a template that fails", booted((node) => ({ well: true, evidence: failing(node) })), true, true],
    ["has a single replica that fails", booted((node) => ({ well: true, evidence: failing(node, { single: true }) })), true, false],
  ];

  test.for(CASES)("of a node that %s", ([, step, asCanary, otherwise]) => {
    for (const [node, expected] of [["gpu", asCanary] as const, ["a", otherwise] as const]) {
      const { world } = inTurn(node);
      step(world, node);
      expect([node, release(world, node), halted(world)]).toEqual([node, expected, expected ? ["2.0"] : []]);
    }
  });

  test("whatever the turn shows afterwards", () => {
    const { world } = inTurn("gpu");
    booted(() => ({ well: true }))(world, "gpu");
    expect(release(world, "gpu")).toBe(false);
    world.setNode("gpu", { ...GPU, ready: false });
    change(world, "gpu", { ...STALLED, well: undefined, evidence: failing("gpu"), outcome: "Released" });
    expect(halted(world)).toEqual([]);
  });

  test("and halts the policy for a sentinel file's update, and that update under every policy", () => {
    const { world } = inTurn("gpu", { sources: ["sentinel"] });
    booted(() => STALLED)(world, "gpu");
    expect([release(world, "gpu"), halted(world)]).toEqual([true, ["default"]]);
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { env: "other" } } }, "other");
    for (const node of ["a", "b"]) world.setNode(node, { labels: { env: "other" } });
    world.request("b");
    expect([world.codes("a"), world.grant()]).toEqual([["Halted"], ["b"]]);
  });
});

test("a canary that is deleted while well halts nothing, but the next does, and so does one that was not well", () => {
  const { world, admit } = inTurn("a");
  world.stage("3.0", ["b", "c", "gpu"]);
  const isDeleted = (node: string, well: true | undefined) => {
    expect(admit(node)).toEqual([node]);
    booted(() => ({ well }))(world, node);
    world.deleteNode(node);
    return release(world, node);
  };
  expect([isDeleted("b", true), halted(world)]).toEqual([false, []]);
  expect([isDeleted("c", true), halted(world)]).toEqual([true, ["3.0"]]);
  world.state = { ...world.state, halts: [] };
  expect([isDeleted("gpu", undefined), halted(world)]).toEqual([true, ["3.0"]]);
});

describe("where a version has come through", () => {
  test("a second node that fails halts it, and after a resume that takes two again", () => {
    const { world, admit } = inTurn("a");
    const fails = (node: string) => [down(world, node), release(world, node)][1];
    expect([fails("a"), admit("b"), fails("b")]).toEqual([false, ["b"], true]);
    expect(world.state.halts).toMatchObject([{ reason: expect.stringMatching(/^b was not well.*, and a was not/) }]);
    world.state = { ...world.state, halts: [] };
    expect([admit("c"), fails("c")]).toEqual([["c"], false]);
  });

  test("one stalled node stops no other, and two stop all", () => {
    const { world, admit } = inTurn("a");
    down(world, "a");
    expect(admit("b")).toEqual(["b"]);
    down(world, "b");
    world.setNode("gpu", GPU);
    expect(world.why("gpu")).toMatchObject([{ cause: "ReleaseSuspect" }]);
    expect([release(world, "a"), world.codes("gpu")]).toEqual([true, ["Halted"]]);
  });

  test("nodes that are released before their timeouts add up to nothing", () => {
    const { world, admit } = inTurn("a");
    admit("b");
    for (const node of ["a", "b"]) world.enter(node, "Rebooting");
    expect([release(world, "a"), release(world, "b"), world.state.strikes]).toEqual([false, false, undefined]);
  });

  test.for([
    ["Deployment shop/web", false],
    ["Deployment shop/cart", true],
  ])("after one single replica, %s as the second halts it: %s", ([workload, expected]) => {
    const { world, admit } = inTurn("a");
    booted(() => ({ well: true, evidence: failing("a", { single: true }) }))(world, "a");
    release(world, "a");
    admit("b");
    booted(() => ({ well: true, evidence: failing("b", { single: true, workload }) }))(world, "b");
    expect(release(world, "b")).toBe(expected);
  });

  test("turns that time out under Continue are judged alike, with no person", () => {
    const { world, admit } = inTurn("a");
    world.finish("a", { soaked: false });
    expect([admit("b"), halted(world)]).toEqual([["b"], []]);
    world.finish("b", { soaked: false });
    expect(halted(world)).toEqual(["2.0"]);
  });
});

describe("a node that is back while its agent is silent", () => {
  function silent(after: string) {
    const world = new World(["a"]);
    world.stage("2.0");
    world.grant();
    world.enter("a", "Rebooting");
    world.advance(after);
    const comesBack = () => {
      world.nodes.set("a", { ...world.nodes.get("a"), bootId: "second", osImage: "Flatcar 2.0" });
      for (const [namespace, name] of [
        ["kube-system", "cni-a"],
        ["rota-system", "rota-agent-a"],
      ]) {
        const metadata = { namespace, name, uid: name, resourceVersion: "1", creationTimestamp: iso(0) };
        world.cluster.setPod(podInfoOf({ metadata, spec: { nodeName: "a" }, status: { phase: "Running" } }));
      }
    };
    return { world, comesBack };
  }
  const FACTS = /is back on a new boot.* runs Flatcar 2\.0\..*kube-system\/cni-a, rota-system\/rota-agent-a/;

  test.for(["1m", "1h"])("is told as that by rota why and rota doctor after %s", (after) => {
    const { world, comesBack } = silent(after);
    comesBack();
    const report = whyReport("a", world.snapshot(), { namespace: "", hasLeader: true, hasWorkloads: true }, world.now);
    const text = renderWhy(report, { width: 1000, color: false }).join(" ");
    expect(text).toMatch(FACTS);
    expect(text).not.toMatch(/has not come back|It runs flatcar 1\.0/);
    const agents = fleetChecks(world.snapshot(), "rota-system", world.now).filter(({ name }) => name === "Agents");
    expect(agents).toMatchObject([{ result: after === "1m" ? "warn" : "fail", message: expect.stringMatching(FACTS) }]);
  });

  test("has its Stalled condition corrected, once", () => {
    const { world, comesBack } = silent("1h");
    const publish = () => {
      const plan = world.plan();
      const { conditions } = bookkeepingOf(plan.fleet.fleetNodes.get("a"), plan, world.now);
      if (conditions) world.report("a", { conditions });
      return conditions?.at(-1).message;
    };
    expect(publish()).toContain("has not come back");
    comesBack();
    expect([publish(), publish()]).toEqual([expect.stringMatching(FACTS), undefined]);
  });
});

describe("a halt", () => {
  test.for([
    ["4230.2", "4230.2.1", true],
    ["4230.2", "4230.2.0", true],
    ["4230.2", "4230.20.0", false],
    ["4230.2.0", "4230.2.1", false],
    ["4230.0.0", "4230.0.0+nightly-1", true],
    ["41", "41.20250105.3.0", true],
    ["1.2", "v1.2.3", true],
  ] as const)("of %s stops %s as versions.deny would: %s", ([version, staged, stops]) => {
    const world = new World(["a"], { versions: { deny: [version] } });
    world.state = { ...world.state, halts: [{ version, node: "", since: iso(0) }] };
    world.stage(staged);
    expect(world.codes("a")).toEqual(stops ? ["Halted", "Version"] : []);
  });

  test.for<[object, string[]]>([
    [{}, []],
    [{ policy: "workers" }, ["workers"]],
    [{ osVersion: "4230.2" }, ["4230.2"]],
    [{ osVersion: "v4230.2.0" }, ["4230.2.0"]],
    [{ osVersion: "4230" }, []],
  ])("is lifted only by its name: %j lifts %j", ([scope, expected]) => {
    const scopes = [{ policy: "workers" }, { version: "4230.2" }, { version: "4230.2.0" }];
    const halts = scopes.map((each) => ({ ...each, node: "a", since: iso(0) }));
    expect(liftedBy(scope, { pauses: [], halts }).halts.map((halt) => halt.version ?? halt.policy)).toEqual(expected);
  });
});
