import { hash } from "node:crypto";

const known = new Map<string, WeakRef<object>>();
const collected = new FinalizationRegistry<string>((key) => {
  if (!known.get(key)?.deref()) known.delete(key);
});

/** One object for all values with the same JSON, for as long as anyone holds it. It must never be changed. */
export function interned<T extends object>(value: T): T {
  const key = hash("sha256", JSON.stringify(value), "base64");
  const existing = known.get(key)?.deref();
  if (existing) return existing as T;
  known.set(key, new WeakRef(value));
  collected.register(value, key);
  return value;
}
