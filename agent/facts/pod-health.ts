import { createHash } from "node:crypto";
import { conditionOf, type OwnerReference, type Pod } from "../../shared/kube/objects.ts";
import { type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";

/** What the soak needs to know of a pod, on this node or another. */
export interface PodHealth {
  namespace: string;
  name: string;
  uid: string;
  /** Empty while it is not scheduled. */
  node: string;
  owner?: OwnerReference;
  role: PodInfo["role"];
  ready: boolean;
  /** Changes when its containers restart. A pod can show Ready from before a reboot, and clocks cannot tell. */
  incarnation: string;
}

/** Undefined for a pod that is on its way out, or that is meant to end. */
export function podHealthOf(pod: Pod): PodHealth | undefined {
  const { namespace, name, uid, node, owner, role, ready, phase, graceEndsAt } = podInfoOf(pod);
  if (phase === "Finished" || graceEndsAt !== undefined || (pod.spec.restartPolicy ?? "Always") !== "Always")
    return undefined;
  const runs = pod.status?.containerStatuses?.map(({ containerID, restartCount, state }) => [
    containerID,
    restartCount,
    state?.running?.startedAt,
  ]);
  const story = JSON.stringify([uid, runs, conditionOf(pod.status, "Ready")?.lastTransitionTime]);
  return {
    namespace,
    name,
    uid,
    node,
    owner,
    role,
    ready,
    incarnation: createHash("sha256").update(story).digest("base64url").slice(0, 11),
  };
}

export function podHealthsOf(pods: Iterable<Pod>): PodHealth[] {
  return [...pods].flatMap((pod) => podHealthOf(pod) ?? []);
}

export function incarnationsOf(pods: Iterable<Pod>): string[] {
  return podHealthsOf(pods).map(({ incarnation }) => incarnation);
}
