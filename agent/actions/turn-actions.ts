import type { Turn } from "../../shared/api/node-reboot.ts";
import { freePatch, holdPatch, isHeldFor, slotOf } from "../../shared/api/slot.ts";
import type { Baseline } from "../../shared/api/soak-record.ts";
import { messageOf } from "../../shared/errors.ts";
import { isSameJson } from "../../shared/json.ts";
import type { Patch } from "../../shared/kube/api.ts";
import type { Recorder } from "../../shared/kube/events.ts";
import { keyOf, type Node, type Pod } from "../../shared/kube/objects.ts";
import { Leases, Nodes, Pods } from "../../shared/kube/resources.ts";
import { type Marks, marksPatch } from "../../shared/marks/node.ts";
import { type Asked, askPatch } from "../../shared/marks/pod.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { type Attempts, failureKindOf } from "../sources/attempts.ts";
import type { WatchContext } from "../sources/context.ts";
import type { TurnSources } from "../sources/turn-sources.ts";
import type { Effect } from "../turn/decision.ts";
import { Evictor } from "./evictor.ts";
import { ExecRunner } from "./exec-runner.ts";
import { Surger } from "./surger.ts";

/** How long a pod that has been asked, or has refused the question, is left alone. */
const ASK_INTERVAL = 5_000;

export interface ActionContext extends WatchContext {
  recorder: Recorder;
  /** Says yes to the calls that are waiting for an answer. */
  permitZincati(): void;
}

/** What a decision was made on, as far as its effects need it. */
interface EffectTarget {
  node: Node;
  baseline?: Baseline;
}

/** Performs one turn's effects, and keeps what came of them. */
export class TurnActions {
  readonly #context: ActionContext;
  readonly #attempts: Attempts;
  readonly #sources: TurnSources;
  readonly #evictor: Evictor;
  readonly #surger: Surger;
  readonly #hooks: ExecRunner;
  readonly #asked = new Map<string, { visit?: string; at: number }>();
  #rebootAnswer: Facts["rebootAnswer"];

  constructor(context: ActionContext, attempts: Attempts, sources: TurnSources) {
    this.#context = context;
    this.#attempts = attempts;
    this.#sources = sources;
    this.#evictor = new Evictor(context);
    this.#surger = new Surger(context, sources.pods);
    this.#hooks = new ExecRunner(context);
  }

  facts(): Pick<Facts, "evictions" | "pdbs" | "detachments" | "justUndone" | "justAsked" | "hookRun" | "rebootAnswer"> {
    const now = this.#context.clock.monotonic();
    for (const [uid, { at }] of this.#asked) if (now - at >= ASK_INTERVAL) this.#asked.delete(uid);
    const justAsked = new Map([...this.#asked].map(([uid, { visit }]) => [uid, visit]));
    return {
      ...this.#evictor.facts(),
      ...this.#surger.facts(),
      justAsked,
      hookRun: this.#hooks.facts(),
      rebootAnswer: this.#rebootAnswer,
    };
  }

  /** Resolves to what has been read afresh, or to undefined if nothing was done that could change the next decision. */
  async perform(effects: readonly Effect[], target: EffectTarget): Promise<Read[] | undefined> {
    const results = await Promise.all(effects.map((effect) => this.#perform(effect, target)));
    return results.some(Boolean) ? results.flatMap((reads) => reads ?? []) : undefined;
  }

  async #perform(effect: Effect, target: EffectTarget): Promise<readonly Read[] | undefined> {
    if (effect.kind === "RecordEvent") return void this.#context.recorder.record(effect.notice);
    if (effect.kind === "Read")
      return (await this.#sources.read(effect.reads, target.baseline)) ? effect.reads : undefined;
    if (!(await this.#attempts.try(effect.kind, () => this.#act(effect, target)))) return undefined;
    return effect.kind === "LookUpOwners" ? ["Excuses"] : [];
  }

  async #act(effect: Exclude<Effect, { kind: "Read" | "RecordEvent" }>, { node }: EffectTarget): Promise<unknown> {
    const { clock, host, log, permitZincati } = this.#context;
    switch (effect.kind) {
      case "LookUpOwners":
        return this.#sources.inquiries.lookUp(effect.inquiries);
      case "RenewSlot":
        return this.#writeSlot(effect.record, holdPatch(effect.record, clock.now()));
      case "FreeSlot":
        return this.#writeSlot(
          effect.record,
          freePatch(effect.record.outcome ?? "Aborted", clock.now(), effect.record),
        );
      case "MarkNode":
        return this.#mark(node, effect.marks);
      case "AskPods":
        return inParallel(effect.questions, ({ pod, asked }) => this.#ask(pod, asked));
      case "Evict":
        return this.#evictor.evict(effect.pods);
      case "Detach":
        return this.#surger.detach(effect);
      case "UndoSurges":
        return this.#surger.undo(effect);
      case "RunHook":
        return this.#hooks.start(effect);
      case "StopHook":
        return this.#hooks.stop();
      case "PermitZincati":
        return permitZincati();
      case "Reboot":
        log.info("Rebooting");
        this.#rebootAnswer = undefined;
        this.#rebootAnswer = await host.reboot();
        return undefined;
    }
  }

  /** Never touches a slot that has gone to another turn. */
  async #writeSlot(record: Turn, patch: Patch): Promise<void> {
    const { api, nodeName } = this.#context;
    const { slot } = this.#sources;
    const [cached] = slot.items.values();
    const lease =
      cached &&
      (await api.update(Leases, cached, (current) =>
        isHeldFor(slotOf(current), nodeName, record.id) ? patch : undefined,
      ));
    if (!lease) return slot.refresh();
    slot.observe(lease);
    const after = slotOf(lease);
    if (isHeldFor(after, nodeName, record.id) && !isSameJson(after.turn, record))
      throw new Error("Something changes the turn's record as it is written to the slot");
  }

  async #mark(node: Node, marks: Marks | undefined): Promise<void> {
    const { api, nodes } = this.#context;
    const { uid } = node.metadata;
    const marked = await api.update(Nodes, node, (current) =>
      current.metadata.uid === uid ? marksPatch(current, marks) : undefined,
    );
    if (marked?.metadata.uid !== uid) throw new Error("The Node has been deleted");
    nodes.observe(marked);
    if (marksPatch(marked, marks)) throw new Error("A mutating webhook undoes Rota's cordon or marks on the Node");
  }

  async #ask(pod: Pod, asked: Asked | undefined): Promise<void> {
    const { api, clock, log } = this.#context;
    const { uid } = pod.metadata;
    try {
      const change = (current: Pod): Patch | undefined =>
        current.metadata.uid === uid ? askPatch(current, asked) : undefined;
      this.#sources.pods.observe(await api.update(Pods, pod, change));
    } catch (error) {
      if (failureKindOf(error) === "Unknown") throw error;
      log.warn({ pod: keyOf(pod.metadata), error: messageOf(error) }, "The API server refuses to annotate a pod");
    }
    this.#asked.set(uid, { visit: asked?.visit, at: clock.monotonic() });
  }
}
