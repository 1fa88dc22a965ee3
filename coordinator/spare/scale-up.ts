import type { KubeObject } from "../../shared/kube/objects.ts";

export interface PodEvent extends KubeObject {
  involvedObject?: { uid?: string };
  reason?: string;
  lastTimestamp?: string | null;
}

/** Whether a node is on its way, by the reason of cluster-autoscaler's Events and of Karpenter's `Nominated`. */
const IS_SCALING_UP = new Map([
  ["TriggeredScaleUp", true],
  ["Nominated", true],
  ["NotTriggerScaleUp", false],
]);

/** The UIDs of the pods for which an autoscaler's last word is that it is adding a node. */
export function podsScaledUpFor(events: readonly PodEvent[]): Set<string> {
  const timeOf = ({ lastTimestamp, metadata }: PodEvent): number =>
    Date.parse(lastTimestamp ?? metadata.creationTimestamp);
  const uids = new Set<string>();
  for (const { involvedObject: { uid = "" } = {}, reason = "" } of events.toSorted((a, b) => timeOf(a) - timeOf(b))) {
    if (IS_SCALING_UP.has(reason)) uids[IS_SCALING_UP.get(reason) ? "add" : "delete"](uid);
  }
  return uids;
}
