import type { Workload } from "../../shared/api/soak-record.ts";
import type { Scope } from "../../shared/kube/api.ts";
import { Cache } from "../../shared/kube/cache.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { POD_PAGE_SIZE, Pods } from "../../shared/kube/resources.ts";
import { ensure, groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import { type PodHealth, podHealthOf } from "../facts/pod-health.ts";
import type { WatchContext } from "./context.ts";
import type { Owners } from "./owners.ts";

type Selected = Pick<Workload, "namespace" | "selector">;
type Known = Omit<Workload, "ready">;

/** As few lists as cover the workloads' pods, without taking in the whole of a large namespace. */
export function scopesOf(workloads: readonly Selected[]): Scope[] {
  return [...groupBy(workloads, ({ namespace }) => namespace)].flatMap(([namespace, group]): Scope[] => {
    const selectors = [...new Set(group.map(({ selector }) => selector))];
    if (selectors.some((selector) => !selector)) return [{ namespace }];
    const equalities = selectors.map(
      (selector = "") =>
        new Map([...selector.matchAll(/(?:^|,)([^,=!() ]+)=([^,=]+)/g)].map(([, key, value]) => [key, value])),
    );
    const shared = [...(equalities[0]?.keys() ?? [])].find((key) => equalities.every((each) => each.has(key)));
    if (selectors.length === 1 || !shared) return selectors.map((labelSelector) => ({ namespace, labelSelector }));
    return [{ namespace, labelSelector: `${shared} in (${[...new Set(equalities.map((each) => each.get(shared)))]})` }];
  });
}

export function podCacheOf<V>(
  context: WatchContext,
  scope: Scope,
  project: (pod: Pod) => V | undefined,
): Cache<Pod, V> {
  return new Cache(context, {
    resource: Pods,
    scope: { ...scope, pageSize: POD_PAGE_SIZE },
    project,
    wake: context.wake,
  });
}

/** The pods of some workloads, wherever in the cluster they are. */
export class WorkloadPods {
  readonly #context: WatchContext;
  readonly #owners: Owners;
  readonly #workloads: readonly Known[];
  readonly #caches: Cache<Pod, PodHealth>[];

  constructor(context: WatchContext, owners: Owners, workloads: readonly Known[]) {
    this.#workloads = workloads;
    this.#context = context;
    this.#owners = owners;
    this.#caches = scopesOf(workloads).map((scope) => podCacheOf(context, scope, podHealthOf));
  }

  get problem(): string | undefined {
    return this.#caches.find((cache) => cache.problem)?.problem;
  }

  async refresh(): Promise<this> {
    await inParallel(this.#caches, (cache) => cache.refresh());
    return this;
  }

  async follow(): Promise<this> {
    await this.refresh();
    for (const cache of this.#caches) cache.follow(this.#context.signal);
    return this;
  }

  /** By the UID of the workload that each belongs to. Deleting an owner and adopting its pods anew changes nothing. */
  async grouped(): Promise<Map<string, PodHealth[]>> {
    const pods = new Map(this.#caches.flatMap(({ items }) => [...items]));
    const byOwner = groupBy(pods.values(), ({ owner }) => owner?.uid);
    const groups = new Map<string, PodHealth[]>();
    await inParallel(byOwner.values(), async (siblings) => {
      const [{ namespace, owner }] = siblings as [PodHealth];
      const root = owner && (await this.#owners.rootOf(namespace, owner));
      for (const pod of siblings) {
        const workload = this.#workloads.find(
          ({ namespace, kind, name, pods }) =>
            namespace === pod.namespace && ((kind === root?.kind && name === root.name) || pods.includes(pod.name)),
        );
        if (workload) ensure(groups, workload.uid, () => []).push(pod);
      }
    });
    return groups;
  }
}
