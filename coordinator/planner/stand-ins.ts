import { messageOf } from "../../shared/errors.ts";
import type { CacheOptions } from "../../shared/kube/cache.ts";
import { type KubeObject, keyOf, type Metadata } from "../../shared/kube/objects.ts";
import { plainText } from "../../shared/text.ts";

/** An object that a bug keeps Rota from reading. It concerns one node, or else those with pods in its namespace. */
export interface Unreadable {
  subject: string;
  problem: string;
  node?: string;
  namespace?: string;
}

type Options<T extends KubeObject, V> = Omit<CacheOptions<T, V>, "wake">;

/** All that no one can have written badly. */
export function identityOf({ metadata }: KubeObject): Metadata {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, creationTimestamp };
}

/** Keeps a blank in place of each such object, so that its cache stays in sync for all that it does not touch (G10). */
export class StandIns {
  readonly #bySubject = new Map<string, Unreadable>();

  list(): Unreadable[] {
    return [...this.#bySubject.values()];
  }

  for<T extends KubeObject, V extends object>(
    options: Options<T, V>,
    blankOf: (object: T) => T,
    scopeOf: (object: T) => Pick<Unreadable, "node" | "namespace">,
  ): Options<T, V & { unreadable?: Unreadable }> {
    return {
      ...options,
      unreadable: (object, error) => {
        const subject = `${options.resource.kind.toLowerCase()}/${keyOf(object.metadata)}`;
        const blank = options.project(blankOf(object));
        return blank && { ...blank, unreadable: { subject, problem: plainText(messageOf(error)), ...scopeOf(object) } };
      },
      onChange: (next, previous) => {
        options.onChange?.(next, previous);
        if (previous?.unreadable) this.#bySubject.delete(previous.unreadable.subject);
        if (next?.unreadable) this.#bySubject.set(next.unreadable.subject, next.unreadable);
      },
    };
  }
}
