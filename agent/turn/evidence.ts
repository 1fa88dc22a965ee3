import type { Evidence } from "../../shared/api/soak-record.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import { type ExcuseReason, isHere, isUp, podTitle, type SoakView, type Subject, stateOf } from "./soak-view.ts";
import { isBystander, namesOf } from "./successors.ts";

/** Evidence against the release: a watched pod fails on it, though its template has been Ready without it. */

/** Added to twice the time that the workload's pods took to get Ready. */
const START_SLACK = 10_000;
/** A slow start must not cost a turn, so before the reboot a pod gets longer. */
const EARLY_START_SLACK = 120_000;
/** A pod that turned unready this long after its containers started had been Ready. */
const DROP_MARGIN = 2_000;
/** Less than this is a flap, which says nothing for the release. */
const LASTING_FAILURE = 30_000;
const MOST_NODES_ASKED = 10;
const MAX_MESSAGE_LENGTH = 500;

/** The workload's evidence after this look: what was recorded, until it recovers, or else what `watched` now shows. */
export function evidenceOf(subject: Subject, watched: readonly PodHealth[], view: SoakView): Evidence | undefined {
  const recorded = view.turn.evidence?.find(({ workload }) => workload === subject.title);
  if (recorded && !hasRecovered(recorded, subject, view) && !failureWithoutRelease(subject, recorded.template, view))
    return recorded;
  const pod = watched.find(
    (each) => isFailingOnRelease(each, subject, view) && !failureWithoutRelease(subject, each.template, view),
  );
  if (!pod) return undefined;
  const release = view.turn.targetVersion ?? "the reboot";
  const message = `${podTitle(subject, pod.name)} was Ready without ${release}, but with it ${stateOf(pod, view)}.`;
  const { name, node, template } = pod;
  const at = iso(view.now);
  return { workload: subject.title, pod: name, node, template, at, message: plainText(message, MAX_MESSAGE_LENGTH) };
}

export function isFailingOnRelease(pod: PodHealth, subject: Subject, view: SoakView): boolean {
  if (subject.workload?.unready?.includes(pod.name) || !isFailing(pod, subject, view)) return false;
  const isOnIt = releaseOn(pod, view) === "With";
  return isOnIt && wasReadyWithoutRelease(pod.template, subject, view);
}

/** Whether it is more than starting. */
export function isFailing(pod: PodHealth, { was, pods }: Subject, view: SoakView): boolean {
  const { turn, now } = view;
  if (pod.ready || !pod.node || view.isStale(pod)) return false;
  if (pod.isCrashing) return true;
  // Some pods cannot get Ready beside their twin, and the surge has its own limit for that.
  if (pods.some((twin) => twin.isDetached && isHere(twin, view))) return false;
  const timeout = parseDuration(turn.policySpec.soak.timeout);
  const isEarly = !("newBootId" in turn);
  const slack = isEarly ? EARLY_START_SLACK : START_SLACK;
  // It may be pulling its image, or waiting for a network or a volume that the release has broken.
  if (pod.runningSince === undefined || ranBeforeReboot(pod.runningSince, pod, view))
    return Math.min(now - pod.since, view.elapsed) >= Math.max(timeout, slack);
  if (!isEarly && pod.since > pod.runningSince + DROP_MARGIN) return true;
  const patience = 2 * (was.startsIn ?? timeout) + slack;
  return now - Math.max(pod.since, pod.runningSince) >= (isEarly ? patience : Math.min(patience, timeout));
}

export function wasReadyWithoutRelease(template: string, subject: Subject, view: SoakView): boolean {
  // A record that names no templates cannot clear the release.
  if (subject.was.readyTemplates?.includes(template) ?? true) return true;
  const ready = siblingsOf(subject, template, view).filter((pod) => pod.ready && !isHere(pod, view));
  return ready.slice(0, MOST_NODES_ASKED).some((pod) => releaseOn(pod, view) === "Without");
}

