/**
 * These only shorten the answer. Releases of Alertmanager differ in how they read quotes and escapes, and a filter that
 * one misread would hide what it is meant to find. So anything but plain text is left for the caller to match.
 */
export function filtersFor(labels: readonly [string, string][]): [string, string][] {
  const plain = labels.filter(([name, value]) => /^[a-zA-Z_]\w*$/.test(name) && /^[\w.:/-]+$/.test(value));
  return plain.map(([name, value]) => ["filter", `${name}="${value}"`]);
}
