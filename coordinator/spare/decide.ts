import { STANDS_FOR } from "../../shared/api/names.ts";
import type { Slot } from "../../shared/api/slot.ts";
import { tolerates } from "../../shared/kube/selectors.ts";
import { groupBy } from "../../shared/maps.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { CORDON_TAINT } from "../../shared/model/cluster/pod-traits.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { HOUR, MINUTE } from "../../shared/time/duration.ts";
import type { SpareCapacity } from "../planner/fleet/snapshot.ts";
import type { CapacityAsk } from "./asks.ts";

export interface SpareFacts {
  /** By node, in the queue's order, its pods that lack a place. With none, it keeps the placeholders that it has. */
  wanted: ReadonlyMap<string, readonly PodInfo[]>;
  /** By node, the turns that are moving and have yet to finish their drain. One that is being granted has no record. */
  turns: ReadonlyMap<string, Slot["turn"]>;
  isWaiting(node: string): boolean;
  isCordoned(node: string): boolean;
  podsOn(node: string): readonly PodInfo[];
  /** The pods that are on no node. */
  unscheduled: Iterable<PodInfo>;
  placeholders: readonly PodInfo[];
  /** The UIDs of the placeholders for which an autoscaler is adding a node. */
  scaledUpFor: ReadonlySet<string>;
  asks: readonly CapacityAsk[];
  now: number;
}

export interface SpareDecision {
  asks: CapacityAsk[];
  /** For the planner. */
  spares: Map<string, SpareCapacity>;
  /** The pods that get a placeholder. */
  add: PodInfo[];
  remove: PodInfo[];
  wakeAt: number;
}

/** The namespace's quota. It is more than the 110 pods of a full node. */
export const MOST_PLACEHOLDERS = 128;
/** As long as cluster-autoscaler gives a node to start. */
const GIVE_UP_AFTER = 15 * MINUTE;
/** Bound placeholders keep a machine running, so a node that something else holds back does not have them for long. */
const LONGEST_HOLD = HOUR;
const FIRST_BACK_OFF = 5 * MINUTE;
const LONGEST_BACK_OFF = HOUR;

export function nextAskAt({ gaveUpAt = NEVER, misses }: CapacityAsk): number {
  return gaveUpAt + Math.min(FIRST_BACK_OFF * 2 ** (misses - 1), LONGEST_BACK_OFF);
}

