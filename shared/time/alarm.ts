import { setMaxListeners } from "node:events";
import type { Clock } from "./clock.ts";

/** Lets a loop sleep until something changes or a deadline passes, without missing a change that came first. */
export class Alarm {
  readonly #clock: Clock;
  #rung = false;
  #sleeping?: AbortController;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  readonly ring = (): void => {
    this.#rung = true;
    // Given no reason, each abort would build an exception with its stack, and alarms ring on every watch event.
    this.#sleeping?.abort("rung");
  };

  async wait(deadline: number, signal: AbortSignal): Promise<void> {
    if (!this.#rung && !signal.aborted) {
      this.#sleeping = new AbortController();
      signal.addEventListener("abort", this.ring);
      await this.#clock.sleep(deadline - this.#clock.now(), this.#sleeping.signal);
      signal.removeEventListener("abort", this.ring);
      this.#sleeping = undefined;
    }
    this.#rung = false;
  }
}

export const NEVER = Number.POSITIVE_INFINITY;

/** A controller that also aborts with its parent, and leaves no listener on it afterwards. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, child.signal);
  if (parent.aborted) child.abort();
  else parent.addEventListener("abort", () => child.abort(), { signal: child.signal });
  return child;
}
