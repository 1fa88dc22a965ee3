import type { RecordedWorkload } from "../../../shared/api/soak-record.ts";
import { isDetached } from "../../../shared/model/cluster/pod.ts";
import type { PodHealth } from "../../facts/pod-health.ts";
import { suspectsOf } from "./evidence.ts";
import { admits } from "./node-health.ts";
import { elsewhere, hasChanged, type OtherCause, otherCauseOf, troubleWith } from "./not-ours.ts";
import { type Health, isOverdue, isUp, type SoakView, type Subject } from "./soak-view.ts";
import { hasNamedMembers, isBystander, type Place, placesOf } from "./successors.ts";

/** The soak's second question: are the node's workloads back? */

/** The scheduler's longest back-off, and some slack. */
const SCHEDULING_TIME = 12_000;
const NO_ROOM = /Insufficient |Too many pods/;

/** Only beside a node that `isWell` is a lack of room nobody's fault. */
export function workloadHealthOf(view: SoakView, isWell: boolean): Health {
  const health: Health = { troubles: [], excuses: [], standing: [] };
  for (const subject of view.subjects) {
    if (!subject.workload) continue;
    const places = placesOf(subject, view);
    health.standing.push(...places.flatMap(({ pod }) => (pod && isUp(pod, view) ? pod : [])));
    const owed = owedOf(places, subject, subject.workload, view);
    for (const place of owed) {
      const { pod, name } = place;
      // Rota's own cordon is gone by now, so a pod with nowhere to go is kept out by someone else's.
      if (pod && !pod.node && view.node.spec?.unschedulable) continue;
      const cause =
        otherCauseOf(place, subject, view) ?? (pod ? lackOfRoom(pod, isWell, view) : lackOfNeed(subject, view));
      if (cause) health.excuses.push({ ...cause, subject, pod: name });
      else health.troubles.push(troubleWith(place, subject, view));
    }
    // The workload may be back without them, but no further node shall reboot into what may have broken them.
    for (const pod of suspectsOf(subject, view).filter((it) => !owed.some((place) => place.pod === it)))
      health.troubles.push({ ...troubleWith({ name: pod.name, pod }, subject, view), isChurn: true });
  }
  return health;
}

/** The places that are not filled. None matters once as many pods are Ready as before, or as it now wants. */
function owedOf(places: Place[], subject: Subject, workload: RecordedWorkload, view: SoakView): Place[] {
  const open = places.filter(({ pod }) => !(pod && isUp(pod, view)));
  if (open.length === 0) return [];
  const wanted = wantedOf(subject, view);
  if (!hasNamedMembers(workload)) return readyOf(subject, view) >= Math.min(workload.ready, wanted) ? [] : open;
  const first = view.ask("Owner", subject.owner)?.firstOrdinal ?? 0;
  const indexOf = (name: string): number => Number(name.slice(workload.name.length + 1)) - first || 0;
  return open.filter(({ name }) => indexOf(name) >= 0 && indexOf(name) < wanted);
}

/** How many pods it wants now, as far as can be told. */
export function wantedOf({ owner, pods, workload }: Subject, { ask }: SoakView): number {
  const now = owner.uid ? ask("Owner", owner) : undefined;
  if (!now) return Infinity;
  const isAnother =
    now.uid !== undefined && now.uid !== owner.uid && now.selector !== (workload?.selector ?? now.selector);
  // Of an owner that cannot be read, the only sign is that pods went which this turn did not evict.
  const hadOthers = workload && (workload.wasReplaced || workload.ready > workload.pods.length);
  const hasVanished = now.uid === undefined && hadOthers && pods.length === 0;
  return now.isGone || isAnother || hasVanished ? 0 : (now.desired ?? Infinity);
}

function readyOf({ pods }: Subject, view: SoakView): number {
  return pods.filter((pod) => isUp(pod, view) && !isDetached(pod)).length;
}

/** Scaling down may take the successor, and leave a pod that fails. A rollout that was stuck all along replaces nothing. */
function lackOfNeed(subject: Subject, view: SoakView): OtherCause | undefined {
  const { workload, pods } = subject;
  const wanted = wantedOf(subject, view);
  if (!workload || hasNamedMembers(workload) || !(wanted < workload.ready || hasChanged(subject, view)))
    return undefined;
  const broken = pods.filter((pod) => isBystander(pod, workload, view) && isOverdue(pod, subject, view));
  if (readyOf(subject, view) + broken.length < wanted) return undefined;
  return elsewhere(`It wants ${wanted} now, and the turn never touched pod ${broken[0]?.name}, which is down.`);
}

/** The scheduler's words sum up all nodes, so this one must be open to the pod. No wait would make room on it. */
function lackOfRoom(pod: PodHealth, isWell: boolean, view: SoakView): OtherCause | undefined {
  const isFull = NO_ROOM.test(pod.unschedulable ?? "") && !pod.shape.nominatedNode;
  if (!isFull || !isWell || view.elapsed < SCHEDULING_TIME || !admits(view.node, pod.shape)) return undefined;
  return { reason: "NoRoom", message: `The node is back, and pod ${pod.name} still has no room: ${pod.complaint}.` };
}
