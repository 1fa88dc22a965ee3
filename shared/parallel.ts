import pLimit from "p-limit";

/** Enough to hide the round trips, and few enough to stay within a client's fair share of the API server. */
export const CONCURRENT_CALLS = 8;

/** Works through all items, a few at a time. It fails with the first error, but only once nothing is in flight. */
export async function inParallel<T, R>(
  items: Iterable<T>,
  work: (item: T) => Promise<R>,
  mostAtOnce: number = CONCURRENT_CALLS,
): Promise<R[]> {
  const all = [...items];
  // Most calls, on most passes, have nothing to do.
  if (all.length === 0) return [];
  const limit = pLimit(mostAtOnce);
  const calls = all.map((item) => limit(work, item));
  await Promise.allSettled(calls);
  return Promise.all(calls);
}
