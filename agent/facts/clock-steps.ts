import type { Clock } from "../../shared/time/clock.ts";

/** How far the wall clock has been stepped since this process began the turn: by now, and by each time it recorded. */
export interface ClockSteps {
  total: number;
  /** Only for times that were recorded after a step, or by an earlier process whose clock was ahead. */
  at: ReadonlyMap<number, number>;
}

/** The two clocks are read a moment apart. */
const NOISE = 500;
const STAMPS_KEPT = 256;
const STAMP = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

/** A recorded time as the present clock would have shown it, so that a timeout counts elapsed time. */
export function timeOf({ total, at }: ClockSteps, stamp: string): number {
  const time = Date.parse(stamp);
  return time + total - (at.get(time) ?? 0);
}

/** Notices steps by holding the wall clock against the monotonic one. */
export class StepWatcher {
  readonly #clock: Clock;
  readonly #firstOffset: number;
  readonly #at = new Map<number, number>();
  #total = 0;

  /** What `record` has as the future counts as now, since no process saw the clock step back. */
  constructor(clock: Clock, record: object) {
    const now = clock.now();
    this.#clock = clock;
    this.#firstOffset = now - clock.monotonic();
    for (const time of stampsIn(record)) if (time > now) this.#at.set(time, time - now);
  }

  read(): { now: number; clockSteps: ClockSteps } {
    const now = this.#clock.now();
    const total = now - this.#clock.monotonic() - this.#firstOffset;
    if (Math.abs(total - this.#total) > NOISE) this.#total = Math.round(total);
    return { now, clockSteps: { total: this.#total, at: this.#at } };
  }

  /** Keeps the steps of those times that `state` mentions, `now` among them. */
  remember(now: number, state: object): void {
    if (this.#total === 0 && !this.#at.has(now)) return;
    this.#at.set(now, this.#total);
    if (this.#at.size <= STAMPS_KEPT) return;
    const mentioned = stampsIn(state);
    for (const time of this.#at.keys()) if (!mentioned.has(time)) this.#at.delete(time);
  }
}

function stampsIn(state: object): Set<number> {
  return new Set(JSON.stringify(state).match(STAMP)?.map(Date.parse));
}
