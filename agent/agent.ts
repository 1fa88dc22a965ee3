import type { NodeRebootStatus } from "../shared/api/node-reboot.ts";
import type { Blocker } from "../shared/api/reasons.ts";
import { messageOf } from "../shared/errors.ts";
import { isSameJson } from "../shared/json.ts";
import { Cache, NOT_LISTED, named, whole } from "../shared/kube/cache.ts";
import { Recorder } from "../shared/kube/events.ts";
import type { Node } from "../shared/kube/objects.ts";
import { Nodes } from "../shared/kube/resources.ts";
import { hasCode } from "../shared/kube/transport.ts";
import { fluoRemovalPatch } from "../shared/marks/fluo.ts";
import { marksPatch } from "../shared/marks/node.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm, NEVER } from "../shared/time/alarm.ts";
import { iso } from "../shared/time/clock.ts";
import { retryDelay } from "../shared/time/retry.ts";
import { fluoPatch, fluoPauseBlockers, isFluoRequested } from "./fluo.ts";
import type { AskToReboot, Boot, Host } from "./host/host.ts";
import { summarized } from "./status/conditions.ts";
import { needBlockers, observed, uptimeDeadline } from "./status/need.ts";
import { NodeRecord } from "./status/record.ts";
import type { AgentContext, Moment } from "./turn/context.ts";
import { turnNotice } from "./turn/notices.ts";
import { acceptOffer, findAcceptedTurn } from "./turn/slot-keeper.ts";
import { aborted, closed, mayAbort, type Progress, stalled } from "./turn/transitions.ts";
import { TurnRun } from "./turn/turn-run.ts";
import { refusalFor, ZincatiRequests } from "./zincati.ts";

export interface AgentOptions {
  nodeName: string;
  version: string;
  fluoCompat: boolean;
}

/** Inhibitors send no signal. Reading them asks only the node's own bus. */
const OBSTACLE_CHECK_INTERVAL = 3_000;
/** How long a turn's step may keep failing, while the API server is otherwise well, before the turn says so. */
const PATIENCE = 30_000;
/** One failed call that is mended this soon, with every watch intact, does not restart a soak of hours. */
const BLINK = 2_000;

/** Keeps one node's NodeReboot true, and runs its turns. Every step starts from the record, so any may be its last (G6). */
export class Agent {
  /** The status as last stored. */
  status: NodeRebootStatus = {};
  readonly #context: AgentContext;
  readonly #alarm: Alarm;
  readonly #record: NodeRecord;
  readonly #zincati = new ZincatiRequests();
  readonly #identity: { agentVersion: string; agentStartedAt: string };
  #run?: TurnRun;
  #hasSearchedSlots = false;
  #failingSince?: number;

  constructor(runtime: Runtime, host: Host, { nodeName, version, fluoCompat }: AgentOptions) {
    this.#alarm = new Alarm(runtime.clock);
    const wake = this.#alarm.ring;
    this.#record = new NodeRecord(runtime, nodeName, wake);
    this.#identity = { agentVersion: version, agentStartedAt: iso(runtime.clock.now()) };
    this.#context = {
      ...runtime,
      nodeName,
      fluoCompat,
      host,
      wake,
      recorder: new Recorder(runtime, "rota-agent"),
      nodes: new Cache(runtime, { resource: Nodes, scope: named(nodeName), project: whole, wake }),
      reconsider: (status) => this.#reconsider(status),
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
    const answer = this.#zincati.call(this.#context.clock.now());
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
        const wakeAt = await this.#settle(signal);
        failures = 0;
        await this.#alarm.wait(wakeAt, signal);
      } catch (error) {
        log[hasCode(error, 409) ? "debug" : "warn"](
          { error: messageOf(error) },
          "A step failed, and will be tried again",
        );
        await clock.sleep(retryDelay(++failures), signal);
        // The write may have landed, and the watch may be slow to say so.
        await Promise.allSettled([nodes.refresh(), this.#record.cache.refresh()]);
      }
    }
  }

  /** Steps until there is something to wait for, and then answers Zincati. */
  async #settle(signal: AbortSignal): Promise<number> {
    const callers = this.#zincati.takeCallers();
    if (this.#run) this.#run.reboot.permitsZincati = false;
    try {
      let wakeAt = 0;
      while (wakeAt === 0 && !signal.aborted) wakeAt = await this.#step(callers.length > 0, signal);
      return wakeAt;
    } finally {
      const granted = this.#run?.reboot.permitsZincati && this.status.turn?.phase === "Rebooting";
      for (const answer of callers) answer(granted ? { granted } : refusalFor(this.status));
    }
  }

  /** Resolves to when to step again unasked, which is 0 for at once. */
  async #step(zincatiAsks: boolean, signal: AbortSignal): Promise<number> {
    const { clock, host, log } = this.#context;
    const node = this.#node();
    const stored = node && !this.problem ? await this.#record.open(node) : undefined;
    if (!node || !stored) {
      const problem = this.problem ?? "its NodeReboot belongs to an earlier Node";
      if (!problem.endsWith(NOT_LISTED)) log.warn({ problem }, "Doing nothing until this is resolved");
      this.#run?.soak.interrupt();
      this.#failingSince = undefined;
      return NEVER;
    }
    const boot = await host.boot();
    const status = await this.#withTurn(stored, node, boot);
    await this.#save(status);
    await this.#keepFluoKeys(node, boot);

