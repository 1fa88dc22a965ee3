import fc from "fast-check";
import { LightAbortController } from "./model/light-abort.ts";
import { type Scenario, scenarios, type Theme } from "./scenario.ts";
import { simulate } from "./simulate.ts";

/** One process's share of the runs. `campaign.ts` bundles and starts it, and reads its report from stdout. */

export interface Order {
  seed: number;
  runs: number;
  /** Plays only the run that an earlier failure named. */
  path?: string;
  shrink?: boolean;
  /** Fixes these parts of every scenario. */
  focus?: Partial<Scenario>;
  theme?: Theme;
}

export interface ShardReport {
  runs: number;
  reboots: number;
  cpuMs: number;
  /** The faults that struck at least once. */
  struck: string[];
  failure?: { seed: number; path: string; violation: string; scenario: Scenario; trace: string[] };
}

/** Each try at a smaller scenario is a whole run. */
const MOST_SHRINKS = 400;

Object.assign(globalThis, { AbortController: LightAbortController });
Error.stackTraceLimit = 0;

const { seed, runs, path, shrink, focus, theme }: Order = JSON.parse(process.argv[2] ?? "");
const focused = scenarios(theme).map((scenario) => ({ ...scenario, ...focus }));
const struck = new Set<string>();
let reboots = 0;
let triesLeft = Number.POSITIVE_INFINITY;
const keepsItsGuarantees = fc.asyncProperty(focused, async (scenario) => {
  if (triesLeft-- <= 0) return true;
  const result = await simulate(scenario);
  reboots += result.reboots;
  for (const fault of result.struck) struck.add(fault);
  if (result.violation) triesLeft = Math.min(triesLeft, MOST_SHRINKS);
  return !result.violation;
});
const details = await fc.check(keepsItsGuarantees, {
  seed,
  path,
  numRuns: runs,
  unbiased: true,
  endOnFailure: !shrink,
});

const { user, system } = process.cpuUsage();
const report: ShardReport = { runs: details.numRuns, reboots, cpuMs: (user + system) / 1000, struck: [...struck] };
if (details.counterexample) {
  const [scenario] = details.counterexample;
  const { violation = "It passed when played again, so runs are not deterministic.", trace } = await simulate(
    scenario,
    true,
  );
  report.failure = { seed, path: details.counterexamplePath ?? "", violation, scenario, trace };
}
process.stdout.write(JSON.stringify(report));
