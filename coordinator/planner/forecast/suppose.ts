import type { Need, NodeReboot, NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { type FleetNode, fleetOf } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import type { Policy } from "../policy/policies.ts";

export interface Suppositions {
  /** As after `kubectl apply`: they replace those of the same name, and the others stay. */
  policies: Policy[];
  /** These need a reboot, whatever their agents say. */
  needing: ReadonlySet<string>;
  /** The version that they have staged. */
  osVersion?: string;
}

/** The cluster as it would be. */
export function supposing(snapshot: Snapshot, suppositions: Suppositions, now: number): Snapshot {
  const others = snapshot.policies.filter(({ name }) => !suppositions.policies.some((policy) => policy.name === name));
  const applied = { ...snapshot, policies: [...others, ...suppositions.policies] };
  const reboots = new Map<string, NodeReboot>();
  for (const fleetNode of fleetOf(applied, now).fleetNodes.values()) {
    reboots.set(
      fleetNode.node.name,
      recordOf(fleetNode, { ...fleetNode.status, need: needOf(fleetNode, suppositions, now) }),
    );
  }
  return { ...applied, reboots };
}

function recordOf({ node: { name, uid } }: FleetNode, status: NodeRebootStatus): NodeReboot {
  const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid }];
  return { metadata: { name, uid, resourceVersion: "", creationTimestamp: "", ownerReferences }, status };
}

function needOf(
  { node, status, pool }: FleetNode,
  { needing, osVersion }: Suppositions,
  now: number,
): Need | undefined {
  const { need, host } = status;
  const since = need?.since ?? iso(now);
  if (needing.has(node.name) && osVersion && host?.version !== osVersion)
    return { since, sources: ["update-engine"], targetVersion: osVersion };
  if (needing.has(node.name) && !osVersion) return need ?? { since, sources: ["request"] };
  if (!pool || pool.policy.problem || need?.sources.some((source) => source !== "max-uptime")) return need;
  // The agents go by the maxUptime that is in force, which may not be this policy's.
  const { maxUptime } = pool.policy.spec;
  const isTooOld = host && maxUptime && Date.parse(host.bootedAt) + parseDuration(maxUptime) <= now;
  return isTooOld ? { since, sources: ["max-uptime"] } : undefined;
}
