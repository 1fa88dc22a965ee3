import type { HookRecord, Turn } from "../../shared/api/node-reboot.ts";
import type { Hook } from "../../shared/api/policy.ts";
import { childOf, NEVER } from "../../shared/time/alarm.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Moment, TurnContext } from "../turn/context.ts";
import { visitOf } from "../turn/transitions.ts";

/** After the reboot, a failed hook is run again, so that a late recovery clears the stall. */
const RETRY_INTERVAL = 10_000;

interface Run {
  visit: string;
  name: string;
  stop: AbortController;
  record?: HookRecord;
  retryAt: number;
}

/** Runs one exec hook at a time in the background, so that the slot is still renewed and watched meanwhile. */
export class ExecRunner {
  readonly #context: TurnContext;
  #run?: Run;

  constructor(context: TurnContext) {
    this.#context = context;
  }

  /** The turn with the result of a hook that has finished. Kills one whose phase is over. */
  collect(turn: Turn): Turn {
    if (this.#run?.visit !== visitOf(turn)) {
      this.#run?.stop.abort();
      this.#run = undefined;
    }
    const record = this.#run?.record;
    if (!record) return turn;
    const others = turn.hooks.filter(({ phase, name }) => phase !== record.phase || name !== record.name);
    return { ...turn, hooks: [...others, record] };
  }

  /** Starts the hook unless it is running or has just failed. Returns when to call again. */
  ensureRunning({ exec: name = "", timeout }: Hook, { turn, boot, now }: Moment): number {
    if (this.#run?.name === name && now < this.#run.retryAt) return this.#run.retryAt;
    const { host, clock, nodeName, signal, wake } = this.#context;
    this.#run?.stop.abort();
    const run: Run = { visit: visitOf(turn), name, stop: childOf(signal), retryAt: NEVER };
    this.#run = run;
    const env = {
      ROTA_NODE: nodeName,
      ROTA_PHASE: turn.phase,
      ROTA_POLICY: turn.policy,
      ROTA_OS: boot.os ?? "",
      ROTA_VERSION: boot.version ?? "",
      ROTA_FROM_VERSION: turn.fromVersion ?? "",
      ROTA_TARGET_VERSION: turn.targetVersion ?? "",
    };
    void host.runHook({ name, timeout: parseDuration(timeout), env }, run.stop.signal).then(({ outcome, output }) => {
      if (run.stop.signal.aborted) return;
      run.record = { phase: turn.phase, name, outcome, output: output || undefined };
      run.retryAt = clock.now() + RETRY_INTERVAL;
      wake();
    });
    return NEVER;
  }
}
