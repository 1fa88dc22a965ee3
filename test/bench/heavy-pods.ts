import { type Benchmark, formatted } from "./figure.ts";
import { nodeNames, withCluster } from "./setup.ts";
import { memoryOf } from "./usage.ts";

const PODS = 500;
const POD_SIZE = 200_000;
const NODES = 5;
const HOOK = "example.com/measured";

export const heavyPods: Benchmark = {
  name: "heavy-pods",
  method: ({ of }) =>
    `A Deployment has ${of(PODS, NODES)} pods of ${POD_SIZE / 1000} KB on ${NODES} nodes, and one node takes a turn. The ` +
    "figure is the higher of its agent's peaks, before the reboot and after it.",
  run: ({ of }) =>
    withCluster({ nodes: nodeNames(NODES) }, async (cluster) => {
      const [name = ""] = nodeNames(NODES);
      const { agent } = cluster.host(name);
      await cluster.deployment("heavy", { annotations: { padding: "x".repeat(POD_SIZE) } });
      // In steps, so that each fits the rig's patience.
      for (let step = 1; step <= NODES; step++) {
        const replicas = Math.round((of(PODS, NODES) * step) / NODES);
        await cluster.kubectl("scale", "deployment/heavy", `--replicas=${replicas}`);
        await cluster.kubectl("rollout", "status", "deployment/heavy");
      }
      await cluster.setPolicy({ hooks: { afterDrain: [{ annotation: HOOK }] } });
      await cluster.requestReboot(name);
      await cluster.untilAsked(name, "AfterDrain");
      const before = memoryOf(agent.pid).peak;
      await cluster.annotate(name, { [HOOK]: "true" });
      await cluster.untilTurnEnds(name);
      const after = memoryOf(agent.pid).peak;
      const detail = `${formatted(before)} MiB before the reboot, ${formatted(after)} MiB after it`;
      return [
        { what: "The agent's peak resident memory", value: Math.max(before, after), unit: "MiB", target: 128, detail },
      ];
    }),
};
