import type { HookRecord } from "../../shared/api/node-reboot.ts";
import { childOf } from "../../shared/time/alarm.ts";
import type { Facts } from "../facts/facts.ts";
import type { WatchContext } from "../sources/context.ts";
import type { Effect } from "../turn/decision.ts";

interface Run {
  phaseEntry: string;
  name: string;
  stop: AbortController;
  result?: { record: HookRecord; at: number };
}

/** Runs one exec hook at a time in the background, so that the slot is still renewed and watched meanwhile. */
export class ExecRunner {
  readonly #context: WatchContext;
  #run?: Run;

  constructor(context: WatchContext) {
    this.#context = context;
  }

  facts(): Facts["hookRun"] {
    if (!this.#run) return undefined;
    const { phaseEntry, name, result } = this.#run;
    const now = this.#context.clock.monotonic();
    return { phaseEntry, name, result: result && { record: result.record, age: now - result.at } };
  }

  start({ phase, phaseEntry, run: hook }: Extract<Effect, { kind: "RunHook" }>): void {
    const { host, clock, signal, wake } = this.#context;
    this.stop();
    const run: Run = { phaseEntry, name: hook.name, stop: childOf(signal) };
    this.#run = run;
    void host.runHook(hook, run.stop.signal).then(({ outcome, output }) => {
      // A hook that the agent's own shutdown cut short has not failed, and runs again.
      if (run.stop.signal.aborted) return;
      run.result = { record: { phase, name: hook.name, outcome, output: output || undefined }, at: clock.monotonic() };
      wake();
    });
  }

  stop(): void {
    this.#run?.stop.abort();
    this.#run = undefined;
  }
}
