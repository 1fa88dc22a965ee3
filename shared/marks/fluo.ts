import { FLUO_PREFIX, FLUO_RECORD } from "../api/names.ts";
import type { Patch } from "../kube/api.ts";
import type { Node } from "../kube/objects.ts";

const LABELS = ["id", "version", "group", "reboot-needed"];
const ANNOTATIONS = ["reboot-needed", "reboot-in-progress", "reboot-ok", "status", "new-version", "last-checked-time"];

/** Takes the keys off a Node on which Rota, and not FLUO, has been keeping them. */
export function fluoRemovalPatch(node: Node): Patch | undefined {
  if (node.metadata.annotations?.[FLUO_RECORD] === undefined) return undefined;
  const removed = (keys: string[]): Record<string, null> =>
    Object.fromEntries(keys.map((key) => [FLUO_PREFIX + key, null]));
  return { metadata: { labels: removed(LABELS), annotations: { ...removed(ANNOTATIONS), [FLUO_RECORD]: null } } };
}
