import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";

const KARPENTER_POOL = "karpenter.sh/nodepool";

/** Karpenter takes a soft taint for a hard one, and would launch nodes to make up for those that have one. */
export function taintPolicyOn(
  { labels }: NodeInfo,
  { taintPolicy = "WhileRolling" }: Partial<PolicySpec> = {},
): PolicySpec["taintPolicy"] {
  return taintPolicy === "WhileRolling" && KARPENTER_POOL in labels ? "Never" : taintPolicy;
}
