import { DETACHED, DRAIN } from "../api/names.ts";
import type { Api } from "./api.ts";
import type { Pod } from "./objects.ts";
import { Pdbs, Pods } from "./resources.ts";
import { matches } from "./selectors.ts";

/** `label` is the value of `rota.dev/drain`, which tells the admission policies how to check this Eviction. */
export async function postEviction(api: Api, { metadata }: Pod, label: string): Promise<unknown> {
  const { name, namespace, uid, resourceVersion, labels, annotations } = metadata;
  // A successor of the same name, perhaps on another node, is not ours to evict. Nor is a detached pod that has since
  // been given back: its ReplicaSet may be deleting the replacement.
  // But the API server spends a PDB's budget before it compares versions, and a stale one would close that for minutes.
  const pinsVersion =
    annotations?.[DETACHED] &&
    !(await api.list(Pdbs, { namespace })).some(({ spec }) => matches(spec.selector, labels));
  const preconditions = pinsVersion ? { uid, resourceVersion } : { uid };
  return api.post(Pods, { name, namespace }, "eviction", {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name, namespace, labels: { [DRAIN]: label } },
    deleteOptions: { preconditions },
  });
}
