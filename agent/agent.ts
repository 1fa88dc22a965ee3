import type { NodeRebootStatus, Turn } from "../shared/api/node-reboot.ts";
import type { Blocker } from "../shared/api/reasons.ts";
import { messageOf } from "../shared/errors.ts";
import { isSameJson } from "../shared/json.ts";
import type { Patch } from "../shared/kube/api.ts";
import { Cache, named, whole } from "../shared/kube/cache.ts";
import { Recorder } from "../shared/kube/events.ts";
import type { Node } from "../shared/kube/objects.ts";
import { Nodes } from "../shared/kube/resources.ts";
import { fluoRemovalPatch } from "../shared/marks/fluo.ts";
import { marksPatch } from "../shared/marks/node.ts";
import { statusRefusalPatch } from "../shared/marks/status-refusal.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm, NEVER } from "../shared/time/alarm.ts";
import { iso } from "../shared/time/clock.ts";
import { retryDelay } from "../shared/time/retry.ts";
import { DeclinedOffer } from "./actions/declined-offer.ts";
import { NodeRecord } from "./actions/node-record.ts";
import { acceptOffer, findAcceptedTurn } from "./actions/slot.ts";
import type { ActionContext } from "./actions/turn-actions.ts";
import { summarized } from "./facts/conditions.ts";
import type { FailedEffect, Read } from "./facts/facts.ts";
import { fluoPatch, fluoPauseBlockers, isFluoRequested } from "./facts/fluo.ts";
import { needBlockers, observed, uptimeDeadline } from "./facts/need.ts";
import type { AskToReboot, Boot, Host, ZincatiAnswer } from "./host/host.ts";
import { Attempts } from "./sources/attempts.ts";
import { refusalFor, ZincatiRequests } from "./sources/zincati.ts";
import { turnNotices } from "./turn/notices.ts";
import { type StepResult, TurnRunner } from "./turn-runner.ts";

export interface AgentOptions {
  nodeName: string;
  version: string;
  fluoCompat: boolean;
}

/** Inhibitors send no signal. Reading them asks only the node's own bus. */
const OBSTACLE_CHECK_INTERVAL = 3_000;
const REFUSAL_TOLD_AFTER = 3_000;

/** Keeps one node's NodeReboot true, and runs its turns. Every step starts from the record, so any may be its last (G6). */
export class Agent {
  status: NodeRebootStatus = {};
  readonly #context: Omit<ActionContext, "signal">;
  readonly #fluoCompat: boolean;
  readonly #alarm: Alarm;
  readonly #record: NodeRecord;
  readonly #attempts: Attempts;
  readonly #declined: DeclinedOffer;
  readonly #zincati = new ZincatiRequests();
  readonly #identity: { agentVersion: string; agentStartedAt: string };
  #callers: ((answer: ZincatiAnswer) => void)[] = [];
  #runner?: TurnRunner;
  #hasSearchedSlots = false;
  /** It outlasts the offer, to explain the back-off that follows. */
  #acceptFailure?: string;
  /** The words of a failure may vary with each try, so the Node keeps the first of each kind. */
  #toldStatusFailure?: FailedEffect;

