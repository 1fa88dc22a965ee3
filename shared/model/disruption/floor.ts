import { COORDINATOR_LABELS } from "../../api/names.ts";
import { matches } from "../../kube/selectors.ts";
import type { PodInfo } from "../cluster/pod.ts";
import { isBuiltIn, type WorkloadInfo } from "../cluster/workload.ts";

const COORDINATOR = { matchLabels: COORDINATOR_LABELS };

/** The fewest Ready pods that Rota leaves a workload (G8). Under a PDB, the PDB has a floor of its own as well. */
export function floorOf(workload: WorkloadInfo, isUnderPdb = false): number {
  const { replicas = 0, maxUnavailable } = workload;
  if (replicas === 0) return 0;
  if (isUnderPdb) return isBuiltIn(workload, "Deployment") ? 1 : 0;
  return Math.max(1, replicas - Math.max(1, maxUnavailable));
}

/** The fewest Ready pods that a Deployment's own rolling update would leave. Below it, a pod is surged (G9). */
export function strengthOf({ replicas = 0, maxUnavailable }: WorkloadInfo, isUnderPdb: boolean): number {
  return isUnderPdb ? 1 : Math.max(1, replicas - maxUnavailable);
}

/** What is left even when pods have been down for so long that they no longer count as wanted. */
export function leastOf({ members, replicas = 0 }: WorkloadInfo): number {
  return members ? Math.floor(replicas / 2) + 1 : 1;
}

/** Whether its workload's floor applies to the pod. A PDB applies in any case. */
export function hasFloor(pod: PodInfo): boolean {
  return pod.workload !== undefined && !isExpendable(pod);
}

/** No application notices that such a pod is away. */
export function isExpendable({ shape, labels }: PodInfo): boolean {
  return shape.priority < 0 || matches(COORDINATOR, labels);
}
