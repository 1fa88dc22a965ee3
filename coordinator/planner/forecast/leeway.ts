import { ensure, groupBy } from "../../../shared/maps.ts";
import { isResident, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { PodShape, PodTerm } from "../../../shared/model/cluster/shape.ts";
import { Filters } from "../../../shared/model/placement/filters.ts";
import { isPassing, type SchedulerNode, toleratesHost } from "../../../shared/model/placement/host.ts";
import type { NodeSample } from "../../../shared/model/placement/node-sample.ts";
import { Room } from "../../../shared/model/placement/room.ts";
import { sumOf } from "../../../shared/numbers.ts";
import { type Fleet, isCounted, type Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { countOf } from "../policy/policies.ts";
import { widestBudgetOf } from "../policy/variants.ts";

/** The nodes that some pods may run on. */
interface Range {
  hosts: SchedulerNode[];
  /** How many of them can be in their turns at once. */
  width: number;
  /** By resource: what the smallest `n` offer to pods that move, and what such pods may come to take there. */
  resources: Map<string, { offered: number[]; load: number }>;
}

/** What holds in whatever order nodes go, and wherever the scheduler puts pods. A forecast plays only one such story. */
export class Leeway {
  readonly #snapshot: Snapshot;
  readonly #fleet: Fleet;
  readonly #room: Room;
  readonly #budgets: Map<Pool | undefined, number>;
  readonly #cap: number;
  readonly #ranges = new Map<NodeSample, Map<PodShape["tolerations"], Range>>();

  /** Ask only while the snapshot is unchanged. */
  constructor(snapshot: Snapshot, fleet: Fleet) {
    this.#snapshot = snapshot;
    this.#fleet = fleet;
    this.#room = new Room(snapshot.placement);
    this.#budgets = new Map(
      [...fleet.pools.values()].map((pool) => [
        pool,
        widestBudgetOf(pool.policy, pool.fleetNodes.filter(isCounted).length),
      ]),
    );
    this.#cap = countOf(snapshot.maxUnavailable ?? "100%", [...fleet.fleetNodes.values()].filter(isCounted).length);
  }

  /** The most of these nodes that can be in their turns at once. */
  widthOver(names: readonly string[]): number {
    const fleetNodes = names.flatMap((name) => this.#fleet.fleetNodes.get(name) ?? []);
    let width = 0;
    for (const [pool, own] of groupBy(fleetNodes, (each) => each.pool)) {
      const inOneZone = Math.max(...[...groupBy(own, ({ zone }) => zone).values()].map(({ length }) => length));
      width += Math.min(this.#budgets.get(pool) ?? 0, inOneZone);
    }
    const workers = fleetNodes.filter(({ node }) => !node.controlPlane).length;
    return Math.max(1, Math.min(width, workers + 1, this.#cap));
  }

  /** Set if no two pods like this one can share a node: how many of their nodes can be in their turns at once. */
  widthIfApart(pod: PodInfo): number | undefined {
    const { hostPorts, antiAffinity } = pod.shape;
    const isApart = hostPorts || antiAffinity?.some((term) => this.#snapshot.placement.selects(term, pod));
    return isApart && this.#snapshot.placement.host(pod.node) ? this.#rangeOf(pod).width : undefined;
  }

  /** Whether some node has room for its replacement, even if the largest are in their turns and the rest evenly full. */
  isSureOfRoom(pod: PodInfo): boolean {
    const { requests, affinity, antiAffinity = [], spreads = [], hostPorts, scheduler, unknownNeed } = pod.shape;
    if (!this.#snapshot.placement.host(pod.node)) return true;
    if (affinity || scheduler || unknownNeed) return false;
    const { hosts, width, resources } = this.#rangeOf(pod);
    const twins = (this.#snapshot.cluster.workloadOf(pod)?.pods.size ?? 1) - 1;
    const barred = [...antiAffinity, ...spreads].reduce((sum, term) => sum + this.#barredBy(term, pod), 0);
    // The ledger leaves one of them to the turns that count on it.
    const left = hosts.length - Math.min(width, hosts.length - 1) - barred - (hostPorts ? twins : 0);
    if (left < 1 || hosts.length < 2) return false;
    return Object.entries(requests).every(([name, amount]) => {
      const { offered, load } = ensure(resources, name, () => this.#tally(hosts, name));
      return (offered[left] ?? 0) - load >= left * amount;
    });
  }

  /** How many nodes besides its own the term may keep the pod off. A domain with no such pod is always open to it. */
  #barredBy(term: PodTerm, pod: PodInfo): number {
    const { placement } = this.#snapshot;
    const domain = placement.host(pod.node)?.labels[term.topologyKey];
    const size = placement.pool.domains(term.topologyKey).get(domain)?.length ?? 1;
    const pods = sumOf(this.#room.tallyOf(term).counts.values());
    return pods * size - Number(placement.selects(term, pod));
  }

  #rangeOf(pod: PodInfo): Range {
    const { pool } = new Filters(pod, this.#room);
    return ensure(
      ensure(this.#ranges, pool, () => new Map()),
      pod.shape.tolerations,
      (): Range => {
        const hosts = pool.hosts.filter((host) => {
          const isInTurn = this.#fleet.fleetNodes.get(host.name)?.slot !== undefined;
          return toleratesHost(
            pod.shape.tolerations,
            isInTurn ? { ...host, taints: host.taints.filter((each) => !isPassing(each)) } : host,
          );
        });
        return { hosts, width: this.widthOver(hosts.map(({ name }) => name)), resources: new Map() };
      },
    );
  }

  #tally(hosts: readonly SchedulerNode[], resource: string): { offered: number[]; load: number } {
    const takenBy = ({ pods }: Pick<SchedulerNode, "pods">, counts: (pod: PodInfo) => boolean): number =>
      pods.reduce(
        (sum, pod) => sum + (pod.shape.priority >= 0 && counts(pod) ? (pod.shape.held[resource] ?? 0) : 0),
        0,
      );
    const offered = [0];
    const sizes = hosts.map((host) => (host.allocatable[resource] ?? 0) - takenBy(host, isResident));
    for (const size of sizes.sort((a, b) => a - b)) offered.push((offered.at(-1) ?? 0) + size);

    const { pool } = this.#snapshot.placement;
    const own = new Set(hosts);
    const kinds = [...new Map(hosts.map((host) => [JSON.stringify(host.taints), host])).values()];
    const overlaps = new Map<NodeSample, boolean>();
    const mayCome = ({ shape }: PodInfo): boolean => {
      const sample = pool.meeting(shape.nodeRule);
      const isAllowed = ensure(overlaps, sample, () => sample.hosts.some((host) => own.has(host)));
      return isAllowed && kinds.some((host) => toleratesHost(shape.tolerations, host));
    };
    let load = 0;
    for (const host of pool.hosts) load += takenBy(host, (pod) => !isResident(pod) && (own.has(host) || mayCome(pod)));
    // A node comes back empty, and so may take a pod that is Pending now.
    const mayFit = (pod: PodInfo): boolean => (pod.shape.held[resource] ?? 0) <= (sizes.at(-1) ?? 0) && mayCome(pod);
    load += takenBy({ pods: this.#room.waiting() }, mayFit);
    return { offered, load };
  }
}
