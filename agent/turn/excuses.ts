import type { Workload } from "../../shared/api/soak-record.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { keyOf, type Node, type PodSpec } from "../../shared/kube/objects.ts";
import { matches, matchesNodeTerms, tolerates } from "../../shared/kube/selectors.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { OwnerNow } from "../facts/inquiries.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import { failureWithoutRelease, isFailing, isFailingOnRelease, siblingsOf } from "./evidence.ts";
import { type ExcuseReason, isHere, isUp, type SoakView, type Subject, subjectsOf } from "./soak-view.ts";
import { hasNamedMembers, isBystander, namesOf } from "./successors.ts";

/** The evidence that the turn is not why a pod is down or missing (G10). */

/** A quota counts a pod until it has gone, and its controller needs a moment to try again. */
const REFUSAL_COUNTS_AFTER = 5_000;

export function excuseForDown(pod: PodHealth, subject: Subject, view: SoakView): ExcuseReason | undefined {
  if (isFailingOnRelease(pod, subject, view)) return failureWithoutRelease(subject, pod.template, view);
  if (pod.node && !isHere(pod, view) && view.ask("Node", { name: pod.node })?.isLost) {
    return {
      reason: "NodeLost",
      node: pod.node,
      message: `Its successor ${pod.name} is on the lost node ${pod.node}.`,
    };
  }
  if (isUntriedTemplate(pod, subject, view)) {
    const message = `The template changed during the turn, and pod ${pod.name}'s has not been Ready anywhere.`;
    return { reason: "TemplateChanged", message };
  }
  const hasHadItsChance = isFailing(pod, subject, view) || isLastCall(view);
  return hasHadItsChance ? alreadyUnready(pod.name, subject) : undefined;
}

/** `rank` counts the workload's missing pods from 0. */
export function excuseForMissing(
  name: string,
  rank: number,
  subject: Subject,
  view: SoakView,
): ExcuseReason | undefined {
  const unwanted = whyUnwanted(name, rank, subject, view);
  if (unwanted) return { reason: "NotWanted", message: unwanted };
  const refusal = refusalOf(subject, view);
  if (refusal && !mayBeOurDoing(refusal, subject, view))
    return { reason: "Refused", message: `Its controller is refused new pods: ${refusal}` };
  return isLastCall(view) ? alreadyUnready(name, subject) : undefined;
}

export function refusalOf({ owner }: Subject, { ask, turn }: SoakView): string | undefined {
  if (!owner.uid) return undefined;
  const now = ask("Owner", owner);
  if (owner.kind === "Deployment" || owner.kind === "ReplicaSet") return now?.refusal;
  // Other controllers say so only in an Event.
  const event = ask("Refusal", { ...owner, uid: now?.uid ?? owner.uid });
  return event && event.at >= startedAt(turn) - 1_000 ? event.message : undefined;
}

/** Why nothing is left of the workload that the turn recorded. */
export function whyEnded({ owner, pods, workload }: Subject, { ask }: SoakView): string | undefined {
  if (!owner.uid) return undefined;
  const now = ask("Owner", owner);
  if (!now) return undefined;
  if (now.isGone) return "It has been deleted.";
  if (now.desired === 0) return "It has been scaled to zero.";
  const isRecreated = now.uid !== undefined && now.uid !== owner.uid;
  if (isRecreated && workload?.selector && now.selector !== workload.selector)
    return "It has been recreated with another selector.";
  // Of an owner that cannot be read, the only sign is that pods went which this turn did not evict.
  const hadOthers = workload && (workload.wasReplaced || workload.ready > workload.pods.length);
  return now.uid === undefined && hadOthers && pods.length === 0 ? "All its pods have been deleted." : undefined;
}

/** Whether its team or an autoscaler has changed it since the record was made. */
export function hasChanged({ owner, was }: Subject, { ask }: SoakView): boolean {
  const now = owner.uid ? ask("Owner", owner) : undefined;
  return now?.uid !== undefined && (now.uid !== owner.uid || now.generation !== was.generation);
}

