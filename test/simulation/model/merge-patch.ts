type Fields = Record<string, unknown>;

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** RFC 7386. What does not change keeps its identity, so `===` tells a write that changed nothing. */
export function mergePatch<T>(target: T, patch: unknown): T {
  if (!isFields(patch)) return replaced(target, patch);
  let result: Fields = isFields(target) ? target : {};
  for (const key in patch) {
    if (patch[key] === undefined) continue;
    const value = patch[key] === null ? undefined : mergePatch(result[key], patch[key]);
    if (value === result[key]) continue;
    const { [key]: _old, ...others } = result;
    result = value === undefined ? others : { ...others, [key]: value };
  }
  return result as T;
}

/**
 * `next` as it would arrive through JSON. It shares with `previous` whatever is equal, and else with `next` whatever
 * JSON would not change. Rota compares each record with what it last wrote, and skips the parts that are shared.
 */
export function replaced<T>(previous: T, next: unknown): T {
  if (next === previous || typeof next !== "object" || next === null) return next as T;
  if (Array.isArray(next)) {
    const old: unknown[] | undefined = Array.isArray(previous) ? previous : undefined;
    const items = next.map((item, index) => replaced(old?.[index], item));
    const isSame = (other?: unknown[]) => other?.length === items.length && items.every((it, i) => it === other[i]);
    return (isSame(old) ? old : isSame(next) ? next : items) as T;
  }
  const old = isFields(previous) ? previous : undefined;
  const copy: Fields = {};
  let [isOld, isNext, size] = [old !== undefined, true, 0];
  for (const key in next) {
    const value = (next as Fields)[key];
    isNext &&= value !== undefined;
    if (value === undefined) continue;
    const was = old?.[key];
    const is = replaced(was, value);
    copy[key] = is;
    isOld &&= is === was;
    isNext &&= is === value;
    size++;
  }
  return (isOld && Object.keys(old ?? {}).length === size ? old : isNext ? next : copy) as T;
}
