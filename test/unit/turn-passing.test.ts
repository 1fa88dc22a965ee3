import { describe, expect, test } from "vitest";
import type { Facts } from "../../agent/facts/facts.ts";
import { CHECKPOINT } from "../../agent/turn/decision.ts";
import { decode } from "../../agent/turn/record/codec.ts";
import { BEFORE_REBOOT_HOOKS, PHASE } from "../../shared/api/names.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import { NOW, patched, pod, turnIn } from "./drain-fixtures.ts";
import { stateIn, TurnPlayer } from "./turn-fixtures.ts";

const NO_SOAK = { soak: { minDuration: "0s" } };
const EVERY_PHASE = ["BeforeReboot", "Draining", "AfterDrain", "Rebooting", "AfterReboot", "AfterUncordon", "Soaking"];

function labelsOf({ effects }: TurnPlayer): string[] {
  return effects.flatMap((effect) => (effect.kind === "MarkNode" && effect.marks?.labels[PHASE]) || []);
}

function wholeTurn(facts: Partial<Facts> = {}): TurnPlayer {
  const player = new TurnPlayer(decode(turnIn("BeforeReboot", NO_SOAK)), facts).play();
  const node = patched(player.facts.node, { status: { nodeInfo: { bootID: "boot-2" } } });
  return player.play({ boot: { id: "boot-2", uptime: 0 }, node });
}

describe("a phase that waits for nothing", () => {
  test("is recorded, but costs no write to the Node or the slot", () => {
    const player = wholeTurn();
    expect(player.phases).toEqual([...EVERY_PHASE, "Ended"]);
    expect(labelsOf(player)).toEqual(["Draining", "Rebooting", "AfterUncordon", "Soaking"]);
    const inSlot = player.effects.flatMap((effect) => (effect.kind === "RenewSlot" ? effect.record.phase : []));
    expect([...new Set(inSlot)]).toEqual(labelsOf(player));
  });

  test("is labelled for hooks that go by FLUO's labels", () => {
    expect(labelsOf(wholeTurn({ fluoCompat: true }))).toEqual(EVERY_PHASE);
  });

  test("is labelled once it has to wait after all", () => {
    const player = new TurnPlayer(stateIn("Draining")).play().play({ boot: { id: "boot-2", uptime: 0 } });
    expect([player.turn.wait?.waitingFor, labelsOf(player).at(-1)]).toEqual(["Node", "AfterReboot"]);
    expect(player.facts.slot).toMatchObject({ turn: { phase: "AfterReboot" } });
  });

  test("still checks everything before the cordon (G3)", () => {
    const player = new TurnPlayer(decode(turnIn("BeforeReboot")), { stops: undefined });
    const state = { ...EMPTY_STATE, pauses: [{ since: iso(NOW), reason: "incident" }] };
    player.carryOut = () => Object.assign(player.facts, { stops: { state, age: 0 } });
    player.play();
    expect(player.effects[0]).toEqual({ kind: "Read", reads: expect.arrayContaining([...CHECKPOINT]) });
    expect(player.phases).toEqual(["BeforeReboot", "Aborting", "Ended"]);
  });

  test("first puts back a cordon that someone has lifted", () => {
    const player = new TurnPlayer(stateIn("AfterDrain")).play();
    expect(labelsOf(player)).toEqual(["AfterDrain", "Rebooting"]);
  });
});

test.for([
  ["the policy's", { hooks: { beforeReboot: [{ annotation: "example.com/go" }] } }, []],
  ["a pod's", {}, [pod("web-0", { annotations: { [BEFORE_REBOOT_HOOKS]: "example.com/go" } })]],
] as const)("%s hook is asked, whatever answer an earlier turn left (G3)", ([, spec, pods]) => {
  const answered = { metadata: { annotations: { "example.com/go": "true" } } };
  const player = new TurnPlayer(decode(turnIn("BeforeReboot", spec)), {
    pods: pods.map((it) => patched(it, answered)),
  });
  player.play({ node: patched(player.facts.node, answered) });
  expect([player.turn.wait?.waitingFor, labelsOf(player)]).toEqual(["Hook", ["BeforeReboot"]]);
});
