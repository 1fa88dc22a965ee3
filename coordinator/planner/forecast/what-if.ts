import { PENDING_TAINT, UNPROVEN_TAINTS } from "../../../shared/api/names.ts";
import type { Taint } from "../../../shared/kube/objects.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { isDetached, isLive, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { RunningTurn } from "../../../shared/model/disruption/running-turn.ts";
import { withoutTurn } from "../../../shared/model/placement/host.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

const PENDING: Taint = { key: PENDING_TAINT, effect: "PreferNoSchedule" };
const WELL = { ready: true, phase: "Running", unreadySince: undefined, graceEndsAt: undefined } as const;

/** Changes a snapshot's indexes, and puts all back. A copy of them would cost as much as the rest of a forecast. */
export class WhatIf {
  readonly nodes: Map<string, NodeInfo>;
  readonly #start: Snapshot;
  readonly #undos: (() => void)[] = [];

  constructor(start: Snapshot) {
    this.#start = start;
    this.nodes = new Map(start.nodes);
  }

  undo(): void {
    for (const undo of this.#undos.splice(0).reverse()) undo();
  }

  setPod(next: PodInfo | undefined, previous: PodInfo | undefined): void {
    const { setPod } = this.#start.cluster;
    setPod(next, previous);
    this.#undos.push(() => setPod(previous, next));
  }

  /** The scheduler prefers nodes that have had their turns. */
  taint(node: NodeInfo): void {
    this.#setNode({ ...node, taints: [...node.taints, PENDING] });
  }

  /** Gives the node as it is after its turn. Someone else's cordon stays. */
  bringBack(name: string): NodeInfo {
    const node = this.nodes.get(name) as NodeInfo;
    const taints = withoutTurn(node.taints).filter(({ key }) => key !== PENDING.key && !UNPROVEN_TAINTS.includes(key));
    return this.#setNode({ ...node, taints, ready: true, cordoned: node.cordoned && !node.marked, marked: false });
  }

  /** What a real turn has taken down comes back, and reopens its PDBs. */
  settle({ node, drained }: RunningTurn, pdbs: readonly string[]): void {
    const { cluster } = this.#start;
    for (const pod of cluster.on(node).pods) if (!pod.ready && isLive(pod)) this.setPod({ ...pod, ...WELL }, pod);
    for (const [key, { pods, readyBefore }] of drained) {
      const workload = cluster.workloads.get(key);
      if (workload) this.#restore(workload, [...pods.keys()], readyBefore, node);
    }
    for (const coverage of pdbs.flatMap((key) => cluster.coverages.get(key) ?? [])) {
      const { pdb } = coverage;
      const healthy = [...coverage.pods].filter(({ ready }) => ready).length;
      coverage.pdb = { ...pdb, healthy, allowed: Math.max(pdb.allowed, healthy - pdb.desiredHealthy) };
      this.#undos.push(() => Object.assign(coverage, { pdb }));
    }
  }

  #restore({ pods, info }: Workload, names: readonly string[], readyBefore: number, node: string): void {
    const [like] = [...pods].filter((pod) => !isDetached(pod));
    if (!like) return;
    for (const pod of [...pods])
      if (!isLive(pod) || (isDetached(pod) && pod.node === node)) this.setPod(undefined, pod);
    const named = (name: string): PodInfo | undefined => [...pods].find((pod) => pod.name === name);
    for (const name of names) {
      if ([...pods].filter(({ ready }) => ready).length >= readyBefore) return;
      const present = named(name) ?? (info?.members ? undefined : [...pods].find(({ ready }) => !ready));
      const back = present ?? { ...like, name, uid: `${name} again`, node };
      this.setPod({ ...back, ...WELL, node: back.node || node }, present);
    }
  }

  #setNode(next: NodeInfo): NodeInfo {
    const { placement, cluster } = this.#start;
    const previous = this.nodes.get(next.name);
    this.nodes.set(next.name, next);
    // Whoever asks may have read no pods, or no Nodes.
    if (cluster.workloads.size === 0 || !placement.host(next.name)) return next;
    placement.setNode(next, previous);
    this.#undos.push(() => placement.setNode(previous, next));
    return next;
  }
}
