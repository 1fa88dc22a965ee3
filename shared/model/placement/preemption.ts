import type { PodInfo } from "../cluster/pod.ts";
import type { Filters } from "./filters.ts";
import { copyOf, type SchedulerNode } from "./host.ts";

/** How a pod could get onto a node, by evicting pods of lower priority. */
interface Preemption {
  node: string;
  victims: PodInfo[];
  /** The scheduler may evict a pod whose priority is not negative. */
  mayHarm: boolean;
}

/** The scheduler chooses among the first nodes that it finds, from a random start, and looks for at least this many. */
const MIN_CANDIDATES = 100;

/**
 * The worst that the scheduler may do when no node passes.
 * Whether a PDB has room to spare changes from moment to moment, so any PDB counts as one that may have none.
 */
export function preemptionFor(filters: Filters): Preemption | undefined {
  const { pod, room, pool } = filters;
  const { mayPreempt, priority } = pod.shape;
  const { lowestPriority } = room;
  if (!mayPreempt || lowestPriority >= priority) return undefined;
  let harmless: Preemption | undefined;
  let harmful: Preemption | undefined;
  let harmfulNodes = 0;
  let isPreferred = false;
  for (const host of filters.neighbours.includeLowerThan(priority) ? pool.hosts : filters.contenders) {
    const found = preemptionOn(room.current(host), filters);
    if (!found) continue;
    // Then every node's victims are of the same sort.
    if (priority <= 0 || lowestPriority >= 0) return found;
    if (found.mayHarm) {
      harmful = found;
      if (++harmfulNodes >= MIN_CANDIDATES) return found;
    } else if (!isPreferred) {
      harmless = found;
      // It would rather evict a pod that matters than break the PDB of one that does not.
      isPreferred = !found.victims.some((victim) => room.index.hasPdb(victim));
    }
  }
  return isPreferred ? harmless : (harmful ?? harmless);
}

/** Undefined if evicting would not help. */
export function preemptionOn(host: SchedulerNode, filters: Filters): Preemption | undefined {
  const { pod, room } = filters;
  const { mayPreempt, priority } = pod.shape;
  const { neighbours } = filters;
  if (!mayPreempt || host.lowestPriority >= priority || !filters.admits(host)) return undefined;
  if (neighbours.clashOn(host) && !neighbours.includeLowerThan(priority)) return undefined;
  const lower = host.pods.filter(({ shape }) => shape.priority < priority && !shape.spareFor);
  if (lower.length === 0) return undefined;
  const copy = copyOf(host);
  const shift = (pods: readonly PodInfo[], change: 1 | -1): void => {
    for (const other of pods) filters.shift(other, copy, change);
  };
  const passesWith = (pods: readonly PodInfo[]): boolean => {
    shift(pods, 1);
    const passes = filters.passes(copy);
    shift(pods, -1);
    return passes;
  };
  shift(lower, -1);
  if (!filters.passes(copy)) {
    shift(lower, 1);
    return undefined;
  }
  const valued = lower.filter(({ shape }) => shape.priority >= 0);
  // Pods under a PDB are spared first, which can cost a pod of higher priority its place.
  const isSparedFirst = (other: PodInfo): boolean =>
    other.shape.priority < 0 && room.index.hasPdb(other) && passesWith([other]);
  const mayHarm = valued.length > 0 && !passesWith([...valued, ...lower.filter(isSparedFirst)]);
  const victims: PodInfo[] = [];
  for (const other of lower.sort((a, b) => b.shape.priority - a.shape.priority || (a.uid < b.uid ? -1 : 1))) {
    if (passesWith([other])) shift([other], 1);
    else victims.push(other);
  }
  shift(victims, 1);
  return { node: host.name, victims, mayHarm };
}
