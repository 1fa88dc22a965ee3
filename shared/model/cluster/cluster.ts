import { isDeepStrictEqual } from "node:util";
import { COORDINATOR_LABELS } from "../../api/names.ts";
import type { Labels } from "../../kube/objects.ts";
import { matches } from "../../kube/selectors.ts";
import { ensure } from "../../maps.ts";
import type { NamespaceInfo } from "../../rules/workload-rules.ts";
import type { JobInfo } from "./job.ts";
import type { PdbInfo } from "./pdb.ts";
import { isHealthy, isResident, isTerminating, type PodInfo } from "./pod.ts";
import { isRivalOperator, rivalAgentOf } from "./rivals.ts";
import type { ClaimInfo } from "./storage.ts";
import type { WorkloadInfo, WorkloadRef } from "./workload.ts";
import { isStandby, isWantedBy, workloadKeyOf, workloadRefOf } from "./workload.ts";

/** A PDB and the unfinished pods that its owner's selector matches. */
export interface Coverage {
  /** Unlike any workload's. */
  key: string;
  pdb: PdbInfo;
  pods: Set<PodInfo>;
  /** How many pods their controllers want, where that has been looked up since the pods last changed in number. */
  wantedPods?: number;
  /** By their controllers' UIDs, the template's labels, or `null` if it has gone. Only while the PDB is in a drain's way. */
  templates?: ReadonlyMap<string, Labels | null>;
}

/** A workload and its pods. Either may arrive first. */
export interface Workload {
  key: string;
  ref: WorkloadRef;
  /** Unset until it has been read. */
  info?: WorkloadInfo;
  /** No watch delivers it, so `info` is looked up. */
  isLookedUp: boolean;
  /** Why the last lookup failed. `info` is then what was read before, or only assumed. */
  problem?: string;
  pods: Set<PodInfo>;
}

/** Pods that have one floor between them. */
export type PodGroup = Workload | Coverage;

/** A node's pods, summed up so that a pass over a quiet node looks at none of them. */
export interface NodeLoad {
  pods: PodInfo[];
  /** How many of them a drain may evict, apart from Rota's own. */
  appPods: number;
  /** The PDBs over pods that a drain may evict. */
  coverages: Coverage[];
  /** Some pod, or its namespace, has an annotation for Rota, or some pod runs to completion. */
  hasRules: boolean;
  hasUnmanaged: boolean;
  hasEmptyDir: boolean;
  hasOverlap: boolean;
  rival?: PodInfo;
}

/** Another index that is told of the same changes. */
type Mirror = Pick<Cluster, "setPod" | "setPdb" | "setNamespace" | "setClaim">;

interface Tenant {
  pods: Set<PodInfo>;
  /** By the value of one label that the selector requires, or by "" if it requires none. */
  coverages: Map<string, Set<Coverage>>;
}

/** Pods, PDBs and namespaces, indexed as they change. Add the PDBs first: each new one is tried on its whole namespace. */
export class Cluster {
  readonly namespaces = new Map<string, NamespaceInfo>();
  readonly coverages = new Map<string, Coverage>();
  /** By key. */
  readonly workloads = new Map<string, Workload>();
  /** By UID, the Jobs that an eviction can harm. */
  readonly jobs = new Map<string, JobInfo>();
  /** As "namespace/name", the few claims that two nodes can mount. */
  readonly #shareableClaims = new Set<string>();
  /** The pods that carry a surge's record. */
  readonly detached = new Set<PodInfo>();
  readonly placeholders = new Set<PodInfo>();
  readonly #troubled = new Set<Workload>();
  readonly #changed = new Set<Workload>();
  readonly rivalOperators = new Set<PodInfo>();
  readonly #tenants = new Map<string, Tenant>();
  readonly #podsByNode = new Map<string, Set<PodInfo>>();
  readonly #loads = new Map<string, NodeLoad>();
  /** Only for the few pods that are asked about, and until a selector changes. */
  #over = new WeakMap<PodInfo, readonly Coverage[]>();

  readonly #mirror?: Mirror;

  constructor(mirror?: Mirror) {
    this.#mirror = mirror;
  }

  readonly setPod = (next: PodInfo | undefined, previous?: PodInfo): void => {
    this.#mirror?.setPod(next, previous);
    if (previous) this.#index(previous, "delete");
    if (next) this.#index(next, "add");
  };

  readonly setPdb = (next: PdbInfo | undefined, previous?: PdbInfo): void => {
    this.#mirror?.setPdb(next, previous);
    const existing = previous && this.coverages.get(previous.key);
    if (existing && next && isDeepStrictEqual(next.ownSelector, previous.ownSelector)) {
      if (next.expected !== previous.expected || next.uid !== previous.uid) existing.wantedPods = undefined;
      existing.pdb = next;
      return;
    }
    this.#over = new WeakMap();
    if (existing) this.#uncover(existing);
    if (next) this.#cover(next);
  };

  readonly setNamespace = (next: NamespaceInfo | undefined, previous?: NamespaceInfo): void => {
    this.#mirror?.setNamespace(next, previous);
    if (previous) this.namespaces.delete(previous.name);
    if (next) this.namespaces.set(next.name, next);
    if (next?.window !== previous?.window) this.#loads.clear();
  };

  /** For what a watch delivers. */
  readonly setWorkload = (next: WorkloadInfo | undefined, previous?: WorkloadInfo): void => {
    if (previous) this.#edit(previous, (workload) => Object.assign(workload, { info: undefined, isLookedUp: true }));
    if (next)
      this.#edit(next, (workload) => Object.assign(workload, { info: next, isLookedUp: false, problem: undefined }));
  };

