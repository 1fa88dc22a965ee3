import type { Api, Discovered } from "../../shared/kube/api.ts";
import {
  type Condition,
  conditionOf,
  controllerOf,
  type KubeObject,
  type Labels,
  type OwnerReference,
  type PodSpec,
  type Scale,
} from "../../shared/kube/objects.ts";
import { DaemonSets, ReplicaSets, type Resource } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import type { Owner, OwnerNow } from "../facts/inquiries.ts";
import { digestOf } from "../facts/pod-health.ts";

/** What Deployments, ReplicaSets, StatefulSets and DaemonSets have between them. */
interface Controller extends KubeObject {
  spec?: { template?: { metadata?: { labels?: Labels }; spec?: PodSpec }; ordinals?: { start?: number } };
  status?: { conditions?: Condition[]; numberReady?: number };
}

/** Finds what a pod belongs to. Of any kind but the built-in ones, the agent may usually read only the `scale`. */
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

  async read({ apiVersion, kind, name, namespace }: Owner): Promise<OwnerNow> {
    const resource = await remembered(this.#kinds, `${apiVersion} ${kind}`, () => this.#api.discover(apiVersion, kind));
    if (!resource) return {};
    const key = { name, namespace: resource.namespaced ? namespace : undefined };
    // No drain touches a DaemonSet, so none waits for it. Without its facts the soak only excuses less.
    const unknownAt = kind === DaemonSets.kind ? [403, 500] : [403];
    const [scale, object] = await Promise.all([
      // A custom resource without `replicas` answers 500.
      resource.hasScale ? unless(this.#api.scale(resource, key).then(scaleFacts), 403, 500) : undefined,
      unless(this.#api.get(resource as Resource<Controller>, key).then(objectFacts), ...unknownAt),
    ]);
    return { ...scale, ...object };
  }
}

function scaleFacts(scale: Scale | undefined): OwnerNow {
  if (!scale) return { isGone: true };
  return { uid: scale.metadata.uid, desired: scale.spec?.replicas ?? 0, selector: scale.status?.selector };
}

function objectFacts(object: Controller | undefined): OwnerNow {
  if (!object || object.metadata.deletionTimestamp) return { isGone: true };
  const { metadata, spec, status } = object;
  const { nodeSelector, affinity, tolerations } = spec?.template?.spec ?? {};
  return {
    uid: metadata.uid,
    generation: metadata.generation,
    template: spec?.template && digestOf(spec.template),
    podLabels: spec?.template?.metadata?.labels,
    firstOrdinal: spec?.ordinals?.start,
    refusal: failedCreateOf(status)?.message,
    placement: { nodeSelector, affinity, tolerations },
    readyPods: status?.numberReady,
  };
}

/** Set while a Deployment or a ReplicaSet is refused new pods. */
export function failedCreateOf(status: Controller["status"]): Condition | undefined {
  const failure = conditionOf(status, "ReplicaFailure");
  return failure?.status === "True" && failure.reason === "FailedCreate" ? failure : undefined;
}

/** Shares one lookup among all who ask, and forgets one that fails. */
function remembered<T>(known: Map<string, Promise<T>>, key: string, lookUp: () => Promise<T>): Promise<T> {
  const answer = known.get(key) ?? lookUp();
  known.set(key, answer);
  answer.catch(() => known.delete(key));
  return answer;
}
