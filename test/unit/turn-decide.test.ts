import { describe, expect, test } from "vitest";
import type { Facts } from "../../agent/facts/facts.ts";
import { decode, encode } from "../../agent/turn/record/codec.ts";
import { because } from "../../shared/api/causes.ts";
import { HOLD, MARKS } from "../../shared/api/names.ts";
import { TURN_PHASES } from "../../shared/api/phases.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, patched, pod, turnIn } from "./drain-fixtures.ts";
import { stateIn, TurnPlayer } from "./turn-fixtures.ts";

const HOOK = [{ annotation: "example.com/ready" }];
const EVERY_HOOK = { beforeReboot: HOOK, afterDrain: HOOK, afterReboot: HOOK, afterUncordon: HOOK, onAbort: HOOK };
const REBOOT_PHASES = TURN_PHASES.filter((phase) => phase !== "Maintenance");
const NEW_BOOT = { id: "boot-2", uptime: 0 };
const stops = (state: object) => ({ stops: { state: { ...EMPTY_STATE, ...state }, age: 0 } });
const failing = (name: string, duration: number, kind = "Refused") => ({
  failures: new Map([[name, { message: "denied by policy", kind, duration }]]),
});

test("a turn drains, reboots once, soaks, and only then frees its slot", () => {
  const web = pod("web-0");
  const player = new TurnPlayer(decode(turnIn("BeforeReboot")), { pods: [web] }).play();
  expect([player.turn.phase, player.isCordoned, player.deeds]).toEqual(["Draining", true, ["Evict"]]);

  player
    .watch([pod("web-1", { spec: { nodeName: "b" }, metadata: { creationTimestamp: iso(NOW) } })])
    .play({ pods: [] })
    .play({}, MINUTE);
  expect([player.turn.phase, player.deeds]).toEqual(["Rebooting", ["Evict", "Reboot"]]);
  expect(player.facts.slot).toMatchObject({ turn: { phase: "Rebooting" } });

  player.play({ boot: NEW_BOOT });
  expect([player.turn.wait?.waitingFor, player.isCordoned]).toEqual(["Node", true]);
  player.play({ node: patched(player.facts.node, { status: { nodeInfo: { bootID: "boot-2" } } }) });
  expect([player.turn.wait?.waitingFor, player.isCordoned, player.last?.wakeAt]).toEqual([
    "Soak",
    false,
    player.now + 30 * SECOND,
  ]);

  expect(player.play({}, 5 * MINUTE - 1).deeds).not.toContain("FreeSlot");
  expect(player.play({}, 1).last).toMatchObject({ isOver: true, turn: { outcome: "Completed", soaked: true } });
  expect(player.phases).toEqual([...REBOOT_PHASES.slice(0, -1), "Ended"]);
  expect(player.facts.node.metadata.annotations).toEqual({});
});

