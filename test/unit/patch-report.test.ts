import { describe, expect, test } from "vitest";
import { observed } from "../../agent/facts/need.ts";
import { renderCsv } from "../../cli/report/csv.ts";
import { renderPatchReport } from "../../cli/report/render.ts";
import { patchReport, unprovenOf } from "../../cli/report/rows.ts";
import { endingOf } from "../../cli/status/ending.ts";
import { withOverride } from "../../cli/write/request.ts";
import { versionScopeOf } from "../../cli/write/request-version.ts";
import { HOLD, IGNORE, MAINTENANCE, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { requestValue } from "../../shared/api/request-value.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { isAtLeast } from "../../shared/rules/wanted-version.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE } from "../../shared/time/duration.ts";
import { START, World } from "./snapshots.ts";

const day = (count: number) => iso(START + count * DAY);

/** Node "a" of a World, as its agent sees it. The agent keeps nothing but the status, so it may restart. */
class Machine {
  readonly world = new World(["a"]);
  #boot = { id: "first", uptime: 0, version: "1.0" };

  sees(staged?: string, annotations = {}, after = "0s") {
    const { world } = this;
    world.advance(after);
    const readings = [{ source: "update-engine", state: staged ? "Needed" : "NotNeeded", version: staged }];
    const agent = { agentVersion: "test", agentStartedAt: day(0) };
    const seen = { node: { metadata: { name: "a", annotations } }, boot: this.#boot, readings, agent, now: world.now };
    const { conditions: _, ...status } = observed(JSON.parse(JSON.stringify(world.status("a"))), seen);
    world.report("a", status);
    return this;
  }

  boots(version: string, after: string, annotations = {}) {
    this.#boot = { id: `${this.#boot.id}+`, uptime: 0, version };
    return this.sees(undefined, annotations, after);
  }

  row(within = "14d") {
    return patchReport(this.world.snapshot(), { within }, this.world.now).nodes[0];
  }
}

describe("a node's record", () => {
  test("goes from waiting to rebooted, and is overdue only beyond the limit", () => {
    const machine = new Machine();
    expect(machine.row()).toMatchObject({ state: "UpToDate", neededSince: null, rebootedAt: null, overdue: false });
    machine.sees("2.0").sees("2.0", {}, "14d");
    expect(machine.row()).toMatchObject({ version: "1.0", neededSince: day(0), rebootedAt: null, overdue: false });
    expect(machine.row("13d").overdue).toBe(true);
    machine.boots("2.0", "1d").sees(undefined, {}, "90d");
    expect(machine.row()).toMatchObject({ version: "2.0", neededSince: day(0), rebootedAt: day(15), overdue: true });
    expect(machine.row("15d").overdue).toBe(false);
  });

  test.for<[string, (machine: Machine) => Machine, number]>([
    ["a newer version", (m) => m.sees("3.0", {}, "5d"), 0],
    ["a newer version, after a download", (m) => m.sees(undefined, {}, "5d").sees("3.0", {}, "1h"), 0],
    ["a rollback", (m) => m.boots("1.0", "5d"), 0],
    ["a rollback and a late retry", (m) => m.boots("1.0", "5d").sees("3.0", {}, "9d"), 0],
    ["an update taken back, and the next days later", (m) => m.sees(undefined, {}, "5d").sees("3.0", {}, "2d"), 7],
    ["its reboot, and the next update", (m) => m.boots("2.0", "5d").sees("3.0", {}, "1d"), 6],
  ])("dates its need rightly after %s", ([, then, since]) => {
    expect(then(new Machine().sees("2.0")).row()).toMatchObject({ state: "Pending", neededSince: day(since) });
  });

  test("does not count maintenance as a need for a reboot", () => {
    const machine = new Machine().sees(undefined, { [MAINTENANCE]: "disk" });
    expect(machine.row().neededSince).toBeNull();
    expect(
      machine
        .sees("2.0", { [MAINTENANCE]: "disk" }, "3d")
        .sees("2.0", {}, "1d")
        .row().neededSince,
    ).toBe(day(3));
  });

  test("outlasts any number of aborted turns and requested reboots, and stays small", () => {
    const machine = new Machine().sees("2.0").boots("2.0", "20d");
    for (let n = 0; n < 12; n++) {
      const asked = { [REBOOT_REQUESTED]: `${n + 1}` };
      machine.sees(undefined, asked, "1d").world.grant();
      machine.world.abort("a");
      expect(machine.row()).toMatchObject({ neededSince: day(0), rebootedAt: day(20), overdue: true });
      machine.boots("2.0", "1h", asked);
    }
    expect(machine.world.status("a").history).toHaveLength(10);
    expect(machine.world.status("a").servedNeeds).toHaveLength(2);
    expect(machine.row()).toMatchObject({ state: "UpToDate", rebootedAt: day(20) });
  });

  test("stays overdue while the next update is pending, and until that has come in time", () => {
    const machine = new Machine().sees("2.0").boots("2.0", "20d").sees("3.0", {}, "1d");
    expect(machine.row()).toMatchObject({ state: "Pending", neededSince: day(21), rebootedAt: null, overdue: true });
    expect(machine.row().reason).toMatch(/^Its previous update took 20d\./);
    expect(machine.boots("3.0", "1d").row().overdue).toBe(false);
  });

  test("is estimated from the turns that 0.1.0 stored, and then kept", () => {
    const machine = new Machine();
    const turn = (outcome: string, from: number, toVersion?: string) => ({
      id: `${from}`,
      policy: "default",
      outcome,
      fromVersion: "0.9",
      toVersion,
      endedAt: day(from),
      timeline: [
        { phase: "BeforeReboot", at: day(from) },
        ...(toVersion ? [{ phase: "AfterReboot", at: day(from + 1) }] : []),
      ],
    });
    const history = [
      turn("Aborted", -1),
      turn("Completed", -5, "1.0"),
      turn("RolledBack", -9, "0.9"),
      turn("Aborted", -20),
      turn("Completed", -50, "0.9"),
    ];
    const { status } = nodeRebootOf({ ...machine.world.reboots.get("a"), status: { history } });
    machine.world.report("a", { ...status, history: [] });
    expect(machine.sees().row()).toMatchObject({
      neededSince: day(-20),
      rebootedAt: day(-4),
      estimated: true,
      overdue: true,
    });
  });
});

describe("the report", () => {
  const fleet = (hold: string) => {
    const world = new World(
      {
        held: { annotations: { [HOLD]: "x" } },
        silent: {},
        down: { ready: false },
        windows: { labels: { [IGNORE]: "true" } },
      },
      { deadline: "2d" },
    );
    for (const name of ["silent", "windows"]) world.reboots.delete(name);
    world.stage("2.0", "held");
    world.report("held", { waitReasons: [{ code: "Held", message: hold }] });
    world.advance("3d");
    return patchReport(world.snapshot(), {}, world.now);
  };

  test("goes by the policy's deadline, says why a node waits, and takes no silent node for patched", () => {
    const report = fleet("Debugging.");
    expect(unprovenOf(report)).toEqual({ overdue: ["held"], unknown: ["down", "silent"] });
    const text = renderPatchReport(report, { width: 80, height: 24, colour: false, wide: false }).join("\n");
    expect(text).toMatch(/^held +1\.0 +2026-06-01 12:00 +- +3d +Overdue, Pending: Held\n {2}Debugging\.$/m);
  });

  test.for([
    ["is Ready", [{ node: "a", ready: true }], "first", []],
    ["is restarting", [{ node: "a", ready: false, unreadySince: START - MINUTE }], "first", []],
    ["may not be listed", undefined, "first", []],
    ["has been down for a day", [{ node: "a", ready: false, unreadySince: START - DAY }], "first", ["a"]],
    ["is gone", [{ node: "b", ready: true }], "first", ["a"]],
    ["has not seen the present boot", undefined, "second", ["a"]],
  ])("goes by the last word of an agent that %s, or not", ([, agents, bootId, unknown]) => {
    const world = new World(["a"]);
    world.nodes.set("a", { ...world.nodes.get("a"), bootId });
    expect(unprovenOf(patchReport(world.snapshot(), { agents }, START)).unknown).toEqual(unknown);
  });

  test.for([
    ["plain", "plain"],
    ['a "b", c', '"a ""b"", c"'],
    ["two\nlines", '"two\nlines"'],
    ["=1+1", "'=1+1"],
    [" +1", "' +1"],
    ["-1", "'-1"],
    ["@SUM(A1)", "'@SUM(A1)"],
    ["＝1", "'＝1"],
    ["\tx", `"'\tx"`],
    ["a;=1+1", `"a;'=1+1"`],
  ])("keeps %j text in the CSV", ([text, cell]) => {
    const [head, , held] = renderCsv(fleet(text));
    expect(head).toMatch(/^node,version,neededSince,rebootedAt,overdue,.*,reason$/);
    expect(held).toBe(`held,1.0,${day(0)},,true,Pending,259200,false,2.0,default,false,Held,${cell}`);
  });
});

describe("a request for a version", () => {
  const asked = { [REBOOT_REQUESTED]: requestValue(START, "2.0") };

  test.for([
    ["4230.2.1", "4230.2.1", true],
    ["4230.10.0", "4230.2.1", true],
    ["4230.2.1", "4230.2", true],
    ["4230.2", "4230.2.1", false],
    ["4230.2.1-rc1", "4230.2.1", false],
    ["41.20250105.3.0", "12", true],
    ["4230.2.1", "41.20250105.3.0", false],
    [undefined, "1", false],
  ] as const)("takes %s for %s or later: %s", ([version, wanted, expected]) => {
    expect(isAtLeast(version, wanted)).toBe(expected);
  });

  test("asks for nothing until that version is staged, and for nothing more once it runs", () => {
    const machine = new Machine();
    const sources = () => machine.world.status("a").need?.sources;
    machine.sees(undefined, asked);
    expect(sources()).toBeUndefined();
    machine.sees("1.5", asked);
    expect(sources()).toEqual(["update-engine"]);
    machine.boots("1.5", "1h", asked).sees("2.1", asked);
    expect(sources()).toEqual(["update-engine", "request"]);
    machine.boots("2.1", "1h", { [REBOOT_REQUESTED]: requestValue(START + 1, "2.0") });
    expect(sources()).toBeUndefined();
  });

  test("repeated, replaces only the overrides that it covers", () => {
    const added = { nodes: ["a", "b"], ignore: ["holds", "hooks"], until: day(2), osVersion: "2.0" };
    const changes = [{ nodes: ["c"] }, { ignore: ["windows"] }, { until: day(3) }, { osVersion: undefined }];
    const others = changes.map((change) => ({ ...added, ...change }));
    const covered = { ...added, nodes: ["a"], ignore: ["holds"], until: day(1) };
    expect(withOverride([covered, ...others], added)).toEqual([...others, added]);
  });

  test("lists the nodes that lack it, and does not replace an open request for any reboot", () => {
    const statuses = {
      done: { host: { version: "2.0" } },
      ready: { need: { targetVersion: "2.1" } },
      old: { need: { targetVersion: "1.5" } },
      asked: {},
    };
    const nodes = Object.keys(statuses).map((name) => ({
      metadata: { name, annotations: name === "asked" ? { [REBOOT_REQUESTED]: "1" } : asked },
    }));
    const { behind, askedAnyway, findings } = versionScopeOf(nodes, ({ metadata }) => statuses[metadata.name], "2.0");
    expect([behind, [...askedAnyway]]).toEqual([nodes.slice(1), nodes.slice(3)]);
    expect(findings).toEqual([
      expect.stringContaining("runs on 1 node"),
      expect.stringContaining("2 nodes: old, asked."),
    ]);
  });
});

describe("--wait", () => {
  const ending = (world: World, osVersion?: string, request = "") => {
    const requests = new Map([...world.nodes.keys()].map((name) => [name, request]));
    return endingOf(world.snapshot(), { requests, isWhole: true, osVersion }, world.now);
  };
  const failed = (words: string) => ({ state: "Failed", message: expect.stringContaining(words) });

  test("fails for a node that needs a reboot, or is asked for one, and has no policy", () => {
    const world = new World(["a"], null);
    expect(ending(world)).toEqual({ state: "Done" });
    expect(ending(world, undefined, "now")).toEqual(failed("No RebootPolicy selects a"));
    world.stage("2.0");
    expect(ending(world)).toEqual(failed("No RebootPolicy selects a"));
  });

  test("waits for the others, and then fails for a released node that never came back", () => {
    const world = new World(["a", "b"]);
    world.request();
    world.grant();
    world.enter("a", "Rebooting");
    world.slots.clear();
    expect(ending(world)).toEqual({ state: "Rolling", nodes: ["b"] });
    world.rollOut();
    expect(ending(world)).toEqual(failed("a new boot of a."));
  });

  test("for a version ends once every node runs it and has soaked, whatever is staged next", () => {
    const world = new World(["a", "b"]);
    world.stage("2.0", "a");
    world.rollOut();
    expect(ending(world, "2.0")).toEqual({ state: "Rolling", nodes: ["b"] });
    expect(ending(world, undefined, requestValue(START, "2.0"))).toEqual({ state: "Rolling", nodes: ["b"] });
    world.stage("2.1", "b");
    world.grant();
    world.boot("b");
    expect(ending(world, "2.0")).toEqual({ state: "Rolling", nodes: ["b"] });
    world.finish();
    world.stage("3.0");
    expect(ending(world, "2.0")).toEqual({ state: "Done" });
  });

  test("for a version fails at once for a node that Rota will never bring there", () => {
    expect(ending(new World({ a: { labels: { [IGNORE]: "true" } } }), "2.0")).toEqual(failed(IGNORE));
    expect(ending(new World(["a"], null), "2.0")).toEqual(failed("No RebootPolicy"));
    expect(ending(new World(["a"]), "41.20250105.3.0")).toEqual(failed("does not number"));
  });
});
