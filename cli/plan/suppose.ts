import { fleetOf, type Member, type Policy, type Snapshot, stallOf } from "../../coordinator/planner/index.ts";
import type { Need, NodeReboot, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { isExpectedToFinish } from "../../shared/rules/jobs.ts";
import { isHealthy } from "../../shared/rules/pods.ts";
import { iso } from "../../shared/time/clock.ts";
import { parseDuration } from "../../shared/time/duration.ts";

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
  for (const member of fleetOf(applied, now).members.values()) {
    supposeSettled(applied, member, now);
    reboots.set(member.node.name, recordOf(member, { ...member.status, need: needOf(member, suppositions, now) }));
  }
  return { ...applied, reboots };
}

/** Jobs that the drain would wait for finish, and the members that a running turn has taken come back. */
function supposeSettled({ workloads }: Snapshot, { node, pool, slot }: Member, now: number): void {
  const { pods } = workloads.on(node.name);
  for (const pod of pods) if (pool && isExpectedToFinish(pod, pool.policy.spec, now)) workloads.setPod(undefined, pod);
  if (!slot?.turn || stallOf(slot, node, now)) return;
  const stayed = pods.map((pod) => ({ name: keyOf(pod), owner: pod.owner?.uid }));
  for (const { name, owner = "" } of [...stayed, ...(slot.turn.drain?.targets ?? [])]) {
    const members = [...(workloads.apps.rosters.get(owner)?.pods ?? [])];
    const present = members.find((pod) => keyOf(pod) === name);
    const like = present ?? members[0];
    if (!like || (present && isHealthy(present))) continue;
    const back = { name: name.slice(like.namespace.length + 1), node: node.name, ready: true, graceEndsAt: undefined };
    workloads.setPod({ ...like, ...back }, present);
  }
}

export function recordOf({ node: { name, uid } }: Member, status: NodeRebootStatus): NodeReboot {
  const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid }];
  return { metadata: { name, uid, resourceVersion: "", creationTimestamp: "", ownerReferences }, status };
}

function needOf({ node, status, pool }: Member, { needing, osVersion }: Suppositions, now: number): Need | undefined {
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
