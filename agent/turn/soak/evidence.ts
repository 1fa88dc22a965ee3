import type { Evidence } from "../../../shared/api/soak-record.ts";
import { startedAt } from "../../../shared/api/turn.ts";
import { isSameVersion } from "../../../shared/rules/version-order.ts";
import { plainText } from "../../../shared/text.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { PodHealth } from "../../facts/pod-health.ts";
import { isHere, isOverdue, isUp, podStateOf, podTitle, type SoakView, type Subject } from "./soak-view.ts";
import { hasTwinHere, placesOf } from "./successors.ts";

/** Evidence against the release: a template that lastingly fails on it, and only on it. */

const MOST_NODES_ASKED = 10;
/** These keep the record within a slot. */
const MOST_EVIDENCE = 20;
const MAX_MESSAGE_LENGTH = 500;
/** An image, a Secret or a ConfigMap that has gone since the pod last started is not the release's doing. */
const NEVER_RAN = /Image|CreateContainerConfigError/;

/** `Likely` is a node that needs no reboot, where there is no version to go by. That can clear a release, but not blame it. */
type ReleaseOnNode = "With" | "Likely" | "Without" | undefined;

/** What was recorded and has not lapsed, and what now shows. It asks nothing unless a pod is down. */
export function evidenceIn(view: SoakView): Evidence[] {
  const { evidence = [], targetVersion = "the reboot" } = view.turn;
  const all = view.subjects.flatMap((subject): Evidence | [] => {
    const recorded = evidence.find(({ workload }) => workload === subject.title);
    if (recorded && !hasLapsed(recorded, subject, view)) return recorded;
    const pod = watchedOf(subject, view).find((it) => hasFailed(it, subject, view) && isSuspect(it, subject, view));
    if (!pod) return [];
    const { name, node, template } = pod;
    const story = `${podTitle(subject, name)} was Ready without ${targetVersion}, but with it ${podStateOf(pod, view)}.`;
    const { owner, workload, title } = subject;
    const single = !owner.uid || (workload && (view.ask("Owner", owner)?.desired ?? workload.ready) <= 1) || undefined;
    const message = plainText(story, MAX_MESSAGE_LENGTH);
    return { workload: title, pod: name, node, template, single, at: iso(view.now), message };
  });
  return all.sort((a, b) => a.at.localeCompare(b.at)).slice(0, MOST_EVIDENCE);
}

/** The pods that become evidence if they stay down. */
export function suspectsOf(subject: Subject, view: SoakView): PodHealth[] {
  return watchedOf(subject, view).filter((pod) => isSuspect(pod, subject, view));
}

/** The pods that stand for the node's, and any other that has come to it since the reboot. */
function watchedOf(subject: Subject, view: SoakView): PodHealth[] {
  const isBack = "newBootId" in view.turn;
  // Some pods cannot run beside their twin, which may run until the drain is over.
  if (view.turn.phase === "Draining" || (!isBack && hasTwinHere(subject, view))) return [];
  const standing = placesOf(subject, view).flatMap(({ pod }) => pod ?? []);
  const here = isBack ? subject.pods.filter((pod) => isHere(pod, view)) : [];
  return [...new Set([...standing, ...here])].filter((pod) => pod.node && !pod.ready && !view.isStale(pod));
}

/** Its template has been Ready without the release, is Ready nowhere with it, and fails nowhere without it. */
function isSuspect(pod: PodHealth, subject: Subject, view: SoakView): boolean {
  const { name, template } = pod;
  const { failingTemplates, readyTemplates = [template] } = subject.was;
  if (failingTemplates?.includes(template) || subject.workload?.unready?.includes(name)) return false;
  const siblings =
    releaseOn(pod, view) === "With" && !isBesideTwin(pod, subject, view) && siblingsOf(subject, template, view);
  if (!siblings || failuresWithout(siblings, subject, view).length > 0) return false;
  const ready = releasesOfReady(siblings, view);
  return !ready.some(mayRunIt) && (readyTemplates.includes(template) || ready.includes("Without"));
}