function whyUnwanted(name: string, rank: number, subject: Subject, view: SoakView): string | undefined {
  const { owner, workload } = subject;
  const now = owner.uid ? view.ask("Owner", owner) : undefined;
  const ended = whyEnded(subject, view);
  if (ended || !now) return ended;
  if (!workload) return now.placement && !fits(now.placement, view.node) ? "It no longer runs here." : undefined;
  if (now.desired === undefined) return undefined;
  const isWanted = hasNamedMembers(workload) ? isMember(name, workload, now) : rank < roomOf(subject, now, view);
  return isWanted ? undefined : `It wants ${now.desired} pods now, and no successor for this one.`;
}

function isMember(name: string, workload: Workload, { firstOrdinal = 0, desired = 0 }: OwnerNow): boolean {
  const ordinal = Number(name.slice(workload.name.length + 1));
  return Number.isNaN(ordinal) || (ordinal >= firstOrdinal && ordinal < firstOrdinal + desired);
}

/** How many more pods it wants. A rollout that was stuck all along has pods to spare, which replace nothing. */
function roomOf(subject: Subject, { desired = 0, generation }: OwnerNow, view: SoakView): number {
  const attached = subject.pods.filter(({ isDetached }) => !isDetached);
  const up = attached.filter((pod) => isUp(pod, view)).length;
  if (generation !== undefined && !hasChanged(subject, view)) return desired - up;
  if (up >= (subject.workload?.ready ?? 0)) return desired - attached.length;
  // Scaling down may take the successor and leave a pod that is still starting, which then has to make up the loss.
  return desired - up - attached.filter((pod) => isFailing(pod, subject, view)).length;
}

/** The DaemonSet controller tolerates the taints that Kubernetes itself sets. */
function fits({ nodeSelector, affinity, tolerations }: PodSpec, { metadata, spec }: Node): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const barring = (spec?.taints ?? []).filter(
    ({ key, effect }) => !key.startsWith("node.kubernetes.io/") && effect !== "PreferNoSchedule",
  );
  return (
    matches({ matchLabels: nodeSelector }, metadata.labels) &&
    matchesNodeTerms(terms, metadata) &&
    barring.every((taint) => tolerates(tolerations, taint))
  );
}

/** A bad template that was waiting before the turn is no excuse: the eviction is what set it loose. */
function isUntriedTemplate(pod: PodHealth, subject: Subject, view: SoakView): boolean {
  const { owner, was, workload } = subject;
  if (!owner.uid || (was.readyTemplates?.includes(pod.template) ?? true)) return false;
  const siblings = siblingsOf(subject, pod.template, view);
  // The pod's own list failed.
  if (siblings.length === 0 || siblings.some(({ ready }) => ready)) return false;
  if (was.template) return (view.ask("Owner", owner)?.template ?? was.template) !== was.template;
  return !!workload && pod.owner?.kind === "ReplicaSet" && !siblings.some((it) => isBystander(it, workload, view));
}

function alreadyUnready(name: string, { workload }: Subject): ExcuseReason | undefined {
  const message = "It was not Ready when the turn began, and has not recovered.";
  return workload?.unready?.includes(name) ? { reason: "AlreadyUnready", message } : undefined;
}

function isLastCall({ turn, elapsed }: SoakView): boolean {
  return elapsed >= parseDuration(turn.policySpec.soak.timeout) / 2;
}

/** Only the API server's message tells which webhook could not be reached. One that answers no is being served. */
function mayBeOurDoing(refusal: string, { workload }: Subject, view: SoakView): boolean {
  const isLeaving = workload && namesOf(workload).some((name) => view.lingering.has(keyOf({ ...workload, name })));
  if (isLeaving || view.elapsed < REFUSAL_COUNTS_AFTER) return true;
  if (!refusal.includes("failed calling webhook")) return false;
  const host = /"https:\/\/(\[[^\]]+\]|[^:/"]+)/.exec(refusal)?.[1] ?? "";
  // It runs beside the API server, where no eviction reaches it.
  if (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(host)) return false;
  const [, name, namespace] = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.|$)/.exec(host) ?? [];
  if (!name) return true;
  const selector = view.ask("Service", { namespace, name });
  if (selector === null) return false;
  return subjectsOf(view).some(({ owner }) => {
    if (owner.namespace !== namespace) return false;
    const labels = owner.uid ? view.ask("Owner", owner)?.podLabels : undefined;
    return !selector || !labels || matches({ matchLabels: selector }, labels);
  });
}
