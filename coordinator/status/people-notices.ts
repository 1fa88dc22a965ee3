import { whoAndWhy } from "../../shared/api/attribution.ts";
import { CAUSES } from "../../shared/api/causes.ts";
import { type Blocker, isQueueing, sentenceOf } from "../../shared/api/reasons.ts";
import type { Pause } from "../../shared/api/state.ts";
import { isSameJson } from "../../shared/json.ts";
import type { Notice } from "../../shared/kube/events.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { Deployments, Nodes, Pods, RebootPolicies, resource } from "../../shared/kube/resources.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { isResident, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { isBuiltIn } from "../../shared/model/cluster/workload.ts";
import { describeSteering, recentSteering, steeringOfPause } from "../planner/explain/steering.ts";
import type { Round } from "../round.ts";

/** What a team can mend on its own workload. A degraded StatefulSet and a failed surge have Events of their own. */
const TEAM_CAUSES = new Set<Blocker["cause"]>([
  "PodHold",
  "WorkloadWindow",
  "MalformedAnnotation",
  "UnmanagedPod",
  "EmptyDirPod",
  "PdbCannotOpen",
]);

/**
 * On the Nodes, or else on the policies. `rota request` records an override itself, before it stores it.
 * Pausing again keeps the first time, so only its words tell it from the pauses that this leader `inherited`.
 */
export function steeringNotices(
  { snapshot, plan: { fleet }, now }: Round,
  inherited: readonly Pause[] = snapshot.state.pauses,
): Notice[] {
  const newPauses = snapshot.state.pauses
    .filter((pause) => !inherited.some((each) => isSameJson(each, pause)))
    .flatMap((pause) => steeringOfPause(pause) ?? []);
  return [...recentSteering(snapshot, now), ...newPauses].flatMap((steering) => {
    const { kind: reason, nodes, policy, at } = steering;
    if (reason === "Override") return [];
    const occasion = reason === "Paused" ? at + whoAndWhy(steering) : at;
    const policies = snapshot.policies.filter(({ name }) => nodes.length === 0 && (policy ?? name) === name);
    return [
      ...policies.map((object) => ({ resource: RebootPolicies, object, message: describeSteering(steering) })),
      ...nodes.flatMap((name) => {
        const object = fleet.fleetNodes.get(name)?.node;
        return object ? { resource: Nodes, object, message: describeSteering(steering, [name]) } : [];
      }),
    ].map<Notice>((on) => ({ ...on, type: "Normal", reason, occasion }));
  });
}

/** One for a workload and a cause, however many nodes it keeps, and only while nothing of the platform's keeps them too. */
export function waitingNotices({ snapshot: { cluster }, plan }: Round): Notice[] {
  const notices = new Map<string, Notice>();
  for (const [node, blockers] of plan.waiting) {
    const own = blockers.filter(({ cause }) => TEAM_CAUSES.has(cause));
    if (own.length === 0 || !blockers.every((each) => isQueueing(each) || CAUSES[each.cause].needsWorkloads)) continue;
    const need = plan.fleet.fleetNodes.get(node)?.status.need;
    const day = need?.since.slice(0, 10);
    for (const blocker of own) {
      const pod = cluster.on(node).pods.find((each) => isBehind(each, blocker, cluster));
      const on = pod && teamObjectOf(pod, cluster);
      const key = `${on?.object.uid} ${blocker.cause}`;
      if (!on || notices.has(key)) continue;
      const message = `Node ${node} needs ${need?.maintenance ? "maintenance" : "a reboot"}, and waits for this workload. ${sentenceOf(blocker)}`;
      notices.set(key, {
        ...on,
        type: "Warning",
        reason: "DelaysReboot",
        message,
        occasion: `${blocker.cause} ${day}`,
      });
    }
  }
  return [...notices.values()];
}

function isBehind(pod: PodInfo, { subject }: Blocker, cluster: Cluster): boolean {
  if (subject === `pod/${keyOf(pod)}`) return true;
  if (isResident(pod)) return false;
  return subject === `namespace/${pod.namespace}` || cluster.over(pod).some(({ pdb }) => subject === `pdb/${pdb.key}`);
}

export function teamObjectOf(pod: PodInfo, cluster: Cluster): Pick<Notice, "resource" | "object"> {
  const { owner, namespace } = pod;
  const deployment = cluster.workloadOf(pod)?.info;
  if (deployment && isBuiltIn(deployment, "Deployment")) return { resource: Deployments, object: deployment };
  if (!owner) return { resource: Pods, object: pod };
  return {
    resource: resource(owner.apiVersion, owner.kind, ""),
    object: { namespace, name: owner.name, uid: owner.uid },
  };
}
