const FIRST_RETRY = 50;
const LONGEST_RETRY = 10_000;

/** How long to wait after this many failures in a row. */
export function retryDelay(failures: number): number {
  return Math.min(FIRST_RETRY * 2 ** (failures - 1), LONGEST_RETRY);
}
