import { isDeepStrictEqual } from "node:util";

/** Equal once stored: the order of keys and keys set to undefined make no difference. */
export function isSameJson(a: unknown, b: unknown): boolean {
  return a === b || isDeepStrictEqual(JSON.parse(JSON.stringify(a ?? null)), JSON.parse(JSON.stringify(b ?? null)));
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
