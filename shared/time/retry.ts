const FIRST_RETRY = 50;
const LONGEST_RETRY = 10_000;

/** How long to wait after this many failures in a row. */
export function retryDelay(failures: number): number {
  return jittered(Math.min(FIRST_RETRY * 2 ** (failures - 1), LONGEST_RETRY), 0.5, 1);
}

/** Keeps processes that failed or started together from calling together. The simulation seeds `Math.random`. */
export function jittered(duration: number, leastShare: number, mostShare: number): number {
  return Math.ceil(duration * (leastShare + (mostShare - leastShare) * Math.random()));
}
