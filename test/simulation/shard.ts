import fc from "fast-check";
import { LightAbortController } from "./model/light-abort.ts";
import { type Scenario, scenarios, type Theme, troubledScenarios } from "./scenario.ts";
import { simulate } from "./simulate.ts";
import { addUp, type Tally, tallyOf } from "./tally.ts";

/** One process's share of the runs. `campaign.ts` bundles and starts it, and reads its reports from stdout. */

export interface Order {
  seed: number;
  runs: number;
  /** Plays only the run that an earlier failure named. */
  path?: string;
  shrink?: boolean;
  /** The name of the mutation in force. */
  mutant?: string;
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
  tally: Tally;
  failure?: { seed: number; path: string; violation: string; scenario: Scenario; trace: string[] };
}

/** Each try at a smaller scenario is a whole run. */
const MOST_SHRINKS = 100;

Object.assign(globalThis, { AbortController: LightAbortController });
Error.stackTraceLimit = 0;

async function play({ seed, runs, path, shrink, mutant, focus, theme }: Order): Promise<ShardReport> {
  Object.assign(globalThis, { mutant });
  const cpuBefore = process.cpuUsage();
  const focused = (focus ? troubledScenarios(theme) : scenarios()).map((scenario) => ({ ...scenario, ...focus }));
  const struck = new Set<string>();
  const tally: Tally = {};
  let reboots = 0;
  let triesLeft = Number.POSITIVE_INFINITY;
  const keepsItsGuarantees = fc.asyncProperty(focused, async (scenario) => {
    if (triesLeft-- <= 0) return true;
    const result = await simulate(scenario);
    if (triesLeft === Number.POSITIVE_INFINITY) {
      reboots += result.reboots;
      addUp(tally, tallyOf(scenario, result));
    }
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

  const { user, system } = process.cpuUsage(cpuBefore);
  const report: ShardReport = {
    runs: details.numRuns,
    reboots,
    cpuMs: (user + system) / 1000,
    struck: [...struck],
    tally,
  };
  if (details.counterexample) {
    const [scenario] = details.counterexample;
    const { violation = "It passed when played again, so runs are not deterministic.", trace } = await simulate(
      scenario,
      true,
    );
    report.failure = { seed, path: details.counterexamplePath ?? "", violation, scenario, trace };
  }
  return report;
}

const reports: ShardReport[] = [];
for (const order of JSON.parse(process.argv[2] ?? "")) reports.push(await play(order));
process.stdout.write(JSON.stringify(reports));
