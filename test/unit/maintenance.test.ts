import { describe, expect, test } from "vitest";
import { summarized } from "../../agent/facts/conditions.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { renderWhy } from "../../cli/why/render.ts";
import { maintenanceProgressOf } from "../../cli/write/maintain-wait.ts";
import { stillDownWarning, unstoppedBy } from "../../cli/write/maintenance-warnings.ts";
import { waitingNotices } from "../../coordinator/status/people-notices.ts";
import { HOLD, MAINTENANCE } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE } from "../../shared/time/duration.ts";
import { NOW, node, patched, pod, turnIn } from "./drain-fixtures.ts";
import { World } from "./snapshots.ts";
import { readyNode, stateIn, TurnPlayer } from "./turn-fixtures.ts";

const ASKED = { need: { since: iso(NOW), sources: ["maintenance"], maintenance: "disk" } } as const;
const HOOK = [{ annotation: "example.com/ready" }];

function inMaintenance(spec: object = {}): TurnPlayer {
  const turn = stateIn("Draining", spec, { maintenance: "disk", drain: undefined, fromVersion: "1" });
  const player = new TurnPlayer(turn, { status: ASKED, pods: [pod("web-0")] }).play();
  return player
    .watch([pod("web-1", { spec: { nodeName: "b" }, metadata: { creationTimestamp: iso(NOW) } })])
    .play({ pods: [] });
}

describe("a maintenance turn", () => {
  test("stops drained, holding its slot, and is never rebooted (G2)", () => {
    const player = inMaintenance().play({ zincatiAsks: true }, 30 * DAY);
    expect(player.turn).toMatchObject({ phase: "Maintenance", wait: { stalled: undefined } });
    expect([player.deeds, player.isCordoned]).toEqual([["Evict"], true]);
    expect(player.facts.slot).toMatchObject({ turn: { phase: "Maintenance" } });
  });

  test("shows its phase only once its slot does", () => {
    const failures = new Map([["RenewSlot", { message: "denied", kind: "Refused", duration: 1 }]]);
    const player = new TurnPlayer(stateIn("Maintenance", {}, { maintenance: "disk" }), { status: ASKED, failures });
    const shown = () => summarized({ ...ASKED, phase: "AfterDrain", turn: encode(player.play().turn) }, [], NOW).phase;
    player.refused.add("RenewSlot");
    expect(shown()).toBe("AfterDrain");
    player.refused.clear();
    expect(shown()).toBe("Maintenance");
  });

  test("outlasts a window, a pause, a hold and any number of boots", () => {
    const player = inMaintenance({ windows: [{ start: "11:30", duration: "1h" }] });
    player.play({ stops: { state: { ...EMPTY_STATE, pauses: [{ since: iso(NOW) }] }, age: 0 } }, 60 * MINUTE);
    player.play({ node: patched(player.facts.node, { metadata: { annotations: { [HOLD]: "" } } }) });
    for (const id of ["boot-2", "boot-3"]) player.play({ boot: { id, uptime: 0 } });
    expect([player.phases.at(-1), player.isCordoned]).toEqual(["Maintenance", true]);
  });

  test.for(["boot-1", "boot-2"])("goes on through its hooks and its soak when it is done, on %s (G4)", (id) => {
    const player = inMaintenance({ hooks: { afterReboot: HOOK } });
    const back = { ...player.facts.node, status: readyNode(id).status };
    player.play({ status: {}, boot: { id, uptime: 0, version: "1" }, node: back });
    expect([player.turn.phase, player.isCordoned]).toEqual(["AfterReboot", true]);

    player.play({ node: patched(player.facts.node, { metadata: { annotations: { "example.com/ready": "true" } } }) });
    expect([player.turn.phase, player.isCordoned]).toEqual(["Soaking", false]);
    const status = closed({}, encode(player.play({}, 5 * MINUTE).turn), player.now);
    expect(status).toMatchObject({ history: [{ outcome: "Completed", maintenance: "disk" }] });
    expect(status.unclearedReboots).toBeUndefined();
  });

  test("ends when its slot is released", () => {
    const player = inMaintenance().play({ slot: "Lost" });
    expect([encode(player.turn).outcome, player.isCordoned]).toEqual(["Released", false]);
  });

  test("aborts if it is called off earlier, though the node also needs a reboot", () => {
    const player = new TurnPlayer(stateIn("AfterDrain", {}, { maintenance: "disk" })).play();
    expect(encode(player.turn).abort?.message).toContain("called off");
    expect(player.deeds).not.toContain("Reboot");
  });

  test("takes the place of a turn that has not rebooted yet", () => {
    const player = new TurnPlayer(stateIn("AfterDrain"), { status: ASKED }).play();
    expect(encode(player.turn).abort).toMatchObject({ cause: "Interrupted" });
    expect(player.deeds).not.toContain("Reboot");
  });
});

test.for([
  ["Wait", undefined, "Aborting"],
  ["Reboot", undefined, "Rebooting"],
  ["Wait", "disk", "Maintenance"],
] as const)(
  "under cordonedNodes: %s, with maintenance %s, a person's cordon leads to %s",
  ([mode, maintenance, phase]) => {
    const turn = stateIn("BeforeReboot", { cordonedNodes: mode }, { maintenance });
    const facts = {
      node: { ...readyNode("boot-1"), spec: { unschedulable: true } },
      ...(maintenance && { status: ASKED }),
    };
    const player = new TurnPlayer(turn, facts).play();
    expect([encode(player.turn).phase, player.isCordoned]).toEqual([phase, true]);
  },
);

