import type { LabelSelector } from "../../kube/objects.ts";
import { ensure } from "../../maps.ts";
import type { PodInfo } from "../cluster/pod.ts";
import type { PodTerm } from "../cluster/shape.ts";

/** A label that must be there, with one of these values. */
export type RequiredLabel = [key: string, values: string[]];

const ANY = "";

/** Things that belong to a term, found by the pods that the term may select. */
export class TermMap<T> {
  /** By namespace, and then by the value of one label that the selector requires. */
  readonly #items = new Map<string, Map<string, Set<T>>>();

  change(term: PodTerm, item: T, action: "add" | "delete"): void {
    for (const namespace of term.namespaceSelector ? [ANY] : term.namespaces) {
      const byValue = ensure(this.#items, namespace, () => new Map<string, Set<T>>());
      for (const value of requirementsOf(term.selector)[0]?.[1] ?? [ANY]) file(byValue, value, item, action);
      if (byValue.size === 0) this.#items.delete(namespace);
    }
  }

  /** Adds to `found` at least those whose term selects the pod. */
  collect({ namespace, labels }: PodInfo, found: Set<T>): Set<T> {
    for (const byValue of [this.#items.get(namespace), this.#items.get(ANY)]) {
      if (!byValue) continue;
      for (const value of [ANY, ...Object.values(labels)]) for (const item of byValue.get(value) ?? []) found.add(item);
    }
    return found;
  }
}

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): RequiredLabel[] {
  const required = Object.entries(matchLabels).map<RequiredLabel>(([key, value]) => [key, [value]]);
  for (const { key, operator, values } of matchExpressions)
    if (operator === "In") required.push([key, [...new Set(values)]]);
  return required;
}

/** Keeps no empty set. */
export function file<K, T>(sets: Map<K, Set<T>>, key: K, item: T, action: "add" | "delete"): void {
  const set = ensure(sets, key, () => new Set<T>());
  set[action](item);
  if (set.size === 0) sets.delete(key);
}
