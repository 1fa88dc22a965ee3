const ORDERED = /^[1-9]\d*$/;

/**
 * Whether one resourceVersion comes before another of the same resource. They are decimal integers of any size, so
 * they never go through `Number`. Anything else, such as "0" or what some aggregated APIs give, has no order.
 */
export function isOlder(version: string | undefined, than: string | undefined): boolean {
  if (!version || !than) return false;
  const isLess = version.length === than.length ? version < than : version.length < than.length;
  return isLess && ORDERED.test(version) && ORDERED.test(than);
}
