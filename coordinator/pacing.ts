import type { Clock } from "../shared/time/clock.ts";

const LONGEST_REST = 1_000;
/** In milliseconds. A round, with its tasks, takes about a hundredth of that for each node. */
const INTERVAL_PER_NODE = 2;
/** Even a small cluster changes hundreds of times a second while a full node drains. */
const SHORTEST_INTERVAL = 100;
const LONGEST_INTERVAL = 5_000;

/** A large cluster never stops changing. Resting keeps a loop to a fifth of a core there, and costs a small one nothing. */
export function restAfter(busy: number): number {
  return busy < 10 ? 0 : Math.min(busy * 4, LONGEST_REST);
}

/**
 * Gathers the changes to applications, which in a large cluster never stop, into one pass every so often. That delays
 * grants and the reaper's steps, but each is planned on the caches as they are then.
 */
export class RoutineChanges {
  readonly #clock: Clock;
  readonly #replan: () => void;
  readonly #signal: AbortSignal;
  /** On the monotonic clock. */
  #quietUntil = Number.NEGATIVE_INFINITY;
  #isUnplanned = false;
  #isWaiting = false;

  constructor(clock: Clock, replan: () => void, signal: AbortSignal) {
    this.#clock = clock;
    this.#replan = replan;
    this.#signal = signal;
  }

  note(): void {
    this.#isUnplanned = true;
    if (!this.#isWaiting) void this.#replanWhenDue();
  }

  /** A pass over this many nodes has taken in every change so far. */
  planned(nodes: number): void {
    this.#isUnplanned = false;
    this.#quietUntil =
      this.#clock.monotonic() + Math.min(Math.max(nodes * INTERVAL_PER_NODE, SHORTEST_INTERVAL), LONGEST_INTERVAL);
  }

  async #replanWhenDue(): Promise<void> {
    this.#isWaiting = true;
    while (this.#isUnplanned && this.#clock.monotonic() < this.#quietUntil && !this.#signal.aborted)
      await this.#clock.sleep(this.#quietUntil - this.#clock.monotonic(), this.#signal);
    this.#isWaiting = false;
    if (this.#isUnplanned) this.#replan();
  }
}
