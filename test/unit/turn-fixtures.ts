import type { Facts, Read } from "../../agent/facts/facts.ts";
import { type Answer, type Inquiry, inquiryKey } from "../../agent/facts/inquiries.ts";
import { podHealthsOf } from "../../agent/facts/pod-health.ts";
import { exposedPodsOf, NO_WORKLOADS } from "../../agent/facts/workloads.ts";
import { decide } from "../../agent/turn/decide.ts";
import type { Decision, Effect } from "../../agent/turn/decision.ts";
import { decode, encode } from "../../agent/turn/record/codec.ts";
import type { TurnState } from "../../agent/turn/record/state.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";
import { marksPatch } from "../../shared/marks/node.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { scaledInfoOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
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
    workloads: NO_WORKLOADS,
    answers: new Map(),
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
    this.facts = factsOf({ boot: { id, uptime: DAY }, node: readyNode(id), answers: this.#answers, ...facts });
  }

  /** The kinds of effect so far that are more than reads and upkeep. */
  get deeds(): Effect["kind"][] {
    const routine = ["Read", "LookUpOwners", "RenewSlot", "MarkNode", "AskPods", "RecordEvent"];
    return this.effects.map(({ kind }) => kind).filter((kind) => !routine.includes(kind));
  }

  get isCordoned(): boolean {
    return this.facts.node.spec?.unschedulable === true;
  }

  /** Has the workloads' pods be these. */
  watch(pods: Pod[], problem?: string): this {
    this.facts.workloads = { ...this.facts.workloads, pods: podHealthsOf(pods), problem };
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

  /** A workload that the test has not described does not say how many pods it wants. */
  #read(read: Read): void {
    const { workloads, pods } = this.facts;
    const [infos, pdbs, watches] = [new Map(workloads.infos), new Map(workloads.pdbs), new Set(workloads.watches)];
    for (const pod of read === "Workloads" || read === "WatchWorkloads" ? exposedPodsOf(pods) : []) {
      if (!pdbs.has(pod.namespace)) pdbs.set(pod.namespace, []);
      if (pod.workload && !infos.has(pod.workload))
        infos.set(pod.workload, scaledInfoOf(workloadRefOf(pod), { uid: pod.owner?.uid ?? "" }));
    }
    if (read === "WatchWorkloads" || read === "Successors") watches.add(read);
    this.facts.workloads = { ...workloads, infos, pdbs, watches };
  }

  #perform(effect: Effect): readonly Read[] {
    const { facts } = this;
    this.carryOut(effect);
    for (const read of effect.kind === "Read" ? effect.reads : []) this.#read(read);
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