  constructor(runtime: Runtime, host: Host, { nodeName, version, fluoCompat }: AgentOptions) {
    this.#alarm = new Alarm(runtime.clock);
    const wake = this.#alarm.ring;
    this.#fluoCompat = fluoCompat;
    this.#record = new NodeRecord(runtime, nodeName, wake);
    this.#attempts = new Attempts(runtime);
    this.#declined = new DeclinedOffer(runtime, version, wake);
    this.#identity = { agentVersion: version, agentStartedAt: iso(runtime.clock.now()) };
    this.#context = {
      ...runtime,
      nodeName,
      host,
      wake,
      recorder: new Recorder(runtime, "rota-agent"),
      nodes: new Cache(runtime, { resource: Nodes, scope: named(nodeName), project: whole, wake }),
      permitZincati: () => this.#answerZincati({ granted: true }),
    };
  }

  /** Why it is not ready, or undefined if it is. */
  get problem(): string | undefined {
    return (
      this.#context.nodes.problem ??
      this.#record.cache.problem ??
      (this.#node() ? undefined : "its Node does not exist (check --node-name)")
    );
  }

  /** To be called when a reboot source has news. */
  wake(): void {
    this.#alarm.ring();
  }

  readonly askToReboot: AskToReboot = () => {
    const answer = this.#zincati.call(this.#context.clock.monotonic());
    this.wake();
    return answer;
  };

  /** Resolves when the signal aborts. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, nodes } = this.#context;
    void nodes.run(signal);
    void this.#record.cache.run(signal);
    for (let failures = 0; !signal.aborted; ) {
      try {
        const wakeIn = await this.#settle(signal);
        failures = 0;
        await this.#alarm.wait(clock.now() + Math.min(wakeIn, this.#attempts.retryIn()), signal);
      } catch (error) {
        log.warn({ error: messageOf(error) }, "A step failed, and will be tried again");
        await clock.sleep(retryDelay(++failures), signal);
      }
    }
  }

  /** Steps until there is something to wait for, and then answers Zincati. */
  async #settle(signal: AbortSignal): Promise<number> {
    this.#callers = this.#zincati.takeCallers();
    try {
      let result: StepResult = { wakeIn: 0 };
      while (result.wakeIn === 0 && !signal.aborted) result = await this.#step(new Set(result.fresh), signal);
      return result.wakeIn;
    } finally {
      this.#answerZincati(refusalFor(this.status));
    }
  }

  async #step(fresh: ReadonlySet<Read>, signal: AbortSignal): Promise<StepResult> {
    const { clock, host, log } = this.#context;
    const node = this.#node();
    const stored = node && !this.problem ? await this.#open(node) : undefined;
    if (!node || !stored) {
      const problem = this.problem ?? "it has no NodeReboot of its own";
      if (!this.#context.nodes.isStarting && !this.#record.cache.isStarting)
        log.warn({ problem }, "Doing nothing until this is resolved");
      // An API server that is away refuses nothing, so that time counts against no turn.
      if (this.problem) for (const attempts of [this.#attempts, this.#runner?.attempts]) attempts?.clear();
      return { wakeIn: NEVER };
    }
    const boot = await host.boot();
    const status = await this.#withTurn(stored, node, boot);
    const { turn } = status;
    await Promise.all([this.#store(status, boot), this.#runner?.id !== turn?.id && this.#changeRunner(turn, signal)]);
    // Behind a webhook that hangs, these would come between a last check and the harm that it allows (G3).
    if (fresh.size === 0) {
      await this.#reportRefusal();
      await this.#patchNode("KeepFluoKeys", (current) =>
        this.#fluoCompat ? fluoPatch(current, this.status, boot, host.readings()) : fluoRemovalPatch(current),
      );
    }

    const deadlines = [uptimeDeadline(status) - clock.now(), this.#zincati.lapsesAt - clock.monotonic()];
    const timers = deadlines.filter((left) => left > 0);
    if (this.#runner && turn) {
      const told = { zincatiAsks: this.#callers.length > 0, fluoCompat: this.#fluoCompat };
      const facts = { ...told, node, boot, status: this.status, fresh, statusFailure: this.#statusFailure() };
      const result = await this.#runner.step(turn, facts, (next) => this.#store(next, boot));
      this.#hasSearchedSlots = !this.status.turn;
      return { ...result, wakeIn: Math.min(result.wakeIn, ...timers) };
    }
    // Marks with no turn: both the NodeReboot and the slot were deleted while the agent was away.
    await this.#patchNode("RemoveMarks", (current) => marksPatch(current));
    // An acceptance that seemed to fail may still land, and no watch of an agent at rest would show it.
    return { wakeIn: Math.min(status.need || status.offer ? OBSTACLE_CHECK_INTERVAL : NEVER, ...timers) };
  }

  async #changeRunner(turn: Turn | undefined, signal: AbortSignal): Promise<void> {
    this.#runner?.stop();
    this.#runner = turn && new TurnRunner({ ...this.#context, signal }, turn);
    await this.#runner?.start();
  }

  async #open(node: Node): Promise<NodeRebootStatus | undefined> {
    const exists = this.#record.cache.items.has(node.metadata.name);
    if (!exists && !(await this.#attempts.try("Status", () => this.#record.create(node)))) await this.#reportRefusal();
    return this.#record.open(node);
  }

  /** The status brought up to date, and with a turn if the node has one or is offered one. */
  async #withTurn(stored: NodeRebootStatus, node: Node, boot: Boot): Promise<NodeRebootStatus> {
    const found = stored.turn || this.#hasSearchedSlots ? stored.turn : await findAcceptedTurn(this.#context, node);
    const observe = (): Promise<NodeRebootStatus> => this.#observe({ ...stored, turn: found }, node, boot);
    let status = await observe();
    let obstacles: Blocker[] = [];
    if (status.need && !found) {
      obstacles = await this.#obstacles(status, node);
      // A download that has just stopped being an obstacle has staged a version, which the grant must be for.
      status = await observe();
    }
    let turn = found;
    if (!found && status.offer && status.offer.id !== status.history?.[0]?.id && !this.#statusFailure()) {
      await this.#attempts.try("AcceptOffer", async () => {
        turn = await acceptOffer(this.#context, { ...status, obstacles }, node, boot, (grant) =>
          this.#declined.note(grant),
        );
      });
    }
    const failure = this.#attempts.failures().get("AcceptOffer");
    if (turn || !status.need) this.#acceptFailure = undefined;
    else if (failure && failure.kind !== "Unknown") this.#acceptFailure = failure.message;
    this.#hasSearchedSlots = !turn;
    return { ...status, turn, obstacles: turn || obstacles.length === 0 ? undefined : obstacles };
  }

  /** Resolves to whether the turn may act on it. */
  async #store(next: NodeRebootStatus, boot: Boot): Promise<boolean> {
    const { clock, host, log, recorder } = this.#context;
    const status = summarized(next, host.readings(), clock.now(), this.#acceptFailure);
    this.#record.set(status);
    const isStored = await this.#attempts.try("Status", () => this.#record.store());
    const story = ({ phase, turn }: NodeRebootStatus): object => ({
      phase,
      detail: turn?.detail ?? turn?.abort?.message,
      outcome: turn?.outcome,
    });
    if (!isSameJson(story(status), story(this.status))) log.info(story(status), status.phase);
    this.status = status;
    // A refusal must not keep the slot for good (G10). But a restart that found `Rebooting` would call for a reboot.
    const { phase, bootId } = this.#record.stored?.turn ?? {};
    const mayAct =
      isStored || (this.#statusFailure()?.kind !== "Unknown" && !(phase === "Rebooting" && bootId === boot.id));
    const node = this.#node();
    if (mayAct && status.turn && node) for (const notice of turnNotices(status.turn, node)) recorder.record(notice);
    return mayAct;
  }

  async #observe(status: NodeRebootStatus, node: Node, boot: Boot): Promise<NodeRebootStatus> {
    const { clock, host } = this.#context;
    const now = clock.now();
    const zincatiWaits = this.#zincati.isWaiting(status, boot, clock.monotonic());
    const fluoRequest = this.#fluoCompat && isFluoRequested(node, boot);
    const seen = { node, boot, readings: host.readings(), zincatiWaits, fluoRequest, agent: this.#identity, now };
    const next = observed(status, seen);
    if (!next.need || !next.host) return next;
    const hookFiles = (next.turn && status.host?.hookFiles) || (await host.hookFiles());
    return { ...next, host: { ...next.host, hookFiles } };
  }

  async #obstacles(status: NodeRebootStatus, node: Node): Promise<Blocker[]> {
    const { host } = this.#context;
    return [
      ...needBlockers(status, { node, readings: host.readings() }),
      ...(this.#fluoCompat ? fluoPauseBlockers(node) : []),
      ...(await this.#declined.obstacles()),
      ...(await host.obstacles()),
    ];
  }

  #reportRefusal(): Promise<void> {
    const failure = this.#statusFailure();
    if (failure?.kind !== this.#toldStatusFailure?.kind) this.#toldStatusFailure = failure;
    const mayPass = failure && failure.duration < REFUSAL_TOLD_AFTER;
    return this.#patchNode("ReportRefusal", (current) =>
      mayPass ? undefined : statusRefusalPatch(current, this.#toldStatusFailure?.message),
    );
  }

  /** For what no turn depends on. */
  async #patchNode(name: string, change: (node: Node) => Patch | undefined): Promise<void> {
    const { api, nodes } = this.#context;
    const node = this.#node();
    if (node && change(node))
      await this.#attempts.try(name, async () => nodes.observe(await api.update(Nodes, node, change)));
  }

  #answerZincati(answer: ZincatiAnswer): void {
    for (const caller of this.#callers.splice(0)) caller(answer);
  }

  #statusFailure(): FailedEffect | undefined {
    return this.#attempts.failures().get("Status");
  }

  #node(): Node | undefined {
    return this.#context.nodes.items.get(this.#context.nodeName);
  }
}
