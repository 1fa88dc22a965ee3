import type { Cluster } from "../rig/cluster.ts";
import type { Daemon } from "../rig/daemon.ts";
import { sleep, until } from "../rig/wait.ts";
import { type Benchmark, type Figure, formatted, repeat } from "./figure.ts";
import { requestsSince, withCluster } from "./setup.ts";
import { memoryOf } from "./usage.ts";

const IDLE_TIME = 30_000;
const ABORTED_TURNS = 100;
/** Forcing a collection changes what a process takes, so a second agent has the probe. */
const NODES = ["plain", "probed"];

export const idle: Benchmark = {
  name: "idle",
  method: ({ of }) =>
    `Real agents rest for ${of(IDLE_TIME) / 1000} s, with requests counted in the audit log. Then each takes two rounds of ` +
    `${of(ABORTED_TURNS)} turns that logind refuses after the drain, and rests again. The first round loads and compiles ` +
    "the turn's code, so a leak is what the second adds to the heap that survives a forced collection.",
  run: ({ of }) =>
    withCluster({ nodes: NODES, audit: true }, async (cluster) => {
      const [plain, probed] = [cluster.host("plain").agent, cluster.host("probed").agent];
      probed.env = { NODE_OPTIONS: `--expose-gc --import=${new URL("heap-probe.mjs", import.meta.url)}` };
      await probed.restart();
      await cluster.setPolicy({ maxUnavailable: NODES.length });
      await cluster.settle(3000);

      const restedFrom = Date.now();
      await sleep(of(IDLE_TIME));
      const asked = requestsSince(cluster.plane, restedFrom).filter(
        ({ role, verb }) => role === "agent" && verb !== "watch",
      );
      const fresh = memoryFigure("Idle agent", plain);

      const count = of(ABORTED_TURNS);
      const [before, first, second] = await repeat(3, async (round) => {
        if (round > 0) await Promise.all(NODES.map((name) => abortTurns(cluster, name, count)));
        return { heap: await liveHeapOf(probed), resident: memoryOf(plain.pid).resident };
      });
      await sleep(of(IDLE_TIME));
      const growth = (from = before, to = first): Omit<Figure, "what"> => ({
        value: Number(to?.heap) - Number(from?.heap),
        unit: "KiB",
        detail: `resident memory went from ${formatted(Number(from?.resident))} to ${formatted(Number(to?.resident))} MiB`,
      });
      return [
        fresh,
        { what: "Idle agents' requests, beyond renewing watches", value: asked.length, unit: "requests", target: 0 },
        { what: `Live heap added by the first ${count} aborted turns`, ...growth(before, first) },
        { what: `Live heap added by the next ${count}`, ...growth(first, second) },
        memoryFigure("Idle agent after those turns", plain),
      ];
    }),
};

function memoryFigure(what: string, agent: Daemon): Figure {
  const { resident, own, peak } = memoryOf(agent.pid);
  const detail = `resident, of which ${formatted(own)} MiB is not Node's program. The peak was ${formatted(peak)} MiB`;
  return { what, value: resident, unit: "MiB", target: 70, detail };
}

/** A new request ends the back-off that the last abort began. */
async function abortTurns(cluster: Cluster, name: string, count: number): Promise<void> {
  const { logind } = cluster.host(name);
  logind.behaviour = "refuse";
  await repeat(count, async () => {
    const [last, calls] = [cluster.status(name).history?.[0]?.id, logind.calls.length];
    await cluster.requestReboot(name);
    await cluster.until(`${name} has ended a turn`, () => cluster.status(name).history?.[0]?.id !== last, {
      interval: 5,
    });
    if (logind.calls.length === calls) throw new Error(`A turn of ${name} ended before it reached logind.`);
  });
  await cluster.annotate(name, { "rota.dev/reboot-requested": null });
}

/** In KiB. */
async function liveHeapOf(agent: Daemon): Promise<number> {
  agent.log = "";
  process.kill(Number(agent.pid), "SIGUSR2");
  return Number(await until("the probe answers", () => /"liveHeap":(\d+)/.exec(agent.log)?.[1])) / 1024;
}
