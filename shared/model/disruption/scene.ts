import { keyOf } from "../../kube/objects.ts";
import { ensure } from "../../maps.ts";
import type { Cluster, PodGroup, Workload } from "../cluster/cluster.ts";
import { isHealthy, isLive, isResident, type PodInfo } from "../cluster/pod.ts";
import { isStandby, isWantedBy, type WorkloadInfo } from "../cluster/workload.ts";
import { availableAt, type Census, censusOf, type Surroundings } from "./census.ts";
import { floorOf, hasFloor } from "./floor.ts";
import type { RunningTurn } from "./running-turn.ts";

/** A node's Ready pods in one group, and the floor that they are held to. */
export interface Share {
  group: PodGroup;
  pods: PodInfo[];
  census: Census;
  floor: number;
  /** The pods above the floor that no other turn has a claim on. Negative below it. */
  spare: number;
  spareAtRest: number;
}

const NO_TURNS: readonly RunningTurn[] = [];

/** The cluster beside other nodes' turns, as both the planner and an agent count it. It never writes to the cluster. */
export class Scene implements Surroundings {
  readonly cluster: Cluster;
  readonly isDown: (node: string) => boolean;
  readonly turns = new Map<string, RunningTurn>();
  readonly now: number;
  readonly #drainers = new Map<string | undefined, RunningTurn[]>();
  /** By the pod's name without its namespace, which spares every member a key. */
  readonly #targets = new Map<string, { turn: RunningTurn; name: string; uid: string }[]>();
  readonly #censuses = new Map<PodGroup, Census>();

