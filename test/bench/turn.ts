import { type Benchmark, median, spreadOf } from "./figure.ts";
import { nodeNames, withCluster } from "./setup.ts";

const NODES = 12;

export const turn: Benchmark = {
  name: "turn",
  method: ({ of }) =>
    `${of(NODES, 3)} simulated machines with real agents reboot one at a time. Each has two pods to evict, and there is ` +
    "no hook and no soak. Rota's time is from one machine's new boot until the next goes down: the agent's start-up, " +
    "the rest of its turn, the handover and the next drain.",
  run: ({ of }) =>
    withCluster({ nodes: nodeNames(of(NODES, 3)) }, async (cluster) => {
      await cluster.deployment("web", { replicas: 2 * cluster.hosts.length });
      await cluster.stageUpdate();
      await cluster.setPolicy({ maxUnavailable: 1 });
      await cluster.untilRolledOut();

      const reboots = cluster.hosts.flatMap((host) => host.reboots).sort((a, b) => a.at - b.at);
      const gaps = reboots.slice(1).map(({ at }, index) => at - Number(reboots[index]?.upAt));
      return [
        { what: "Rota's own time a node", value: median(gaps), unit: "ms", target: 1000, detail: spreadOf(gaps) },
      ];
    }),
};