describe("an interruption", () => {
  const held = (player: TurnPlayer) => ({
    node: patched(player.facts.node, { metadata: { annotations: { [HOLD]: "disk" } } }),
  });
  const INTERRUPTIONS: [string, (player: TurnPlayer) => Partial<Facts>, RegExp, number?][] = [
    ["a lost slot", () => ({ slot: "Lost" }), /released or deleted its slot/],
    ["a pause", () => stops({ pauses: [{ since: iso(NOW), reason: "incident" }] }), /paused: incident/],
    ["a halt", () => stops({ halts: [{ policy: "default", node: "b", since: iso(NOW) }] }), /is halted/],
    ["a closing window", () => ({}), /no open window/, MINUTE],
    ["a hold on the Node", held, /rota.dev\/hold: disk/],
    [
      "a hold on a pod that stays",
      ({ facts }) => ({ pods: [...facts.pods, pod("logs", { kind: "DaemonSet", annotations: { [HOLD]: "upload" } })] }),
      /shop\/logs holds this node/,
    ],
    ["a withdrawn need", () => ({ status: {} }), /no longer needs a reboot/],
    [
      "another staged version",
      () => ({ status: { need: { since: iso(NOW), sources: ["update-engine"], targetVersion: "3" } } }),
      /3 was staged after/,
    ],
  ];
  const spec = { hooks: EVERY_HOOK, windows: [{ start: "11:01", duration: "1h" }] };
  /** Each phase is held up: by its hook, by a pod that does not go, or by a Zincati that has yet to ask. */
  const waitingIn = (phase: (typeof TURN_PHASES)[number]) => {
    const state = stateIn(phase, spec, { byZincati: true });
    const turn = phase === "Rebooting" ? { ...state, isUncalled: true } : state;
    const player = new TurnPlayer(turn, { pods: phase === "Draining" ? [pod("web-0")] : [] }).play();
    expect(player.turn.phase).toBe(phase);
    return player;
  };

  describe.for(INTERRUPTIONS)("%s", ([what, change, message, after]) => {
    test.for(["BeforeReboot", "Draining", "AfterDrain", "Rebooting"] as const)(
      "aborts %s at once (G2, G3)",
      (phase) => {
        const player = waitingIn(phase);
        player.play(change(player), after);
        expect(encode(player.turn)).toMatchObject({
          phase: "Aborting",
          abort: { message: expect.stringMatching(message) },
        });
        expect(player.isCordoned).toBe(false);
        expect(player.deeds).not.toContain("PermitZincati");
      },
    );

    const outlasting = [
      "AfterReboot",
      "AfterUncordon",
      ...(what === "a lost slot" ? [] : ["Soaking" as const]),
    ] as const;
    test.for(outlasting)("does not end %s (G4)", (phase) => {
      const player = waitingIn(phase);
      expect(player.play(change(player), after).turn.phase).toBe(phase);
    });
  });

  test.for(["BeforeReboot", "Draining", "AfterDrain", "Rebooting"] as const)(
    "a sentinel that appears aborts %s of a turn that was granted for no update, and of no other (G12)",
    (phase) => {
      const abortWith = (forUpdate: boolean, sources: string[]) => {
        const player = waitingIn(phase);
        const slot = { ...player.facts.slot, grant: { at: iso(NOW), staged: false, forUpdate } };
        return encode(player.play({ slot, status: { need: { since: iso(NOW), sources } } }).turn).abort?.message;
      };
      expect(abortWith(false, ["sentinel", "request"])).toContain("after the slot was granted");
      expect([abortWith(false, ["request"]), abortWith(true, ["sentinel", "request"])]).toEqual([undefined, undefined]);
    },
  );

  test("ends a soak at once, and as no proof, if it is a release", () => {
    const { turn } = waitingIn("Soaking").play({ slot: "Lost" });
    expect(encode(turn)).toMatchObject({ outcome: "Released", soaked: undefined });
  });

  test.for(INTERRUPTIONS.slice(1, -2))(
    "%s keeps a call that may have gone out from being repeated",
    ([, change, message, after]) => {
      const player = new TurnPlayer(stateIn("Rebooting", spec));
      player.play(change(player), after);
      expect(player.turn).toMatchObject({ phase: "Rebooting", wait: { detail: expect.stringMatching(message) } });
      expect([player.deeds, player.isCordoned]).toEqual([[], true]);
    },
  );

  test("is looked for every two seconds, and only before the reboot", () => {
    expect(waitingIn("AfterDrain").last?.wakeAt).toBe(NOW + 2 * SECOND);
    expect(waitingIn("AfterUncordon").last?.wakeAt).toBe(NOW + 30 * SECOND);
  });

  test("by the host counts only at a checkpoint", () => {
    const inhibitor = { ...because("Inhibitor"), subject: "backup", message: "A backup runs.", unblockedBy: "Wait." };
    const player = waitingIn("Draining").play({ host: { obstacles: [inhibitor] } });
    expect(player.turn.phase).toBe("Draining");
    player.play({ pods: [] });
    player.play({ node: patched(player.facts.node, { metadata: { annotations: { "example.com/ready": "true" } } }) });
    expect(encode(player.turn).abort?.message).toContain("A backup runs");
    expect(player.deeds).not.toContain("Reboot");
  });
});

test.for(REBOOT_PHASES)("a new boot id in %s is the reboot (G2)", (phase) => {
  const player = new TurnPlayer(stateIn(phase, { hooks: EVERY_HOOK })).play({ boot: { id: "boot-3", uptime: 0 } });
  expect(player.turn).toMatchObject({ phase: "AfterReboot", newBootId: "boot-3" });
  expect([player.isCordoned, player.deeds]).toEqual([true, []]);
});

test.for(REBOOT_PHASES)("the record of %s survives the codec (G6)", (phase) => {
  const record = encode(new TurnPlayer(stateIn(phase, { hooks: EVERY_HOOK })).play().turn);
  expect(encode(decode(record))).toEqual(record);
  expect(encode(decode({ ...record, outcome: "Released" }))).toEqual({ ...record, outcome: "Released" });
});