/** Another node's surge has made it one pod more than its Deployment wants, so the pod that it replaces still runs. */
function isBesideTwin(pod: PodHealth, { owner, pods }: Subject, view: SoakView): boolean {
  if (owner.kind !== "Deployment") return false;
  const elders = pods.filter((it) => it !== pod && it.template === pod.template && it.createdAt <= pod.createdAt);
  return elders.some(({ ready }) => ready) && elders.length >= (view.ask("Owner", owner)?.desired ?? Infinity);
}

/** Only what happened after the drain, and on this boot, counts. */
function hasFailed(pod: PodHealth, { was }: Subject, view: SoakView): boolean {
  const { turn, now, timeout } = view;
  const drainEnd = turn.timeline[turn.timeline.findLastIndex(({ phase }) => phase === "Draining") + 1];
  const drainedAt = drainEnd ? Date.parse(drainEnd.at) : startedAt(turn);
  const downFor = now - Math.max(pod.since, drainedAt, isHere(pod, view) ? view.backAt : 0);
  if (pod.isCrashLooping && (pod.crashedRunAt ?? now) >= drainedAt) return downFor >= view.brief;
  return !NEVER_RAN.test(pod.waitingReason ?? "") && downFor >= Math.max(timeout, 2 * (was.startsIn ?? 0));
}

/** Moving, deleting or scaling the workload clears nothing. Once no pod of it fails, any template can. */
function hasLapsed({ template }: Evidence, subject: Subject, view: SoakView): boolean {
  const siblings = siblingsOf(subject, template, view) ?? [];
  const failsNoMore = !subject.pods.some((pod) => pod.template === template && !pod.ready);
  const steady = [...siblings, ...(failsNoMore ? subject.pods : [])].filter(
    ({ since }) => view.now - since >= view.minDuration,
  );
  return releasesOfReady(steady, view).some(mayRunIt) || failuresWithout(siblings, subject, view).length > 0;
}

/** Those that fail on a sound node without the release. */
export function failuresWithout(pods: readonly PodHealth[], subject: Subject, view: SoakView): PodHealth[] {
  const failing = pods.filter((pod) => !isHere(pod, view) && isOverdue(pod, subject, view));
  return failing.slice(0, MOST_NODES_ASKED).filter((pod) => releaseOn(pod, view) === "Without");
}

/** Undefined stands for those that are not asked about. The latest to get Ready are the likeliest to be on the release. */
export function releasesOfReady(pods: readonly PodHealth[], view: SoakView): ReleaseOnNode[] {
  const ready = pods.filter((pod) => isUp(pod, view)).sort((a, b) => b.since - a.since);
  return ready.map((pod, rank) => (rank < MOST_NODES_ASKED ? releaseOn(pod, view) : undefined));
}

export function mayRunIt(release: ReleaseOnNode): boolean {
  return release === "With" || release === "Likely";
}

/** A template's pods, wherever they are, or undefined if they cannot be listed. For a DaemonSet that is costly. */
export function siblingsOf(subject: Subject, template: string, view: SoakView): PodHealth[] | undefined {
  const known = subject.pods.filter((pod) => pod.template === template);
  if (!subject.resident?.daemonSet) return known;
  const listed = view.ask("Siblings", { ...subject.owner, template });
  return listed && [...known, ...listed.filter((pod) => !isHere(pod, view))];
}

/** Undefined if it is not known, or if the node's own trouble could explain the pod's. */
function releaseOn(pod: PodHealth, view: SoakView): ReleaseOnNode {
  const { turn, ask } = view;
  if (isHere(pod, view)) return "newBootId" in turn && !turn.rolledBack ? "With" : undefined;
  const node = ask("Node", { name: pod.node });
  if (!node?.isSettled || (node.version ?? node.os) === undefined) return undefined;
  if (!turn.targetVersion || isSameVersion(turn.targetVersion, turn.fromVersion)) {
    if (node.lacksUpdate) return "Without";
    // As the ramp counts it.
    const hasTheSame = node.os === turn.os && (node.updatedAt ?? 0) > Date.parse(turn.update?.changedAt ?? "");
    return hasTheSame ? "With" : "Likely";
  }
  if (node.version === undefined) return undefined;
  return isSameVersion(node.version, turn.targetVersion) && node.os === turn.os ? "With" : "Without";
}
