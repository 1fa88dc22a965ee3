import { describe, expect, test } from "vitest";
import { observed } from "../../agent/facts/need.ts";
import { GATE_FRESHNESS } from "../../coordinator/planner/explain/pool-checks.ts";
import { taintPatch } from "../../coordinator/planner/grant/taints.ts";
import { HOLD, PENDING_TAINT } from "../../shared/api/names.ts";
import type { Overridable } from "../../shared/api/state.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE } from "../../shared/time/duration.ts";
import { numbered, START, World } from "./snapshots.ts";

const NIGHTLY = { start: "02:00", duration: "2h" };
const TONIGHT = "2026-06-02T02:00:00Z";
const FREEZE = { firstDay: "2026-06-01", lastDay: "2026-06-03" };

describe("windows", () => {
  test("keep a node waiting, say when they open, and wake the coordinator then", () => {
    const world = new World(["a"], { windows: [{ days: ["sat"], ...NIGHTLY, timeZone: "Europe/Berlin" }] });
    world.request();
    expect(world.why("a")).toMatchObject([{ code: "OutsideWindow", until: "2026-06-06T00:00:00Z" }]);
    expect(iso(world.plan().wakeAt)).toBe("2026-06-06T00:00:00.000Z");
    world.advance("2026-06-05T23:59:59.999Z");
    expect(world.grant()).toEqual([]);
    world.advance("1ms");
    expect(world.grant()).toEqual(["a"]);
  });

  test("give no slot that comes free after they have closed", () => {
    const world = new World(["a", "b"], { windows: [NIGHTLY] });
    world.advance(TONIGHT);
    world.request();
    world.grant();
    world.advance("2h");
    world.finish("a");
    expect(world.why("b")).toMatchObject([{ message: expect.stringContaining("opens at 2026-06-03T02:00:00Z") }]);
  });

  test("begin with the node that the last one had no time for", () => {
    const world = new World(["a", "b", "c"], { windows: [{ start: "02:00", duration: "2m" }] });
    world.request();
    world.advance(TONIGHT);
    expect(world.rollOut().flat()).toEqual(["a", "b"]);
    world.request(["a", "b"]);
    world.advance("2026-06-03T02:00:00Z");
    expect(world.rollOut().flat()).toEqual(["c", "a"]);
  });

  test.each([
    ["01:30", 4],
    ["02:30", 2],
    ["03:30", 3],
  ])("that overlap apply the strictest budget: at %s, %i", (time, expected) => {
    const windows = [
      { start: "01:00", duration: "2h", maxUnavailable: "50%" },
      { schedule: "0 2 * * *", duration: "1h", maxUnavailable: 2 },
      { start: "02:00", duration: "2h" },
    ];
    const world = new World(numbered(8), { maxUnavailable: 3, windows });
    world.request();
    world.advance(`2026-06-02T${time}:00Z`);
    expect(world.grant()).toHaveLength(expected);
  });

  test("are shut by a freeze, and the next opening is the first after it", () => {
    const world = new World(["a"], { windows: [NIGHTLY], freezes: [FREEZE] });
    world.request();
    expect(world.why("a")).toMatchObject([
      { code: "Frozen", until: "2026-06-04T00:00:00Z" },
      { code: "OutsideWindow", until: "2026-06-04T02:00:00Z" },
    ]);
    world.advance(TONIGHT);
    expect(world.codes("a")).toEqual(["Frozen"]);
  });
});

describe("maxUptime", () => {
  test.each([
    [30 * DAY - MINUTE, undefined],
    [30 * DAY, ["max-uptime"]],
  ])("goes by the host's uptime of %i ms, though the agent has only just started", (uptime, sources) => {
    const { need } = observed(
      { assignment: { policy: "default", maxUptime: "30d" } },
      {
        node: { metadata: { name: "a" } } as Node,
        boot: { id: "boot", uptime },
        agent: { agentVersion: "test", agentStartedAt: iso(START) },
        ...{ readings: [], zincatiWaits: false, fluoRequest: false, now: START },
      },
    );
    expect(need?.sources).toEqual(sources);
  });

  test("lifts neither the window nor the budget", () => {
    const world = new World(numbered(5), { maxUptime: "7d", maxUnavailable: 2, windows: [NIGHTLY] });
    world.request(undefined, { sources: ["max-uptime"] });
    expect(world.rollOut()).toEqual([]);
    world.advance(TONIGHT);
    expect(world.rollOut().map((wave) => wave.length)).toEqual([2, 2, 1]);
  });
});

