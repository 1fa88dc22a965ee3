import { expect, test } from "vitest";
import type { Screen } from "../../cli/screen.ts";
import { endingOf } from "../../cli/status/ending.ts";
import { renderStatus } from "../../cli/status/render.ts";
import { statusReport } from "../../cli/status/report.ts";
import { renderWhy } from "../../cli/why/render.ts";
import { whyReport } from "../../cli/why/report.ts";
import { liftedBy } from "../../cli/write/pause.ts";
import { reasonsToStore } from "../../coordinator/status/node-status.ts";
import { iso } from "../../shared/time/clock.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { numbered, World } from "./snapshots.ts";

const SMALL: Screen = { width: 80, height: 24, colour: false, wide: false };
const PIPE: Screen = { ...SMALL, width: Infinity, height: Infinity };
const namespace = "rota-system";

/** As the coordinator would. */
function storeReasons(world: World) {
  for (const [name, blockers] of world.plan().waiting) {
    const waitReasons = reasonsToStore(blockers, world.status(name).waitReasons ?? [], world.now);
    if (waitReasons) world.report(name, { waitReasons });
  }
}

function status(world: World) {
  storeReasons(world);
  return statusReport(world.snapshot(), { namespace, leader: "someone" }, world.now);
}

function why(world: World, name: string, hasLeader = true) {
  const report = whyReport(name, world.snapshot(), { namespace, hasLeader, hasWorkloads: false }, world.now);
  return report ? renderWhy(report, PIPE).join("\n") : "";
}

function ending(world: World, requests: Record<string, string> = {}) {
  const all = new Map([...world.nodes.keys()].map((name) => [name, requests[name] ?? ""]));
  return endingOf(world.snapshot(), { requests: all, isWhole: true }, world.now);
}

/** One turn of ten minutes is done, and the next has run for two. */
function rolling(nodes: number, policy = {}) {
  const world = new World(numbered(nodes), policy);
  world.stage("2.0");
  world.grant();
  world.advance("10m");
  world.finish();
  world.grant();
  world.advance("2m");
  return world;
}

test("status shows progress, versions, turns, reasons and an estimate", () => {
  expect(renderStatus(status(rolling(4)), SMALL)).toEqual([
    "POLICY   UP TO DATE        IN TURN  WAITING  FINISH",
    "default  ███▒▒▒······ 1/4  1        2        in ~28m",
    "Versions: 2.0 (runs on 1, staged on 3) has passed a soak, 1.0 (runs on 3)",
    "",
    "NODE  SLOT              PHASE         IN PHASE  IN TURN",
    "n01   reboot-default-0  BeforeReboot  2m        2m",
    "",
    "WAITING FOR  COUNT  NODES",
    "NoBudget     2      n02, n03",
    "  Policy default allows 1 unavailable, and other nodes are in their turns.",
    "For one node's reasons, run: rota why n02",
  ]);
});

test("status casts no doubt on the version that nodes already run, only on one that they wait to boot", () => {
  const world = new World(numbered(3));
  const versions = () => renderStatus(status(world), PIPE).find((line) => line.startsWith("Versions"));
  expect(versions()).toBe("Versions: 1.0 (runs on 3)");
  world.stage("2.0");
  expect(versions()).toBe("Versions: 1.0 (runs on 3), 2.0 (staged on 3) has not passed a soak yet");
  world.state = { ...world.state, halts: [{ version: "2.0", node: "", since: iso(world.now) }] };
  expect(versions()).toBe("Versions: 1.0 (runs on 3), 2.0 (staged on 3) is halted");
});

test("the estimate carries on in the next window, and there is none while paused", () => {
  const world = rolling(6, { windows: [{ start: "12:00", duration: "40m" }] });
  expect(status(world).policies[0]?.estimatedFinish).toBe("2026-06-02T12:20:00.000Z");
  world.finish();
  world.state = { ...world.state, pauses: [{ since: iso(world.now) }] };
  expect(status(world).policies[0]).toMatchObject({ estimatedFinish: undefined, blocked: 4 });
});

test("5,000 nodes under 20 policies fit 80 by 24, with the stalled turn first", () => {
  const world = new World([], null);
  for (let pool = 0; pool < 20; pool++)
    world.setPolicy({ nodeSelector: { matchLabels: { pool: `${pool}` } }, maxUnavailable: "10%" }, `pool-${pool}`);
  numbered(5000).forEach((name, index) => {
    const annotations = index % 7 === 3 ? { "rota.dev/hold": `reason ${index}` } : undefined;
    world.setNode(name, { labels: { pool: `${index % 20}` }, annotations });
  });
  world.request();
  const last = world.grant().at(-1) ?? "";
  world.setTurn(last, { ...world.turn(last), stalled: true, detail: "The database is not back." });

  const lines = renderStatus(status(world), SMALL);
  expect(lines.length).toBeLessThan(24);
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
  expect(lines[lines.findIndex((line) => line.startsWith("NODE ")) + 1]).toMatch(new RegExp(`^${last} .*stalled`));
});

