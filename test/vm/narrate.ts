import { conditionOf, isReady } from "../../shared/kube/objects.ts";
import type { Cluster } from "../rig/cluster.ts";

/** Prints each change of what the real kubelets and the agents report, which is what the simulated kubelet must match. */
export function narrate(cluster: Cluster): void {
  const told = new Map<string, string>();
  const start = Date.now();
  const tell = (subject: string, ...facts: unknown[]): void => {
    const line = facts.filter(Boolean).join(" ");
    if (told.get(subject) !== line) console.log(`${((Date.now() - start) / 1000).toFixed(0)} s  ${subject}: ${line}`);
    told.set(subject, line);
  };
  cluster.mirror.onChange(() => {
    for (const [name, { status }] of cluster.mirror.nodes.items) {
      const { phase, waitingFor, turn } = cluster.status(name);
      tell(name, `Ready=${conditionOf(status, "Ready")?.status}`, status?.nodeInfo?.bootID?.slice(0, 8));
      tell(`${name} rota`, phase, waitingFor, turn?.detail);
      for (const pod of cluster.mirror.podsOn(name)) {
        const container = pod.status?.containerStatuses?.[0];
        const facts = [pod.status?.phase, Object.keys(container?.state ?? {})[0], isReady(pod) && "Ready"];
        const stopping = pod.metadata.deletionTimestamp && "Terminating";
        tell(`${name} ${pod.metadata.name}`, ...facts, `restarts=${container?.restartCount ?? 0}`, stopping);
      }
    }
  });
}
