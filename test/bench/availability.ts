import pLimit from "p-limit";
import { IMPACTS, type Impact } from "../../cli/impact/causes.ts";
import { isReady } from "../../shared/kube/objects.ts";
import type { Cluster } from "../rig/cluster.ts";
import type { Machine } from "../rig/machine.ts";
import { type Disruption, impactOf, measureDisruption } from "./disruption.ts";
import { type Benchmark, type Figure, formatted, timed } from "./figure.ts";
import { deployMixedWorkloads, GUARDED_SINGLE, NODES, predictions, SERVICES, type Service } from "./mixed-workloads.ts";
import { nodeNames, withCluster } from "./setup.ts";

/** In milliseconds, and much shorter than a real cluster's. */
const DOWNTIME = 3000;
const START_TIMES = { replica: 2000, member: 8000 };
const JOB_TIME = 5000;
const DRAIN_TIMEOUT = "40s";
const RECOVERY = 20_000;
const NO_ROOM_TIMEOUT = "5s";

const MEASURES = [
  { key: "down", what: "No Ready pod", unit: "s", per: 1000, foretoldBy: "Outage" },
  { key: "noMajority", what: "No majority", unit: "s", per: 1000, foretoldBy: "Outage" },
  { key: "killed", what: "Jobs killed", unit: "pods", per: 1, foretoldBy: "Interrupted" },
] as const;

interface Rollout {
  disruptions: Disruption[];
  took: number;
  leftShort: string[];
  rebooted: number;
}

/** A cluster, and how many of its nodes may be away at once. */
interface Fleet {
  nodes: string[];
  services: Service[];
  width: number;
}

const MACHINE_CPUS = 8;
const FULL_NODES = nodeNames(9);
const DISKS: Record<string, string[]> = {
  db: ["node-0", "node-2", "node-4"],
  "db-pdb": ["node-1", "node-3", "node-5"],
};
const FULL: Fleet = {
  nodes: FULL_NODES,
  services: [
    ...SERVICES.map((service) => ({ ...service, cpus: service.isDatabase ? 2 : 1, disks: DISKS[service.name] })),
    ...[4, 4, 4, 4, 6, 8, 12].map((replicas, index) => ({ name: `web-${index}`, replicas, cpus: 1 })),
  ],
  width: 3,
};

export const availability = benchmarkOf("availability", { nodes: NODES, services: SERVICES, width: 1 });
export const availabilityWhenFull = benchmarkOf("availability-full", FULL);

function benchmarkOf(name: string, fleet: Fleet): Benchmark {
  const { nodes, services, width } = fleet;
  const requested = services.reduce((sum, { replicas, cpus = 0 }) => sum + replicas * cpus, 0);
  const load = requested
    ? ` They request ${Math.round((100 * requested) / (nodes.length * MACHINE_CPUS))}% of the CPU.`
    : "";
  return {
    name,
    method: () =>
      `${nodes.length} machines, each down for ${DOWNTIME / 1000} s, run Deployments whose pods start in ${START_TIMES.replica / 1000} s, ` +
      `databases whose members start in ${START_TIMES.member / 1000} s, and a Job whose pods each work for ${JOB_TIME / 1000} s.${load} ` +
      `Rota rolls them with a budget of ${width}, noRoomTimeout ${NO_ROOM_TIMEOUT} and no soak beyond recovery. On a new cluster, a loop of ` +
      `kubectl drain, reboot, wait for Ready and uncordon does, ${width} at a time. The loop obeys PDBs, but at once deletes the pod whose PDB ` +
      `it could never pass, evicts running Jobs, and skips a node after ${DRAIN_TIMEOUT}. ` +
      "Seconds are summed over workloads, by what is true on the machines.",
    async run() {
      const { predicted, ...rota } = await onMixedCluster(fleet, async (cluster) => {
        await cluster.setPolicy({ maxUnavailable: width, drain: { surge: { noRoomTimeout: NO_ROOM_TIMEOUT } } });
        return { predicted: await predictions(cluster), ...(await measured(cluster, fleet, rollWithRota)) };
      });
      const loop = await onMixedCluster(fleet, (cluster) => measured(cluster, fleet, rollWithKubectl));
      return [
        ...MEASURES.flatMap((measure) => compare(measure, rota, loop, predicted)),
        ...[lowPoints("Rota", rota, fleet), lowPoints("the loop", loop, fleet)],
        ...[shortAtEnd("Rota", rota), shortAtEnd("the loop", loop)],
        { what: "Rebooted, Rota", value: rota.rebooted, unit: "nodes" },
        { what: "Rebooted, the loop", value: loop.rebooted, unit: "nodes" },
        { what: "Total time, Rota", value: rota.took / 1000, unit: "s" },
        { what: "Total time, the loop", value: loop.took / 1000, unit: "s" },
        ...mispredicted(rota, predicted),
      ];
    },
  };
}

