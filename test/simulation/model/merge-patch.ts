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

/** `next` as it would arrive through JSON, sharing with `previous` whatever is equal. */
export function replaced<T>(previous: T, next: unknown): T {
  if (next === previous || typeof next !== "object" || next === null) return next as T;
  if (Array.isArray(next)) {
    const old: unknown[] | undefined = Array.isArray(previous) ? previous : undefined;
    const items = next.map((item, index) => replaced(old?.[index], item));
    return (old?.length === items.length && items.every((item, index) => item === old[index]) ? old : items) as T;
  }
  const old = isFields(previous) ? previous : undefined;
  const copy: Fields = {};
  let isSame = old !== undefined;
  for (const key in next) {
    const value = (next as Fields)[key];
    if (value === undefined) continue;
    copy[key] = replaced(old?.[key], value);
    isSame &&= copy[key] === old?.[key];
  }
  return (isSame && Object.keys(old ?? {}).length === Object.keys(copy).length ? old : copy) as T;
}
