import * as z from "zod";
import { DETACHED, TEMPLATE_HASH } from "../api/names.ts";
import { readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Labels, Pod } from "../kube/objects.ts";

/** Argo CD may track by a label that pods have too. It then takes a pod with no owner for its own, and prunes it. */
const ARGO_OPTIONS = Object.entries({
  "argocd.argoproj.io/sync-options": "Prune=false",
  "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
});
const MAX_RECORD_LENGTH = 2048;
const Owner = z.object({ name: z.string().regex(/^[a-z0-9][-a-z0-9.]{0,252}$/), uid: z.string() });

/** The pod's owners can edit the record, and its names end up in requests. */
const Detachment = z.object({
  /** The `pod-template-hash` that was removed. */
  hash: z.string().regex(/^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/),
  replicaSet: Owner,
  deployment: Owner,
  turn: z.string(),
  at: z.iso.datetime(),
  /** How many pods served before. The pod may go once as many serve without it. Default: all the replicas. */
  serving: z.int().min(0).optional(),
  /** It was given the options that keep Argo CD from pruning it. An earlier release gave none. */
  unprunable: z.boolean().optional(),
});

/** As the annotation `rota.dev/detached`: a surge has taken this pod from its ReplicaSet, which then replaces it. */
export type Detachment = z.output<typeof Detachment>;

export function detachmentOf({ metadata }: Pod): Detachment | undefined {
  const text = metadata.annotations?.[DETACHED];
  if (text === undefined || text.length > MAX_RECORD_LENGTH) return undefined;
  return readAnnotation(Detachment, text).value;
}

/** One patch, because a crash between two would leave a pod that nobody owns and nobody can give back (G5). */
export function detachPatch(detachment: Detachment, before: Labels = {}): Patch {
  // Each goes in front of the pod's own list, even if it is in that, so that taking it off restores the list exactly.
  const options = ARGO_OPTIONS.map(([key, option]) => [key, key in before ? `${option},${before[key]}` : option]);
  const annotations = {
    ...Object.fromEntries(options),
    [DETACHED]: JSON.stringify({ ...detachment, unprunable: true }),
  };
  return { metadata: { labels: { [TEMPLATE_HASH]: null }, annotations } };
}

/** The ReplicaSet adopts the pod, and deletes whichever is then one too many. What someone else has set stays. */
export function reattachPatch(pod: Pod): Patch | undefined {
  const detachment = detachmentOf(pod);
  if (!detachment) return undefined;
  const { labels, annotations = {} } = pod.metadata;
  const options = (detachment.unprunable ? ARGO_OPTIONS : []).flatMap(([key, option]) => {
    const value = annotations[key];
    if (value === option) return [[key, null]];
    return value?.startsWith(`${option},`) ? [[key, value.slice(option.length + 1)]] : [];
  });
  const hash = labels?.[TEMPLATE_HASH] ?? detachment.hash;
  return {
    metadata: { labels: { [TEMPLATE_HASH]: hash }, annotations: { ...Object.fromEntries(options), [DETACHED]: null } },
  };
}

/**
 * For a pod whose ReplicaSet is gone, under a PDB that would keep it for ever. With its owner back, the garbage collector
 * deletes it, as it would have without the surge.
 */
export function discardPatch(pod: Pod): Patch {
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", ...detachmentOf(pod)?.replicaSet, controller: true };
  const ownerReferences = [...(pod.metadata.ownerReferences ?? []), owner];
  return { metadata: { ...reattachPatch(pod)?.metadata, ownerReferences } };
}
