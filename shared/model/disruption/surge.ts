import { TEMPLATE_HASH } from "../../api/names.ts";
import type { PdbSpec } from "../../kube/objects.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { isDetached, type PodInfo } from "../cluster/pod.ts";
import { isBuiltIn, scaled, type WorkloadInfo } from "../cluster/workload.ts";
import { hasFloor } from "./floor.ts";
import type { Setting } from "./setting.ts";

/** When a Deployment's replacement can come before its pod goes (G9). */

/** Why a workload cannot have two at once. */
export type SoloCause =
  | NonNullable<WorkloadInfo["soloCause"] | PodInfo["soloCause"]>
  | "NotDeployment"
  | "SurgeOff"
  | "OneNode"
  | "PdbSelectsHash";

/** Undefined if the pod can be surged, room and a PDB that says "never" aside. */
export function soloCauseOf(
  pod: PodInfo,
  cluster: Cluster,
  { policy, hasOtherNodes }: Pick<Setting, "policy" | "hasOtherNodes">,
): SoloCause | undefined {
  const info = cluster.workloadOf(pod)?.info;
  if (!info?.replicas || !isBuiltIn(info, "Deployment") || !hasFloor(pod)) return "NotDeployment";
  // The volume comes first: it is often why the strategy is Recreate, and changing only that would not help.
  if (pod.shape.claims && cluster.exclusiveClaimsOf(pod).length > 0) return "ExclusiveVolume";
  const own = pod.soloCause ?? info.soloCause ?? (info.namesNode ? "PinnedToHost" : undefined);
  if (own) return own;
  if (!hasOtherNodes) return "OneNode";
  if (cluster.over(pod).some(({ pdb }) => selectsHash(pdb.spec))) return "PdbSelectsHash";
  return policy.drain.surge.mode === "Never" ? "SurgeOff" : undefined;
}

/** Detaching would take the pod out from under such a PDB. */
function selectsHash({ selector: { matchLabels = {}, matchExpressions = [] } = {} }: PdbSpec): boolean {
  return TEMPLATE_HASH in matchLabels || matchExpressions.some(({ key }) => key === TEMPLATE_HASH);
}

/** A detached pod would slip past such a PDB, so only the reaper's authority lets it be surged. */
export function saysNever({ maxUnavailable, minAvailable }: PdbSpec): boolean {
  return minAvailable === "100%" || (maxUnavailable !== undefined && scaled(maxUnavailable, 1, Math.ceil) === 0);
}

/** Whether the PDB wants every replica Ready, so that only one pod more can open it. */
export function wantsEveryReplica(spec: PdbSpec, { replicas = 0 }: WorkloadInfo): boolean {
  const { minAvailable } = spec;
  return minAvailable !== undefined && !saysNever(spec) && scaled(minAvailable, replicas, Math.ceil) >= replicas;
}

/** The PDB that only a surge can open. The room that other surges have made in it is theirs. */
export function requirerOf(pod: PodInfo, cluster: Cluster): string | undefined {
  const { info, pods = [] } = cluster.workloadOf(pod) ?? {};
  return cluster.over(pod).find(({ pdb: { spec, allowed } }) => {
    return saysNever(spec) || (info && wantsEveryReplica(spec, info) && allowed <= [...pods].filter(isDetached).length);
  })?.pdb.key;
}
