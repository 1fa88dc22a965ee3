import type { ControlPlaneOptions } from "../rig/control-plane.ts";
import { type Benchmark, type Figure, repeat } from "./figure.ts";
import { nodeNames, requestsSince, withCluster } from "./setup.ts";

const NODES = 8;
const DEPLOYMENTS = 20;
const REPLICAS = 4;

interface Layout {
  scoring: ControlPlaneOptions["scoring"];
  cpu: string;
  /** How much of the cluster that fills. Packed nodes with room left take more pods, and full ones cannot. */
  fills: string;
}

const LAYOUTS: Layout[] = [
  { scoring: undefined, cpu: "400m", fills: "half" },
  { scoring: "MostAllocated", cpu: "400m", fills: "half" },
  { scoring: "MostAllocated", cpu: "100m", fills: "an eighth" },
];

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
        const what = `Evictions, ${layout.scoring ?? "default"} scoring, ${layout.fills} full, ${taints ? "with" : "without"} taints`;
        figures.push({ what, value, unit: "a pod", target: taints ? 1.15 : undefined });
      }
    }
    return figures;
  },
};

function evictionsAPod(nodes: number, deployments: number, { scoring, cpu }: Layout, taints: boolean): Promise<number> {
  return withCluster({ nodes: nodeNames(nodes), machines: { downtime: 0 }, scoring, audit: true }, async (cluster) => {
    await repeat(deployments, (index) => cluster.deployment(`app-${index}`, { replicas: REPLICAS, cpu }));
    await cluster.stageUpdate();
    await cluster.setPolicy({ maxUnavailable: 1, taintPolicy: taints ? "WhileRolling" : "Never" });
    await cluster.untilRolledOut();
    const evicted = requestsSince(cluster.plane, 0).filter(
      ({ objectRef, responseStatus }) => objectRef?.subresource === "eviction" && responseStatus?.code === 201,
    );
    return evicted.length / (deployments * REPLICAS);
  });
}
