import { Cluster } from "../rig/cluster.ts";
import { type AuditEvent, ControlPlane, type ControlPlaneOptions } from "../rig/control-plane.ts";
import { install } from "../rig/install.ts";
import type { MachineOptions } from "../rig/machine.ts";

/** A control plane of the benchmark's own, with Rota's manifests installed. */
export async function withPlane<T>(options: ControlPlaneOptions, use: (plane: ControlPlane) => Promise<T>): Promise<T> {
  const plane = await ControlPlane.start(options);
  try {
    await install(plane);
    return await use(plane);
  } finally {
    await plane.stop();
  }
}

/** Simulated machines with real agents, and a coordinator that leads. It has no policy yet. */
export function withCluster<T>(
  { nodes, machines, ...options }: ControlPlaneOptions & { nodes: string[]; machines?: MachineOptions },
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  return withPlane(options, async (plane) => {
    const cluster = await Cluster.on(plane);
    try {
      // The coordinator runs off the cluster, and its Deployment's pods would only add to the first drain.
      await cluster.kubectl("scale", "deployment/rota-coordinator", "--namespace=rota-system", "--replicas=0");
      await cluster.startCoordinator();
      await Promise.all(nodes.map((name) => cluster.addMachine(name, machines)));
      await cluster.until("a coordinator leads", () => cluster.leader());
      return await use(cluster);
    } finally {
      await cluster.close();
    }
  });
}

export function nodeNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `node-${index}`);
}

/** What Rota's service accounts have asked of the API server since that time, by its audit log. */
export function requestsSince(plane: ControlPlane, time: number): (AuditEvent & { role: string })[] {
  return plane.auditEvents().flatMap((event) => {
    const role = /^system:serviceaccount:.*:rota-(\w+)$/.exec(event.user.username)?.[1];
    return role && Date.parse(event.requestReceivedTimestamp) >= time ? [{ ...event, role }] : [];
  });
}
