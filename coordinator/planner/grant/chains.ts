import { ensure, groupBy } from "../../../shared/maps.ts";
import type { Cluster, NodeLoad, PodGroup } from "../../../shared/model/cluster/cluster.ts";
import { floorOf, hasFloor } from "../../../shared/model/disruption/floor.ts";
import { soloCauseOf } from "../../../shared/model/disruption/surge.ts";
import type { FleetNode, Pool } from "../fleet/fleet.ts";
import { limitOf } from "./budgets.ts";

/** Those that one node is on. */
export interface Chains {
  longest: number;
  /** Grows with their number, and much more with their length. A turn that shortens several is worth more. */
  weight: number;
}

/** A group's chain. Its fields are scratch: reaching them by reference spares a pass one lookup for each pod. */
interface Chain {
  group: PodGroup;
  /** The call that they are from. */
  counting?: object;
  holders: number;
  length: number;
}

const chainByGroup = new WeakMap<PodGroup, Chain>();
/** A node's load is replaced whenever one of its pods changes, so a pass over a quiet node looks at none of them. */
const chainsByLoad = new WeakMap<NodeLoad, Chain[]>();

/**
 * A chain is the turns that a floor, or the control plane, forces one after another.
 * A chain that is short beside the waves that the budget needs cannot delay the end, and is left out.
 */
export function chainsOf(candidates: readonly FleetNode[], cluster: Cluster, now: number): Map<FleetNode, Chains> {
  let [width, waves] = [0, 0];
  for (const [pool, { length }] of groupBy(candidates, (each) => each.pool)) {
    const limit = pool && !pool.policy.problem ? limitOf(pool, now) : 0;
    width += limit;
    if (limit > 0) waves = Math.max(waves, length / limit);
  }
  const chains = new Map<FleetNode, Chains>();
  if (width < 2) return chains;

  const shortest = Math.max(2, waves / 2);
  const ofNodes = candidates.map(({ node, pool }) => (pool ? chainsOn(node.name, pool, cluster) : []));
  const counted: Chain[] = [];
  for (const ofNode of ofNodes) {
    for (const chain of ofNode) {
      if (chain.counting !== counted) counted.push(Object.assign(chain, { counting: counted, holders: 0 }));
      chain.holders++;
    }
  }
  for (const chain of counted) chain.length = Math.ceil(chain.holders / Math.max(1, spareOf(chain.group)));
  const controlPlane = candidates.filter(({ node }) => node.controlPlane).length;
  for (const [index, fleetNode] of candidates.entries()) {
    const own = { longest: 0, weight: 0 };
    const link = (length: number): void => {
      if (length < shortest) return;
      own.longest = Math.max(own.longest, length);
      own.weight += length * length * length * length;
    };
    for (const { length } of ofNodes[index] ?? []) link(length);
    if (fleetNode.node.controlPlane) link(controlPlane);
    if (own.longest > 0) chains.set(fleetNode, own);
  }
  return chains;
}

/** With every pod Ready, so that the order does not change as pods come and go. */
function spareOf(group: PodGroup): number {
  if ("pdb" in group) return group.pdb.expected - group.pdb.desiredHealthy;
  return group.info?.replicas ? group.info.replicas - floorOf(group.info) : group.pods.size;
}

/** Those of its PDBs, and of the other workloads whose pods cannot be surged. */
function chainsOn(node: string, { policy }: Pool, cluster: Cluster): Chain[] {
  const load = cluster.on(node);
  return ensure(chainsByLoad, load, () => {
    const setting = { policy: policy.spec, hasOtherNodes: true };
    const solos = load.pods.filter(
      (pod) => hasFloor(pod) && !load.coverages.some(({ pods }) => pods.has(pod)) && soloCauseOf(pod, cluster, setting),
    );
    const groups = [...load.coverages, ...new Set(solos.flatMap((pod) => cluster.workloadOf(pod) ?? []))];
    return groups.map((group) =>
      ensure(chainByGroup, group, () => ({ group, counting: undefined, holders: 0, length: 0 })),
    );
  });
}
