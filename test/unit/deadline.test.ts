import { describe, expect, test } from "vitest";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { CoordinatorMetrics } from "../../coordinator/metrics/metrics.ts";
import { deadlineNotices, moveNotices, teamNoticeTask } from "../../coordinator/status/move-notices.ts";
import { AFTER_UNCORDON_HOOKS, BEFORE_REBOOT_HOOKS, HOLD } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, patched, pod } from "./drain-fixtures.ts";
import { numbered, START, World } from "./snapshots.ts";
import { NO_BASELINE, readyNode, stateIn, TurnPlayer } from "./turn-fixtures.ts";

const HELD = { annotations: { [HOLD]: "backup" } };
const KEY = "example.com/flushed";

describe("the planner", () => {
  test("lifts a pod's hold at the deadline and wakes for it, and never without one", () => {
    const world = new World(["a"], { deadline: "3d" });
    world.addPod("backup", "a", HELD);
    world.stage("2.0");
    expect([world.causes("a"), world.plan().wakeAt]).toEqual([["PodHold"], START + 3 * DAY]);
    expect(world.why("a")[0]?.message).toContain("stops counting at 2026-06-04T12:00:00Z (deadline)");
    world.advance("3d");
    expect(world.plan().grants).toHaveLength(1);
    world.setPolicy({});
    expect(world.causes("a")).toEqual(["PodHold"]);
  });

  test.for([
    ["NodeHold", HELD, {}],
    ["NodeCordoned", { cordoned: true }, {}],
    ["PolicyWindow", {}, { windows: [{ start: "02:00", duration: "1h" }] }],
    ["ZeroBudget", {}, { maxUnavailable: 0 }],
    ["VersionDenied", {}, { versions: { deny: ["2.0"] } }],
  ] as const)("keeps an overdue node waiting for %s", ([cause, node, policy]) => {
    const world = new World({ a: node }, { deadline: "3d", ...policy });
    world.stage("2.0");
    world.advance("4d");
    expect(world.causes("a")).toContain(cause);
  });

  test("sends an overdue node before one that has waited longer, and maintenance before both", () => {
    const world = new World({ old: {}, late: { labels: { strict: "yes" } }, repair: {} });
    world.setPolicy({ deadline: "1d", priority: 1, nodeSelector: { matchLabels: { strict: "yes" } } }, "strict");
    world.maxUnavailable = 1;
    world.request("old");
    world.advance("1h");
    world.request("late");
    world.advance("1d");
    world.request("repair", { sources: ["maintenance"], maintenance: "disk" });
    const { grants, waiting } = world.plan();
    expect([...grants.map(({ node }) => node), ...waiting.keys()]).toEqual(["repair", "late", "old"]);
  });

  test.for([
    ["1.0", "2.0", []],
    ["1.0", "2.10", []],
    ["1.0", "1.9", ["NodeHold"]],
    ["2.0", "3.0", ["NodeHold"]],
  ] as const)("under an override for 2.0, from %s to %s waits for %j", ([version, staged, expected]) => {
    const world = new World({ a: HELD });
    world.report("a", { host: { ...world.status("a").host, version } });
    world.stage(staged);
    const overrides = [{ nodes: ["a"], ignore: ["holds"], until: iso(START + HOUR), osVersion: "2.0" }];
    world.state = { ...world.state, overrides };
    expect(world.causes("a")).toEqual(expected);
  });
});

