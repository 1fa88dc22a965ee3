import { setImmediate } from "node:timers/promises";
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
  /** It stops after so many. By default, at the first. */
  mostFailures?: number;
  shrink?: boolean;
  /** The name of the mutation in force. */
  mutant?: string;
  /** Fixes these parts of every scenario. */
  focus?: Partial<Scenario>;
  theme?: Theme;
}

export interface Failure {
  seed: number;
  path: string;
  violation: string;
  scenario: Scenario;
  trace: string[];
}

export interface ShardReport {
  runs: number;
  reboots: number;
  cpuMs: number;
  /** The faults that struck at least once. */
  struck: string[];
  tally: Tally;
  failures: Failure[];
}

/** Each try at a smaller scenario is a whole run. */
const MOST_SHRINKS = 100;

Object.assign(globalThis, { AbortController: LightAbortController });
Error.stackTraceLimit = 0;

async function play(order: Order): Promise<ShardReport> {
  const { seed, runs, path, mostFailures = 1, shrink, mutant, focus, theme } = order;
  Object.assign(globalThis, { mutant });
  const cpuBefore = process.cpuUsage();
  const focused = (focus ? troubledScenarios(theme) : scenarios()).map((scenario) => ({ ...scenario, ...focus }));
  const report: ShardReport = { runs: 0, reboots: 0, cpuMs: 0, struck: [], tally: {}, failures: [] };
  for (const [index, scenario] of fc.sample(focused, { seed, path, numRuns: runs, unbiased: true }).entries()) {
    const result = await simulate(scenario);
    report.runs++;
    report.reboots += result.reboots;
    report.struck = [...new Set([...report.struck, ...result.struck])];
    addUp(report.tally, tallyOf(scenario, result));
    // A run never returns to the event loop, and until then whatever a WeakRef has pointed to stays alive.
    await setImmediate();
    if (!result.violation) continue;
    const found = { path: path ?? String(index), scenario };
    const smallest = shrink ? await shrunk(focused, seed, found) : found;
    const { violation = `It passed when played again, but had said: ${result.violation}`, trace } = await simulate(
      smallest.scenario,
      true,
    );
    if (report.failures.push({ seed, ...smallest, violation, trace }) >= mostFailures) break;
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  return { ...report, cpuMs: (user + system) / 1000 };
}

type Run = Pick<Failure, "path" | "scenario">;

async function shrunk(all: fc.Arbitrary<Scenario>, seed: number, run: Run): Promise<Run> {
  let triesLeft = MOST_SHRINKS;
  const passes = fc.asyncProperty(all, async (scenario) => triesLeft-- < 0 || !(await simulate(scenario)).violation);
  const details = await fc.check(passes, { seed, path: run.path, numRuns: 1, unbiased: true });
  return details.counterexample ? { path: details.counterexamplePath ?? "", scenario: details.counterexample[0] } : run;
}

const reports: ShardReport[] = [];
for (const order of JSON.parse(process.argv[2] ?? "")) reports.push(await play(order));
process.stdout.write(JSON.stringify(reports));
