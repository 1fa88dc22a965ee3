/** Equal once stored: the order of keys and keys set to undefined make no difference. */
export function isSameJson(a: unknown, b: unknown): boolean {
  return isSame(a ?? null, b ?? null);
}

/** Every step compares whole records that share most of their parts, so this skips what is shared and copies nothing. */
function isSame(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  if (Array.isArray(a) || Array.isArray(b))
    return (
      Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => isSameJson(item, b[i]))
    );
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const key in left) if (!isSame(left[key], right[key])) return false;
  for (const key in right) if (right[key] !== undefined && !Object.hasOwn(left, key)) return false;
  return true;
}

/** Reads one of Rota's JSON annotations. Anyone may have edited it, so what does not fit counts as absent. */
export function parsedIf<T>(json: string | undefined, isUsable: (value: T) => unknown): T | undefined {
  if (json === undefined) return undefined;
  try {
    const value = JSON.parse(json) as T;
    return isUsable(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