/** Since the turn began, the template has come to fail on a sound node without the release, and is Ready on none. */
export function failureWithoutRelease(subject: Subject, template: string, view: SoakView): ExcuseReason | undefined {
  const { turn, now } = view;
  const siblings = siblingsOf(subject, template, view).filter((pod) => pod.node && !isHere(pod, view));
  const isBroken = (pod: PodHealth): boolean =>
    !pod.ready &&
    pod.since >= Math.floor(startedAt(turn) / 1000) * 1000 &&
    (pod.isCrashing || now - Math.max(pod.since, pod.runningSince ?? now) >= lastingFailure(subject));
  const ready = siblings.filter((pod) => pod.ready);
  const broken = ready.length > MOST_NODES_ASKED ? [] : siblings.filter(isBroken).slice(0, MOST_NODES_ASKED);
  const witness = broken.find((pod) => releaseOn(pod, view) === "Without");
  if (!witness || ready.some((pod) => releaseOn(pod, view) !== "With")) return undefined;
  const message = `It fails without the release too: pod ${witness.name} ${stateOf(witness, view)}.`;
  return { reason: "FailsWithoutRelease", message };
}

/** A DaemonSet has a pod on every node, so they are listed only if it has changed or has none Ready. */
export function siblingsOf(subject: Subject, template: string, { ask }: SoakView): readonly PodHealth[] {
  if (subject.workload || !subject.owner.uid) return subject.pods.filter((pod) => pod.template === template);
  const isNew = subject.was.readyTemplates?.includes(template) === false;
  const isTelling = isNew || ask("Owner", subject.owner)?.readyPods === 0;
  return (isTelling && ask("Siblings", { ...subject.owner, template })) || [];
}

/** Kubernetes marks the pods of a node that is down unready, and leaves their containers as they were. */
function ranBeforeReboot(runningSince: number, pod: PodHealth, view: SoakView): boolean {
  const { turn } = view;
  const calledAt = Date.parse(turn.timeline.findLast(({ phase }) => phase === "Rebooting")?.at ?? "");
  return "newBootId" in turn && isHere(pod, view) && runningSince < (calledAt || startedAt(turn)) - 1000;
}

function lastingFailure({ was }: Subject): number {
  return 2 * (was.startsIn ?? 0) + LASTING_FAILURE;
}

/** Only a pod that gets Ready on the release clears it. Moving, deleting or scaling the workload does not. */
function hasRecovered(evidence: Evidence, { pods, workload }: Subject, view: SoakView): boolean {
  const same = pods.find(({ name, node }) => name === evidence.pod && node === evidence.node);
  if (same) return isUp(same, view);
  const isWatched = (pod: PodHealth): boolean =>
    !workload || namesOf(workload).includes(pod.name) || !isBystander(pod, workload, view);
  const isSince = (pod: PodHealth): boolean =>
    pod.node === evidence.node || pod.since >= Date.parse(evidence.at) - 1000;
  const candidates = pods.filter((pod) => isUp(pod, view) && isWatched(pod) && isSince(pod));
  return (
    candidates.some((pod) => pod.node === evidence.node) ||
    candidates.slice(0, MOST_NODES_ASKED).some((pod) => releaseOn(pod, view) === "With")
  );
}

/** Undefined if it is not known, or if the node's own trouble could explain the pod's. */
function releaseOn(pod: PodHealth, view: SoakView): "With" | "Without" | undefined {
  const { turn, ask } = view;
  if (isHere(pod, view)) return "newBootId" in turn && !turn.rolledBack ? "With" : undefined;
  const node = ask("Node", { name: pod.node });
  if (!node?.isSettled) return undefined;
  // With no version to go by, a node that still needs its reboot has not had the update.
  if (!turn.targetVersion || turn.targetVersion === turn.fromVersion) return node.needsReboot ? "Without" : undefined;
  if (node.version === undefined) return undefined;
  return node.version === turn.targetVersion && node.os === turn.os ? "With" : "Without";
}