test("nobody's text can move the cursor or colour the screen", () => {
  const world = rolling(3);
  const hostile = "\x1b[2J\x1b]0;owned\x07\r\n\u202e";
  world.state = { ...world.state, pauses: [{ since: iso(world.now), reason: hostile }] };
  world.setTurn("n01", { ...world.turn("n01"), detail: hostile });
  const { host } = world.status("n02");
  world.report("n02", { host: host && { ...host, version: hostile } });
  const lines = [...renderStatus(status(world), SMALL), ...["n01", "n02"].flatMap((n) => why(world, n).split("\n"))];
  expect(lines.filter((line) => /[\p{Cc}\p{Bidi_Control}]/u.test(line))).toEqual([]);
  expect(lines.join(" ")).toContain("owned");
});

test("why says who is in the way now, although the stored reason is older", () => {
  const world = rolling(4, { maxUnavailable: 1 });
  storeReasons(world);
  world.finish();
  world.grant();
  world.advance("3m");
  expect(why(world, "n03")).toContain("NoBudget  policy/default  for 3m");
  expect(why(world, "n03")).toContain("In a turn: n02 (BeforeReboot for 3m).");
});

test("why shows a turn's timeline, also once the Node is deleted", () => {
  const world = rolling(2);
  world.enter("n01", "Rebooting");
  world.advance("1m");
  world.deleteNode("n01");
  expect(why(world, "n01")).toMatch(/BeforeReboot {2}2m\n.*Rebooting +1m so far\n.*was deleted.*\n.*rota release n01/);
});

test("why shows past turns, and says when there is no agent or no leader", () => {
  const world = rolling(3);
  expect(why(world, "n00")).toMatch(/n00 needs no reboot[\s\S]*2m ago +Completed +10m +1\.0 → 2\.0/);
  world.reboots.delete("n02");
  expect(why(world, "n02", false)).toMatch(/is not known[\s\S]*No coordinator is leading[\s\S]*has no agent/);
});

test.for([undefined, "1.0"])("--wait for version %s takes no agent's word from an earlier boot", (osVersion) => {
  const world = new World(["a"]);
  const stateOn = (bootId: string) => {
    world.nodes.set("a", { ...world.nodes.get("a"), bootId });
    return endingOf(world.snapshot(), { requests: new Map([["a", ""]]), isWhole: true, osVersion }, world.now).state;
  };
  expect([stateOn("first"), stateOn("second")]).toEqual(["Done", "Rolling"]);
});

test("--wait waits for a request that the agent has yet to see, and through a pause", () => {
  const world = new World(["a"]);
  expect(ending(world)).toEqual({ state: "Done" });
  world.state = { ...world.state, pauses: [{ since: iso(world.now) }] };
  expect(ending(world, { a: "1" })).toEqual({ state: "Rolling", nodes: ["a"] });
  world.report("a", { servedRequest: "1" });
  expect(ending(world, { a: "1" })).toEqual({ state: "Done" });
});

test("--wait fails on a stall, and on a rollback even if no node is left", () => {
  const world = rolling(2);
  world.enter("n01", "Rebooting");
  world.advance("16m");
  expect(ending(world)).toMatchObject({ state: "Failed", message: expect.stringContaining("rota release n01") });
  world.boot("n01", "1.0");
  world.finish();
  expect(ending(world)).toMatchObject({ state: "Failed", message: expect.stringContaining("--os-version 2.0") });
});

test("resume lifts a halt only by name", () => {
  const since = iso(MINUTE);
  const [all, db] = [{ since }, { since, policy: "db" }];
  const [ofPolicy, ofVersion] = [
    { since, node: "a", policy: "db" },
    { since, node: "b", version: "2.0" },
  ];
  const stops = { pauses: [all, db], halts: [ofPolicy, ofVersion] };
  expect(liftedBy({}, stops)).toEqual({ pauses: [all, db], halts: [] });
  expect(liftedBy({ policy: "db" }, stops)).toEqual({ pauses: [db], halts: [ofPolicy] });
  expect(liftedBy({ osVersion: "2.0" }, stops)).toEqual({ pauses: [], halts: [ofVersion] });
});

test("--wait does not take a node that has no agent for done", () => {
  const world = new World(["a"]);
  world.reboots.delete("a");
  expect(ending(world)).toEqual({ state: "Rolling", nodes: ["a"] });
});

test("why shows what the reaper cannot do for a draining node (G7)", () => {
  const world = rolling(2);
  world.enter("n01", "Draining");
  const note = {
    code: "DrainBlocked",
    subject: "pdb/shop/db",
    message: "Rota has given up.",
    unblockedBy: "Fix it.",
  } as const;
  world.report("n01", { waitReasons: [{ ...note, since: iso(world.now) }] });
  expect(why(world, "n01")).toContain("Rota has given up.");
});
