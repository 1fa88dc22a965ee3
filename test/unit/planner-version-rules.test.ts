import { describe, expect, test } from "vitest";
import { statusReport } from "../../cli/status/report.ts";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { UNSTAGE_FLATCAR } from "../../shared/rules/unstaging.ts";
import { iso } from "../../shared/time/clock.ts";
import { onTrial, UNKNOWN } from "./canary-fixtures.ts";
import { World } from "./snapshots.ts";

describe("versions", () => {
  test.for<[object, string, string[]]>([
    [{ deny: ["2.0"] }, "2.0", ["VersionDenied"]],
    [{ deny: ["2.0"] }, "2.1", []],
    [{ upTo: "2.9" }, "2.10", ["VersionTooNew"]],
    [{ upTo: "2.10" }, "2.9", []],
    [{ upTo: "2.10", deny: ["2.9"] }, "2.9", ["VersionDenied"]],
    [{ upTo: "4230.3.0" }, "41.20250105.3.0", ["VersionIncomparable"]],
    [{ deny: ["4230.3.0"] }, "41.20250105.3.0", []],
  ])("%j, with %s staged, gives %j whatever asks for the reboot", ([versions, targetVersion, expected]) => {
    for (const source of ["update-engine", "request", "max-uptime", "sentinel"] as const) {
      const world = new World(["a"], { versions });
      world.request("a", { sources: [source], targetVersion });
      expect(world.causes("a")).toEqual(expected);
      expect(world.plan().tainted.size).toBe(1 - expected.length);
    }
  });

  test.for([{ deny: ["2.0"] }, { upTo: "2.0" }])("%j holds an unknown update, and no plain reboot", (versions) => {
    const world = new World(["a", "b", "c"], { versions });
    world.request("a", UNKNOWN);
    world.request("b", { bootsUpdate: true });
    world.request("c");
    expect(world.rollOut()).toEqual([["c"]]);
    expect([world.codes("a"), world.codes("b")]).toEqual([["Version"], ["Version"]]);
  });

  test("that rule nothing out hold nothing", () => {
    const world = new World(["a"], { versions: { deny: [] } });
    world.request("a", UNKNOWN);
    expect(world.grant()).toEqual(["a"]);
  });

  test.for([4230.1, "4230.*", ""])("refuses %j, and says to quote a version", (upTo) => {
    const world = new World(["a"], { versions: { upTo } });
    world.stage("2.0");
    expect(world.why("a")).toMatchObject([{ code: "InvalidPolicy", message: expect.stringContaining("in quotes") }]);
  });

  test("and halts give each OS its own way to unstage", () => {
    const world = new World({ a: {}, b: { os: "fedora" } }, { versions: { deny: ["2.0"] } });
    world.state = { ...world.state, halts: [{ version: "2.0", node: "", since: iso(world.now) }] };
    world.stage("2.0");
    const fixes = (node: string) => world.why(node).map(({ unblockedBy }) => unblockedBy);
    expect(fixes("a")).toEqual(Array(2).fill(expect.stringContaining(UNSTAGE_FLATCAR)));
    expect(fixes("b")).toEqual(Array(2).fill(expect.stringContaining("rpm-ostree cleanup")));
  });

  test("edited in mid-turn reach that turn's agent, and no other", () => {
    const world = onTrial();
    world.setPolicy({ versions: { deny: ["2.0"] } });
    const plan = world.plan();
    const refusals = [...plan.fleet.fleetNodes.values()].map((each) => bookkeepingOf(each, plan, world.now).assignment);
    expect(refusals).toMatchObject([{ refusal: expect.stringContaining("denies") }, {}, {}, {}]);
    expect(refusals[1]).toEqual({ policy: "default", maxUptime: null });
  });
});

test("rota status gives each version's state", () => {
  const world = new World(["a", "b", "c"], { versions: { deny: ["4.0"] } });
  const halts = ["3.0", "5.0"].map((version) => ({ version, node: "", since: iso(world.now) }));
  world.state = { ...world.state, soaked: ["flatcar/2.0", "flatcar/3.0"], halts };
  for (const [index, node] of ["a", "b", "c"].entries()) world.stage(`${index + 2}.0`, node);
  const { versions } = statusReport(world.snapshot(), { namespace: "rota-system" }, world.now);
  expect(versions.map(({ version, state }) => `${version} ${state}`)).toEqual([
    "1.0 unproven",
    "2.0 proven",
    "3.0 halted",
    "4.0 denied",
    "5.0 halted",
  ]);
});
