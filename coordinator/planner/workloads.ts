import { isDeepStrictEqual } from "node:util";
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import type { Labels } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { ensure } from "../../shared/maps.ts";
import { isResident, isTerminating, type PodInfo } from "../../shared/rules/pods.ts";
import type { NamespaceInfo } from "../../shared/rules/workload-rules.ts";
import { Apps, type Roster } from "./apps.ts";
import type { PdbInfo } from "./pdb/pdb-info.ts";
import { isRivalOperator, rivalAgentOf } from "./rivals.ts";

/** A PDB and the unfinished pods that its owner's selector matches. */
export interface Coverage {
  pdb: PdbInfo;
  pods: Set<PodInfo>;
  /** How many pods their controllers want, where that has been looked up since the pods last changed in number. */
  wantedPods?: number;
  /** By their controllers' UIDs, the template's labels, or `null` if it has gone. Only while the PDB is in a drain's way. */
  templates?: ReadonlyMap<string, Labels | null>;
}

/** A node's pods, summed up so that a pass over a quiet node looks at none of them. */
export interface NodeLoad {
  pods: PodInfo[];
  /** How many of them a drain may evict, apart from Rota's own. */
  appPods: number;
  /** The PDBs over pods that a drain may evict. */
  coverages: Coverage[];
  /** The StatefulSets that have a pod here. */
  rosters: Roster[];
  /** Some pod, or its namespace, has an annotation for Rota. */
  hasRules: boolean;
  hasUnmanaged: boolean;
  hasEmptyDir: boolean;
  hasOverlap: boolean;
  rival?: PodInfo;
}

interface Tenant {
  pods: Set<PodInfo>;
  /** By the value of one label that the selector requires, or by "" if it requires none. */
  coverages: Map<string, Set<Coverage>>;
}

/** Pods, PDBs and namespaces, indexed as they change. Add the PDBs first: each new one is tried on its whole namespace. */
export class Workloads {
  readonly namespaces = new Map<string, NamespaceInfo>();
  readonly coverages = new Map<string, Coverage>();
  readonly apps = new Apps();
  readonly rivalOperators = new Set<PodInfo>();
  readonly #tenants = new Map<string, Tenant>();
  readonly #podsByNode = new Map<string, Set<PodInfo>>();
  readonly #loads = new Map<string, NodeLoad>();

  readonly setPod = (next: PodInfo | undefined, previous?: PodInfo): void => {
    if (previous) this.#index(previous, "delete");
    if (next) this.#index(next, "add");
  };

  readonly setPdb = (next: PdbInfo | undefined, previous?: PdbInfo): void => {
    const existing = previous && this.coverages.get(previous.key);
    if (existing && next && isDeepStrictEqual(next.ownSelector, previous.ownSelector)) {
      if (next.expected !== previous.expected || next.uid !== previous.uid) existing.wantedPods = undefined;
      existing.pdb = next;
      return;
    }
    if (existing) this.#uncover(existing);
    if (next) this.#cover(next);
  };

  readonly setNamespace = (next: NamespaceInfo | undefined, previous?: NamespaceInfo): void => {
    if (previous) this.namespaces.delete(previous.name);
    if (next) this.namespaces.set(next.name, next);
    if (next?.window !== previous?.window) this.#loads.clear();
  };

  nodeNames(): Iterable<string> {
    return this.#podsByNode.keys();
  }

  on(node: string): NodeLoad {
    return ensure(this.#loads, node, () => this.#sumUp([...(this.#podsByNode.get(node) ?? [])]));
  }

  /** The PDBs whose owners mean them to cover the pod. */
  over(pod: PodInfo): Coverage[] {
    const index = this.#tenants.get(pod.namespace)?.coverages;
    if (!index?.size) return [];
    const found: Coverage[] = [];
    for (const value of ["", ...Object.values(pod.labels)]) {
      for (const coverage of index.get(value) ?? [])
        if (!found.includes(coverage) && matches(coverage.pdb.ownSelector, pod.labels)) found.push(coverage);
    }
    return found;
  }

  #sumUp(pods: PodInfo[]): NodeLoad {
    const movable = pods.filter((pod) => !isResident(pod));
    const covering = movable.map((pod) => this.over(pod));
    return {
      pods: pods.sort(byName),
      appPods: movable.filter(({ labels }) => !matches({ matchLabels: COORDINATOR_LABELS }, labels)).length,
      coverages: [...new Set(covering.flat())],
      rosters: this.apps.rostersOf(movable),
      hasRules: pods.some((pod) => pod.rules || this.namespaces.get(pod.namespace)?.window !== undefined),
      hasUnmanaged: movable.some(({ role }) => role === "Unmanaged"),
      hasEmptyDir: movable.some(({ emptyDir }) => emptyDir),
      hasOverlap: covering.some((coverages) => coverages.length > 1),
      rival: pods.find(rivalAgentOf),
    };
  }

  #index(pod: PodInfo, action: "add" | "delete"): void {
    // A terminating pod finishes before its volumes are unmounted, and may be stuck there.
    if (pod.phase === "Finished" && !isTerminating(pod)) return;
    const tenant = this.#tenant(pod.namespace);
    for (const set of [tenant.pods, ...this.over(pod).map(({ pods }) => pods)]) set[action](pod);
    if (tenant.pods.size === 0 && tenant.coverages.size === 0) this.#tenants.delete(pod.namespace);
    this.apps.indexPod(pod, action);
    // A pod that cannot be scheduled is on no node, but it can keep a PDB closed for good.
    if (!pod.node) return;
    const onNode = ensure(this.#podsByNode, pod.node, () => new Set<PodInfo>());
    onNode[action](pod);
    if (isRivalOperator(pod)) this.rivalOperators[action](pod);
    this.#loads.delete(pod.node);
    if (onNode.size === 0) this.#podsByNode.delete(pod.node);
  }

  #cover(pdb: PdbInfo): void {
    const tenant = this.#tenant(pdb.namespace);
    const coverage: Coverage = { pdb, pods: new Set() };
    for (const pod of tenant.pods) if (matches(pdb.ownSelector, pod.labels)) coverage.pods.add(pod);
    for (const { node } of coverage.pods) this.#loads.delete(node);
    ensure(tenant.coverages, indexKeyOf(pdb), () => new Set<Coverage>()).add(coverage);
    this.coverages.set(pdb.key, coverage);
  }

  #uncover(coverage: Coverage): void {
    const { coverages } = this.#tenant(coverage.pdb.namespace);
    const key = indexKeyOf(coverage.pdb);
    coverages.get(key)?.delete(coverage);
    if (coverages.get(key)?.size === 0) coverages.delete(key);
    for (const { node } of coverage.pods) this.#loads.delete(node);
    this.coverages.delete(coverage.pdb.key);
  }

  #tenant(namespace: string): Tenant {
    return ensure(this.#tenants, namespace, () => ({ pods: new Set(), coverages: new Map() }));
  }
}

/** Messages name the first pod at fault, and must not change with the order in which pods arrived. */
export function byName(a: PodInfo, b: PodInfo): number {
  return a.name < b.name ? -1 : 1;
}

function indexKeyOf({ ownSelector }: PdbInfo): string {
  return Object.values(ownSelector?.matchLabels ?? {}).at(-1) ?? "";
}
