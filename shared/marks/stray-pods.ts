import { TEMPLATE_HASH } from "../api/names.ts";
import { type Api, againOnConflict } from "../kube/api.ts";
import { postEviction } from "../kube/eviction.ts";
import { controllerOf, isReady, type Key, type Pod } from "../kube/objects.ts";
import { POD_PAGE_SIZE, Pods, ReplicaSets } from "../kube/resources.ts";
import { hasCode, unless } from "../kube/transport.ts";
import { type Detachment, detachmentOf, discardPatch, reattachPatch } from "./detached.ts";

/** A detached pod whose turn is over. Whoever finds one leaves its Deployment with its own number of pods (G5). */

/** The label's value on such an Eviction, which an admission policy selects on. */
const STRAY = "stray";

type Settled = "Evicted" | "Reattached";

interface Settling {
  /** The value of `rota.dev/drain` that admission asks of this caller's Evictions. */
  label?: string;
  /** Its node is healthy and is not going to be drained, so it is evicted only if nothing could adopt it. */
  keepsReplaced?: boolean;
}

/**
 * Evicts it if nothing needs it, and otherwise gives it back. Giving back a pod that has been replaced would have the
 * ReplicaSet delete the younger one, though the older may be on a node that is gone.
 */
export async function settleStray(api: Api, key: Key, turn: string, how: Settling = {}): Promise<Settled | undefined> {
  return againOnConflict(() => settleAsRead(api, key, turn, how));
}

async function settleAsRead(
  api: Api,
  key: Key,
  turn: string,
  { label = STRAY, keepsReplaced }: Settling,
): Promise<Settled | undefined> {
  const pod = await api.get(Pods, key);
  const detachment = pod && detachmentOf(pod);
  if (!pod || detachment?.turn !== turn || pod.metadata.deletionTimestamp) return undefined;
  const isOwned = controllerOf(pod) !== undefined || pod.metadata.labels?.[TEMPLATE_HASH] !== undefined;
  const state = isOwned ? "Needed" : await useOf(api, pod, detachment);
  try {
    if (state === "Orphaned" || (state === "Replaced" && !keepsReplaced)) return await evict(api, pod, label);
  } catch (error) {
    if (!hasCode(error, 400, 403, 422, 429, 500)) throw error;
  }
  const patchOf = state === "Orphaned" ? discardPatch : reattachPatch;
  await api.update(Pods, pod, (current) => (detachmentOf(current)?.turn === turn ? patchOf(current) : undefined));
  return "Reattached";
}

async function useOf(api: Api, pod: Pod, detachment: Detachment): Promise<"Needed" | "Replaced" | "Orphaned"> {
  const { namespace } = pod.metadata;
  const set = await api.get(ReplicaSets, { namespace, name: detachment.replicaSet.name });
  if (!set || set.metadata.deletionTimestamp) return "Orphaned";
  const scope = { namespace, labelSelector: `${TEMPLATE_HASH}=${detachment.hash}`, pageSize: POD_PAGE_SIZE };
  const serves = (each: Pod): boolean =>
    controllerOf(each)?.uid === set.metadata.uid && isReady(each) && !each.metadata.deletionTimestamp;
  let serving = 0;
  await api.eachPage(Pods, scope, (siblings) => {
    serving += siblings.filter(serves).length;
  });
  return serving >= (set.spec.replicas ?? 1) ? "Replaced" : "Needed";
}

async function evict(api: Api, pod: Pod, label: string): Promise<"Evicted"> {
  await unless(postEviction(api, pod, label), 404);
  return "Evicted";
}
