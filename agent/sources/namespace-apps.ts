import { Cache, named } from "../../shared/kube/cache.ts";
import { type Deployment, keyOf, type Pdb, type Pod, type StatefulSet } from "../../shared/kube/objects.ts";
import { Pdbs, type Resource } from "../../shared/kube/resources.ts";
import { selectorText } from "../../shared/kube/selectors.ts";
import { inParallel } from "../../shared/parallel.ts";
import { type Budget, budgetOf } from "../../shared/rules/apps.ts";
import { childOf } from "../../shared/time/alarm.ts";
import { type AppFacts, type AppPod, appPodOf } from "../facts/apps.ts";
import type { WatchContext } from "./context.ts";
import { podCacheOf, scopesOf } from "./workload-pods.ts";

export interface AppKind<T extends Deployment | StatefulSet, V> {
  resource: Resource<T>;
  project(owner: T): V;
}

/** Some owners of one kind in one namespace, with their pods and PDBs. That takes three lists, however many they are. */
export class NamespaceApps<T extends Deployment | StatefulSet, V> {
  readonly keys: ReadonlySet<string>;
  readonly #context: WatchContext;
  readonly #namespace: string;
  readonly #owners: Cache<T, { owner: V; selector: string }>;
  readonly #budgets: Cache<Pdb, Budget>;
  #pods = new Map<string, Cache<Pod, AppPod>>();
  #watches?: AbortController;

  constructor(context: WatchContext, kind: AppKind<T, V>, namespace: string, keys: readonly string[]) {
    const { wake } = context;
    const only = keys.length === 1 ? keys[0]?.slice(namespace.length + 1) : undefined;
    this.keys = new Set(keys);
    this.#context = context;
    this.#namespace = namespace;
    this.#budgets = new Cache(context, { resource: Pdbs, scope: { namespace }, project: budgetOf, wake });
    this.#owners = new Cache(context, {
      resource: kind.resource,
      scope: only ? named(only, namespace) : { namespace },
      project: (owner) =>
        this.keys.has(keyOf(owner.metadata))
          ? { owner: kind.project(owner), selector: selectorText(owner.spec.selector ?? {}) }
          : undefined,
      wake,
    });
  }

  get isBroken(): boolean {
    return this.#watches !== undefined && this.#caches.some(({ problem }) => problem);
  }

  facts(): Omit<AppFacts<V>, "turns"> {
    return {
      owners: new Map([...this.keys].map((key) => [key, this.#owners.items.get(key)?.owner ?? null])),
      pods: [...new Map([...this.#pods.values()].flatMap(({ items }) => [...items])).values()],
      budgets: [...this.#budgets.items.values()],
    };
  }

  async refresh(): Promise<void> {
    await Promise.all([this.#owners.refresh(), this.#budgets.refresh()]);
    const selected = [...this.#owners.items.values()].map(({ selector }) => ({ namespace: this.#namespace, selector }));
    // An owner that has been recreated may have another selector.
    const pods = new Map(
      scopesOf(selected).map((scope) => {
        const text = scope.labelSelector ?? "";
        const cache = this.#pods.get(text);
        return [text, cache ?? podCacheOf(this.#context, scope, appPodOf)];
      }),
    );
    await inParallel(pods.values(), (cache) => cache.refresh());
    for (const [text, cache] of pods) if (this.#watches && !this.#pods.has(text)) cache.follow(this.#watches.signal);
    this.#pods = pods;
  }

  /** Keeps up from the last `refresh` on. */
  follow(): void {
    if (this.#watches) return;
    this.#watches = childOf(this.#context.signal);
    for (const cache of this.#caches) cache.follow(this.#watches.signal);
  }

  stop(): void {
    this.#watches?.abort();
  }

  get #caches(): Pick<Cache<Pod>, "problem" | "follow">[] {
    return [this.#owners, this.#budgets, ...this.#pods.values()];
  }
}
