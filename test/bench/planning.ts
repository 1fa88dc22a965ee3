import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { REPO_ROOT } from "../rig/binaries.ts";
import { earlierProgram } from "../rig/earlier-release.ts";
import { tempFolder } from "../rig/janitor.ts";
import { releaseUnderTest } from "../rig/subject.ts";
import { type Benchmark, type Figure, formatted, median, spreadOf } from "./figure.ts";
import { LARGE_CLUSTER } from "./large-cluster.ts";
import type { PlanningResult } from "./planning-worker.ts";

const NODES = 5000;
const PODS_A_NODE = 30;
const WORKER = "test/bench/planning-worker.ts";

export const planning: Benchmark = {
  name: "planning",
  method: ({ of }) =>
    `Feeds ${formatted(of(NODES, 10))} nodes and ${formatted(of(NODES, 10) * PODS_A_NODE)} pods to the coordinator's real caches, with no API ` +
    `server, and times the planner. The code is bundled as it ships. ${LARGE_CLUSTER}`,
  async run({ of }) {
    const worker = await buildWorker();
    const nodes = of(NODES, 10);
    const tenth = await measure(worker, Math.round(nodes / 10));
    const half = await measure(worker, Math.round(nodes / 2));
    const full = await measure(worker, nodes);
    const detailOf = ({ passes, cpuAPass, firstPass }: PlanningResult): string =>
      `${spreadOf(passes)}. CPU time ${formatted(cpuAPass)} ms a pass. The very first took ${formatted(firstPass)} ms`;
    const heapOf = ({ liveHeap }: PlanningResult): string => `${formatted(liveHeap)} MiB of heap is alive`;
    return [
      {
        what: `A pass that explains ${formatted(nodes)} nodes`,
        value: median(full.passes),
        unit: "ms",
        target: 50,
        detail: detailOf(full),
      },
      ...grantingFigures(full),
      { what: "At half that size", value: median(half.passes), unit: "ms", detail: detailOf(half) },
      { what: "At a tenth of that size", value: median(tenth.passes), unit: "ms", detail: detailOf(tenth) },
      {
        what: "Ratio of the whole to the tenth",
        value: median(full.passes) / median(tenth.passes),
        unit: "×",
        target: 12,
      },
      {
        what: "Caches and planner, peak resident memory",
        value: full.peakResident,
        unit: "MiB",
        target: 512,
        detail: heapOf(full),
      },
      { what: "That memory at a tenth of the size", value: tenth.peakResident, unit: "MiB", detail: heapOf(tenth) },
    ];
  },
};

/** An earlier commit's worker may not time these. */
function grantingFigures({ grantingPasses: passes }: Partial<PlanningResult>): Figure[] {
  if (!passes) return [];
  return [
    {
      what: "A pass that grants a freed slot",
      value: median(passes),
      unit: "ms",
      target: 50,
      detail: spreadOf(passes),
    },
  ];
}

async function buildWorker(): Promise<string> {
  const release = releaseUnderTest();
  if (release) return earlierProgram(release, WORKER);
  const folder = tempFolder("planning");
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  await execa(process.execPath, ["scripts/build.mjs", join(folder, "dist"), WORKER], {
    cwd: REPO_ROOT,
  });
  return join(folder, "dist/rota.js");
}

async function measure(worker: string, nodes: number): Promise<PlanningResult> {
  const { stdout } = await execa(process.execPath, ["--expose-gc", worker, String(nodes), String(nodes * PODS_A_NODE)]);
  const result = JSON.parse(stdout) as PlanningResult;
  if (result.waiting !== nodes - 1) throw new Error(`The planner weighed ${result.waiting} nodes of ${nodes}.`);
  return result;
}
