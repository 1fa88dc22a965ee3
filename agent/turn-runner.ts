import type { NodeRebootStatus, Turn } from "../shared/api/node-reboot.ts";
import { isSameJson } from "../shared/json.ts";
import { childOf } from "../shared/time/alarm.ts";
import { type ActionContext, TurnActions } from "./actions/turn-actions.ts";
import { StepWatcher } from "./facts/clock-steps.ts";
import type { Facts, Read } from "./facts/facts.ts";
import { needBlockers } from "./facts/need.ts";
import { Attempts } from "./sources/attempts.ts";
import { TurnSources } from "./sources/turn-sources.ts";
import { decide } from "./turn/decide.ts";
import { decode, encode } from "./turn/record/codec.ts";
import { closed } from "./turn/record/history.ts";
import { lastPhaseOf, type TurnState } from "./turn/record/state.ts";

/** For an effect that is due and could not be performed. */
const OVERDUE_INTERVAL = 1_000;

type AgentFacts = Pick<Facts, "node" | "boot" | "status" | "fluoCompat" | "zincatiAsks" | "fresh" | "statusFailure">;

export interface StepResult {
  /** How long until the next step, unless something changes first. */
  wakeIn: number;
  /** What the next step, which then follows at once, may take as just read. */
  fresh?: readonly Read[];
}

/** One turn in one process: gather the facts, decide, store the state, and only then perform the effects (G6). */
export class TurnRunner {
  readonly id: string;
  readonly attempts: Attempts;
  readonly #context: ActionContext;
  readonly #life: AbortController;
  readonly #sources: TurnSources;
  readonly #actions: TurnActions;
  readonly #stepWatcher: StepWatcher;
  #turn: TurnState;

  constructor(agent: ActionContext, record: Turn) {
    this.id = record.id;
    this.#life = childOf(agent.signal);
    this.#context = { ...agent, signal: this.#life.signal };
    this.attempts = new Attempts(agent);
    this.#sources = new TurnSources(this.#context, this.attempts, record);
    this.#actions = new TurnActions(this.#context, this.attempts, this.#sources);
    this.#stepWatcher = new StepWatcher(agent.clock, record);
    this.#turn = decode(record);
  }

  /** Makes the lists that the first step would otherwise wait for. */
  async start(): Promise<void> {
    await this.#sources.gather();
  }

  stop(): void {
    this.#life.abort();
  }

  /** `store` resolves to whether effects may follow. */
  async step(
    record: Turn,
    own: AgentFacts,
    store: (status: NodeRebootStatus) => Promise<boolean>,
  ): Promise<StepResult> {
    const { clock, host, namespace, nodeName, nodes } = this.#context;
    // The state has more than its record, so it is kept unless someone else has written another.
    if (!isSameJson(record, encode(this.#turn))) this.#turn = decode(record);
    const gathered = await this.#sources.gather();
    const node = nodes.items.get(nodeName);
    // A Node that has registered again has the same name, but neither the slot nor the cordon (G2).
    if (node?.metadata.uid !== own.node.metadata.uid) return { wakeIn: 0 };
    const obstacles = [
      ...needBlockers(own.status, { node, readings: host.readings() }),
      ...(gathered.host?.obstacles ?? []),
    ];
    const [{ now, clockSteps }, began] = [this.#stepWatcher.read(), clock.monotonic()];
    const facts: Facts = {
      ...own,
      ...gathered,
      ...this.#actions.facts(),
      node,
      host: gathered.host && { ...gathered.host, obstacles },
      rotaNamespace: namespace,
      failures: this.attempts.failures(),
      clockSteps,
    };

    const { turn, effects, wakeAt, isOver } = decide(this.#turn, facts, now);
    if (turn.phase !== this.#turn.phase) this.attempts.clear();
    this.#turn = turn;
    this.#stepWatcher.remember(now, turn);
    const mayAct = await store(
      isOver ? closed(own.status, encode(turn), now, facts.release) : { ...own.status, turn: encode(turn) },
    );
    const fresh = mayAct
      ? await this.#actions.perform(effects, { node, baseline: lastPhaseOf(turn).baseline })
      : undefined;
    if (fresh || isOver || wakeAt === 0) return { wakeIn: 0, fresh };
    const timer = mayAct && wakeAt > now ? Math.max(1, wakeAt - now - (clock.monotonic() - began)) : OVERDUE_INTERVAL;
    return { wakeIn: Math.min(timer, this.attempts.retryIn()) };
  }
}
