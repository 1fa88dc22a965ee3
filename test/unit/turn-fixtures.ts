import type { Facts, Read } from "../../agent/facts/facts.ts";
import { type Answer, type Inquiry, inquiryKey } from "../../agent/facts/inquiries.ts";
import { podHealthsOf } from "../../agent/facts/pod-health.ts";
import { decode, encode } from "../../agent/turn/codec.ts";
import { decide } from "../../agent/turn/decide.ts";
import type { Decision, Effect } from "../../agent/turn/decision.ts";
import type { TurnState } from "../../agent/turn/state.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";
import { marksPatch } from "../../shared/marks/node.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY } from "../../shared/time/duration.ts";
import { NOW, node, patched, turnIn } from "./drain-fixtures.ts";

export const NO_BASELINE = { workloads: [], residents: [], incarnations: [], minSoak: 0 };
export const NO_DRAIN = { targets: [], volumes: [], windows: [] };
const AFTER_REBOOT = ["AfterReboot", "AfterUncordon", "Soaking"];

export function readyNode(bootID: string, readySince = NOW - DAY): Node {
  const conditions = [{ type: "Ready", status: "True", lastTransitionTime: iso(readySince) }];
  return { ...node(), status: { conditions, nodeInfo: { bootID } } };
}

/** An empty node that needs a reboot, with nothing in its way. */
export function factsOf(changes: Partial<Facts> = {}): Facts {
  return {
    node: readyNode("boot-1"),
    boot: { id: "boot-1", uptime: DAY },
    status: { need: { since: iso(NOW - DAY), sources: ["sentinel"] } },
    rotaNamespace: "rota-system",
    fluoCompat: false,
    zincatiAsks: false,
    clockSteps: { total: 0, at: new Map() },
    fresh: new Set(),
    failures: new Map(),
    slot: {
      name: "reboot-default-0",
      resourceVersion: "1",
      policy: "default",
      state: "Accepted",
      holder: "a",
      renewedAt: NOW,
    },
    pods: [],
    namespaces: new Map(),
    knowsPods: true,
    stops: { state: EMPTY_STATE, age: 0 },
    host: { obstacles: [] },
    owners: [],
    claims: new Map(),
    evictions: new Map(),
    pdbs: [],
    detachments: new Map(),
    justUndone: new Set(),
    justAsked: new Map(),
    ...changes,
  };
}

/** A turn as a restarted agent would find it in that phase. */
export function stateIn(phase: Turn["phase"], spec: object = {}, record: Partial<Turn> = {}): TurnState {
  const newBootId = AFTER_REBOOT.includes(phase) ? "boot-2" : undefined;
  return decode({ ...turnIn(phase, spec), baseline: NO_BASELINE, drain: NO_DRAIN, newBootId, ...record });
}

/** Plays `decide` against facts that a test sets. It carries out the reads and the upkeep, and lists the other effects. */
export class TurnPlayer {
  turn: TurnState;
  facts: Facts;
  now = NOW;
  /** Effects of these kinds are listed, and change nothing. */
  readonly refused = new Set<Effect["kind"]>();
  readonly effects: Effect[] = [];
  readonly phases: TurnState["phase"][] = [];
  last?: Decision;
  /** What a look-up finds. */
  answer: (inquiry: Inquiry) => Answer["value"] = () => undefined;
  readonly #answers = new Map<string, Answer>();

  constructor(turn: TurnState, facts: Partial<Facts> = {}) {
    const id = encode(turn).newBootId ?? "boot-1";
    this.turn = turn;
    this.facts = factsOf({ boot: { id, uptime: DAY }, node: readyNode(id), ...facts });
  }

  /** The kinds of effect so far that are more than reads and upkeep. */
  get deeds(): Effect["kind"][] {
    const routine = ["Read", "LookUpOwners", "RenewSlot", "MarkNode", "AskPods", "RecordEvent"];
    return this.effects.map(({ kind }) => kind).filter((kind) => !routine.includes(kind));
  }

  get isCordoned(): boolean {
    return this.facts.node.spec?.unschedulable === true;
  }

  /** Has the recorded workloads' pods be these, by their controller. */
  watch(pods: Pod[], problem?: string): this {
    const podsOf = new Map<string, ReturnType<typeof podHealthsOf>>();
    for (const pod of podHealthsOf(pods))
      podsOf.set(pod.owner?.uid ?? "", [...(podsOf.get(pod.owner?.uid ?? "") ?? []), pod]);
    this.facts.workloads = { podsOf, problem, answers: this.#answers };
    return this;
  }

  /** Changes the facts, lets time pass, and decides until the turn waits. */
  play(changes: Partial<Facts> = {}, after = 0): this {
    this.now += after;
    for (const answer of this.#answers.values()) answer.age += after;
    Object.assign(this.facts, changes);
    for (let steps = 0; steps < 200; steps++) {
      this.last = decide(this.turn, this.facts, this.now);
      this.turn = this.last.turn;
      if (this.phases.at(-1) !== this.turn.phase) this.phases.push(this.turn.phase);
      this.effects.push(...this.last.effects);
      const done = this.last.effects.filter(({ kind }) => !this.refused.has(kind) && kind !== "RecordEvent");
      this.facts.fresh = new Set(done.flatMap((effect) => this.#perform(effect)));
      if (this.last.isOver || (done.length === 0 && this.last.wakeAt !== 0)) return this;
    }
    throw new Error(`The turn never comes to rest: ${JSON.stringify(this.last?.effects)}`);
  }

  /** For a test that models more of the cluster. */
  carryOut(_effect: Effect): void {}

  #perform(effect: Effect): readonly Read[] {
    const { facts } = this;
    this.carryOut(effect);
    if (effect.kind === "Read" && effect.reads.includes("Workloads") && !facts.workloads) this.watch([]);
    if (effect.kind === "Read") return effect.reads;
    for (const inquiry of effect.kind === "LookUpOwners" ? effect.inquiries : [])
      this.#answers.set(inquiryKey(inquiry), { value: this.answer(inquiry), age: 0 });
    if (effect.kind === "RenewSlot") facts.slot = { ...facts.slot, turn: effect.record, renewedAt: this.now };
    if (effect.kind === "FreeSlot") facts.slot = "Lost";
    if (effect.kind === "MarkNode") facts.node = patched(facts.node, marksPatch(facts.node, effect.marks));
    if (effect.kind === "RunHook") facts.hookRun = { phaseEntry: effect.phaseEntry, name: effect.run.name };
    if (effect.kind === "StopHook") facts.hookRun = undefined;
    if (effect.kind === "Reboot") facts.rebootAnswer ??= { outcome: "Accepted" };
    if (effect.kind === "PermitZincati") facts.zincatiAsks = false;
    if (effect.kind === "Evict")
      facts.evictions = new Map([...facts.evictions, ...effect.pods.map(({ metadata }) => [metadata.uid, {}])]);
    for (const { pod, asked } of effect.kind === "AskPods" ? effect.questions : [])
      facts.pods = facts.pods.map((each) => (each === pod ? patched(pod, askPatch(pod, asked)) : each));
    return [];
  }
}
