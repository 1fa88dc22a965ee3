import type { Excuse } from "../../../shared/api/soak-record.ts";
import { startedAt } from "../../../shared/api/turn.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import { plainClause } from "../../../shared/text.ts";
import { refusalStands } from "../../facts/inquiries.ts";
import type { PodHealth } from "../../facts/pod-health.ts";
import { failuresWithout, mayRunIt, releasesOfReady, siblingsOf } from "./evidence.ts";
import { isHere, isOverdue, podStateOf, podTitle, type SoakView, type Subject, type Trouble } from "./soak-view.ts";
import { lingeringOf, type Place, placesOf } from "./successors.ts";

/** What was broken before the turn, or elsewhere, is not this turn's (G10). All else that is not back is a trouble. */

/** A quota counts a pod until it has gone, and its controller needs a moment to try again. */
const REFUSAL_COUNTS_AFTER = 5_000;

export type OtherCause = Pick<Excuse, "reason" | "message">;

const before = (message: string): OtherCause => ({ reason: "BrokenBefore", message });
export const elsewhere = (message: string): OtherCause => ({ reason: "BrokenElsewhere", message });

export function otherCauseOf({ name, pod }: Place, subject: Subject, view: SoakView): OtherCause | undefined {
  if (hasHadItsTime(pod, subject, view) && subject.workload?.unready?.includes(name))
    return before("It was not Ready when the turn began, and has not recovered.");
  if (!pod) {
    const refusal = refusalOf(subject, view);
    const isOthers = refusal && !mayBeOurDoing(refusal, subject, view);
    return isOthers ? elsewhere(`Its controller is refused new pods: ${refusal}`) : undefined;
  }
  if (pod.node && !isHere(pod, view) && view.ask("Node", { name: pod.node })?.isLost)
    return elsewhere(`Its successor ${pod.name} is on the lost node ${pod.node}.`);
  // Every turn sees its DaemonSets' pods start, which is no reason to list those of all nodes.
  return subject.workload || isOverdue(pod, subject, view) ? faultOfTemplate(pod, subject, view) : undefined;
}

/** A template that only the eviction has set loose is not cleared: nothing shows that it fails without the release. */
function faultOfTemplate(pod: PodHealth, subject: Subject, view: SoakView): OtherCause | undefined {
  const { template, readyTemplates = [pod.template], failingTemplates } = subject.was;
  const siblings = siblingsOf(subject, pod.template, view);
  if (!siblings || !subject.owner.uid) return undefined;
  if (!readyTemplates.includes(pod.template) && !siblings.some(({ ready }) => ready)) {
    const untried = `Pod ${pod.name}'s template has not been Ready anywhere`;
    // Those pods may only have been starting.
    if (failingTemplates?.includes(pod.template) && (pod.isCrashLooping || hasHadItsTime(pod, subject, view)))
      return before(`${untried}, and had pods before the turn.`);
    const now = view.ask("Owner", subject.owner)?.template ?? template;
    const isNew = template ? now !== template : pod.owner?.kind === "ReplicaSet";
    if (isNew && hasHadItsTime(pod, subject, view)) return elsewhere(`${untried}, and is new.`);
  }
  // That others fail on their nodes does not explain why this one has none.
  if (!pod.node || (!pod.isCrashLooping && !hasHadItsTime(pod, subject, view))) return undefined;
  const turnStart = Math.floor(startedAt(view.turn) / 1000) * 1000;
  // Two pods that this turn has moved do not excuse each other.
  const moved = placesOf(subject, view).map((place) => place.pod);
  const recent = siblings.filter((it) => it !== pod && !moved.includes(it) && it.since >= turnStart);
  const [witness] = failuresWithout(recent, subject, view);
  if (!witness || !releasesOfReady(siblings, view).every(mayRunIt)) return undefined;
  return elsewhere(`It fails without the update too: pod ${witness.name} ${podStateOf(witness, view)}.`);
}

/** One that is still starting has not failed, and the turn owes its workload a pod. */
function hasHadItsTime(pod: PodHealth | undefined, subject: Subject, view: SoakView): boolean {
  if (pod && isOverdue(pod, subject, view)) return true;
  // It may have been made, or got its node, a moment ago, however long the soak has lasted.
  const since = Math.max(pod?.createdAt ?? 0, pod?.node ? pod.since : 0);
  return view.elapsed >= view.timeout / 2 && view.now - since >= view.brief;
}

export function troubleWith({ name, pod }: Place, subject: Subject, view: SoakView): Trouble {
  const isChurn = !(pod && (pod.isCrashLooping || isOverdue(pod, subject, view))) && hasChanged(subject, view);
  const refusal = pod ? undefined : refusalOf(subject, view);
  const state = pod ? podStateOf(pod, view) : `has not been replaced${refusal ? `: ${plainClause(refusal, 400)}` : ""}`;
  return { message: `${podTitle(subject, pod?.name ?? name)} ${state}.`, subject, pod, isChurn };
}

/** Whether its team or an autoscaler has changed it since the record was made. */
export function hasChanged({ owner, was }: Subject, { ask }: SoakView): boolean {
  const now = owner.uid ? ask("Owner", owner) : undefined;
  return now?.uid !== undefined && (now.uid !== owner.uid || now.generation !== was.generation);
}

function refusalOf({ owner, pods }: Subject, { ask, turn }: SoakView): string | undefined {
  if (!owner.uid) return undefined;
  const now = ask("Owner", owner);
  if (owner.kind === "Deployment" || owner.kind === "ReplicaSet") return now?.refusal;
  // Other controllers say so only in an Event.
  const event = ask("Refusal", { ...owner, uid: now?.uid ?? owner.uid });
  return event && event.at >= startedAt(turn) - 1_000 && refusalStands(event, pods) ? event.message : undefined;
}

/** Only the API server's message tells which webhook could not be reached. One that answers no is being served. */
function mayBeOurDoing(refusal: string, subject: Subject, view: SoakView): boolean {
  if (lingeringOf(subject, view).length > 0 || view.elapsed < REFUSAL_COUNTS_AFTER) return true;
  if (!refusal.includes("failed calling webhook")) return false;
  const host = /"https:\/\/(\[[^\]]+\]|[^:/"]+)/.exec(refusal)?.[1] ?? "";
  // It runs beside the API server, where no eviction reaches it.
  if (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(host)) return false;
  const [, name, namespace] = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.|$)/.exec(host) ?? [];
  if (!name) return true;
  const selector = view.ask("Service", { namespace, name });
  if (selector === null) return false;
  return view.subjects.some(({ owner }) => {
    if (owner.namespace !== namespace) return false;
    const labels = owner.uid ? view.ask("Owner", owner)?.podLabels : undefined;
    return !selector || !labels || matches({ matchLabels: selector }, labels);
  });
}
