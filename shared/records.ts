/**
 * As `{ ...base, ...more }`, for objects that a pass reads by the thousand. V8 gives each result of a spread that adds
 * a field a hidden class of its own, which makes every later read of it many times slower.
 */
export function extended<T extends object>(base: T, more: Partial<T>): T {
  return Object.assign({}, base, more);
}
