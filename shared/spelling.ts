/** The name that this one is a slip for: in another case, with letters swapped, or with some missing or added at an end. */
export function meantBy(written: string, names: readonly string[]): string | undefined {
  const lettersOf = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, "");
  const sorted = (text: string): string => [...text].sort().join("");
  const slip = lettersOf(written);
  const isNear = (name: string): boolean => name.includes(slip) || slip.includes(name) || sorted(name) === sorted(slip);
  const gap = (name: string): number => Math.abs(name.length - written.length);
  return slip.length < 3
    ? undefined
    : names.filter((name) => isNear(lettersOf(name))).sort((a, b) => gap(a) - gap(b))[0];
}
