import type { Impact } from "../../cli/impact/causes.ts";
import { isReady } from "../../shared/kube/objects.ts";
import type { Cluster } from "../rig/cluster.ts";
import { type Disruption, impactOf, measureDisruption } from "./disruption.ts";
import { type Benchmark, type Figure, formatted, timed } from "./figure.ts";
import { deployMixedWorkloads, GUARDED_SINGLE, NODES, predictions, untilFullStrength } from "./mixed-workloads.ts";
import { withCluster } from "./setup.ts";

/** In milliseconds, and much shorter than a real cluster's. */
const DOWNTIME = 3000;
const START_TIMES = { replica: 2000, member: 8000 };
const JOB_TIME = 5000;
const POLICY = { maxUnavailable: 1, drain: { waitForJobs: "5m" } };

const MEASURES = [
  { key: "down", what: "No Ready pod", unit: "s", per: 1000, foretoldBy: "Outage" },
  { key: "noMajority", what: "No majority", unit: "s", per: 1000, foretoldBy: "Outage" },
  { key: "killed", what: "Jobs killed", unit: "pods", per: 1, foretoldBy: "Interrupted" },
] as const;

interface Rollout {
  disruptions: Disruption[];
  took: number;
}

export const availability: Benchmark = {
  name: "availability",
  method: () =>
    `${NODES.length} machines, each down for ${DOWNTIME / 1000} s, run single replicas and pairs that start in ${START_TIMES.replica / 1000} s, ` +
    `databases whose members start in ${START_TIMES.member / 1000} s, and a Job whose pods each work for ${JOB_TIME / 1000} s. ` +
    "Rota rolls them with waitForJobs and no soak beyond recovery. On a new cluster, a loop of kubectl drain, reboot, " +
    "wait for Ready and uncordon does. The loop obeys PDBs, but at once deletes the pod whose PDB it could never pass, " +
    "and evicts running Jobs. Seconds are summed over workloads, by what is true on the machines.",
  async run() {
    const { predicted, ...rota } = await onMixedCluster(async (cluster) => {
      await cluster.setPolicy(POLICY);
      return { predicted: await predictions(cluster), ...(await measured(cluster, rollWithRota)) };
    });
    const loop = await onMixedCluster((cluster) => measured(cluster, rollWithKubectl));
    return [
      ...MEASURES.flatMap((measure) => compare(measure, rota, loop, predicted)),
      { what: "Total time, Rota", value: rota.took / 1000, unit: "s" },
      { what: "Total time, the loop", value: loop.took / 1000, unit: "s" },
      mispredicted(rota, predicted),
    ];
  },
};

function onMixedCluster<T>(use: (cluster: Cluster) => Promise<T>): Promise<T> {
  return withCluster({ nodes: NODES, machines: { downtime: DOWNTIME } }, async (cluster) => {
    await deployMixedWorkloads(cluster, START_TIMES);
    return use(cluster);
  });
}

async function measured(cluster: Cluster, roll: (cluster: Cluster) => Promise<void>): Promise<Rollout> {
  const end = measureDisruption(cluster, JOB_TIME);
  const took = await timed(async () => {
    await cluster.stageUpdate();
    await roll(cluster);
    await untilFullStrength(cluster);
  });
  return { disruptions: end(), took };
}

async function rollWithRota(cluster: Cluster): Promise<void> {
  await cluster.until("every node has rebooted", () => cluster.rebootOrder().length >= NODES.length, {
    timeout: 600_000,
  });
  await cluster.untilRolledOut();
}

/** With no policy, Rota's agents do nothing. */
async function rollWithKubectl(cluster: Cluster): Promise<void> {
  for (const host of cluster.hosts) {
    const drain = (...flags: string[]): Promise<string> =>
      cluster.kubectl("drain", host.name, "--ignore-daemonsets", "--timeout=5m", ...flags);
    // An eviction would be refused for ever. Deleting the pod beside the drain charges the loop no timeout for it.
    await Promise.all([
      drain(`--pod-selector=app=${GUARDED_SINGLE}`, "--disable-eviction"),
      drain(`--pod-selector=app!=${GUARDED_SINGLE}`),
    ]);
    await host.reboot();
    await cluster.until(`${host.name} is Ready on its new boot`, () => {
      const node = cluster.node(host.name);
      return node?.status?.nodeInfo?.bootID === host.root.bootId && isReady(node);
    });
    await cluster.kubectl("uncordon", host.name);
  }
}

function compare(
  { key, what, unit, per, foretoldBy }: (typeof MEASURES)[number],
  rota: Rollout,
  loop: Rollout,
  predicted: Record<string, Impact>,
): Figure[] {
  const figure = (who: string, disruptions: Disruption[], target?: number): Figure => {
    const hit = disruptions.filter((each) => each[key] > 0);
    const value = hit.reduce((sum, each) => sum + each[key], 0) / per;
    const detail = hit.map((each) => `${each.name} ${formatted(each[key] / per)}`).join(", ");
    return { what: `${what}, ${who}`, value, unit, target, detail };
  };
  const foretold = rota.disruptions.filter(({ name }) => predicted[name] === foretoldBy);
  const others = rota.disruptions.filter((each) => !foretold.includes(each));
  return [
    figure("Rota, not predicted", others, 0),
    figure("Rota, predicted", foretold),
    figure("the loop", loop.disruptions),
  ];
}

function mispredicted({ disruptions }: Rollout, predicted: Record<string, Impact>): Figure {
  const wrong = disruptions.filter((each) => impactOf(each) !== predicted[each.name]);
  const detail = disruptions
    .map((each) => `${each.name} ${predicted[each.name]}${wrong.includes(each) ? ` (was ${impactOf(each)})` : ""}`)
    .join(", ");
  return { what: "Wrong verdicts of rota impact", value: wrong.length, unit: "workloads", target: 0, detail };
}