describe("the reboot call", () => {
  const calling = (answer: Facts["rebootAnswer"], isUncalled: boolean) =>
    new TurnPlayer({ ...stateIn("Rebooting"), isUncalled }, { rebootAnswer: answer }).play();

  test.for([
    ["Refused", true, "Aborting"],
    ["Refused", false, "Rebooting"],
    ["Unknown", true, "Rebooting"],
  ] as const)("that is %s, as the first: %s, leaves the turn %s (G4)", ([outcome, isFirst, phase]) => {
    expect(encode(calling({ outcome, error: "no" }, isFirst).turn).phase).toBe(phase);
  });

  test("is not made while the machine is shutting down", () => {
    const player = new TurnPlayer(stateIn("Rebooting"), { host: { obstacles: [], isShuttingDown: true } }).play();
    expect([player.deeds, player.turn.wait?.detail]).toEqual([[], "The machine is shutting down."]);
  });

  test("that does nothing stalls the turn at reboot.timeout", () => {
    const player = calling({ outcome: "Accepted" }, true);
    expect(player.play({}, 15 * MINUTE - 1).turn.wait?.stalled).toBeUndefined();
    expect(player.play({}, 1).facts.slot).toMatchObject({ turn: { stalled: true } });
  });
});

describe("a write that keeps being refused (G7, G10)", () => {
  const refusingMarks = (player: TurnPlayer, duration: number, kind?: string) => {
    player.refused.add("MarkNode");
    return player.play(failing("MarkNode", duration, kind));
  };

  test("is told, and then gives the slot back if the Node was never marked", () => {
    const player = refusingMarks(new TurnPlayer(stateIn("BeforeReboot")), 5 * SECOND);
    expect(player.turn).toMatchObject({
      phase: "BeforeReboot",
      wait: { detail: expect.stringContaining("denied by policy") },
    });
    expect(refusingMarks(player, 30 * SECOND).last).toMatchObject({ isOver: true, turn: { outcome: "Aborted" } });
  });

  test("is waited for if it is a webhook that the drain may have evicted", () => {
    const drain = { targets: [{ uid: "hook", name: "shop/hook" }], volumes: [], windows: [] };
    const player = new TurnPlayer(stateIn("AfterDrain", {}, { drain }));
    expect(refusingMarks(player, 14 * MINUTE, "WebhookDown").turn.phase).toBe("AfterDrain");
    expect(encode(refusingMarks(player, 15 * MINUTE, "WebhookDown").turn).phase).toBe("Aborting");
    expect(player.deeds).not.toContain("Reboot");
  });

  test("is looked at again within a second while it is too young to tell, whatever its back-off (G7)", () => {
    const player = new TurnPlayer(stateIn("Soaking")).play().play(failing("Stops", 2 * SECOND));
    expect(player.last?.wakeAt).toBe(player.now + SECOND);
  });

  test("in the clean-up keeps the turn stalled, with the refusal, until it lands", () => {
    const player = new TurnPlayer(stateIn("Soaking")).play();
    player.refused.add("MarkNode");
    player.play({}, 5 * MINUTE);
    for (const duration of [30 * SECOND, HOUR]) {
      const stall = { stalled: true, detail: expect.stringContaining("denied by policy") };
      expect(refusingMarks(player, duration).facts.slot).toMatchObject({ turn: stall });
    }
    player.refused.clear();
    expect(player.play({ failures: new Map() }).last?.isOver).toBe(true);
    expect(player.facts.node.metadata.annotations?.[MARKS]).toBeUndefined();
  });

  test("on the slot does not keep a rebooted node cordoned", () => {
    const player = new TurnPlayer(stateIn("AfterReboot"), failing("RenewSlot", HOUR));
    player.refused.add("RenewSlot");
    expect(player.play().turn).toMatchObject({ phase: "Soaking", wait: { stalled: true } });
    expect(player.isCordoned).toBe(false);
  });

  test("on the NodeReboot stops all harm, and then gives the slot back", () => {
    const refused = (duration: number) => ({
      statusFailure: { message: "denied", kind: "Refused", duration } as const,
    });
    const player = new TurnPlayer(stateIn("Draining"), { pods: [pod("web-0")] }).play(refused(29 * SECOND));
    expect([player.turn.phase, player.isCordoned, player.deeds]).toEqual(["Draining", false, []]);
    expect(player.play(refused(30 * SECOND)).deeds).toEqual(["FreeSlot"]);
  });
});

test.for([
  ["BeforeReboot", 30 * MINUTE],
  ["Draining", 15 * MINUTE],
  ["AfterDrain", 30 * MINUTE],
] as const)("a step of the clock does not time %s out", ([phase, timeout]) => {
  const pods = phase === "Draining" ? [pod("web-0")] : [];
  const player = new TurnPlayer(stateIn(phase, { hooks: EVERY_HOOK }), { pods }).play();
  expect(player.play({ clockSteps: { total: HOUR, at: new Map() } }, HOUR + timeout - 1).turn.phase).toBe(phase);
  expect(player.play({}, 1).turn.phase).toBe("Aborting");
});
