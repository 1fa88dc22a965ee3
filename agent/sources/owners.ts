import type { Api, Discovered } from "../../shared/kube/api.ts";
import { controllerOf, type OwnerReference, type Scale } from "../../shared/kube/objects.ts";
import { ReplicaSets } from "../../shared/kube/resources.ts";

export type Owner = Omit<OwnerReference, "controller"> & { namespace: string };

/** Finds what a pod belongs to, with no right to read anything but ReplicaSets and `scale` subresources. */
export class Owners {
  readonly #api: Api;
  readonly #roots = new Map<string, Promise<Owner>>();
  readonly #kinds = new Map<string, Promise<Discovered | undefined>>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Follows a ReplicaSet to its Deployment, so that a rollout during the turn changes nothing. */
  rootOf(namespace: string, { apiVersion, kind, name, uid }: OwnerReference): Promise<Owner> {
    const direct = { apiVersion, kind, name, uid, namespace };
    if (kind !== ReplicaSets.kind || apiVersion !== ReplicaSets.apiVersion) return Promise.resolve(direct);
    return remembered(this.#roots, uid, async () => {
      const replicaSet = await this.#api.get(ReplicaSets, direct);
      const above = replicaSet && controllerOf(replicaSet);
      return above
        ? { apiVersion: above.apiVersion, kind: above.kind, name: above.name, uid: above.uid, namespace }
        : direct;
    });
  }

  /** Undefined if its kind has no `scale`, and null if the owner is gone. One recreated under its name succeeds it. */
  async scaleOf({ apiVersion, kind, name, namespace }: Owner): Promise<Scale | null | undefined> {
    const resource = await remembered(this.#kinds, `${apiVersion} ${kind}`, () => this.#api.discover(apiVersion, kind));
    if (!resource?.hasScale) return undefined;
    const scale = await this.#api.scale(resource, { name, namespace: resource.namespaced ? namespace : undefined });
    return scale ?? null;
  }
}

/** Shares one lookup among all who ask, and forgets one that fails. */
export function remembered<T>(known: Map<string, Promise<T>>, key: string, lookUp: () => Promise<T>): Promise<T> {
  const answer = known.get(key) ?? lookUp();
  known.set(key, answer);
  answer.catch(() => known.delete(key));
  return answer;
}
