import type { PodInfo } from "../cluster/pod.ts";
import type { SchedulerNode } from "./host.ts";

/** How many pods of some sort each domain has. */
export class Tally {
  /** It holds no zeros. */
  readonly counts = new Map<string, number>();
  readonly topologyKey: string;
  /** No pod that it counts has a lower one. */
  lowestPriority = Number.POSITIVE_INFINITY;
  readonly #isCounted: (pod: PodInfo, host: SchedulerNode) => boolean;
  readonly #isOverlooked?: (pod: PodInfo) => boolean;

  constructor(
    topologyKey: string,
    isCounted: (pod: PodInfo, host: SchedulerNode) => boolean,
    isOverlooked?: (pod: PodInfo) => boolean,
  ) {
    this.topologyKey = topologyKey;
    this.#isCounted = isCounted;
    this.#isOverlooked = isOverlooked;
  }

  /**
   * Any pod comes to the node, or leaves it. When the scheduler only supposes that, for a victim or a nominee, it counts
   * even a pod that it overlooks otherwise.
   */
  note(pod: PodInfo, host: SchedulerNode, change: 1 | -1, isSupposed = false): void {
    const domain = host.labels[this.topologyKey];
    if (domain === undefined || !this.#isCounted(pod, host)) return;
    this.lowestPriority = Math.min(this.lowestPriority, pod.shape.priority);
    if (!isSupposed && this.#isOverlooked?.(pod)) return;
    const count = (this.counts.get(domain) ?? 0) + change;
    if (count === 0) this.counts.delete(domain);
    else this.counts.set(domain, count);
  }

  /** In the domain of a node with these labels, if it has one. */
  near({ labels }: Pick<SchedulerNode, "labels">): number | undefined {
    const domain = labels[this.topologyKey];
    return domain === undefined ? undefined : (this.counts.get(domain) ?? 0);
  }
}
