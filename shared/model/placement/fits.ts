import { TEMPLATE_HASH } from "../../api/names.ts";
import { isDetached, isTerminating, type PodInfo } from "../cluster/pod.ts";
import { isBuiltIn } from "../cluster/workload.ts";
import { bestHost } from "./choice.ts";
import { Filters } from "./filters.ts";
import { meetsNodeRule, type SchedulerNode, shortageOn } from "./host.ts";
import { explainNoFit, gated, type NoFit, noFit } from "./no-fit.ts";
import { preemptionFor, preemptionOn } from "./preemption.ts";
import type { Room } from "./room.ts";
import { reaches, volumeOf, volumesOf } from "./volumes.ts";

export type Fit =
  /** `victims` are the pods of negative priority that it displaces there. */
  | { kind: "Node"; node: string; victims?: PodInfo[] }
  /** `why` completes "Rota cannot tell where the pod fits: ...". `node` passes every filter that can be judged. */
  | { kind: "Unknown"; why: string; node?: string }
  | NoFit;

/** Where the pod's replacement could go. The caller has cordoned its node and removed it. */
export function fits(pod: PodInfo, room: Room): Fit {
  return judge(new Filters(replacementOf(pod), room));
}

/** As `fits`, but a node that is cordoned is no way out, even for a pod that tolerates that. */
export function fitsElsewhere(pod: PodInfo, room: Room): Fit {
  if (!pod.toleratesCordon) return fits(pod, room);
  const filters = new Filters(replacementOf(pod), room, true);
  const fit = judge(filters);
  // It would sooner come back to its own node than preempt.
  return fit.kind === "Preempts" ? noFit("Resources", undefined, filters) : fit;
}

/** Where a surge's replacement could go, while the pod still runs. The caller has cordoned its node. */
export function fitsBeside(pod: PodInfo, room: Room): Fit {
  const { affinity, antiAffinity, spreads } = pod.shape;
  // Only its own rules could miss the label that the surge takes from it.
  if (!affinity && !antiAffinity && !spreads) return fits(pod, room);
  const { [TEMPLATE_HASH]: _, ...labels } = pod.labels;
  const detached = { ...pod, labels };
  return tentatively(room, () => {
    room.remove(pod);
    room.add(detached);
    const filters = new Filters(replacementOf(pod), room);
    const fit = judge(filters);
    if (fit.kind !== "Node" || !mayBreakSpread(filters, detached, fit.victims !== undefined)) return fit;
    // The nodes that would break it are still there after one has been added.
    return { ...noFit("Rules", "Spread", filters), helpedByNewNode: false };
  });
}

/** Whether the scheduler may choose a node that a hard spread no longer allows once the old pod has gone. */
function mayBreakSpread(filters: Filters, old: PodInfo, byPreempting: boolean): boolean {
  const { room, neighbours } = filters;
  const home = room.host(old.node);
  if (!home || !old.shape.spreads) return false;
  const afterwards = <T>(ask: () => T): T => {
    neighbours.shift(old, home, -1);
    const answer = ask();
    neighbours.shift(old, home, 1);
    return answer;
  };
  // Its going matters only if it leaves an emptiest domain emptier.
  if (String(neighbours.leastCounts()) === String(afterwards(() => neighbours.leastCounts()))) return false;
  return filters.contenders.some((original) => {
    const host = room.current(original);
    const isChoice = byPreempting ? preemptionOn(host, filters) : filters.passes(host);
    return isChoice && afterwards(() => neighbours.clashOn(host)) === "Spread";
  });
}

/** Whether its own node takes it back, after the waiting pods of equal or higher priority have had their pick. */
export function fitsOnReturn(pod: PodInfo, room: Room): boolean {
  const { node, uid, shape, owner } = pod;
  const mayUse = (candidate: PodInfo, host: SchedulerNode): boolean =>
    meetsNodeRule(candidate.shape.nodeRule, host) &&
    volumesOf(room.index, candidate).every((volume) => reaches(volume, host));
  const fitsOn = (candidate: PodInfo, host: SchedulerNode): boolean => {
    if (shortageOn(host, host.used, candidate.shape.requests) && host.lowestPriority >= 0) return false;
    const filters = new Filters(candidate, room);
    return filters.passes(host) || preemptionOn(host, filters)?.mayHarm === false;
  };
  // One pod of a ReplicaSet is as good as another.
  const isAsGood = (other: PodInfo): boolean =>
    other.uid === uid || (!!owner && isBuiltIn(owner, "ReplicaSet") && other.owner?.uid === owner.uid);
  const isRival = (other: PodInfo): boolean =>
    !isAsGood(other) && other.shape.priority >= shape.priority && !other.shape.gate && !isTerminating(other);
  return tentatively(room, () => {
    room.remove(pod);
    room.uncordon(node);
    const host = room.host(node);
    if (!host || !mayUse(pod, host)) return false;
    const rivals = room.waiting().filter((other) => isRival(other) && mayUse(other, host));
    rivals.sort((a, b) => b.shape.priority - a.shape.priority || (a.uid < b.uid ? -1 : 1));
    for (const rival of rivals) if (fitsOn(rival, host)) room.add({ ...rival, node });
    return fitsOn(replacementOf(pod), host);
  });
}

function judge(filters: Filters): Fit {
  const { pod, room } = filters;
  const { scheduler, unknownNeed, claims } = pod.shape;
  const gate = pod.shape.gate ?? (pod.owner && room.gateOf(pod.owner.uid));
  if (gate) return gated(gate);
  const best = bestHost(filters)?.name;
  if (scheduler) return { kind: "Unknown", why: `it has the scheduler ${scheduler}`, node: best };
  const preemption = best === undefined ? preemptionFor(filters) : undefined;
  const node = best ?? preemption?.node;
  // What cannot be judged only ever takes nodes away, so a "no" holds all the same.
  if (node === undefined) return explainNoFit(filters);
  if (preemption?.mayHarm) return noFit("Preempts", undefined, filters, room.host(node));
  const unbound = claims?.find((claim) => !volumeOf(room.index, pod, claim));
  const need = unknownNeed ?? (unbound && `has no known volume for its claim ${unbound}`);
  if (need) return { kind: "Unknown", why: `it ${need}`, node };
  return preemption ? { kind: "Node", node, victims: preemption.victims } : { kind: "Node", node };
}

/** A detached pod's replacement has the label that the surge took away. */
function replacementOf(pod: PodInfo): PodInfo {
  return isDetached(pod) ? { ...pod, labels: { ...pod.labels, [TEMPLATE_HASH]: pod.detachment?.hash ?? "" } } : pod;
}

function tentatively<T>(room: Room, ask: () => T): T {
  const checkpoint = room.checkpoint();
  try {
    return ask();
  } finally {
    room.rollBack(checkpoint);
  }
}
