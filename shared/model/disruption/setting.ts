import type { SurgeFailure } from "../../api/drain-record.ts";
import type { NodeRebootStatus } from "../../api/node-reboot.ts";
import type { PolicySpec } from "../../api/policy.ts";
import type { Overridable } from "../../api/state.ts";
import { hasDelayRunOut, isObeyed } from "../../rules/workload-rules.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { PodInfo } from "../cluster/pod.ts";
import type { WorkloadInfo } from "../cluster/workload.ts";

/** What, beside the cluster, decides how one node's pods may leave. */
export interface Setting {
  policy: PolicySpec;
  /** The node's, for its earlier turns' failures and for how long it has waited. */
  status: NodeRebootStatus;
  /** What an override or the deadline lifts for the node. */
  lifted: readonly Overridable[];
  hasOtherNodes: boolean;
  /** Whether the reaper's authority lets a surge pass this PDB, which says "never". */
  maySurgePast(pdb: string): boolean;
}

/** Whether a person has said that, for this pod, only PDBs and running turns count. */
export function isWaived(pod: PodInfo, { namespaces }: Cluster, { lifted, policy }: Setting): boolean {
  return lifted.includes("workloads") || !isObeyed(pod, namespaces.get(pod.namespace), policy);
}

/** The failure that still counts against the workload: one of this need, with no change to the workload since. */
export function standingFailureOf(
  { surgeFailures, need }: NodeRebootStatus,
  workload: WorkloadInfo | undefined,
): SurgeFailure | undefined {
  return surgeFailures?.find(
    ({ uid, generation, since }) =>
      uid === workload?.uid && generation === workload.generation && Date.parse(since) >= Date.parse(need?.since ?? ""),
  );
}

/** Such a failure keeps the node undrained, like a hold. After any other, the next turn tries again. */
export function holdsNode({ failure, pdb }: Pick<SurgeFailure, "failure" | "pdb">): boolean {
  return failure === "NotReady" && pdb === undefined;
}

/** Whether that hold has ended. The pod may then go without a surge, as far as its floor allows. */
export function isHoldOver(pod: PodInfo, cluster: Cluster, setting: Setting, now: number): boolean {
  const { lifted, status, policy } = setting;
  return lifted.includes("holds") || isWaived(pod, cluster, setting) || hasDelayRunOut(status, policy, now);
}
