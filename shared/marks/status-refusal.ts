import { STATUS_REFUSED } from "../api/names.ts";
import type { Patch } from "../kube/api.ts";
import type { Node } from "../kube/objects.ts";

/**
 * An agent that cannot write its NodeReboot says so on its Node, where the coordinator passes it on (G7). The first
 * words stay for as long as the refusal lasts. Without a `refusal`, this takes them off.
 */
export function statusRefusalPatch({ metadata }: Node, refusal?: string): Patch | undefined {
  const isTold = metadata.annotations?.[STATUS_REFUSED] !== undefined;
  if (isTold === (refusal !== undefined)) return undefined;
  return { metadata: { annotations: { [STATUS_REFUSED]: refusal ?? null } } };
}
