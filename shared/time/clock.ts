/** All times are in milliseconds. */
export interface Clock {
  /** Wall time, corrected towards the API server's. */
  now(): number;
  /** Never steps. Only differences mean anything. */
  monotonic(): number;
  /** Resolves after `duration`, or as soon as the signal aborts. It never rejects. */
  sleep(duration: number, signal: AbortSignal): Promise<void>;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1;
/** A `Date` header has whole seconds and takes time to arrive, so a smaller difference is noise. */
const SKEW_TOLERANCE = 2_000;

export class SystemClock implements Clock {
  #skew = 0;

  now(): number {
    return Date.now() + this.#skew;
  }

  monotonic(): number {
    return performance.now();
  }

  async sleep(duration: number, signal: AbortSignal): Promise<void> {
    const end = this.monotonic() + duration;
    do {
      const step = Math.min(Math.max(Math.ceil(end - this.monotonic()), 0), LONGEST_TIMER);
      await delay(step, signal);
    } while (!signal.aborted && this.monotonic() < end);
  }

  /** Node clocks drift, so the API server's `Date` header is the clock that all of Rota shares. */
  learnServerTime(serverTime: number, roundTrip: number): void {
    if (roundTrip > SKEW_TOLERANCE / 2) return;
    const skew = serverTime + 500 - Date.now();
    if (Math.abs(skew) <= SKEW_TOLERANCE) this.#skew = 0;
    else if (Math.abs(skew - this.#skew) > SKEW_TOLERANCE) this.#skew = skew;
  }
}

/** Most sleeps are cut short, and the one in `node:timers/promises` builds an exception each time. */
function delay(duration: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, duration);
    signal.addEventListener("abort", end);
  });
}

export function iso(time: number): string {
  return new Date(time).toISOString();
}
