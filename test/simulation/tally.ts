import { isOnlyNoisy } from "./noise.ts";
import type { Spread } from "./oracles/damage.ts";
import type { Scenario } from "./scenario.ts";
import type { Result } from "./simulate.ts";

type Row = { runs: number; halted: number; most: Spread };

/** How updates fared in the runs whose only faults were noise. Other faults can boot an update, or really break a node. */
export type Tally = Record<string, Row>;

const EMPTY: Row = { runs: 0, halted: 0, most: { booted: 0, harmed: 0, late: 0 } };

export function tallyOf(scenario: Scenario, { wasHalted, spread }: Result): Tally {
  if (!isOnlyNoisy(scenario)) return {};
  const { update = "good", spared } = scenario;
  const name = spared && update !== "good" && update !== "rolls back" ? `${update}, sparing ${spared}` : update;
  return { [name]: { runs: 1, halted: Number(wasHalted), most: spread } };
}

export function addUp(total: Tally, more: Tally): void {
  for (const [name, { runs, halted, most }] of Object.entries(more)) {
    const sum = total[name] ?? EMPTY;
    const larger = (field: keyof Spread) => Math.max(sum.most[field], most[field]);
    total[name] = {
      runs: sum.runs + runs,
      halted: sum.halted + halted,
      most: { booted: larger("booted"), harmed: larger("harmed"), late: larger("late") },
    };
  }
}

export function describeTally({ good = EMPTY, ...bad }: Tally): string {
  const line = (name: string, ...cells: unknown[]) =>
    `  ${name.padEnd(45)}${cells.map((cell) => String(cell).padStart(8)).join("")}`;
  const rows = Object.entries(bad).map(([name, { runs, most }]) =>
    line(name, runs, most.booted, most.harmed, most.late),
  );
  return [
    `Good versions halted in noisy clusters: ${good.halted} of ${good.runs}.`,
    "The most nodes that booted a bad one, that it harmed, and that went once it had lastingly broken a pod or a node:",
    line("", "runs", "booted", "harmed", "late"),
    ...rows.sort(),
  ].join("\n");
}
