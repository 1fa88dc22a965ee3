import type { Scope } from "../../shared/kube/api.ts";
import { Cache } from "../../shared/kube/cache.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import type { Resource } from "../../shared/kube/resources.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import { childOf } from "../../shared/time/alarm.ts";
import type { WatchContext } from "./context.ts";

export interface Selected {
  namespace: string;
  /** Without one, it is the whole namespace. */
  selector?: string;
}

/** As few lists as cover the selectors, without taking in the whole of a large namespace. */
export function scopesOf(selected: Iterable<Selected>): Scope[] {
  return [...groupBy(selected, ({ namespace }) => namespace)].flatMap(([namespace, group]): Scope[] => {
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

interface Part<T extends KubeObject, V> {
  namespace?: string;
  cache: Cache<T, V>;
  watch?: AbortController;
}

/** One resource in some namespaces, each of which is listed when it is asked for. */
export class ScopedCaches<T extends KubeObject, V> {
  readonly #context: WatchContext;
  readonly #resource: Resource<T>;
  readonly #project: (object: T) => V | undefined;
  readonly #parts = new Map<string, Part<T, V>>();

  constructor(context: WatchContext, resource: Resource<T>, project: (object: T) => V | undefined) {
    this.#context = context;
    this.#resource = resource;
    this.#project = project;
  }

  get values(): V[] {
    return [...new Map([...this.#parts.values()].flatMap(({ cache }) => [...cache.items])).values()];
  }

  get problem(): string | undefined {
    return [...this.#parts.values()].find(({ watch, cache }) => watch && cache.problem)?.cache.problem;
  }

  /** These scopes replace any others of their namespaces. */
  async refresh(scopes: readonly Scope[], follows: boolean): Promise<void> {
    const { signal, wake } = this.#context;
    const wanted = new Map(scopes.map((scope) => [JSON.stringify(scope), scope]));
    await inParallel(wanted, async ([id, scope]) => {
      const options = { resource: this.#resource, scope, project: this.#project, wake };
      const part = this.#parts.get(id) ?? { namespace: scope.namespace, cache: new Cache(this.#context, options) };
      await part.cache.refresh();
      this.#parts.set(id, part);
      if (!follows || part.watch) return;
      part.watch = childOf(signal);
      part.cache.follow(part.watch.signal);
    });
    for (const [id, { namespace, watch }] of this.#parts) {
      if (wanted.has(id) || !scopes.some((scope) => scope.namespace === namespace)) continue;
      watch?.abort();
      this.#parts.delete(id);
    }
  }
}
