import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE, LEADER_LEASE, SPARE } from "../../shared/api/names.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import type { ProxiedRequest } from "../rig/proxy.ts";
import { simulate } from "../rig/simulate.ts";
import { expectNothingLeft } from "./spare-support.ts";

// `npm run test:faults` sets FAULTS=all.
const all = process.env.FAULTS === "all";

/** Such as "POST pods", for a write that is about spare capacity. */
function nameOf({ isWrite, method, path, body }: ProxiedRequest): string | undefined {
  const isOurs = isWrite && (path.includes(`/${SPARE}`) || body.includes(`"name":"${SPARE}"`));
  return isOurs ? `${method} ${/\/(pods|leases)\b/.exec(path)?.[1]}` : undefined;
}

const name =
  "a turn on spare capacity ends correctly when the coordinator is killed after a write, or its reply is lost (G5, G6)";
test(name, { timeout: 900_000 }, async (t) => {
  const cluster = await simulate(t, {
    nodes: ["first", "full"],
    machines: { downtime: 0 },
    coordinator: { proxied: true },
  });
  const { coordinator } = cluster;
  await cluster.deployment("filler", { cpu: "5", on: "full" });
  await cluster.deployment("web", { cpu: "5" });
  const fewest = cluster.record(() => Math.min(1, cluster.serving("web")));
  const autoscaler = cluster.autoscale({ most: 100, startsAfter: 100, machine: { downtime: 0 } });

  /** The pod moves to a new machine, and its old one is removed, so the cluster is as full as before. */
  async function turn(): Promise<void> {
    const [node, added] = [autoscaler.added.at(-1) ?? "first", autoscaler.added.length];
    await cluster.requestReboot(node);
    await cluster.untilRolledOut(node);
    await expectNothingLeft(cluster);
    expect(cluster.status(node).history).toMatchObject([{ outcome: "Completed" }]);
    await expect.poll(() => autoscaler.added).toHaveLength(added + 1);
    expect(fewest).toEqual([1]);
    await cluster.host(node).dispose();
    await cluster.api.delete(Nodes, { name: node });
  }

  async function restart(): Promise<void> {
    await coordinator.kill();
    // This spares the wait for the dead leader's Lease to run out.
    await cluster.api.delete(Leases, { namespace: DEFAULT_NAMESPACE, name: LEADER_LEASE });
    coordinator.start();
  }

  await turn();
  const writes = [...new Set(coordinator.proxy.requests.flatMap((request) => nameOf(request) ?? []))];
  expect(writes).toEqual(expect.arrayContaining(["POST leases", "POST pods", "DELETE leases"]));
  for (const write of all ? writes : ["POST pods"]) {
    for (const afterwards of [restart, undefined]) {
      let struck = false;
      void coordinator.proxy
        .once((request) => nameOf(request) === write, { dropReply: true, afterwards })
        .then(() => (struck = true));
      await turn();
      expect(struck, write).toBe(true);
    }
  }
});
