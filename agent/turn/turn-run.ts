import type { Turn } from "../../shared/api/node-reboot.ts";
import type { TurnPhase } from "../../shared/api/phases.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { rebootDeadline } from "../../shared/api/turn.ts";
import { isSameJson } from "../../shared/json.ts";
import { Cache, whole } from "../../shared/kube/cache.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes, Pods } from "../../shared/kube/resources.ts";
import { type Marks, marksPatch } from "../../shared/marks/node.ts";
import { compileSchedule, nextScheduleChange } from "../../shared/rules/schedule.ts";
import { childOf, NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { Drain } from "../drain/drain.ts";
import { HookKeeper } from "../hooks/hook-keeper.ts";
import { nodeTrouble } from "../soak/health.ts";
import { Soak } from "../soak/soak.ts";
import { Surveyor } from "../soak/surveyor.ts";
import { closedWindows, objectionToReboot, readCheckpoint } from "./checkpoints.ts";
import type { AgentContext, Moment, TurnContext } from "./context.ts";
import { marksFor } from "./marks.ts";
import { Reboot } from "./reboot.ts";
import { SLOT_GONE, SlotKeeper } from "./slot-keeper.ts";
import {
  aborted,
  at,
  entered,
  hasRebooted,
  hooksOf,
  mayAbort,
  type Progress,
  rebooted,
  released,
  stalled,
  waiting,
} from "./transitions.ts";

/** While a window is closed but an override lifts it, the override may expire. */
const OVERRIDE_CHECK_INTERVAL = 60_000;

/** Runs one turn. Each step makes the world agree with the record and then asks the phase what comes next. */
export class TurnRun {
  readonly id: string;
  readonly reboot: Reboot;
  readonly soak: Soak;
  readonly #context: TurnContext;
  readonly #life: AbortController;
  readonly #slot: SlotKeeper;
  readonly #surveyor: Surveyor;
  readonly #hooks: HookKeeper;
  readonly #drain: Drain;
  #isWatching = false;

  constructor(agent: AgentContext, turn: Turn, signal: AbortSignal) {
    const scope = { fieldSelector: `spec.nodeName=${agent.nodeName}` };
    this.id = turn.id;
    this.#life = childOf(signal);
    this.#context = {
      ...agent,
      signal: this.#life.signal,
      pods: new Cache(agent, { resource: Pods, scope, project: whole, wake: agent.wake }),
    };
    this.#slot = new SlotKeeper(this.#context, turn);
    this.#surveyor = new Surveyor(this.#context);
    this.#hooks = new HookKeeper(this.#context, this.#surveyor);
    this.#drain = new Drain(this.#context, this.#slot, this.#surveyor);
    this.reboot = new Reboot(this.#context, this.#slot, this.#surveyor);
    this.soak = new Soak(this.#context, this.#surveyor);
  }

  stop(): void {
    this.#life.abort();
  }

  async step(moment: Moment): Promise<Progress> {
    const { turn, boot, now } = moment;
    if (hasRebooted(turn, boot)) return rebooted(turn, boot, now);
    const withResults = this.#hooks.exec.collect(turn);
    if (!isSameJson(withResults.hooks, turn.hooks)) return at(withResults);

    await this.#watch();
    const renewAt = await this.#slot.hold(turn);
    const isHeld = renewAt !== NEVER;
    if (!isHeld && mayAbort(turn)) return aborted(turn, "Failure", SLOT_GONE, now);
    // Before the phase label sets any hook going, and before anything else can reboot the node.
    if (!turn.baseline && turn.phase !== "Aborting")
      return at({ ...turn, baseline: await this.#surveyor.baseline(turn) });

    const node = await this.#mark(moment.node, marksFor(turn, this.#context.fluoCompat));
    await this.#hooks.tellPods(turn);
    const progress = await this.#phases[turn.phase]({ ...moment, node }, isHeld);
    if (!isHeld && isBeyondHelp(progress.turn)) return released(progress.turn);
    const isWaiting = progress.turn.phase === turn.phase && mayAbort(turn) && progress.wakeAt > 0;
    const { turn: next, wakeAt } = isWaiting ? await this.#withinWindow(progress, moment) : progress;
    return { turn: next, wakeAt: Math.min(wakeAt, renewAt) };
  }

  /** Takes every mark off, and only then frees the slot. Resolves to the turn if a reboot has reopened it instead. */
  async cleanUp({ turn, node, boot, now }: Moment): Promise<Turn | undefined> {
    await this.#watch();
    if (hasRebooted(turn, boot) && (await this.#slot.isStillHeld(turn))) return rebooted(turn, boot, now).turn;
    await this.#mark(node, undefined);
    await this.#hooks.tellPods(turn);
    await this.#slot.free(turn);
    return undefined;
  }

  readonly #phases: Record<TurnPhase, (moment: Moment, isHeld: boolean) => Promise<Progress>> = {
    BeforeReboot: async (moment) => (await this.#hooks.await(moment)) ?? this.#beginDrain(moment),
    Draining: (moment) => this.#drain.step(moment),
    AfterDrain: async (moment) => (await this.#hooks.await(moment)) ?? this.reboot.begin(moment),
    Rebooting: (moment, isHeld) => this.reboot.step(moment, isHeld),
    AfterReboot: async (moment) =>
      awaitNode(moment) ?? (await this.#hooks.await(moment)) ?? entered(moment.turn, "AfterUncordon", moment.now),
    AfterUncordon: async (moment) => (await this.#hooks.await(moment)) ?? entered(moment.turn, "Soaking", moment.now),
    Soaking: (moment) => this.soak.step(moment),
    Aborting: async (moment) => (await this.#hooks.await(moment)) ?? this.soak.recover(moment),
  };

  /** The drain checks again after the cordon. This check spares the node a cordon that is bound to be undone. */
  async #beginDrain(moment: Moment): Promise<Progress> {
    const checkpoint = await readCheckpoint(this.#context, moment);
    const objection = objectionToReboot(moment.turn, checkpoint);
    return objection
      ? aborted(moment.turn, objection.cause, objection.message, checkpoint.now)
      : entered(moment.turn, "Draining", checkpoint.now);
  }

  /** A turn that can no longer reboot stops waiting, and stops evicting, as soon as its window closes. */
  async #withinWindow({ turn, wakeAt }: Progress, moment: Moment): Promise<Progress> {
    const { now } = moment;
    if (closedWindows(turn, { lifted: [], now }).length === 0) {
      return { turn, wakeAt: Math.min(wakeAt, nextScheduleChange(compileSchedule(turn.policySpec), now) ?? NEVER) };
    }
    const [closed] = closedWindows(turn, await readCheckpoint(this.#context, moment));
    return closed
      ? aborted(turn, "Interrupted", sentenceOf(closed), now)
      : { turn, wakeAt: Math.min(wakeAt, now + OVERRIDE_CHECK_INTERVAL) };
  }

  /** A cache that has lost its watch is listed afresh, so that no step rests on stale facts. */
  async #watch(): Promise<void> {
    const caches = [this.#slot.cache, this.#context.pods];
    const stale = caches.filter((cache) => cache.problem);
    if (stale.length > 0) this.soak.interrupt();
    await Promise.all(stale.map((cache) => cache.refresh()));
    if (!this.#isWatching) for (const cache of caches) cache.follow(this.#life.signal);
    this.#isWatching = true;
  }

  async #mark(node: Node, marks: Marks | undefined): Promise<Node> {
    const { api, nodes } = this.#context;
    const marked = await api.update(Nodes, node, (current) =>
      current.metadata.uid === node.metadata.uid ? marksPatch(current, marks) : undefined,
    );
    if (marked?.metadata.uid !== node.metadata.uid) throw new Error("The Node has been deleted");
    nodes.observe(marked);
    return marked;
  }
}

/** A machine that may be going down, or whose kubelet is just starting, still has its hooks to run. */
function isBeyondHelp({ stalled, phase, waitingFor }: Turn): boolean {
  return stalled === true && phase !== "Rebooting" && waitingFor !== "Node";
}

/** A Node can stay Ready right through a reboot, so only its new boot id shows that the kubelet is back. */
function awaitNode({ turn, node, now }: Moment): Progress | undefined {
  if (turn.hooksSince) return undefined;
  const trouble = nodeTrouble(node, turn.newBootId);
  if (!trouble) return hooksOf(turn).length > 0 ? at({ ...turn, hooksSince: iso(now) }) : undefined;
  const deadline = rebootDeadline(turn, turn.policySpec);
  if (now < deadline) return waiting(turn, { waitingFor: "Node", detail: trouble }, deadline);
  return stalled(turn, {
    waitingFor: "Node",
    detail: `${trouble} reboot.timeout (${turn.policySpec.reboot.timeout}) has passed. Check its kubelet.`,
  });
}
