import { setMaxListeners } from "node:events";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { ControlPlane, ControlPlaneOptions } from "../rig/control-plane.ts";
import { RotaProcess } from "../rig/rota-process.ts";
import { until } from "../rig/wait.ts";
import { rebootPolicy } from "../rig/workloads.ts";
import { HostedNode } from "./hosted-node.ts";
import { nodeNames, withPlane } from "./setup.ts";

export const HOSTED =
  "The coordinator is the real process. The real agents all run in one process, on stand-in hosts with no workloads.";

export interface HostedFleet {
  plane: ControlPlane;
  /** Aborts when the fleet closes. */
  signal: AbortSignal;
  /** Stages an update everywhere, and resolves when every node runs it. */
  rollOut(maxUnavailable: number): Promise<void>;
}

export function startCoordinator(plane: ControlPlane, name = "coordinator"): Promise<RotaProcess> {
  const options = { name, role: "coordinator" as const, flags: [], proxied: false };
  return RotaProcess.create(plane, options).then((coordinator) => coordinator.start());
}

/** More nodes than one machine could run processes for. */
export function withHostedFleet<T>(
  count: number,
  options: ControlPlaneOptions,
  use: (fleet: HostedFleet) => Promise<T>,
): Promise<T> {
  return withPlane({ ...options, apiServerOnly: true }, async (plane) => {
    const closed = new AbortController();
    const { signal } = closed;
    setMaxListeners(0, signal);
    const coordinator = await startCoordinator(plane);
    const nodes = nodeNames(count).map((name) => new HostedNode(plane, name, signal));
    const untilAll = (what: string, holds: (node: HostedNode) => boolean): Promise<unknown> => {
      const probe = (): boolean => {
        coordinator.assertAlive();
        return nodes.every(holds);
      };
      return until(`every node ${what}`, probe, { interval: 100, timeout: 60_000 + count * 3000 });
    };
    const rollOut = async (maxUnavailable: number): Promise<void> => {
      for (const node of nodes) node.stageUpdate();
      await untilAll("waits", ({ phase }) => phase === "Waiting");
      await plane.api.create(RebootPolicies, rebootPolicy("default", { maxUnavailable, soak: { minDuration: "0s" } }));
      await untilAll("is updated", ({ isUpdated }) => isUpdated);
    };
    try {
      await inParallel(nodes, (node) => node.join());
      await untilAll("has reported", ({ phase }) => phase === "Idle");
      return await use({ plane, signal, rollOut });
    } finally {
      closed.abort();
      await coordinator.dispose();
    }
  });
}
