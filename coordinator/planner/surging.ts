import { hasFeature } from "../../shared/api/features.ts";
import type { PolicySpec } from "../../shared/api/policy.ts";
import type { DeploymentInfo } from "../../shared/rules/apps.ts";
import { isDrained, type PodInfo } from "../../shared/rules/pods.ts";
import { type SurgeSetting, soloCauseOf } from "../../shared/rules/surge.ts";
import type { Snapshot } from "./snapshot.ts";

/** Gives a pod's Deployment if its node's drain can surge the pod. */
export type Surger = (pod: PodInfo) => DeploymentInfo | undefined;

export function surgeSettingOf({ nodes, workloads }: Snapshot, policy: PolicySpec): SurgeSetting {
  return {
    policy,
    hasOtherNodes: nodes.size > 1,
    isShareable: (claim) => workloads.apps.shareableClaims.has(claim),
    budgetsOver: (pod) => workloads.over(pod).map(({ pdb }) => pdb),
  };
}

export function surgerOf(snapshot: Snapshot, policy: PolicySpec): Surger {
  return (pod) => {
    const deployment = snapshot.workloads.apps.deploymentOf(pod);
    if (!deployment || !hasFeature(snapshot.reboots.get(pod.node)?.status ?? {}, "Surge")) return undefined;
    const isSolo = soloCauseOf(pod, deployment, surgeSettingOf(snapshot, policy)) !== undefined;
    return isDrained(pod, policy.drain) && !isSolo ? deployment : undefined;
  };
}
