import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

export interface WaitOptions {
  timeout?: number;
  interval?: number;
}

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `probe` gives something truthy, and returns that. The timeout only bounds a failing test. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeout = 90_000, interval = 25 }: WaitOptions = {},
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeout;
  for (;;) {
    const value = await probe();
    if (value) return value as Truthy<T>;
    if (performance.now() > deadline) throw new Error(`Gave up after ${timeout / 1000} s of waiting until ${what}.`);
    await sleep(interval);
  }
}