  readonly setJob = (next: JobInfo | undefined, previous?: JobInfo): void => {
    if (previous) this.jobs.delete(previous.uid);
    if (next) this.jobs.set(next.uid, next);
  };

  readonly setClaim = (next: ClaimInfo | undefined, previous?: ClaimInfo): void => {
    this.#mirror?.setClaim(next, previous);
    if (previous) this.#shareableClaims.delete(previous.key);
    if (next?.shareable) this.#shareableClaims.add(next.key);
  };

  /** A watch that has delivered the workload meanwhile knows better. */
  setLookedUp(workload: Workload, info: WorkloadInfo | undefined, problem?: string): void {
    if (!workload.isLookedUp) return;
    workload.info = info;
    workload.problem = problem;
    this.#changed.add(workload);
  }

  /** As "namespace/name", the pod's claims that only one node can mount, as far as is known. */
  exclusiveClaimsOf({ namespace, shape }: PodInfo): string[] {
    return [...new Set(shape.claims)]
      .map((claim) => `${namespace}/${claim}`)
      .filter((key) => !this.#shareableClaims.has(key));
  }

  groupOf(key: string): PodGroup | undefined {
    return this.workloads.get(key) ?? this.coverages.get(key.replace(/^PDB /, ""));
  }

  workloadOf({ workload }: PodInfo): Workload | undefined {
    return workload === undefined ? undefined : this.workloads.get(workload);
  }

  /** The workloads that are unread, are refused new pods or lack a Ready one. A pass explains no others. */
  troubled(): ReadonlySet<Workload> {
    for (const workload of this.#changed) {
      const { info, problem, pods } = workload;
      const isWanted = (pod: PodInfo): boolean => !info || (isWantedBy(info, pod) && !isStandby(info, pod));
      const ready = [...pods].filter((pod) => isHealthy(pod) && isWanted(pod)).length;
      const isTroubled =
        pods.size > 0 && (!info || !!problem || info.refusal !== undefined || ready < (info.replicas ?? 0));
      this.#troubled[isTroubled ? "add" : "delete"](workload);
      // Not as soon as its last pod is taken out: an update puts that pod back, and what was looked up would be lost.
      if (pods.size === 0 && workload.isLookedUp && this.workloads.get(workload.key) === workload)
        this.workloads.delete(workload.key);
    }
    this.#changed.clear();
    return this.#troubled;
  }

  nodeNames(): Iterable<string> {
    return this.#podsByNode.keys();
  }

  on(node: string): NodeLoad {
    // Not by `ensure`, here and below: making its closure would cost more than the lookup.
    let load = this.#loads.get(node);
    if (!load) {
      load = this.#sumUp([...(this.#podsByNode.get(node) ?? [])]);
      this.#loads.set(node, load);
    }
    return load;
  }

  /** The PDBs whose owners mean them to cover the pod. */
  over(pod: PodInfo): readonly Coverage[] {
    let coverages = this.#over.get(pod);
    if (!coverages) {
      coverages = this.#match(pod);
      this.#over.set(pod, coverages);
    }
    return coverages;
  }

  #match(pod: PodInfo): Coverage[] {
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
    const movable = pods.filter((pod) => !isResident(pod) && pod.shape.spareFor === undefined);
    const covering = movable.map((pod) => this.#match(pod));
    return {
      pods: pods.sort(byName),
      appPods: movable.filter(({ labels }) => !matches({ matchLabels: COORDINATOR_LABELS }, labels)).length,
      coverages: [...new Set(covering.flat())],
      hasRules: pods.some((pod) => pod.rules || pod.job || this.namespaces.get(pod.namespace)?.window !== undefined),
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
    tenant.pods[action](pod);
    for (const { pods } of this.#match(pod)) pods[action](pod);
    if (tenant.pods.size === 0 && tenant.coverages.size === 0) this.#tenants.delete(pod.namespace);
    if (pod.workload) {
      const workload = this.workloads.get(pod.workload) ?? this.#workload(workloadRefOf(pod));
      workload.pods[action](pod);
      this.#changed.add(workload);
      // An equal string, but now one for all its pods. That saves memory, and comparing letters at every lookup.
      pod.workload = workload.key;
    }
    if (pod.detachment) this.detached[action](pod);
    if (pod.shape.spareFor !== undefined) this.placeholders[action](pod);
    // A pod that cannot be scheduled is on no node, but it can keep a PDB closed for good.
    if (!pod.node) return;
    const onNode = ensure(this.#podsByNode, pod.node, () => new Set<PodInfo>());
    onNode[action](pod);
    if (isRivalOperator(pod)) this.rivalOperators[action](pod);
    this.#loads.delete(pod.node);
    if (onNode.size === 0) this.#podsByNode.delete(pod.node);
  }

  #edit(ref: WorkloadRef, change: (workload: Workload) => unknown): void {
    const workload = this.#workload(ref);
    change(workload);
    this.#changed.add(workload);
  }

  #workload(ref: WorkloadRef): Workload {
    const { apiVersion, kind, namespace, name } = ref;
    const key = workloadKeyOf(ref);
    return ensure(this.workloads, key, () => ({
      key,
      ref: { apiVersion, kind, namespace, name },
      isLookedUp: true,
      pods: new Set<PodInfo>(),
    }));
  }

  #cover(pdb: PdbInfo): void {
    const tenant = this.#tenant(pdb.namespace);
    const coverage: Coverage = { key: `PDB ${pdb.key}`, pdb, pods: new Set() };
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
