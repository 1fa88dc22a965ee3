import type { ControlPlaneOptions } from "../rig/control-plane.ts";
import { type Benchmark, type Figure, repeat } from "./figure.ts";
import { nodeNames, requestsSince, withCluster } from "./setup.ts";

const NODES = 8;
const DEPLOYMENTS = 20;
const REPLICAS = 4;
/** The pods fill half of the cluster, so that a scheduler that packs has to use several nodes. */
const POD_CPU = "400m";

export const evictions: Benchmark = {
  name: "evictions",
  method: ({ of }) =>
    `${of(NODES, 3)} machines with real agents reboot one at a time under ${of(DEPLOYMENTS)} Deployments of ${REPLICAS} pods, ` +
    "which the real scheduler places. Each figure is one rollout on a new cluster, counted in the audit log.",
  async run({ of }) {
    const figures: Figure[] = [];
    for (const scoring of [undefined, "MostAllocated"] as const) {
      for (const taints of [true, false]) {
        const value = await evictionsAPod(of(NODES, 3), of(DEPLOYMENTS), scoring, taints);
        const what = `Evictions, ${scoring ?? "default"} scoring, ${taints ? "with" : "without"} taints`;
        figures.push({ what, value, unit: "a pod", target: taints ? 1.15 : undefined });
      }
    }
    return figures;
  },
};

function evictionsAPod(
  nodes: number,
  deployments: number,
  scoring: ControlPlaneOptions["scoring"],
  taints: boolean,
): Promise<number> {
  return withCluster({ nodes: nodeNames(nodes), machines: { downtime: 0 }, scoring, audit: true }, async (cluster) => {
    await repeat(deployments, (index) => cluster.deployment(`app-${index}`, { replicas: REPLICAS, cpu: POD_CPU }));
    await cluster.stageUpdate();
    await cluster.setPolicy({ maxUnavailable: 1, taintPolicy: taints ? "WhileRolling" : "Never" });
    await cluster.untilRolledOut();
    const evicted = requestsSince(cluster.plane, 0).filter(
      ({ objectRef, responseStatus }) => objectRef?.subresource === "eviction" && responseStatus?.code === 201,
    );
    return evicted.length / (deployments * REPLICAS);
  });
}
