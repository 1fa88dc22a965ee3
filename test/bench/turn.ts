import { type Benchmark, enteredAt, type Figure, median, spreadOf } from "./figure.ts";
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

      const turns = cluster.hosts
        .map(({ name, reboots: [reboot] }) => ({ ...reboot, timeline: cluster.status(name).history?.[0]?.timeline }))
        .sort((a, b) => Number(a.at) - Number(b.at));
      const gaps = turns.slice(1).map(({ at }, index) => Number(at) - Number(turns[index]?.upAt));
      const starts = turns.map(({ timeline, upAt }) => enteredAt(timeline, "AfterReboot") - Number(upAt));
      const drains = turns.map(({ timeline }) => enteredAt(timeline, "AfterDrain") - enteredAt(timeline, "Draining"));
      const figure = (what: string, samples: number[], target?: number): Figure => {
        return { what, value: median(samples), unit: "ms", target, detail: spreadOf(samples) };
      };
      return [
        figure("Rota's own time a node", gaps, 1000),
        figure("Of that, the agent's start-up", starts),
        figure("Of that, the drain", drains),
      ];
    }),
};
