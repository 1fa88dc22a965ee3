import { SLOT_DURATION, type Slot } from "../../../shared/api/slot.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { listOf, plainText } from "../../../shared/text.ts";

/** What the Node and its pods show of a turn whose agent is silent, as when an update has broken the pods' network. */
export interface Sighting {
  /** The Node reports a boot that the agent has not. */
  isNewBoot: boolean;
  isReady: boolean;
  /** As the kubelet names the system that runs. */
  osImage?: string;
  /** As "namespace/name", those that stay with the node first. */
  unreadyPods: string[];
}

const MOST_PODS_NAMED = 6;

/** Undefined while the agent speaks for itself, or the machine is still on its way down and up. */
export function sightingOf(
  slot: Slot,
  node: NodeInfo,
  cluster: Cluster | undefined,
  now: number,
): Sighting | undefined {
  const { state, turn, renewedAt } = slot;
  if (state !== "Accepted" || !turn || turn.phase === "Maintenance") return undefined;
  const isNewBoot = node.bootId !== undefined && node.bootId !== turn.bootId && node.bootId !== turn.newBootId;
  if (!isNewBoot && (turn.phase === "Rebooting" || now < renewedAt + SLOT_DURATION)) return undefined;
  const unreadyPods = (cluster?.on(node.name).pods ?? [])
    .filter(({ ready, phase, graceEndsAt }) => !ready && phase !== "Finished" && graceEndsAt === undefined)
    .sort((a, b) => Number(a.role === "Workload") - Number(b.role === "Workload"))
    .map(({ namespace, name }) => `${namespace}/${name}`);
  return { isNewBoot, isReady: node.ready, osImage: node.osImage && plainText(node.osImage), unreadyPods };
}

export function describeSighting({ isNewBoot, isReady, osImage, unreadyPods }: Sighting, node: string): string {
  const opening = isNewBoot
    ? `${node} is back on a new boot, but its agent has not reported from it.`
    : `The agent on ${node} has stopped renewing its slot.`;
  const pods =
    unreadyPods.length > 0 ? ` These pods there are not Ready: ${listOf(unreadyPods, MOST_PODS_NAMED)}.` : "";
  return `${opening} The Node is ${isReady ? "Ready" : "NotReady"}${osImage ? `, and runs ${osImage}` : ""}.${pods}`;
}