function onMixedCluster<T>({ nodes, services }: Fleet, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  return withCluster({ nodes, machines: { downtime: DOWNTIME, cpu: String(MACHINE_CPUS) } }, async (cluster) => {
    await deployMixedWorkloads(cluster, START_TIMES, services);
    return use(cluster);
  });
}

async function measured(
  cluster: Cluster,
  fleet: Fleet,
  roll: (cluster: Cluster, fleet: Fleet) => Promise<void>,
): Promise<Rollout> {
  const end = measureDisruption(cluster, JOB_TIME, fleet.services);
  const short = (): string[] =>
    fleet.services.flatMap(({ name, replicas }) => (cluster.serving(name) < replicas ? name : []));
  const took = await timed(async () => {
    await cluster.stageUpdate();
    await roll(cluster, fleet);
    // A pod that has lost its room to others never comes back, which is a finding.
    await cluster.until("all have recovered", () => short().length === 0, { timeout: RECOVERY }).catch(() => undefined);
  });
  return { disruptions: end(), took, leftShort: short(), rebooted: cluster.rebootOrder().length };
}

async function rollWithRota(cluster: Cluster, { nodes }: Fleet): Promise<void> {
  await cluster.until("every node has rebooted", () => cluster.rebootOrder().length >= nodes.length, {
    timeout: 600_000,
  });
  await cluster.untilRolledOut();
}

/** With no policy, Rota's agents do nothing. */
async function rollWithKubectl(cluster: Cluster, { width }: Fleet): Promise<void> {
  const limit = pLimit(width);
  const roll = async (host: Machine): Promise<void> => {
    const drain = (...flags: string[]): Promise<string> =>
      cluster.kubectl("drain", host.name, "--ignore-daemonsets", `--timeout=${DRAIN_TIMEOUT}`, ...flags);
    // An eviction would be refused for ever. Deleting the pod beside the drain charges the loop no timeout for it.
    const drains = await Promise.allSettled([
      drain(`--pod-selector=app=${GUARDED_SINGLE}`, "--disable-eviction"),
      drain(`--pod-selector=app!=${GUARDED_SINGLE}`),
    ]);
    if (drains.some(({ status }) => status === "rejected")) return void (await cluster.kubectl("uncordon", host.name));
    await host.reboot();
    await cluster.until(`${host.name} is Ready on its new boot`, () => {
      const node = cluster.node(host.name);
      return node?.status?.nodeInfo?.bootID === host.root.bootId && isReady(node);
    });
    await cluster.kubectl("uncordon", host.name);
  };
  await Promise.all(cluster.hosts.map((host) => limit(roll, host)));
}

function shortAtEnd(who: string, { leftShort }: Rollout): Figure {
  const what = `Still short ${RECOVERY / 1000} s after the end, ${who}`;
  return { what, value: leftShort.length, unit: "workloads", detail: leftShort.join(", ") };
}

function lowPoints(who: string, { disruptions }: Rollout, { services }: Fleet): Figure {
  const halved = services.flatMap(({ name, replicas }) => {
    const fewest = disruptions.find((each) => each.name === name)?.fewest ?? replicas;
    return fewest * 2 < replicas ? `${name} ${fewest} of ${replicas}` : [];
  });
  return { what: `Fell below half, ${who}`, value: halved.length, unit: "workloads", detail: halved.join(", ") };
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

function mispredicted({ disruptions }: Rollout, predicted: Record<string, Impact>): Figure[] {
  const figure = (what: string, sign: number, target?: number): Figure => {
    const error = (each: Disruption): number =>
      IMPACTS.indexOf(predicted[each.name] ?? "None") - IMPACTS.indexOf(impactOf(each));
    const wrong = disruptions.filter((each) => Math.sign(error(each)) === sign);
    const detail = wrong.map((each) => `${each.name} ${predicted[each.name]} (was ${impactOf(each)})`).join(", ");
    return { what, value: wrong.length, unit: `of ${disruptions.length}`, target, detail };
  };
  return [figure("Fared worse than rota impact said", 1, 0), figure("Fared better", -1)];
}
