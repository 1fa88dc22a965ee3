import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { fleetOf } from "../../coordinator/planner/fleet/fleet.ts";
import { finishOf, forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { queueOf } from "../../coordinator/planner/grant/queue.ts";
import { groupBy } from "../../shared/maps.ts";
import type { World } from "../unit/snapshots.ts";
import { type Benchmark, type Figure, formatted, median } from "./figure.ts";
import { type App, PAPER_FLEET, paperFleet } from "./waves-fleet.ts";

const SIZES = [100, 1000, 5000];
const TURN = 600_000;
const CONTROL_PLANE_NODES = 3;

export const waves: Benchmark = {
  name: "waves",
  method: ({ of }) =>
    `Plays a new release through fleets of ${SIZES.map((size) => formatted(of(size, 30))).join(", ")} nodes on the pure ` +
    `model, with no API server. A wave is the length of one turn. ${PAPER_FLEET}`,
  async run({ of }) {
    return SIZES.flatMap((full) => {
      const size = of(full, 30);
      const { world, apps, pods } = paperFleet(size);
      const figures: Figure[] = [];
      let broken = 0;
      for (const budget of [Math.floor(size / 10), size, 1]) {
        const played = play(world, apps, budget);
        const bound = lowerBound(size, budget, apps);
        broken += played.broken;
        const cost = `${formatted((played.ms * 1000) / pods)} µs and ${formatted(played.bytes / pods)} bytes a pod`;
        figures.push({
          what: `${formatted(size)} nodes, ${budget === 1 ? "one at a time" : `${(budget * 100) / size}%`}: against the bound`,
          ...{ value: played.waves / bound, unit: "×", target: 1.15 },
          detail: `${formatted(played.waves)} waves, bound ${bound}, or ${Math.max(bound, boundWithRamp(budget, apps))} with the ramp and the chains together. ${formatted(played.ms)} ms of CPU and ${formatted(played.bytes / 2 ** 20)} MiB, or ${cost}`,
        });
      }
      return [
        ...figures,
        { what: `${formatted(size)} nodes: putting the queue in order`, value: timeOrdering(world), unit: "ms" },
        { what: `${formatted(size)} nodes: floors broken`, value: broken, unit: "", target: 0 },
      ];
    });
  },
};

/** In milliseconds. */
function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** As in a pass in which no pod has changed, while every node waits and every chain counts. */
function timeOrdering(world: World): number {
  world.setPolicy({ maxUnavailable: "100%" });
  const candidates = [...fleetOf(world.snapshot(), world.now).fleetNodes.values()];
  const times = Array.from({ length: 9 }, () => {
    const began = cpuTime();
    queueOf(candidates, world.cluster, world.now);
    return cpuTime() - began;
  });
  return median(times);
}

/** The bound takes each limit alone. But the ramp lets few nodes begin, so some of many long chains begin late. */
function boundWithRamp(budget: number, apps: readonly App[]): number {
  const lengthOf = ({ nodes, mayLose, maySurge }: App): number => (maySurge ? 0 : Math.ceil(nodes.length / mayLose));
  const longest = apps.reduce((most, app) => Math.max(most, lengthOf(app)), 0);
  const chains = apps.filter((app) => lengthOf(app) === longest);
  const byNode = groupBy(
    chains.flatMap(({ nodes }) => nodes),
    (node) => node,
  );
  const served = [...byNode.values()].map(({ length }) => length).sort((a, b) => b - a);
  let late = 0;
  for (let done = 1; served.slice(0, done).reduce((a, b) => a + b) < chains.length; done += Math.min(budget, done + 1))
    late++;
  return longest + late;
}

/** The largest of the waves that the budget and the ramp need, the control plane, and each workload's chain. */
function lowerBound(size: number, budget: number, apps: readonly App[]): number {
  let byBudget = 0;
  for (let done = 0; done < size; done += Math.min(budget, done + 1)) byBudget++;
  return apps.reduce(
    (most, { nodes, mayLose, maySurge }) => (maySurge ? most : Math.max(most, Math.ceil(nodes.length / mayLose))),
    Math.max(byBudget, CONTROL_PLANE_NODES),
  );
}

/** By app, what one turn has gone at once: every pod that waits for the node, or else one that leaves in a step. */
type Losses = Map<string, number>;

function play(world: World, apps: readonly App[], budget: number) {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  const liveHeap = (): number => {
    collect();
    return process.memoryUsage().heapUsed;
  };
  world.setPolicy({ maxUnavailable: budget });
  const surging = new Set(apps.flatMap(({ name, maySurge }) => (maySurge ? name : [])));
  const losses = new Map<string, [string, number][]>();
  const before = liveHeap();
  let [bytes, began] = [0, cpuTime()];
  const { waves, never } = forecast(world.snapshot(), world.now, {
    turnLength: TURN,
    onTurn(node, { moves }) {
      const [waiting, stepping]: Losses[] = [new Map(), new Map()];
      for (const { pod, way } of moves) {
        const { app } = pod.labels;
        if (way === "Last" || way === "Stay") waiting.set(app, (waiting.get(app) ?? 0) + 1);
        else if (way === "Step" || !surging.has(app)) stepping.set(app, 1);
      }
      losses.set(node, [...new Map([...stepping, ...waiting])]);
    },
    onEnd() {
      const paused = cpuTime();
      bytes = liveHeap() - before;
      began += cpuTime() - paused;
    },
  });
  const ms = cpuTime() - began;
  if (never.length > 0) throw new Error(`${never.length} nodes never went: ${never[0].reasons[0].message}`);

  const mayLose = new Map(apps.map((app) => [app.name, app.mayLose]));
  let broken = 0;
  for (const [index, { start }] of waves.entries()) {
    const gone: Losses = new Map();
    for (let at = index; at >= 0 && waves[at].end > start; at--)
      for (const [app, count] of waves[at].nodes.flatMap((node) => losses.get(node) ?? []))
        gone.set(app, (gone.get(app) ?? 0) + count);
    for (const [app, count] of gone) if (count > (mayLose.get(app) ?? 0)) broken++;
  }
  return { waves: (finishOf(waves) - world.now) / TURN, broken, ms, bytes };
}