describe("the soft taint", () => {
  const tainted = (world: World) => [...world.plan().tainted].sort();

  test("is on every waiting node in the pass that makes the first grant, and on none that is done", () => {
    const world = new World(["a", "b", "idle"]);
    world.request(["a", "b"]);
    expect(tainted(world)).toEqual(["a", "b"]);
    world.grant();
    expect(tainted(world)).toEqual(["a", "b"]);
    world.finish("a");
    expect(tainted(world)).toEqual(["b"]);
    world.report("b", { need: undefined });
    expect(tainted(world)).toEqual([]);
  });

  test.each([
    ["WhileRolling", { windows: [NIGHTLY] }, []],
    ["WhileRolling", { freezes: [FREEZE] }, []],
    ["Always", { windows: [NIGHTLY] }, ["a"]],
    ["Never", {}, []],
  ])("under %s with %j is on %j", (taintPolicy, spec, expected) => {
    const world = new World(["a"], { taintPolicy, ...spec });
    world.request();
    expect(tainted(world)).toEqual(expected);
  });

  test.each([
    [{}, ["other"], []],
    [{ taintPolicy: "Always" }, ["karpenter", "other"], ["karpenter"]],
  ])("is on Karpenter's nodes only on request: %j", (spec, waiting, shunned) => {
    const world = new World({ karpenter: { labels: { "karpenter.sh/nodepool": "default" } }, other: {} }, spec);
    world.request();
    expect(tainted(world)).toEqual(waiting);
    world.grant();
    expect(tainted(world)).toEqual(waiting);
    world.enter("karpenter", "Draining");
    expect([...world.plan().shunned]).toEqual(shunned);
  });

  test("comes off while the rollout is stalled", () => {
    const world = new World(["a", "b"]);
    world.request();
    world.grant();
    world.enter("a", "Rebooting");
    world.advance("15m");
    expect(world.codes("b")).toContain("Stalled");
    expect(tainted(world)).toEqual([]);
  });

  test("is removed without anyone else's (G5)", () => {
    const theirs = { key: "dedicated", effect: "PreferNoSchedule" };
    const ours = { key: PENDING_TAINT, effect: "PreferNoSchedule" };
    expect(taintPatch([ours, theirs], false)).toEqual({ spec: { taints: [theirs] } });
    expect(taintPatch([theirs], false)).toBeUndefined();
  });
});

describe("gates", () => {
  function gated() {
    const world = new World(["a", "b"], { gates: [{ name: "up", prometheus: { url: "http://prom", query: "up" } }] });
    const policyRevision = world.policies.get("default")?.revision ?? "";
    world.request();
    return { world, pass: () => world.gates.set("default", { policyRevision, checkedAt: world.now, blockers: [] }) };
  }

  test("that have not answered, or not lately, are shut", () => {
    const { world, pass } = gated();
    expect(world.codes("a")).toEqual(["Gate"]);
    pass();
    expect(world.codes("a")).toEqual([]);
    world.advance(`${GATE_FRESHNESS + 1}ms`);
    expect(world.codes("a")).toEqual(["Gate"]);
  });

  test("must pass again after each turn", () => {
    const { world, pass } = gated();
    pass();
    world.grant();
    world.advance("1s");
    world.finish("a");
    expect(world.grant()).toEqual([]);
    pass();
    expect(world.grant()).toEqual(["b"]);
  });
});

describe("manual control", () => {
  const since = iso(START);
  const override = (world: World, nodes: string[], ...ignore: Overridable[]) => {
    world.state = { ...world.state, overrides: [{ nodes, ignore, until: iso(world.now + 6 * HOUR) }] };
  };

  test("pauses one policy or all", () => {
    const world = new World({ a: {}, db: { labels: { pool: "db" } } });
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "db" } } }, "db");
    world.request();
    world.state = { ...world.state, pauses: [{ policy: "db", reason: "migration", since }] };
    expect(world.why("db")).toMatchObject([{ code: "Paused", message: "Policy db is paused: migration." }]);
    expect(world.codes("a")).toEqual([]);
    world.state = { ...world.state, pauses: [{ since }] };
    expect([world.codes("a"), world.codes("db")]).toEqual([["Paused"], ["Paused"]]);
  });

  test("lifts just what an override names, for just its nodes, until it expires", () => {
    const held = { annotations: { [HOLD]: "debugging" } };
    const world = new World({ a: held, b: held }, { windows: [NIGHTLY], freezes: [FREEZE] });
    world.request();
    override(world, ["a"], "windows");
    expect(world.codes("a")).toEqual(["Frozen", "Held"]);
    expect(world.codes("b")).toEqual(["Frozen", "OutsideWindow", "Held"]);
    override(world, ["a"], "windows", "freezes", "holds");
    expect(world.codes("a")).toEqual([]);
    expect(world.plan().wakeAt).toBe(START + 6 * HOUR);
    world.advance("6h");
    expect(world.codes("a")).toEqual(["Frozen", "OutsideWindow", "Held"]);
  });

  test("never lifts a budget, a PDB or a pause", () => {
    const world = new World({ a: {}, down: { ready: false } });
    world.addPdb("db", { pods: 1, maxUnavailable: 0 });
    world.addPod("db-0", "a", { labels: { app: "db" } });
    world.state = { ...world.state, pauses: [{ since }] };
    world.request("a");
    override(world, ["a"], "windows", "freezes", "holds");
    expect(world.codes("a")).toEqual(["Paused", "DrainBlocked", "NoBudget"]);
  });
});
