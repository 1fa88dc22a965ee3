import type { Bystanders, RecordedWorkload } from "../../../shared/api/soak-record.ts";
import { startedAt } from "../../../shared/api/turn.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { isDetached } from "../../../shared/model/cluster/pod.ts";
import { iso } from "../../../shared/time/clock.ts";
import { digestOf, type PodHealth } from "../../facts/pod-health.ts";
import { drainOf } from "../record/state.ts";
import { surgeOn } from "../surge/replacements.ts";
import { isHere, isUp, type SoakView, type Subject } from "./soak-view.ts";

/** Which pod stands for each one that the node had. */

/** Creation times are in whole seconds, on clocks that differ a little. */
const CLOCK_MARGIN = 5_000;

export interface Place {
  /** The pod that the node had. */
  name: string;
  /** That pod itself, its namesake or its successor. */
  pod?: PodHealth;
}

export function bystandersOf(pods: readonly PodHealth[], now: number): Bystanders {
  const newest = Math.max(0, ...pods.map(({ createdAt }) => createdAt));
  const before = Math.min(newest + 1_000, Math.max(now, newest) - CLOCK_MARGIN);
  return { before: iso(before), recent: [...new Set(pods.filter(({ createdAt }) => createdAt >= before).map(markOf))] };
}

/** A record with no bystanders has only the turn's start to go by. */
export function isBystander(pod: PodHealth, { bystanders }: RecordedWorkload, { turn }: SoakView): boolean {
  if (!bystanders) return pod.createdAt < startedAt(turn) - CLOCK_MARGIN;
  return pod.createdAt < Date.parse(bystanders.before) || bystanders.recent.includes(markOf(pod));
}

export function namesOf({ pods, unready = [] }: RecordedWorkload): string[] {
  return [...pods, ...unready];
}

/** The names of the pods that the drain is to take from it, and that are still on the node. */
export function lingeringOf({ workload }: Subject, { lingering }: SoakView): string[] {
  return workload ? namesOf(workload).filter((name) => lingering.has(keyOf({ ...workload, name }))) : [];
}

/** Whether such a pod may have a successor already: it was surged, or is stopping. One that waits for its step has none. */
export function hasTwinHere(subject: Subject, view: SoakView): boolean {
  const awaitsItsStep = (name: string): boolean =>
    subject.pods.some((pod) => pod.name === name && !isDetached(pod) && !surgeOn(pod, drainOf(view.turn)));
  return !lingeringOf(subject, view).every(awaitsItsStep);
}

export function hasNamedMembers({ kind }: Pick<RecordedWorkload, "kind">): boolean {
  return kind === "StatefulSet";
}

/** A controller replaces a pod at once, so the successors are the first new pods. An abort answers only for what it evicted. */
export function placesOf({ workload, resident, pods }: Subject, view: SoakView): Place[] {
  const { turn } = view;
  if (!workload) {
    const pod = pods.find((each) => isUp(each, view)) ?? pods[0];
    return "newBootId" in turn ? [{ name: resident?.name ?? "", pod }] : [];
  }
  const isEvicted = (key: string): boolean =>
    !!drainOf(turn)?.targets.some(({ name, uid }) => name === key && !pods.some((pod) => pod.uid === uid));
  const names = namesOf(workload);
  const attached = pods.filter((pod) => !isDetached(pod));
  // A pod of a template that was failing may only replace another such.
  const rank = (pod: PodHealth): number => Number(!pod.ready && !!workload.failingTemplates?.includes(pod.template));
  const isNew = (pod: PodHealth): boolean => !names.includes(pod.name) && !isBystander(pod, workload, view);
  // Without bystanders the order proves little, so any new pod that is down counts.
  const age = (pod: PodHealth): number => (workload.bystanders ? pod.createdAt : 0);
  const others = (hasNamedMembers(workload) ? [] : attached.filter(isNew)).sort(
    (a, b) => rank(a) - rank(b) || age(a) - age(b) || +a.ready - +b.ready || a.name.localeCompare(b.name),
  );
  const places = names
    .filter((name) => turn.phase !== "Aborting" || isEvicted(keyOf({ ...workload, name })))
    .map((name) => ({ name, pod: attached.find((pod) => pod.name === name) ?? others.shift() }));
  // When two turns' successors wait for room, the scheduler may give this node to either.
  for (const place of places) {
    const index = others.findIndex((pod) => isHere(pod, view));
    if (place.pod && !place.pod.node && index >= 0) [place.pod] = others.splice(index, 1, place.pod);
  }
  return places;
}

function markOf({ uid }: PodHealth): string {
  return digestOf(uid).slice(0, 6);
}
