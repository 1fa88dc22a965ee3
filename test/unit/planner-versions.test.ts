import { describe, expect, test } from "vitest";
import { DAY } from "../../shared/time/duration.ts";
import { numbered, World } from "./snapshots.ts";

const staging = { labels: { env: "staging" } };
const STAGING = { priority: 1, nodeSelector: { matchLabels: staging.labels } };

describe("the canary", () => {
  test("goes alone, and then the ramp leads up to the budget", () => {
    const world = new World(numbered(9), { maxUnavailable: 4 });
    world.stage("2.0");
    expect(world.codes("n01")).toEqual(["Canary"]);
    expect(world.rollOut().map((wave) => wave.length)).toEqual([1, 2, 4, 2]);
  });

  test.each([
    [3, 1, 0],
    [20, "25%", 0],
    [20, "25%", 5],
  ])("keeps an unbootable release to one of %i nodes at %s, with maxStalled %i", (size, maxUnavailable, maxStalled) => {
    const world = new World(numbered(size), { maxUnavailable, maxStalled });
    world.stage("2.0");
    expect(world.grant()).toEqual(["n00"]);
    world.enter("n00", "Rebooting");
    for (const time of ["1m", "15m", "30d"]) {
      world.advance(time);
      expect(world.grant()).toEqual([]);
    }
    world.deleteNode("n00");
    expect(world.grant()).toEqual([]);
  });

  test("is one for the whole cluster, and one for each OS", () => {
    const world = new World({ a: {}, b: staging, c: { os: "ubuntu" } }, { maxUnavailable: 3 });
    world.setPolicy(STAGING, "staging");
    world.stage("2.0");
    expect(world.grant()).toEqual(["a", "c"]);
  });

  test("proves nothing by a turn that was aborted", () => {
    const world = new World(numbered(5), { maxUnavailable: 5 });
    world.stage("2.0");
    world.grant();
    world.abort("n00");
    expect(world.grant()).toEqual(["n01"]);
  });

  test("does not hold a need with no version", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 3 });
    world.stage("2.0", "a");
    world.request(["b", "c"]);
    expect(world.grant()).toEqual(["a", "b", "c"]);
  });
});

describe("a rollback", () => {
  function rolledBack() {
    const world = new World({ a: {}, b: {}, c: staging });
    world.setPolicy(STAGING, "staging");
    world.stage("2.0");
    world.grant();
    world.boot("a", "1.0");
    world.finish("a");
    world.stage("2.0", "a");
    return world;
  }

  test("halts the version under every policy, in the very next pass, and names both ways out", () => {
    const world = rolledBack();
    expect(world.grant()).toEqual([]);
    const unblockedBy = expect.stringMatching(/update_engine_client -reset_status.*rota resume --os-version 2\.0/);
    for (const node of ["a", "b", "c"]) expect(world.why(node)).toMatchObject([{ code: "Halted", unblockedBy }]);
    expect(world.plan().tainted.size).toBe(0);
  });

  test("outlasts the slot and the node that showed it", () => {
    const world = rolledBack();
    world.grant();
    world.slots.clear();
    world.deleteNode("a");
    expect(world.codes("b")).toEqual(["Halted"]);
  });

  test("stops a request on a node that has the version staged, or may have, but not on one with nothing staged", () => {
    const world = rolledBack();
    world.request("a", { sources: ["update-engine", "request"], targetVersion: "2.0" });
    world.request("b", { sources: ["update-engine"] });
    world.request("c");
    expect(world.grant()).toEqual(["c"]);
  });

  test("lets a newer version go", () => {
    const world = rolledBack();
    world.stage("2.1", "b");
    expect(world.rollOut()).toEqual([["b"]]);
  });

  test("stays lifted once lifted, has a new canary, and halts again if that rolls back too", () => {
    const world = rolledBack();
    world.grant();
    world.advance("1h");
    world.state = { ...world.state, halts: [] };
    const [canary = "", ...others] = world.grant();
    expect([canary, others]).toEqual(["a", []]);
    world.boot(canary, "1.0");
    expect(world.codes("c")).toContain("Halted");
  });

  test.for([
    [1, 1],
    [120, 1],
    [120, 0],
  ])("halts once more, though the clock has stepped back %d minutes and %d turns are on record", ([minutes, turns]) => {
    const world = rolledBack();
    world.grant();
    world.now -= minutes * 60_000;
    world.report("a", { history: world.status("a").history.slice(0, turns) });
    world.stage("2.0", "a");
    world.state = { ...world.state, halts: [] };
    expect(world.grant()).toEqual(["a"]);
    world.boot("a", "1.0");
    world.finish("a");
    expect([world.grant(), world.codes("c")]).toEqual([[], ["Halted"]]);
    world.state = { ...world.state, halts: [] };
    expect(world.plan().state.halts).toEqual([]);
  });

  test("to an unknown target halts only its policy", () => {
    const world = new World({ a: {}, b: {}, c: staging });
    world.setPolicy(STAGING, "staging");
    world.request("a", { sources: ["update-engine"] });
    world.rollOut();
    world.request(["b", "c"]);
    expect(world.grant()).toEqual(["c"]);
    expect(world.why("b")).toMatchObject([{ code: "Halted", subject: "policy/default" }]);
  });

  test.each(["sentinel", "request", "max-uptime"] as const)("is never read into a reboot for %s", (source) => {
    const world = new World(["a", "b"]);
    world.request(undefined, { sources: [source] });
    expect(world.rollOut()).toEqual([["a"], ["b"]]);
  });
});

