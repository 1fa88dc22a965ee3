import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import Table from "cli-table3";
import { Argument, Command, InvalidArgumentError } from "commander";
import { execa } from "execa";
import { REPO_ROOT } from "../rig/binaries.ts";
import { bundle } from "../rig/bundle.ts";
import { earlierRelease, type Release } from "../rig/earlier-release.ts";
import { sweep } from "../rig/janitor.ts";
import { availability, availabilityWhenFull } from "./availability.ts";
import { comparisonOf, runInPairs } from "./comparison.ts";
import { crowded } from "./crowded.ts";
import { drain } from "./drain.ts";
import { evictions } from "./evictions.ts";
import { type Benchmark, type Figure, formatted, type Sizes, timed } from "./figure.ts";
import { forecast } from "./forecast.ts";
import { handover } from "./handover.ts";
import { heavyPods } from "./heavy-pods.ts";
import { help } from "./help.ts";
import { idle } from "./idle.ts";
import { planning } from "./planning.ts";
import { requests } from "./requests.ts";
import { scale } from "./scale.ts";
import { turn } from "./turn.ts";
import { waves } from "./waves.ts";
import { writes } from "./writes.ts";

const BENCHMARKS: Benchmark[] = [
  help,
  availability,
  availabilityWhenFull,
  turn,
  drain,
  crowded,
  handover,
  planning,
  scale,
  forecast,
  waves,
  heavyPods,
  idle,
  evictions,
  writes,
  requests,
];
/** These run only a commit's own programs, and need nothing that an earlier one lacks. */
const COMPARABLE = [help, turn, planning, scale, heavyPods, requests];

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Write a whole number from 1.");
  return Number(text);
}

function tableOf(figures: readonly Figure[]): string {
  const head = ["Figure", "Measured", "Target", "Detail"];
  const table = new Table({ head, colWidths: [46, 14, 22, 46], wordWrap: true, style: { head: [], border: [] } });
  for (const { what, value, unit, target, detail } of figures) {
    const verdict = target === undefined ? "" : `${formatted(target)} ${unit}: ${value <= target ? "met" : "MISSED"}`;
    table.push([what, `${formatted(value)} ${unit}`, verdict, detail]);
  }
  return table.toString();
}

/** A missed target is a finding. Only a benchmark that cannot finish fails the command. */
async function report(benchmark: Benchmark, sizes: Sizes, rival?: Release): Promise<void> {
  console.log(`\n== ${benchmark.name} ==\n${benchmark.method(sizes)}`);
  const load = formatted(loadavg()[0] ?? 0);
  try {
    const run = (): Promise<Figure[]> => benchmark.run(sizes);
    const took = await timed(async () =>
      console.log(
        rival ? comparisonOf(await runInPairs(rival, pairs, run), rival.commit.slice(0, 7)) : tableOf(await run()),
      ),
    );
    console.log(`Took ${formatted(took / 1000)} s. The load average before it was ${load}.`);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
}

async function releaseAt(name: string): Promise<Release> {
  const args = ["rev-parse", "--verify", "--end-of-options", `${name}^{commit}`];
  const { failed, stdout } = await execa("git", args, { cwd: REPO_ROOT, reject: false });
  if (failed) program.error(`This clone has no commit ${name}. Check the name, or run git fetch --unshallow.`);
  return earlierRelease(stdout);
}

const program = new Command("npm run bench --")
  .addArgument(new Argument("[names...]", "which to run (default: all)").choices(BENCHMARKS.map(({ name }) => name)))
  .option("--shrink <factor>", "divide sizes by this, for a quick try", parseCount, 1)
  .option("--stored-pods <count>", "how many pods `scale` puts into etcd", parseCount, 30_000)
  .option("--against <commit>", "also run this commit, turn about, and report ratios")
  .option("--pairs <count>", "how often each of the two runs, with --against", parseCount, 3)
  .parse();
const { shrink, storedPods, against, pairs } = program.opts<{
  shrink: number;
  storedPods: number;
  against?: string;
  pairs: number;
}>();
const offered = against === undefined ? BENCHMARKS : COMPARABLE;
const names = offered.map(({ name }) => name);
const unfit = program.args.find((name) => !names.includes(name));
if (unfit) program.error(`${unfit} cannot run an earlier commit. With --against, choose from ${names.join(", ")}.`);
const rival = against === undefined ? undefined : await releaseAt(against);
const of = (full: number, least = 1): number => Math.max(Math.round(full / shrink), least);

const memory = `${formatted(totalmem() / 2 ** 30)} GiB`;
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, Node ${process.version}`);
if (shrink > 1) console.log(`Sizes are divided by ${shrink}. The targets are for the full sizes.`);
await bundle();
for (const benchmark of offered) {
  if (program.args.length > 0 && !program.args.includes(benchmark.name)) continue;
  await report(benchmark, { of, storedPods: of(storedPods) }, rival);
}
await sweep();
process.exit();
