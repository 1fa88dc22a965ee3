import { matches } from "../../../shared/kube/selectors.ts";
import { listOf } from "../../../shared/text.ts";
import type { Fleet, Pool } from "../fleet/fleet.ts";

/** A policy that is well formed, but that beside the others does not do what it seems to. */
export interface PolicyWarning {
  reason: "MissingPolicy" | "SamePriority";
  message: string;
  unblockedBy: string;
}

export function policyWarningsOf(pool: Pool, fleet: Fleet): PolicyWarning[] {
  return [missingPolicy(pool, fleet), lostTie(pool, fleet)].filter((warning) => warning !== undefined);
}

function missingPolicy({ policy: { name, spec } }: Pool, { pools }: Fleet): PolicyWarning | undefined {
  if (!spec.after || pools.has(spec.after.policy)) return undefined;
  const others = [...pools.keys()].filter((other) => other !== name).sort();
  return {
    reason: "MissingPolicy",
    message: `Policy ${name} goes after policy ${spec.after.policy}, which does not exist, so its nodes get no new OS version.`,
    unblockedBy: `Create that policy, or change spec.after.policy${others.length > 0 ? ` to one of: ${listOf(others, 5)}` : ""}.`,
  };
}

function lostTie(pool: Pool, { pools }: Fleet): PolicyWarning | undefined {
  const { name, spec } = pool.policy;
  const losses = [...pools.values()]
    .filter(({ policy }) => policy.spec.priority === spec.priority && policy.name < name)
    .map(({ policy, fleetNodes }) => ({
      winner: policy.name,
      nodes: fleetNodes.filter(({ node }) => matches(spec.nodeSelector, node.labels)).map(({ node }) => node.name),
    }))
    .filter(({ nodes }) => nodes.length > 0);
  if (losses.length === 0) return undefined;
  const [winners, nodes] = [losses.map(({ winner }) => winner), losses.flatMap(({ nodes }) => nodes).sort()];
  return {
    reason: "SamePriority",
    message: `Policy ${name} selects ${listOf(nodes)}, but ${listOf(winners)} has the same priority and wins by name.`,
    unblockedBy: "Give the one that should govern a higher spec.priority.",
  };
}