describe("after", () => {
  function twoStages(delay = "24h") {
    const world = new World({ prod: {}, s1: staging, s2: staging }, { after: { policy: "staging", delay } });
    world.setPolicy(STAGING, "staging");
    return world;
  }

  test("counts its delay from the last node of the first policy, and wakes the coordinator at its end", () => {
    const world = twoStages();
    world.stage("2.0");
    expect(world.rollOut()).toEqual([["s1"], ["s2"]]);
    expect(world.codes("prod")).toEqual(["After"]);
    expect(world.plan().wakeAt).toBe(world.now + DAY);
    world.advance("24h");
    expect(world.grant()).toEqual(["prod"]);
  });

  test("waits for the last node's soak, even with no delay", () => {
    const world = twoStages("0s");
    world.stage("2.0");
    world.finish(world.grant());
    world.grant();
    world.boot("s2");
    expect(world.codes("prod")).toEqual(["After"]);
    world.finish("s2");
    expect(world.grant()).toEqual(["prod"]);
  });

  test("accepts a later version, by number and not by text, without starting again", () => {
    const world = twoStages();
    world.stage("2.9");
    world.rollOut();
    world.advance("23h");
    world.stage("2.10", ["s1", "s2"]);
    world.rollOut();
    world.advance("1h");
    expect(world.grant()).toEqual(["prod"]);
  });

  test.for([
    ["within the delay is waited for", "23h", ["After"]],
    ["later is not, or an autoscaler would hold the update for ever", "25h", []],
  ])("a node that joins the first policy %s", ([, after, codes]) => {
    const world = twoStages();
    world.stage("2.0");
    world.rollOut();
    world.advance(after);
    world.setNode("s3", { ...staging, age: 0 });
    world.advance("2h");
    expect(world.codes("prod")).toEqual(codes);
  });

  test.each(["selects no node", "does not exist"])("waits if the first policy %s", (which) => {
    const world = new World(["prod"], { after: { policy: "staging" } });
    if (which === "selects no node") world.setPolicy(STAGING, "staging");
    world.stage("2.0");
    expect(world.why("prod")).toMatchObject([{ code: "After", message: expect.stringContaining("selects no") }]);
  });

  test("does not hold a need with no version", () => {
    const world = twoStages();
    world.request("prod");
    expect(world.grant()).toEqual(["prod"]);
  });

  test("in a cycle makes its policies invalid", () => {
    const world = twoStages();
    world.setPolicy({ ...STAGING, after: { policy: "default" } }, "staging");
    world.request();
    const message = expect.stringContaining("default → staging → default is a cycle");
    expect(world.why("prod")).toMatchObject([{ code: "InvalidPolicy", message }]);
    expect(world.codes("s1")).toEqual(["InvalidPolicy"]);
  });
});