describe("the agent", () => {
  const overdue = { need: { since: iso(NOW - 4 * DAY), sources: ["sentinel"] } };
  const overriding = (...ignore: string[]) => ({
    stops: { state: { ...EMPTY_STATE, overrides: [{ nodes: ["a"], ignore, until: iso(NOW + DAY) }] }, age: 0 },
  });
  const hooked = (list = BEFORE_REBOOT_HOOKS) => [pod("db-0", { annotations: { [list]: KEY } })];
  const refusing = (player: TurnPlayer) =>
    player.play({
      pods: player.facts.pods.map((each) => patched(each, { metadata: { annotations: { [KEY]: "failed: busy" } } })),
    });
  const events = ({ effects }: TurnPlayer) =>
    effects.flatMap((effect) =>
      effect.kind === "RecordEvent" ? `${effect.notice.object.namespace} ${effect.notice.reason}` : [],
    );

  test("passes a pod's hold once overdue, but not the Node's", () => {
    const turn = stateIn("BeforeReboot", { deadline: "3d" });
    const pods = [pod("db-0", HELD)];
    expect(encode(new TurnPlayer(turn, { pods }).play().turn).abort?.message).toContain("holds this node");
    expect(new TurnPlayer(turn, { pods, status: overdue }).play().turn.phase).toBe("Draining");
    const node = patched(readyNode("boot-1"), { metadata: HELD });
    expect(encode(new TurnPlayer(turn, { node, status: overdue }).play().turn).abort?.message).toContain("backup");
  });

  test("tells a team that its hook aborted the turn, and backs off no further than the deadline", () => {
    const player = refusing(new TurnPlayer(stateIn("BeforeReboot", { deadline: "1d30s" }), { pods: hooked() }).play());
    expect(events(player)).toEqual(["shop HookAbortedTurn"]);
    expect(closed(player.facts.status, encode(player.turn), NOW).backOff?.until).toBe(iso(NOW + 30 * SECOND));
  });

  test.for([
    ["an override", overriding("hooks")],
    ["the deadline", { status: overdue }],
  ] as const)("under %s asks a pod's hook and gives it a minute, but lets it not abort", ([, facts]) => {
    const asked = () =>
      new TurnPlayer(stateIn("BeforeReboot", { deadline: "3d" }), { pods: hooked(), ...facts }).play();
    const silent = asked().play({}, MINUTE - 1);
    expect(silent.turn.wait?.waitingFor).toBe("Hook");
    for (const player of [silent.play({}, 1), refusing(asked())])
      expect([player.turn.phase, [...new Set(events(player))]]).toEqual(["Draining", ["shop HookOverruled"]]);
  });

  test("leaves the policy's own hooks standing", () => {
    const turn = stateIn("BeforeReboot", { hooks: { beforeReboot: [{ annotation: KEY, timeout: "5m" }] } });
    const player = new TurnPlayer(turn, overriding("hooks")).play().play({}, 5 * MINUTE);
    expect(encode(player.turn).abort?.message).toContain("did not answer");
  });

  test("after the reboot, looks out for an override of a pod's hook or soak, and then goes on", () => {
    const spec = { soak: { minDuration: "0s" } };
    const soaking = stateIn("Soaking", spec, { baseline: { ...NO_BASELINE, minSoak: HOUR } });
    const asking = new TurnPlayer(stateIn("AfterUncordon", spec), { pods: hooked(AFTER_UNCORDON_HOOKS) });
    for (const player of [new TurnPlayer(soaking), asking]) {
      player.play().play({}, 2 * MINUTE);
      expect([player.last?.isOver, player.last?.wakeAt]).toEqual([undefined, player.now + 5 * SECOND]);
      expect(player.play(overriding("hooks")).last?.isOver).toBe(true);
    }
  });

  test.for([
    [4, true],
    [2, undefined],
  ] as const)("cuts a pod's soak after a reboot %i days late under a deadline of 3: %s", ([days, isOver]) => {
    const turn = stateIn(
      "Soaking",
      { deadline: "3d", soak: { minDuration: "0s" } },
      { baseline: { ...NO_BASELINE, minSoak: HOUR } },
    );
    const served = { neededSince: iso(NOW - days * DAY), rebootedAt: iso(NOW), update: true };
    const player = new TurnPlayer(turn);
    expect(player.play({ status: { turn: encode(turn), servedNeeds: [served] } }).last?.isOver).toBe(isOver);
  });
});

describe("teams", () => {
  test("that have a say hear of the deadline a day before", () => {
    const world = new World(["a"], { deadline: "3d" });
    world.addPod("backup", "a", HELD);
    world.addPod("web", "a");
    world.stage("2.0");
    world.advance("47h");
    expect(deadlineNotices(world.round())).toEqual([]);
    world.advance("1h");
    expect(deadlineNotices(world.round())).toMatchObject([
      {
        reason: "DeadlineAhead",
        object: { namespace: "default", name: "backup" },
        message: expect.stringContaining("2026-06-04"),
      },
    ]);
  });

  test("hear of a move when the need arises, and again within the hour before the window", () => {
    const world = new World(["a", "b"], { windows: [{ start: "22:00", duration: "2h" }] });
    world.addPod("web", "a");
    world.addPod("idle", "b");
    world.stage("2.0", "a");
    const told = new Map();
    for (let step = 0; step <= 20; step++, world.advance("30m"))
      for (const { object, occasion, message } of moveNotices(world.round()))
        if (!told.has(occasion)) told.set(occasion, [object.name, iso(world.now).slice(11, 16), message]);
    const message = expect.stringContaining("22:00");
    expect([...told.values()]).toEqual([
      ["web", "12:00", message],
      ["web", "21:00", message],
    ]);
  });

  test("get their Events a few at a time, each once, and only for the front of the queue", async () => {
    const world = new World(numbered(200), { maxUnavailable: 0 });
    for (const node of world.nodes.keys()) for (let n = 0; n < 8; n++) world.addPod(`${node}-app${n}`, node);
    world.stage("2.0");
    const sent = [];
    const task = teamNoticeTask({
      clock: { now: () => world.now },
      recorder: { record: (notice) => sent.push(notice) },
    });
    const totals = [];
    for (let run = 0; run < 3; run++) totals.push(await task.run(world.round()).then(() => sent.length));
    expect(totals).toEqual([100, 160, 160]);
  });
});

test("the metrics count overdue nodes, and tell the causes of one code apart", async () => {
  const world = new World(
    { a: HELD, b: HELD, mute: { annotations: { "rota.dev/status-refused": "forbidden" } } },
    { deadline: "3d" },
  );
  world.stage("2.0", "a");
  world.advance("3d");
  world.stage("2.0", "b");
  const text = await new CoordinatorMetrics("test").scrape({ round: world.round(), findings: [] }, world.now);
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'rota_nodes_overdue{policy="default"} 1',
      'rota_nodes_by_cause{cause="NodeHold"} 2',
      'rota_nodes_by_cause{cause="StatusRefused"} 1',
      'rota_nodes_by_cause{cause="PlanningFailed"} 0',
    ]),
  );
});
