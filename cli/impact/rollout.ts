import {
  countOf,
  DrainChecks,
  type Fleet,
  fleetOf,
  isCounted,
  MemberChecks,
  type Policy,
  type Pool,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { groupBy } from "../../shared/maps.ts";
import type { PodInfo } from "../../shared/rules/pods.ts";
import type { Placement } from "../read/placement.ts";

/** Pods with one top owner. */
export interface Workload {
  namespace: string;
  kind: string;
  name: string;
  pods: PodInfo[];
}

/** A rollout in which every node that has a valid policy needs a reboot. */
export class Rollout {
  readonly snapshot: Snapshot;
  readonly now: number;
  readonly fleet: Fleet;
  readonly drains: DrainChecks;
  readonly members: MemberChecks;
  readonly #placement?: Placement;
  readonly #widths: Map<Pool | undefined, number>;

  constructor(snapshot: Snapshot, placement: Placement | undefined, now: number) {
    this.snapshot = snapshot;
    this.now = now;
    this.fleet = fleetOf(snapshot, now);
    this.drains = new DrainChecks(snapshot, this.fleet, now);
    this.members = new MemberChecks(snapshot, this.fleet, now);
    this.#placement = placement;
    this.#widths = new Map([...this.fleet.pools.values()].map((pool) => [pool, widthOf(pool)]));
  }

  /** Undefined for a node that Rota would not reboot. */
  policyOn(name: string): Policy | undefined {
    const { pool, node } = this.fleet.members.get(name) ?? {};
    return pool?.policy.problem || node?.ignored ? undefined : pool?.policy;
  }

  hasRoom(pod: PodInfo, staying: readonly PodInfo[]): boolean {
    return this.#placement?.hasRoom(pod, staying, this.snapshot.nodes) ?? true;
  }

  /** For each policy, the most of these pods whose nodes its budget lets go together. */
  mostAtOnce(pods: readonly PodInfo[]): number[] {
    return [...groupBy(pods, ({ node }) => this.fleet.members.get(node)?.pool)].map(([pool, own]) => {
      const key = pool?.policy.spec.topologyKey;
      const zones = groupBy(own, ({ node }) => key && this.snapshot.nodes.get(node)?.labels[key]);
      const counts = [...zones.values()].map((zone) => {
        const perNode = [...groupBy(zone, ({ node }) => node).values()].map(({ length }) => length);
        return sum(perNode.sort((a, b) => b - a).slice(0, this.#widths.get(pool)));
      });
      return Math.max(...counts);
    });
  }
}

export function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** The widest of its budgets. One of 0 is a pause that someone will lift. */
function widthOf({ policy: { spec, schedule }, members }: Pool): number {
  const total = members.filter(isCounted).length;
  const amounts = schedule.budgets.length > 0 ? schedule.budgets : [undefined];
  return Math.max(1, ...amounts.map((amount) => countOf(amount ?? spec.maxUnavailable, total)));
}