test("Rota's own cordon is no reason to wait", () => {
  expect(new TurnPlayer(stateIn("BeforeReboot", { cordonedNodes: "Wait" })).play().deeds).toEqual(["Reboot"]);
});

test("--wait says safe only once the NodeReboot, the slot and the cordon all show it", () => {
  const asked = node({ annotations: { [MAINTENANCE]: "disk" } }, { unschedulable: true });
  const [drained, turn] = [turnIn("AfterDrain"), turnIn("Maintenance")];
  const states = [
    maintenanceProgressOf("Safe", asked, { turn }, { turn }),
    maintenanceProgressOf("Safe", asked, { turn }, { turn: drained }),
    maintenanceProgressOf("Safe", asked, { turn }),
    maintenanceProgressOf("Safe", { ...asked, spec: {} }, { turn }, { turn }),
    maintenanceProgressOf("Safe", node(), { turn }, { turn }),
  ];
  expect(states.map(({ state }) => state)).toEqual(["Reached", "Pending", "Pending", "Pending", "Failed"]);
});

test("--wait never says safe before that, nor after --done", () => {
  const turn = encode(inMaintenance().turn);
  const early = maintenanceProgressOf("Safe", node({ annotations: { [MAINTENANCE]: "disk" } }), { turn });
  const late = maintenanceProgressOf("Back", node(), { turn }, { turn });
  expect([early.state, late.state]).toEqual(["Pending", "Pending"]);
  expect(early.text + late.text).not.toContain("safe");
});

test("a node whose policy skips the drain is not called drained", () => {
  const turn = encode(inMaintenance({ drain: { mode: "Skip" } }).turn);
  const asked = node({ annotations: { [MAINTENANCE]: "disk" } }, { unschedulable: true });
  for (const text of [turn.detail, maintenanceProgressOf("Safe", asked, { turn }, { turn }).text])
    expect(text).toContain("still runs its pods");
});

test("a halt and --done say what they cannot do for a machine that someone has open", () => {
  const world = new World(["a", "b"]);
  world.request("a", { ...ASKED.need, sources: ["update-engine", "maintenance"], targetVersion: "2.0" });
  world.stage("2.0", "b");
  world.grant();
  const warnings = (version: string) => unstoppedBy({ version }, [...world.reboots.values()]);
  expect(warnings("2.0")).toEqual([]);
  world.enter("a", "Maintenance");
  expect(warnings("2.0")).toEqual([expect.stringMatching(/^a is in maintenance.*To unstage it/)]);
  expect(warnings("3.0")).toEqual([]);
  expect([readyNode("boot-1"), node()].flatMap(stillDownWarning)).toEqual([expect.stringContaining("rota release a")]);
});

test("neither why nor a team's Event calls maintenance a reboot", () => {
  const world = new World(["a"]);
  world.addPod("backup", "a", { annotations: { [HOLD]: "nightly" } });
  world.request("a", ASKED.need);
  expect(waitingNotices(world.round())).toMatchObject([{ message: expect.stringContaining("needs maintenance") }]);
  const report = { node: "a", ...ASKED, notices: [], reasons: [], history: [], time: iso(NOW) };
  expect(renderWhy(report, { width: Infinity })[0]).toContain("a needs maintenance");
});

describe("the planner", () => {
  const asking = { sources: ["update-engine", "maintenance"], maintenance: "disk", targetVersion: "2.0" } as const;

  test("puts maintenance first, past a cordon, the canary and `after`, and learns nothing of the version from it", () => {
    const world = new World({ a: {}, b: { cordoned: true }, first: { labels: { pool: "first" } } });
    world.setPolicy({ cordonedNodes: "Wait", after: { policy: "first" } });
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "first" } } }, "first");
    world.request("first", { sources: ["update-engine"], targetVersion: "2.0" });
    world.grant();
    world.request("b");
    expect(world.why("b")).toMatchObject([{ cause: "NodeCordoned" }]);

    world.request("b", asking);
    expect(world.grant()).toEqual(["b"]);
    world.finish("b");
    expect(world.plan().state).toMatchObject({ soaked: [], halts: [] });
  });

  test("makes no canary of a turn that became maintenance after its grant", () => {
    const world = new World(["a", "b"], { maxUnavailable: 2 });
    world.stage("2.0");
    const [first = ""] = world.grant();
    expect(world.grant()).toEqual([]);
    world.setTurn(first, { ...world.turn(first), maintenance: "disk" });
    expect(world.grant()).toHaveLength(1);
  });

  test("serves it before a node that has waited longer, and never calls its silence a stall", () => {
    const world = new World(["a", "b"]);
    world.request("a");
    world.advance("1h");
    world.request("b", asking);
    expect(world.grant()).toEqual(["b"]);
    world.enter("b", "Maintenance");
    world.now += 30 * DAY;
    expect(world.codes("a")).toEqual(["NoBudget"]);
  });

  test("keeps it waiting while a halted version is staged", () => {
    const world = new World(["a"]);
    world.state = { ...world.state, halts: [{ os: "flatcar", version: "2.0", node: "b", since: iso(NOW) }] };
    world.request("a", asking);
    expect(world.codes("a")).toEqual(["Halted"]);
  });
});