    const now = clock.now();
    const deadlines = [uptimeDeadline(status), this.#zincati.lapsesAt].filter((time) => time > now);
    if (this.#run?.id !== status.turn?.id) {
      this.#run?.stop();
      this.#run = status.turn && new TurnRun(this.#context, status.turn, signal);
    }
    if (this.#run && status.turn) {
      const moment = { turn: status.turn, status, node: this.#node() ?? node, boot, now, zincatiAsks };
      return Math.min(await this.#advance(this.#run, moment), ...deadlines);
    }
    // Marks with no turn: both the NodeReboot and the slot were deleted while the agent was away.
    this.#context.nodes.observe(await this.#context.api.update(Nodes, node, (current) => marksPatch(current)));
    // An acceptance that seemed to fail may still land, and no watch of an agent at rest would show it.
    return Math.min(status.need || status.offer ? now + OBSTACLE_CHECK_INTERVAL : NEVER, ...deadlines);
  }

  /** The status brought up to date, and with a turn if the node has one or is offered one. */
  async #withTurn(stored: NodeRebootStatus, node: Node, boot: Boot): Promise<NodeRebootStatus> {
    const found = stored.turn || this.#hasSearchedSlots ? stored.turn : await findAcceptedTurn(this.#context, node);
    const status = this.#observe({ ...stored, turn: found }, node, boot);
    const obstacles = status.need && !found ? await this.#obstacles(status, node) : [];
    const idle = { ...status, obstacles: obstacles.length > 0 ? obstacles : undefined };
    const isNewOffer = !found && status.offer && status.offer.id !== status.history?.[0]?.id;
    const turn = isNewOffer ? await acceptOffer(this.#context, idle, node, boot) : found;
    this.#hasSearchedSlots = !turn;
    return turn ? { ...status, turn, obstacles: undefined } : idle;
  }

  async #advance(run: TurnRun, moment: Moment): Promise<number> {
    const { turn, status, now } = moment;
    if (turn.outcome) {
      const reopened = await run.cleanUp(moment);
      await this.#save(reopened ? { ...status, turn: reopened } : closed(status, turn, this.#context.clock.now()));
      this.#hasSearchedSlots = !reopened;
      return 0;
    }
    const progress = await this.#progress(run, moment);
    await this.#save({ ...status, turn: progress.turn });
    // A stall has to reach the slot, where the coordinator reads it.
    if (progress.turn.stalled !== turn.stalled) return 0;
    return progress.wakeAt === 0 ? 0 : Math.max(progress.wakeAt, now + 1);
  }

  /** An error that will not go away must neither hold the slot in silence (G7) nor let the turn go on. */
  async #progress(run: TurnRun, moment: Moment): Promise<Progress> {
    const { turn, now } = moment;
    try {
      const progress = await run.step(moment);
      this.#failingSince = undefined;
      return progress;
    } catch (error) {
      this.#failingSince ??= now;
      if (this.#context.clock.now() - this.#failingSince > BLINK) run.soak.interrupt();
      if (now - this.#failingSince < PATIENCE) throw error;
      const detail = `The agent keeps failing: ${messageOf(error)}`;
      if (!mayAbort(turn)) return stalled(turn, { waitingFor: "Error", detail }, now + PATIENCE / 3);
      this.#failingSince = undefined;
      return aborted(turn, "Failure", detail, now);
    }
  }

  async #save(next: NodeRebootStatus): Promise<void> {
    const { clock, host, log, recorder } = this.#context;
    const status = summarized(next, host.readings(), clock.now());
    await this.#record.save(status);
    const node = this.#node();
    const story = ({ phase, turn }: NodeRebootStatus): object => ({
      phase,
      detail: turn?.detail ?? turn?.abort?.message,
      outcome: turn?.outcome,
    });
    if (!isSameJson(story(status), story(this.status))) log.info(story(status), status.phase);
    const notice = status.turn && node && turnNotice(status.turn, node);
    if (notice) recorder.record(notice);
    this.status = status;
  }

  #observe(status: NodeRebootStatus, node: Node, boot: Boot): NodeRebootStatus {
    const { clock, fluoCompat, host } = this.#context;
    const now = clock.now();
    const zincatiWaits = this.#zincati.isWaiting(status, boot, now);
    const fluoRequest = fluoCompat && isFluoRequested(node, boot);
    return observed(status, {
      node,
      boot,
      readings: host.readings(),
      zincatiWaits,
      fluoRequest,
      agent: this.#identity,
      now,
    });
  }

  async #obstacles(status: NodeRebootStatus, node: Node): Promise<Blocker[]> {
    const { fluoCompat, host } = this.#context;
    return [
      ...needBlockers(status, { node, readings: host.readings() }),
      ...(fluoCompat ? fluoPauseBlockers(node) : []),
      ...(await host.obstacles()),
    ];
  }

  async #reconsider(previous: NodeRebootStatus): Promise<{ status: NodeRebootStatus; obstacles: Blocker[] }> {
    const { host, nodes } = this.#context;
    const [boot] = await Promise.all([host.boot(), host.refresh(), nodes.refresh()]);
    const node = this.#node();
    if (!node || boot.id !== previous.host?.bootId) throw new Error("The Node was deleted or has rebooted");
    const status = this.#observe(previous, node, boot);
    return { status, obstacles: await this.#obstacles(status, node) };
  }

  async #keepFluoKeys(node: Node, boot: Boot): Promise<void> {
    const { api, fluoCompat, host, nodes } = this.#context;
    const change = fluoCompat
      ? (current: Node) => fluoPatch(current, this.status, boot, host.readings())
      : fluoRemovalPatch;
    nodes.observe(await api.update(Nodes, node, change));
  }

  #node(): Node | undefined {
    return this.#context.nodes.items.get(this.#context.nodeName);
  }
}
