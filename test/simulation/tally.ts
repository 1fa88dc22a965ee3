import { isOnlyNoisy } from "./noise.ts";
import type { Scenario } from "./scenario.ts";
import type { Result } from "./simulate.ts";

/** How updates fared in the runs whose only faults were noise. Other faults can boot an update, or really break a node. */
export type Tally = Record<string, { runs: number; halted: number; mostHarmed: number }>;

export function tallyOf(scenario: Scenario, { wasHalted, harmed }: Result): Tally {
  if (!isOnlyNoisy(scenario)) return {};
  const { update = "good", spared } = scenario;
  const name = spared && update !== "good" && update !== "rolls back" ? `${update}, sparing ${spared}` : update;
  return { [name]: { runs: 1, halted: Number(wasHalted), mostHarmed: harmed } };
}

export function addUp(total: Tally, more: Tally): void {
  for (const [name, { runs, halted, mostHarmed }] of Object.entries(more)) {
    const sum = total[name] ?? { runs: 0, halted: 0, mostHarmed: 0 };
    total[name] = {
      runs: sum.runs + runs,
      halted: sum.halted + halted,
      mostHarmed: Math.max(sum.mostHarmed, mostHarmed),
    };
  }
}

export function describeTally({ good = { runs: 0, halted: 0, mostHarmed: 0 }, ...bad }: Tally): string {
  const rows = Object.entries(bad).map(
    ([name, { runs, mostHarmed }]) => `  ${name.padEnd(45)} ${mostHarmed} in ${runs} runs`,
  );
  return [
    `Good versions halted in noisy clusters: ${good.halted} of ${good.runs}.`,
    "The most nodes that a bad one reached and harmed:",
    ...rows.sort(),
  ].join("\n");
}
