import Table from "cli-table3";
import type { Release } from "../rig/earlier-release.ts";
import { withRelease } from "../rig/subject.ts";
import { type Figure, formatted, median, repeat } from "./figure.ts";

interface Pair {
  now: Figure[];
  earlier: Figure[];
}

/** Who goes first alternates, so that a machine that is growing slower or faster favours neither. */
export function runInPairs(release: Release, pairs: number, run: () => Promise<Figure[]>): Promise<Pair[]> {
  return repeat(pairs, async (index) => {
    if (index % 2 === 0) return { earlier: await withRelease(release, run), now: await run() };
    return { now: await run(), earlier: await withRelease(release, run) };
  });
}

export function comparisonOf(pairs: readonly Pair[], commit: string): string {
  const head = ["Figure", "Working tree", commit, "Ratio", "Each pair's ratio"];
  const table = new Table({ head, colWidths: [46, 18, 18, 9, 30], wordWrap: true, style: { head: [], border: [] } });
  for (const { what, unit } of pairs[0]?.now ?? []) {
    const valuesOf = (side: keyof Pair): number[] =>
      pairs.flatMap((pair) => pair[side].find((figure) => figure.what === what)?.value ?? []);
    const [now, earlier] = [valuesOf("now"), valuesOf("earlier")];
    const ratios = earlier.map((value, index) => (now[index] ?? Number.NaN) / value);
    const middle = (values: number[], suffix: string): string =>
      values.length > 0 ? `${formatted(median(values))} ${suffix}` : "none";
    table.push([what, middle(now, unit), middle(earlier, unit), middle(ratios, "×"), ratios.map(formatted).join(", ")]);
  }
  return table.toString();
}
