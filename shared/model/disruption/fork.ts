import { PENDING_TAINT, UNPROVEN_TAINTS } from "../../api/names.ts";
import { keyOf, type Taint } from "../../kube/objects.ts";
import { ensure } from "../../maps.ts";
import type { Cluster, Workload } from "../cluster/cluster.ts";
import type { NodeInfo } from "../cluster/node.ts";
import { isDetached, isLive, type PodInfo } from "../cluster/pod.ts";
import { withoutTurn } from "../placement/host.ts";
import type { PlacementIndex } from "../placement/placement-index.ts";
import { Ledger, type TurnWatcher } from "./ledger.ts";
import type { RunningTurn } from "./running-turn.ts";
import { Scene } from "./scene.ts";

const PENDING: Taint = { key: PENDING_TAINT, effect: "PreferNoSchedule" };
const WELL = { ready: true, phase: "Running", unreadySince: undefined, graceEndsAt: undefined } as const;

/**
 * The ledger played forward: the pods of the nodes that it takes really move, and `release` ends a turn in health.
 * It changes the indexes, and `close` puts all back. A copy of them would cost as much as the rest of a forecast.
 */
export class Fork {
  readonly nodes: Map<string, NodeInfo>;
  readonly #cluster: Cluster;
  readonly #placement: PlacementIndex;
  readonly #undos: (() => void)[] = [];
  #turns: RunningTurn[] = [];

  constructor(cluster: Cluster, placement: PlacementIndex, nodes: ReadonlyMap<string, NodeInfo>) {
    this.#cluster = cluster;
    this.#placement = placement;
    this.nodes = new Map(nodes);
  }

  close(): void {
    for (const undo of this.#undos.splice(0).reverse()) undo();
  }

  /** With the turns that have not been released. It is good until the next change. */
  ledger(isDown: (node: string) => boolean, now: number, onTurn?: TurnWatcher): Ledger {
    return new Ledger(new Scene(this.#cluster, this.#turns, isDown, now), this.#placement, onTurn);
  }

  /** Takes over a turn that is really running. Unless it is stuck, its drain is taken to be done. */
  adopt(turn: RunningTurn, pdbs: readonly string[]): void {
    if (!turn.isStuck) this.#settle(turn, pdbs);
    this.#turns.push({ ...turn, stage: !turn.isStuck && turn.stage === "Leaving" ? "Away" : turn.stage });
  }

  /** Drains the nodes that the ledger has taken: their pods land where `fits` put them. */
  carryOut(ledger: Ledger, taken: readonly Pick<RunningTurn, "node" | "isStuck" | "terms">[]): void {
    const cluster = this.#cluster;
    // All before any pod moves.
    const drains = taken.map((turn) => [turn, cluster.on(turn.node).pods, ledger.landingsOf(turn.node)] as const);
    for (const [{ node, isStuck, terms }, before, landed] of drains) {
      const drained = new Map<string, { pods: Map<string, string>; readyBefore: number }>();
      const targets: { name: string; uid: string }[] = [];
      for (const pod of landed) {
        const old = before.find(({ uid }) => uid === pod.uid) as PodInfo;
        this.#setPod({ ...pod, uid: `${pod.uid}+` }, old);
        // Other pods count again as soon as they are Ready.
        const { key, info } = cluster.workloadOf(pod) ?? {};
        if (!key || !info?.members) continue;
        ensure(drained, key, () => ({ pods: new Map(), readyBefore: 0 })).pods.set(old.name, old.uid);
        targets.push({ name: keyOf(old), uid: old.uid });
      }
      this.#turns.push({
        node,
        stage: "Away",
        isStuck,
        startedAt: ledger.scene.now,
        backSince: 0,
        terms,
        targets,
        drained,
      });
    }
  }

  /** Gives the node as it is after its turn. Someone else's cordon stays. */
  release(name: string): NodeInfo {
    this.#turns = this.#turns.filter(({ node }) => node !== name);
    const node = this.nodes.get(name) as NodeInfo;
    const taints = withoutTurn(node.taints).filter(({ key }) => key !== PENDING.key && !UNPROVEN_TAINTS.includes(key));
    return this.#setNode({ ...node, taints, ready: true, cordoned: node.cordoned && !node.marked, marked: false });
  }

  /** The scheduler prefers nodes that have had their turns. */
  taint(node: NodeInfo): void {
    this.#setNode({ ...node, taints: [...node.taints, PENDING] });
  }

  finish(pod: PodInfo): void {
    this.#setPod(undefined, pod);
  }

  /** What a real turn has taken down comes back, and reopens its PDBs. */
  #settle({ node, drained }: RunningTurn, pdbs: readonly string[]): void {
    const cluster = this.#cluster;
    for (const pod of cluster.on(node).pods) if (!pod.ready && isLive(pod)) this.#setPod({ ...pod, ...WELL }, pod);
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
      if (!isLive(pod) || (isDetached(pod) && pod.node === node)) this.#setPod(undefined, pod);
    const named = (name: string): PodInfo | undefined => [...pods].find((pod) => pod.name === name);
    for (const name of names) {
      if ([...pods].filter(({ ready }) => ready).length >= readyBefore) return;
      const present = named(name) ?? (info?.members ? undefined : [...pods].find(({ ready }) => !ready));
      const back = present ?? { ...like, name, uid: `${name} again`, node };
      this.#setPod({ ...back, ...WELL, node: back.node || node }, present);
    }
  }

  #setPod(next: PodInfo | undefined, previous: PodInfo | undefined): void {
    const { setPod } = this.#cluster;
    setPod(next, previous);
    this.#undos.push(() => setPod(previous, next));
  }

  #setNode(next: NodeInfo): NodeInfo {
    const [placement, previous] = [this.#placement, this.nodes.get(next.name)];
    this.nodes.set(next.name, next);
    // Whoever asks may have read no pods, or no Nodes.
    if (this.#cluster.workloads.size === 0 || !placement.host(next.name)) return next;
    placement.setNode(next, previous);
    this.#undos.push(() => placement.setNode(previous, next));
    return next;
  }
}
