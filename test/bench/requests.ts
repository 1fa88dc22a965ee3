import { LEADER_LEASE } from "../../shared/api/names.ts";
import { groupBy } from "../../shared/maps.ts";
import { type Benchmark, type Figure, formatted } from "./figure.ts";
import { nodeNames, requestsSince, withCluster } from "./setup.ts";

const NODES = 3;
const READS = ["get", "list", "watch"];

export const requests: Benchmark = {
  name: "requests",
  method: () =>
    `Counts Rota's requests in the audit log while ${NODES} simulated machines with real agents reboot one at a time. Each ` +
    "has two pods to evict, and there is no hook and no soak. The leader's renewals do not count.",
  run: () =>
    withCluster({ nodes: nodeNames(NODES), audit: true }, async (cluster) => {
      await cluster.deployment("web", { replicas: 2 * NODES });
      await cluster.stageUpdate();
      const began = Date.now();
      await cluster.setPolicy({ maxUnavailable: 1 });
      await cluster.untilRolledOut();
      const made = requestsSince(cluster.plane, began).filter(({ objectRef }) => objectRef?.name !== LEADER_LEASE);
      const groups = groupBy(made, ({ role, verb }) => `The ${role}'s ${READS.includes(verb) ? "reads" : "writes"}`);
      return [...groups]
        .map(([what, group]): Figure => {
          const kinds = groupBy(group, ({ verb, objectRef }) => `${verb} ${objectRef?.resource ?? "discovery"}`);
          const detail = [...kinds].map(([kind, { length }]) => `${kind} ${formatted(length / NODES)}`);
          return { what, value: group.length / NODES, unit: "a turn", detail: detail.sort().join("\n") };
        })
        .sort((a, b) => a.what.localeCompare(b.what));
    }),
};
