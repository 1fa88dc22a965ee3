import { STATUS_REFUSED } from "../api/names.ts";
import type { Patch } from "../kube/api.ts";
import type { Node } from "../kube/objects.ts";

/**
 * An agent that cannot write its NodeReboot says so on its Node, where the coordinator passes it on (G7).
 * Without a `refusal`, this takes the words off.
 */
export function statusRefusalPatch({ metadata }: Node, refusal?: string): Patch | undefined {
  if (metadata.annotations?.[STATUS_REFUSED] === refusal) return undefined;
  return { metadata: { annotations: { [STATUS_REFUSED]: refusal ?? null } } };
}
