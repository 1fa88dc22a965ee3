import type { Turn } from "../../shared/api/node-reboot.ts";

/** One measured result. */
export interface Figure {
  what: string;
  value: number;
  unit: string;
  /** The most that it may be. */
  target?: number;
  /** What else was seen, such as the spread. */
  detail?: string;
}

export interface Benchmark {
  name: string;
  /** How its figures are got, and what stands in for what. */
  method(sizes: Sizes): string;
  run(sizes: Sizes): Promise<Figure[]>;
}

export interface Sizes {
  /** A count, cut down by `--shrink`, but not below `least`. */
  of(full: number, least?: number): number;
  /** How many pods go into etcd for the large cluster. */
  storedPods: number;
}

/** By nearest rank, so it is always a value that was measured. */
export function percentile(samples: readonly number[], percent: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil((percent / 100) * samples.length) - 1];
  if (value === undefined) throw new Error("Nothing was measured.");
  return value;
}

/** Of an even number, halfway between the middle two: the lower one would flatter every time and every ratio. */
export function median(samples: readonly number[]): number {
  const negated = samples.map((sample) => -sample);
  return (percentile(samples, 50) - percentile(negated, 50)) / 2;
}

export function spreadOf(samples: readonly number[]): string {
  const range = `${formatted(Math.min(...samples))} to ${formatted(Math.max(...samples))}`;
  return `${samples.length} samples, median ${formatted(median(samples))}, from ${range}`;
}

export function formatted(value: number): string {
  return value.toLocaleString(
    "en",
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

/** In milliseconds. */
export async function timed(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function enteredAt(timeline: Turn["timeline"] = [], phase: Turn["phase"]): number {
  return Date.parse(timeline.find((step) => step.phase === phase)?.at ?? "");
}

/** One after another. */
export async function repeat<T>(count: number, work: (index: number) => T | Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < count; index++) results.push(await work(index));
  return results;
}
