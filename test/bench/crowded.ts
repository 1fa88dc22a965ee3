import { Pods } from "../../shared/kube/resources.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Cluster } from "../rig/cluster.ts";
import type { AuditEvent } from "../rig/control-plane.ts";
import { barePod } from "../rig/workloads.ts";
import { type Benchmark, formatted, median, spreadOf } from "./figure.ts";
import { withCluster } from "./setup.ts";

const CROWD = 3000;
const EVICTED = 30;

export const crowded: Benchmark = {
  name: "crowded",
  method: ({ of }) =>
    `A real agent drains ${EVICTED} pods from a namespace that has no others, and again beside ${formatted(of(CROWD))} pods. ` +
    "Another client then evicts as many. The time is the API server's, by its audit log, summed over the requests for a pod.",
  run: ({ of }) =>
    withCluster({ nodes: ["a"], audit: true }, async (cluster) => {
      await cluster.setPolicy({ drain: { unmanagedPods: "Evict" } });
      const alone = await evictionTimes(cluster, 1);
      await createPods(cluster, "crowd", of(CROWD), { schedulerName: "nobody" });
      await cluster.settle(5000);
      const beside = await evictionTimes(cluster, 2);
      return (["agent", "other"] as const).map((who) => ({
        what: `${who === "agent" ? "The agent's" : "Another client's"} eviction, crowded against alone`,
        value: median(beside[who]) / median(alone[who]),
        unit: "×",
        target: 1.5,
        detail: `In ms. Alone: ${spreadOf(alone[who])}. Crowded: ${spreadOf(beside[who])}`,
      }));
    }),
};

async function evictionTimes(cluster: Cluster, turn: number): Promise<{ agent: number[]; other: number[] }> {
  const [agent, other] = [`agent-${turn}`, `other-${turn}`];
  await createPods(cluster, agent, EVICTED, { nodeName: "a" });
  await cluster.settle();
  await cluster.requestReboot("a");
  await cluster.untilTurnEnds("a", turn);

  const names = await createPods(cluster, other, EVICTED, { nodeName: "a" });
  await cluster.settle();
  await inParallel(names, (name) => {
    const metadata = { name, namespace: "default" };
    return cluster.api.post(Pods, metadata, "eviction", { apiVersion: "policy/v1", kind: "Eviction", metadata });
  });
  await cluster.settle();
  const events = cluster.plane.auditEvents();
  return { agent: timesByPod(events, agent), other: timesByPod(events, other) };
}

async function createPods(cluster: Cluster, prefix: string, count: number, spec: object): Promise<string[]> {
  const names = Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  await inParallel(names, (name) => cluster.api.create(Pods, barePod(name, { spec })));
  return names;
}

function timesByPod(events: readonly AuditEvent[], prefix: string): number[] {
  const evictions = events.filter(
    ({ objectRef }) => objectRef?.subresource === "eviction" && objectRef.name?.startsWith(prefix),
  );
  return [...groupBy(evictions, ({ objectRef }) => objectRef?.name).values()].map((requests) =>
    requests.reduce(
      (sum, each) => sum + Date.parse(each.stageTimestamp) - Date.parse(each.requestReceivedTimestamp),
      0,
    ),
  );
}