  constructor(cluster: Cluster, turns: Iterable<RunningTurn>, isDown: (node: string) => boolean, now: number) {
    this.cluster = cluster;
    this.isDown = isDown;
    this.now = now;
    for (const turn of turns) {
      // Racing coordinators may each have a slot for one node. The one that got further is the node's.
      if ((this.turns.get(turn.node)?.stage ?? "Leaving") === "Leaving") this.turns.set(turn.node, turn);
      for (const workload of turn.drained.keys()) ensure(this.#drainers, workload, () => []).push(turn);
      for (const { name, uid } of turn.targets)
        ensure(this.#targets, name.slice(name.indexOf("/") + 1), () => []).push({ turn, name, uid });
    }
  }

  begin(turn: RunningTurn): void {
    this.turns.set(turn.node, turn);
    this.#forget(this.podsOn(turn.node));
  }

  podsOn(node: string): readonly PodInfo[] {
    return this.cluster.on(node).pods;
  }

  drainersOf = (workload: string | undefined): readonly RunningTurn[] => this.#drainers.get(workload) ?? NO_TURNS;

  moversOf = (member: PodInfo): readonly RunningTurn[] =>
    this.#targets
      .get(member.name)
      ?.filter(({ name, uid }) => uid !== member.uid && name === keyOf(member))
      .map(({ turn }) => turn) ?? NO_TURNS;

  infoOf = (pod: PodInfo): WorkloadInfo | undefined => this.cluster.workloadOf(pod)?.info;

  censusOf(group: PodGroup): Census {
    return ensure(this.#censuses, group, () => censusOf(group, group.pods, this));
  }

  /**
   * With the rest of the workloads under a PDB, which must be Ready before a node may go below it. The PDB may select
   * only some of their pods, and with a whole-number `minAvailable` it expects only those that exist.
   */
  wholeCensusOf(group: PodGroup): Census {
    const own = this.censusOf(group);
    if (!("pdb" in group)) return own;
    const workloads = new Set([...group.pods].flatMap((pod) => (hasFloor(pod) && this.cluster.workloadOf(pod)) || []));
    const theirs = [...workloads].map((workload) => this.censusOf(workload));
    const missing = theirs.reduce((sum, each) => sum + each.missing, 0);
    const all = [own, ...theirs];
    return {
      ...own,
      wanted: own.wanted + Math.max(0, missing - own.missing),
      missing: Math.max(own.missing, missing),
      down: [...new Set(all.flatMap(({ down }) => down))],
      stuck: [...new Set(all.flatMap(({ stuck }) => stuck))],
      turns: new Set(all.flatMap(({ turns }) => [...turns])),
    };
  }

  /** Taking any other pod breaks no floor. */
  serves(pod: PodInfo): boolean {
    const info = this.infoOf(pod);
    return isHealthy(pod) && !isResident(pod) && !this.isDown(pod.node) && (!info || isWantedBy(info, pod));
  }

  /** For some pods of one node, each group that has a floor for them. */
  sharesOf(pods: readonly PodInfo[]): Share[] {
    const byGroup = new Map<PodGroup, PodInfo[]>();
    const uncovered = new Set<PodGroup | undefined>();
    for (const pod of pods) {
      if (!this.serves(pod)) continue;
      const coverages = this.cluster.over(pod);
      const workload = hasFloor(pod) && !isStandby(this.infoOf(pod), pod) ? this.cluster.workloadOf(pod) : undefined;
      if (coverages.length === 0) uncovered.add(workload);
      for (const group of workload ? [workload, ...coverages] : coverages) ensure(byGroup, group, () => []).push(pod);
    }
    const shares: Share[] = [];
    for (const [group, own] of byGroup) {
      const ownFloor = "pdb" in group ? undefined : group.info && floorOf(group.info, !uncovered.has(group));
      if (!("pdb" in group) && !ownFloor) continue;
      const census = this.censusOf(group);
      const isCounted = "pdb" in group && group.pdb.current && !group.pdb.uncountable;
      const floor = ownFloor ?? (isCounted ? group.pdb.desiredHealthy : census.wanted);
      // Pods that are not available yet can pay for their own eviction, but not for an available one's.
      const warming = own.every((pod) => census.warming.some(({ uid }) => uid === pod.uid)) ? own.length : 0;
      const [spare, spareAtRest] = [census.standing + warming - floor, census.atRest - floor];
      shares.push({ group, pods: own, census, floor, spare, spareAtRest });
    }
    return shares;
  }

  /** How many of the group's pods the turn has evicted that are not made up for yet. */
  owedBy(turn: RunningTurn, group: PodGroup): number {
    const keys = "pdb" in group ? new Set([...group.pods].map(({ workload }) => workload ?? "")) : [group.key];
    let owed = 0;
    for (const key of keys) {
      const workload = this.cluster.workloads.get(key);
      if (workload) owed += this.#owedTo(workload, turn);
    }
    return owed;
  }

  #owedTo(workload: Workload, turn: RunningTurn): number {
    const drained = turn.drained.get(workload.key);
    if (!drained) return 0;
    const { info } = workload;
    const named = [...workload.pods].filter((pod) => isLive(pod) && drained.pods.has(pod.name));
    const left = named.filter((pod) => drained.pods.get(pod.name) === pod.uid);
    const { wanted, available, warming } = this.censusOf(workload);
    const own = warming.filter(({ node }) => node === turn.node).length;
    const lacking = Math.min(wanted, drained.readyBefore) - available - own;
    // A member has a name, so no other that has recovered meanwhile can stand in for it.
    const isBack = (pod: PodInfo): boolean =>
      left.includes(pod) || (pod.node === turn.node ? pod.ready : availableAt(pod, info) <= this.now);
    const awaited = [...(info?.members ? drained.pods.keys() : [])].filter(
      (name) => info && isWantedBy(info, { name }) && !named.some((pod) => pod.name === name && isBack(pod)),
    );
    return Math.min(drained.pods.size - left.length, Math.max(lacking, awaited.length));
  }

  #forget(pods: readonly PodInfo[]): void {
    for (const pod of this.#censuses.size > 0 ? pods : []) {
      for (const group of [this.cluster.workloadOf(pod), ...this.cluster.over(pod)])
        if (group) this.#censuses.delete(group);
    }
  }
}