/** Which placeholders there should be. */
export function decideSpares(facts: SpareFacts): SpareDecision {
  const { wanted, turns, placeholders, now } = facts;
  const byNode = groupBy(placeholders, ({ shape }) => shape.spareFor ?? "");
  const earlier = new Map(facts.asks.map((ask) => [ask.node, notAfter(now, ask)]));
  const decision: SpareDecision = { asks: [], spares: new Map(), add: [], remove: [], wakeAt: NEVER };
  const kept = new Set<PodInfo>();
  const lacking = new Map<string, PodInfo[]>();
  const record = (ask: CapacityAsk, until: number, isScalingUp = false): void => {
    const { node, askedAt, gaveUpAt } = ask;
    decision.asks.push(ask);
    decision.wakeAt = Math.min(decision.wakeAt, until);
    if (now < nextAskAt(ask)) decision.spares.set(node, { askedAt, isScalingUp, hasGivenUp: gaveUpAt !== undefined });
  };
  const giveUp = (ask: CapacityAsk): void => {
    const missed = { ...ask, gaveUpAt: now, misses: ask.misses + 1 };
    record(missed, nextAskAt(missed));
  };

  for (const node of new Set([...turns.keys(), ...wanted.keys(), ...earlier.keys()])) {
    const [ask, own] = [earlier.get(node), byNode.get(node) ?? []];
    const isScalingUp = own.some((pod) => !pod.node && facts.scaledUpFor.has(pod.uid));
    if (turns.has(node)) {
      for (const pod of keptForDrain(own, turns.get(node), facts)) kept.add(pod);
      if (ask) record(ask, NEVER);
    } else if (ask?.gaveUpAt !== undefined && now < nextAskAt(ask)) {
      if (wanted.has(node) || facts.isWaiting(node)) record(ask, nextAskAt(ask));
    } else if (wanted.get(node)?.length || (wanted.has(node) && own.length > 0)) {
      const { useful, missing } = matchUp(node, own, facts);
      if (ask && ask.gaveUpAt === undefined) {
        const isMet = missing.length === 0 && useful.every(holdsRoom);
        const deadline = ask.askedAt + (isMet ? LONGEST_HOLD : GIVE_UP_AFTER);
        if (now >= deadline) {
          giveUp(ask);
          continue;
        }
        record(ask, deadline, isScalingUp);
      }
      for (const pod of useful) kept.add(pod);
      if (useful.length + missing.length > 0) lacking.set(node, missing);
    } else if (ask && facts.isWaiting(node) && !isScalingUp && !own.some(holdsRoom)) {
      // Nobody answered. A node that steps in and out of the list must not begin its wait again each time.
      const end = ask.gaveUpAt === undefined ? ask.askedAt + GIVE_UP_AFTER : nextAskAt(ask) + LONGEST_BACK_OFF;
      if (now < end) record(ask, end);
    }
  }

  decision.remove = placeholders.filter((pod) => !kept.has(pod));
  const taken = new Set(decision.remove.map(({ labels }) => labels[STANDS_FOR]));
  let free = MOST_PLACEHOLDERS - kept.size;
  for (const [node, missing] of lacking) {
    if (!decision.spares.has(node)) {
      // Half of its room would not let it go, and its timeout must not run before anyone has been asked.
      if (missing.length > free && free < MOST_PLACEHOLDERS) {
        free = 0;
        continue;
      }
      record({ node, askedAt: now, misses: earlier.get(node)?.misses ?? 0 }, now + GIVE_UP_AFTER);
    }
    const allowed = missing.slice(0, Math.max(free, 0));
    decision.add.push(...allowed.filter(({ uid }) => !taken.has(uid)));
    free -= allowed.length;
  }
  decision.asks.sort((a, b) => (a.node < b.node ? -1 : 1));
  return decision;
}

/** Once some are bound, the planner may name other pods than before. So a placeholder stays for as long as its pod does. */
function matchUp(node: string, own: PodInfo[], facts: SpareFacts): { useful: PodInfo[]; missing: PodInfo[] } {
  const pods = facts.wanted.get(node) ?? [];
  const present = new Set(facts.podsOn(node).map(({ uid }) => uid));
  const isStranded = ({ node, shape }: PodInfo): boolean =>
    facts.isCordoned(node) && !tolerates(shape.tolerations, CORDON_TAINT);
  const useful = own.filter((pod) => present.has(pod.labels[STANDS_FOR] ?? "") && !isStranded(pod));
  const covered = new Set(useful.map(({ labels }) => labels[STANDS_FOR]));
  return { useful, missing: pods.filter(({ uid }) => !covered.has(uid)) };
}

/**
 * The bound ones stay until replacements preempt them, or an autoscaler could remove the new node during a slow drain.
 * They go when a replacement that cannot do so is waiting. The others go at once, for the real pods now ask themselves.
 */
function keptForDrain(own: PodInfo[], turn: Slot["turn"], { unscheduled }: SpareFacts): PodInfo[] {
  const bound = own.filter(holdsRoom);
  const owners = new Set(turn?.drain?.targets.flatMap(({ owner }) => owner ?? []));
  const priority = bound[0]?.shape.priority;
  if (priority === undefined) return [];
  for (const { owner, shape } of unscheduled)
    if (owners.has(owner?.uid ?? "") && (!shape.mayPreempt || shape.priority <= priority)) return [];
  return bound;
}

/** It need not run: a pod whose image cannot be pulled has its room all the same. */
function holdsRoom({ node, phase, shape }: PodInfo): boolean {
  return node !== "" && node !== shape.spareFor && phase !== "Finished";
}

/** A clock that was set back must not lengthen a wait. */
function notAfter(now: number, ask: CapacityAsk): CapacityAsk {
  const { askedAt, gaveUpAt } = ask;
  return {
    ...ask,
    askedAt: Math.min(askedAt, now),
    ...(gaveUpAt !== undefined && { gaveUpAt: Math.min(gaveUpAt, now) }),
  };
}
