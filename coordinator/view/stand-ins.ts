import { messageOf } from "../../shared/errors.ts";
import type { CacheOptions } from "../../shared/kube/cache.ts";
import { type KubeObject, keyOf, type Metadata } from "../../shared/kube/objects.ts";
import { plainText } from "../../shared/text.ts";
import type { Unreadable } from "../planner/fleet/snapshot.ts";

type Options<T extends KubeObject, V> = Omit<CacheOptions<T, V>, "wake">;

/** All that no one can have written badly. */
export function bareMetadataOf({ metadata }: KubeObject): Metadata {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, creationTimestamp };
}

/** Keeps a blank in place of each unreadable object, so that its cache stays in sync for all the others (G10). */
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
