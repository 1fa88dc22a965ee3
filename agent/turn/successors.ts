import type { Bystanders, Excuse, Workload } from "../../shared/api/soak-record.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { digestOf, type PodHealth } from "../facts/pod-health.ts";
import { isHere, isUp, type SoakView, type Subject } from "./soak-view.ts";

/** Which pod stands for each one that the node had. */

/** Creation times are in whole seconds, on clocks that differ a little. */
const CLOCK_MARGIN = 5_000;
/** These excuses are about one moment, so they hold for the rest of the turn. The others hold while their cause does. */
const FINAL: readonly Excuse["reason"][] = ["NotWanted", "NodeLost"];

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
export function isBystander(pod: PodHealth, { bystanders }: Workload, { turn }: Pick<SoakView, "turn">): boolean {
  if (!bystanders) return pod.createdAt < startedAt(turn) - CLOCK_MARGIN;
  return pod.createdAt < Date.parse(bystanders.before) || bystanders.recent.includes(markOf(pod));
}

export function namesOf({ pods, unready = [] }: Workload): string[] {
  return [...pods, ...unready];
}

export function hasNamedMembers({ kind }: Pick<Workload, "kind">): boolean {
  return kind === "StatefulSet";
}

/** A controller replaces a pod at once, so the successors are the first new pods. The `others` came for other reasons. */
export function placesOf(
  subject: Subject,
  workload: Workload,
  view: SoakView,
): { places: Place[]; others: PodHealth[] } {
  const settled = (view.turn.excused ?? []).filter(
    (excuse) => excuse.workload === subject.title && FINAL.includes(excuse.reason),
  );
  const names = namesOf(workload).filter((name) => !settled.some(({ pods }) => pods.includes(name)));
  const attached = subject.pods.filter(({ isDetached }) => !isDetached);
  const isNew = (pod: PodHealth): boolean =>
    !names.includes(pod.name) && !isBystander(pod, workload, view) && !settled.some(({ node }) => node === pod.node);
  const downFirst = (a: PodHealth, b: PodHealth): number => Number(isUp(a, view)) - Number(isUp(b, view));
  // Without bystanders the order proves little, so while the count is short any new pod that is down counts.
  const isUnordered = !workload.bystanders && attached.filter((pod) => isUp(pod, view)).length < workload.ready;
  const others = attached
    .filter(isNew)
    .sort((a, b) => (isUnordered ? 0 : a.createdAt - b.createdAt) || downFirst(a, b) || a.name.localeCompare(b.name));
  const places = names.map((name) => ({
    name,
    pod: attached.find((pod) => pod.name === name) ?? (hasNamedMembers(workload) ? undefined : others.shift()),
  }));
  // When two turns' successors wait for room, the scheduler may give this node to either.
  for (const place of hasNamedMembers(workload) ? [] : places) {
    const index = others.findIndex((pod) => isHere(pod, view));
    if (place.pod && !place.pod.node && index >= 0) [place.pod] = others.splice(index, 1, place.pod);
  }
  return { places, others };
}

function markOf({ uid }: PodHealth): string {
  return digestOf(uid).slice(0, 6);
}
