import type { PolicySpec } from "../../../shared/api/policy.ts";
import { isDrained, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { WorkloadInfo } from "../../../shared/model/cluster/workload.ts";
import { soloCauseOf } from "../../../shared/model/disruption/surge.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

/** Gives a pod's Deployment if its node's drain can surge the pod. */
export type SurgeLookup = (pod: PodInfo) => WorkloadInfo | undefined;

export function surgerOf({ cluster, nodes }: Snapshot, policy: PolicySpec): SurgeLookup {
  return (pod) => {
    const isSolo =
      !isDrained(pod, policy.drain) || soloCauseOf(pod, cluster, { policy, hasOtherNodes: nodes.size > 1 });
    return isSolo ? undefined : cluster.workloadOf(pod)?.info;
  };
}
