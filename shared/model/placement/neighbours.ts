import type { PodInfo } from "../cluster/pod.ts";
import type { Spread } from "../cluster/shape.ts";
import { isEligible, type SchedulerNode } from "./host.ts";
import type { NodeSample } from "./node-sample.ts";
import type { Room } from "./room.ts";
import type { Tally } from "./tally.ts";

interface Skew {
  spread: Spread;
  tally: Tally;
  /** 1 if the spread counts the pod itself. */
  own: number;
  /** The count of the emptiest domain, once that has been needed. */
  least?: number;
}

/** Up to this many domains or nodes, it pays to rule on each before a search through a pool. */
const FEW = 64;

/** Where the pods are that one pod must be near, away from, or evenly spread with. */
export class Neighbours {
  readonly #room: Room;
  readonly #attracting: readonly Tally[];
  readonly #repelling: readonly Tally[];
  readonly #skews: readonly Skew[];
  readonly #all: ReadonlySet<Tally>;
  /** It matches its own affinity, so it may be the first of its kind. */
  readonly #mayBeFirst: boolean;

  constructor(pod: PodInfo, room: Room) {
    const { affinity = [], antiAffinity = [], spreads = [] } = pod.shape;
    this.#room = room;
    this.#attracting = affinity.map((term) => room.tallyOf(term));
    this.#mayBeFirst = affinity.every((term) => room.index.selects(term, pod));
    const repelling = [...antiAffinity.map((term) => room.tallyOf(term)), ...room.repelling(pod)];
    // With nothing else to check, the scheduler skips the filter, and so overlooks a nominated pod's anti-affinity.
    const isChecked = affinity.length + antiAffinity.length > 0 || repelling.some(({ counts }) => counts.size > 0);
    this.#repelling = isChecked ? repelling : [];
    this.#skews = spreads.map((spread) => ({
      spread,
      tally: room.spreadTallyOf(spread),
      own: room.index.selects(spread, pod) ? 1 : 0,
    }));
    this.#all = new Set([...this.#attracting, ...this.#repelling, ...this.#skews.map(({ tally }) => tally)]);
  }

  /** Another pod comes to the node, or leaves it. The tallies may be the room's own, so it must be undone. */
  shift(other: PodInfo, host: SchedulerNode, change: 1 | -1, isSupposed = false): void {
    for (const tally of this.#all) tally.note(other, host, change, isSupposed);
    for (const skew of this.#skews) skew.least = undefined;
  }

  clashOn(host: SchedulerNode): "AntiAffinity" | "Affinity" | "Spread" | undefined {
    for (const tally of this.#repelling) if (tally.near(host)) return "AntiAffinity";
    for (const tally of this.#attracting) {
      const count = tally.near(host);
      if (count === undefined || (count === 0 && !this.#isFirst())) return "Affinity";
    }
    for (const skew of this.#skews) if (!this.#allows(skew, host)) return "Spread";
    return undefined;
  }

  /** Whether a pod of lower priority is among them. If not, no preemption lifts a clash. */
  includeLowerThan(priority: number): boolean {
    return [...this.#all].some(({ lowestPriority }) => lowestPriority < priority);
  }

  /** For each spread, the count of its emptiest domain. */
  leastCounts(): number[] {
    return this.#skews.map((skew) => this.#leastOf(skew));
  }

  /** Those of the pool's nodes that are worth a look: each of the others has a clash. */
  narrow(pool: NodeSample): readonly SchedulerNode[] {
    const isShut = ({ topologyKey }: Tally, isOpen: (host: SchedulerNode) => boolean): boolean => {
      const domains = pool.domains(topologyKey);
      return domains.size <= FEW && ![...domains.values()].some(([host]) => host && isOpen(host));
    };
    if (this.#repelling.some((tally) => isShut(tally, (host) => !tally.near(host)))) return [];
    if (this.#skews.some((skew) => isShut(skew.tally, (host) => this.#allows(skew, host)))) return [];
    for (const { topologyKey, counts } of this.#isFirst() ? [] : this.#attracting) {
      if (counts.size > FEW) continue;
      const groups = [...counts.keys()].sort().map((domain) => pool.domains(topologyKey).get(domain) ?? []);
      if (groups.reduce((sum, { length }) => sum + length, 0) <= FEW) return groups.flat();
    }
    return pool.hosts;
  }

  #isFirst(): boolean {
    return this.#mayBeFirst && this.#attracting.every(({ counts }) => counts.size === 0);
  }

  #allows(skew: Skew, host: SchedulerNode): boolean {
    const count = skew.tally.near(host);
    if (count === undefined) return false;
    const excess = count + skew.own - skew.spread.maxSkew;
    return excess <= 0 || excess <= this.#leastOf(skew);
  }

  #leastOf(skew: Skew): number {
    if (skew.least !== undefined) return skew.least;
    const { spread, tally } = skew;
    let least = Number.POSITIVE_INFINITY;
    let domains = 0;
    for (const [domain, hosts] of this.#room.index.pool.meeting(spread.nodeRule).domains(spread.topologyKey)) {
      if (domain === undefined || !hosts.some((host) => isEligible(spread, this.#room.current(host)))) continue;
      domains++;
      least = Math.min(least, tally.counts.get(domain) ?? 0);
      if (least === 0) break;
    }
    skew.least = domains < spread.minDomains ? 0 : least;
    return skew.least;
  }
}
