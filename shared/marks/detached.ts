import * as z from "zod";
import { DETACHED, TEMPLATE_HASH } from "../api/names.ts";
import { readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Pod } from "../kube/objects.ts";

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
});

/** As the annotation `rota.dev/detached`: a surge has taken this pod from its ReplicaSet, which then replaces it. */
export type Detachment = z.output<typeof Detachment>;

export function detachmentOf({ metadata }: Pod): Detachment | undefined {
  const text = metadata.annotations?.[DETACHED];
  if (text === undefined || text.length > MAX_RECORD_LENGTH) return undefined;
  return readAnnotation(Detachment, text).value;
}

/** One patch, because a crash between two would leave a pod that nobody owns and nobody can give back (G5). */
export function detachPatch(detachment: Detachment): Patch {
  return { metadata: { labels: { [TEMPLATE_HASH]: null }, annotations: { [DETACHED]: JSON.stringify(detachment) } } };
}

/** The ReplicaSet adopts the pod, and deletes whichever is then one too many. A label that someone has set stays. */
export function reattachPatch(pod: Pod): Patch | undefined {
  const detachment = detachmentOf(pod);
  if (!detachment) return undefined;
  const hash = pod.metadata.labels?.[TEMPLATE_HASH] ?? detachment.hash;
  return { metadata: { labels: { [TEMPLATE_HASH]: hash }, annotations: { [DETACHED]: null } } };
}
