import type { Cluster } from "../rig/cluster.ts";
import { FIRST_RELEASE } from "../rig/earlier-release.ts";
import { releaseUnderTest } from "../rig/subject.ts";
import { type Benchmark, enteredAt, type Figure, median, spreadOf } from "./figure.ts";
import { nodeNames, withCluster } from "./setup.ts";

const NODES = 12;

interface Timings {
  gaps: number[];
  starts: number[];
  drains: number[];
  surges: number;
}

export const turn: Benchmark = {
  name: "turn",
  method: ({ of }) =>
    `${of(NODES, 3)} simulated machines with real agents reboot one at a time. Each has two pods to evict, and there is ` +
    "no hook and no soak. Rota's time is from one machine's new boot until the next goes down: the agent's start-up, " +
    "the rest of its turn, the handover and the next drain. In a second rollout, each has a single replica to surge.",
  async run({ of }) {
    const plain = await timeTurns(of(NODES, 3), (cluster, names) =>
      cluster.deployment("web", { replicas: 2 * names.length }),
    );
    if (plain.surges > 0) throw new Error(`${plain.surges} pods were surged in the first rollout.`);
    const figures = [
      figure("Rota's own time a node", plain.gaps, 1000),
      figure("Of that, the agent's start-up", plain.starts),
      figure("Of that, the drain", plain.drains),
    ];
    // It could not surge.
    if (releaseUnderTest()?.commit === FIRST_RELEASE) return figures;
    const surged = await timeTurns(of(NODES, 3), async (cluster, names) => {
      await cluster.addMachine("spare");
      await Promise.all(names.map((name) => cluster.deployment(name, { startOn: name, on: [name, "spare"] })));
    });
    if (surged.surges < surged.drains.length) throw new Error(`Only ${surged.surges} pods were surged.`);
    return [
      ...figures,
      figure("With a surge", surged.gaps),
      figure("Of that, the drain with its surge", surged.drains),
    ];
  },
};

function figure(what: string, samples: number[], target?: number): Figure {
  return { what, value: median(samples), unit: "ms", target, detail: spreadOf(samples) };
}

function timeTurns(count: number, deploy: (cluster: Cluster, names: string[]) => Promise<unknown>): Promise<Timings> {
  const names = nodeNames(count);
  return withCluster({ nodes: names }, async (cluster) => {
    await deploy(cluster, names);
    await cluster.stageUpdate(names);
    await cluster.setPolicy({ maxUnavailable: 1 });
    await cluster.untilRolledOut(...names);

    const turns = names
      .map((name) => ({ reboot: cluster.host(name).reboots[0], past: cluster.status(name).history?.[0] }))
      .map(({ reboot, past }) => ({ ...reboot, timeline: past?.timeline, surges: past?.surged?.length ?? 0 }))
      .sort((a, b) => Number(a.at) - Number(b.at));
    return {
      gaps: turns.slice(1).map(({ at }, index) => Number(at) - Number(turns[index]?.upAt)),
      starts: turns.map(({ timeline, upAt }) => enteredAt(timeline, "AfterReboot") - Number(upAt)),
      drains: turns.map(({ timeline }) => enteredAt(timeline, "AfterDrain") - enteredAt(timeline, "Draining")),
      surges: turns.reduce((sum, { surges }) => sum + surges, 0),
    };
  });
}
