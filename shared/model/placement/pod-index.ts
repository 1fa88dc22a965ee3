import { ensure } from "../../maps.ts";
import type { PodInfo } from "../cluster/pod.ts";
import type { PodTerm } from "../cluster/shape.ts";
import { file, type RequiredLabel, TermMap } from "./term-map.ts";

interface Tenant {
  pods: Set<PodInfo>;
  /** By a label's key and then its value. A key is indexed only once a selector has asked for it, which few are. */
  byLabel: Map<string, Map<string, Set<PodInfo>>>;
}

/** No label has this key. Under it, pods are found by their claims. */
export const CLAIM_KEY = " claim";

/** Finds the few pods that a rule may be about. */
export class PodIndex {
  /** The pods that are on no node. */
  readonly waiting = new Set<PodInfo>();
  /** The waiting pods for which the scheduler is making room. */
  readonly nominated = new Set<PodInfo>();
  /** The waiting pods that a gate holds, by their controller's UID. */
  readonly gated = new Map<string, Set<PodInfo>>();
  /** The bound pods that have anti-affinity, by each of its terms. */
  readonly repellers = new Map<PodTerm, Set<PodInfo>>();
  readonly repellingTerms = new TermMap<PodTerm>();
  /** The bound pods, by namespace. */
  readonly #tenants = new Map<string, Tenant>();

  change(pod: PodInfo, action: "add" | "delete"): void {
    if (!pod.node) {
      this.waiting[action](pod);
      if (pod.shape.nominatedNode) this.nominated[action](pod);
      if (pod.shape.gate && pod.owner) file(this.gated, pod.owner.uid, pod, action);
      return;
    }
    const tenant = ensure(this.#tenants, pod.namespace, () => ({ pods: new Set<PodInfo>(), byLabel: new Map() }));
    tenant.pods[action](pod);
    for (const [key, byValue] of tenant.byLabel)
      for (const value of valuesOf(pod, key)) file(byValue, value, pod, action);
    if (tenant.pods.size === 0) this.#tenants.delete(pod.namespace);
    for (const term of pod.shape.antiAffinity ?? []) {
      const wasKnown = this.repellers.has(term);
      file(this.repellers, term, pod, action);
      if (wasKnown !== this.repellers.has(term)) this.repellingTerms.change(term, term, action);
    }
  }

  has(pod: PodInfo): boolean {
    return (pod.node ? this.#tenants.get(pod.namespace)?.pods : this.waiting)?.has(pod) ?? false;
  }

  namespaces(): Iterable<string> {
    return this.#tenants.keys();
  }

  /** Sets that hold, among others, each of the namespace's bound pods that has all these labels. */
  candidates(namespace: string, requirements: readonly RequiredLabel[]): ReadonlySet<PodInfo>[] {
    const tenant = this.#tenants.get(namespace);
    if (!tenant) return [];
    const sizeOf = (sets: Set<PodInfo>[]): number => sets.reduce((sum, { size }) => sum + size, 0);
    let fewest = [tenant.pods];
    for (const [key, values] of requirements) {
      const byValue = ensure(tenant.byLabel, key, () => byValueOf(tenant.pods, key));
      const sets = values.map((value) => byValue.get(value)).filter((set) => set !== undefined);
      if (sizeOf(sets) < sizeOf(fewest)) fewest = sets;
    }
    return fewest;
  }
}

function byValueOf(pods: Iterable<PodInfo>, key: string): Map<string, Set<PodInfo>> {
  const byValue = new Map<string, Set<PodInfo>>();
  for (const pod of pods) for (const value of valuesOf(pod, key)) file(byValue, value, pod, "add");
  return byValue;
}

function valuesOf({ labels, shape }: PodInfo, key: string): string[] {
  if (key === CLAIM_KEY) return shape.claims ?? [];
  const value = labels[key];
  return value === undefined ? [] : [value];
}
