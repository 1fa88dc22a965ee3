import type { Cluster } from "../rig/cluster.ts";
import type { ControlPlaneOptions } from "../rig/control-plane.ts";
import { type Benchmark, type Figure, repeat } from "./figure.ts";
import { nodeNames, requestsSince, withCluster } from "./setup.ts";

const NODES = 8;
const DEPLOYMENTS = 20;
const REPLICAS = 4;
/** The pods fill half of the cluster, so that a scheduler that packs has to use several nodes. */
const POD_CPU = "400m";
/** Far enough apart for the order of arrival to be the order of turns. */
const ARRIVAL_INTERVAL = 1_200;

interface Layout {
  scoring?: ControlPlaneOptions["scoring"];
  /** The worst order in which an update can arrive. Otherwise it arrives everywhere at once. */
  fullestFirst?: boolean;
}

const LAYOUTS: Layout[] = [{}, { scoring: "MostAllocated" }, { scoring: "MostAllocated", fullestFirst: true }];

export const evictions: Benchmark = {
  name: "evictions",
  method: ({ of }) =>
    `${of(NODES, 3)} machines with real agents reboot one at a time under ${of(DEPLOYMENTS)} Deployments of ${REPLICAS} pods, ` +
    "which the real scheduler places. Each figure is one rollout on a new cluster, counted in the audit log.",
  async run({ of }) {
    const figures: Figure[] = [];
    for (const layout of LAYOUTS) {
      for (const taints of [true, false]) {
        const value = await evictionsAPod(of(NODES, 3), of(DEPLOYMENTS), layout, taints);
        const what = `Evictions, ${layout.scoring ?? "default"} scoring, ${layout.fullestFirst ? "fullest first, " : ""}${taints ? "with" : "without"} taints`;
        figures.push({ what, value, unit: "a pod", target: taints ? 1.15 : undefined });
      }
    }
    return figures;
  },
};

function evictionsAPod(
  nodes: number,
  deployments: number,
  { scoring, fullestFirst }: Layout,
  taints: boolean,
): Promise<number> {
  return withCluster({ nodes: nodeNames(nodes), machines: { downtime: 0 }, scoring, audit: true }, async (cluster) => {
    await repeat(deployments, (index) => cluster.deployment(`app-${index}`, { replicas: REPLICAS, cpu: POD_CPU }));
    await (fullestFirst ? stageFullestFirst(cluster) : cluster.stageUpdate());
    await cluster.setPolicy({ maxUnavailable: 1, taintPolicy: taints ? "WhileRolling" : "Never" });
    await cluster.untilRolledOut();
    const evicted = requestsSince(cluster.plane, 0).filter(
      ({ objectRef, responseStatus }) => objectRef?.subresource === "eviction" && responseStatus?.code === 201,
    );
    return evicted.length / (deployments * REPLICAS);
  });
}

async function stageFullestFirst(cluster: Cluster): Promise<void> {
  for (const { name } of cluster.hosts.sort((a, b) => b.runs.length - a.runs.length)) {
    await cluster.stageUpdate(name);
    await cluster.settle(ARRIVAL_INTERVAL);
  }
}
