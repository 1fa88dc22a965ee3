import { DETACHED, DRAIN } from "../api/names.ts";
import type { Api } from "./api.ts";
import type { Pod } from "./objects.ts";
import { Pods } from "./resources.ts";

/** `label` is the value of `rota.dev/drain`, which tells the admission policies how to check this Eviction. */
export function postEviction(api: Api, { metadata }: Pod, label: string): Promise<unknown> {
  const { name, namespace, uid, resourceVersion, annotations } = metadata;
  // A successor of the same name, perhaps on another node, is not ours to evict. Nor is a detached pod that has since
  // been given back: its ReplicaSet may be deleting the replacement.
  const preconditions = annotations?.[DETACHED] ? { uid, resourceVersion } : { uid };
  return api.post(Pods, { name, namespace }, "eviction", {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace, labels: { [DRAIN]: label } },
    deleteOptions: { preconditions },
  });
}
