import type { Evidence, Workload } from "../../shared/api/soak-record.ts";
import { isReady, keyOf, type Node } from "../../shared/kube/objects.ts";
import { plainClause } from "../../shared/text.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import { evidenceOf, isFailing, wasReadyWithoutRelease } from "./evidence.ts";
import { excuseForDown, excuseForMissing, hasChanged, refusalOf, whyEnded } from "./excuses.ts";
import {
  type ExcuseReason,
  isHere,
  isUp,
  podTitle,
  type SoakView,
  type Subject,
  stateOf,
  subjectsOf,
} from "./soak-view.ts";
import { type Place, placesOf } from "./successors.ts";

/** What "healthy" means after a turn: the node, the pods that stayed, and the successors of those that it displaced. */

/** The scheduler's longest back-off, and some slack. */
const SCHEDULING_TIME = 12_000;

export interface Trouble {
  message: string;
  workload?: Workload;
  /** The pod is missing, or has no node. */
  isUnplaced?: boolean;
  /** A pod is starting for reasons of its own. The soak cannot end meanwhile, but does not start again. */
  isChurn?: boolean;
}

export interface Verdict {
  troubles: Trouble[];
  excuses: (ExcuseReason & { subject: Subject; pod: string })[];
  evidence: Evidence[];
  /** The pods that count, and are up. */
  standing: PodHealth[];
}

export function nodeTrouble(node: Node, bootId: string | undefined): string | undefined {
  if (node.status?.nodeInfo?.bootID !== bootId) return "The Node does not report the new boot id yet.";
  return isReady(node) ? undefined : "The Node is not Ready.";
}

export function verdictOf(view: SoakView): Verdict {
  const { turn, node } = view;
  const verdicts = subjectsOf(view).map((subject) => verdictOn(subject, view));
  const evidence = verdicts.flatMap((verdict) => verdict.evidence);
  const ofNode = "newBootId" in turn ? nodeTrouble(node, turn.newBootId) : undefined;
  const advice = "Only a pod of it that gets Ready on the release clears this.";
  return {
    troubles: [
      ...(ofNode ? [{ message: ofNode }] : []),
      ...evidence.map(({ message }) => ({ message: `${message} ${advice}` })),
      ...verdicts.flatMap(({ troubles }) => troubles),
    ],
    excuses: verdicts.flatMap(({ excuses }) => excuses),
    evidence,
    standing: verdicts.flatMap(({ standing }) => standing),
  };
}

/** Only the evidence, for the phases that do not wait for pods. It asks nothing unless a pod fails. */
export function evidenceIn(view: SoakView): Evidence[] {
  return subjectsOf(view).flatMap(
    (subject) => evidenceOf(subject, watchedOf(podsToCheckOf(subject, view)), view) ?? [],
  );
}

/** The longest `rota.dev/min-soak` of a workload that still exists. */
export function minSoakOf(view: SoakView): number {
  const { minSoak = 0, podMinSoak = minSoak } = view.turn.baseline ?? {};
  const asking = subjectsOf(view).filter(({ was }) => (was.minSoak ?? 0) > podMinSoak);
  const alive = asking.filter((subject) => subject.pods.length > 0 || !whyEnded(subject, view));
  return Math.max(podMinSoak, ...alive.map(({ was }) => was.minSoak ?? 0));
}

/** Whether the drain has taken this pod from the node. */
export function isEvicted(key: string, { turn, ownPods }: Pick<SoakView, "turn" | "ownPods">): boolean {
  const targets = ("drain" in turn && turn.drain?.targets) || [];
  return targets.some(({ name, uid }) => name === key && !ownPods.some((pod) => pod.uid === uid));
}

interface PodsToCheck {
  places: Place[];
  /** New pods that came to this node after the reboot, or still may. */
  newcomers: PodHealth[];
}

/** An abort answers only for what its drain took. */
function podsToCheckOf(subject: Subject, view: SoakView): PodsToCheck {
  const { workload, pods, title } = subject;
  const { turn } = view;
  const hasRebooted = "newBootId" in turn;
  if (!workload) {
    const pod = pods.find((each) => isUp(each, view)) ?? pods[0];
    const isDropped = turn.excused?.some((excuse) => excuse.workload === title && excuse.reason === "NotWanted");

    return {
      places: hasRebooted && (pod || !isDropped) ? [{ name: subject.residentPod ?? "", pod }] : [],
      newcomers: [],
    };
  }
  const { places, others } = placesOf(subject, workload, view);
  if (hasRebooted) return { places, newcomers: others.filter((pod) => isHere(pod, view) || !pod.node) };
  const isOwed = ({ name }: Place): boolean =>
    turn.phase !== "Aborting" || isEvicted(keyOf({ ...workload, name }), view);
  return { places: places.filter(isOwed), newcomers: [] };
}

function watchedOf({ places, newcomers }: PodsToCheck): PodHealth[] {
  return [...places.flatMap(({ pod }) => pod ?? []), ...newcomers];
}

function verdictOn(subject: Subject, view: SoakView): Verdict {
  const toCheck = podsToCheckOf(subject, view);
  const evidence = evidenceOf(subject, watchedOf(toCheck), view);
  const verdict: Verdict = { troubles: [], excuses: [], evidence: evidence ? [evidence] : [], standing: [] };
  const missing = toCheck.places.filter(({ pod }) => !pod);
  for (const place of toCheck.places) {
    const { name, pod } = place;
    if (pod && isUp(pod, view)) verdict.standing.push(pod);
    // Rota's own cordon is gone by now, so a pod with nowhere to go is kept out by someone else's.
    else if (!evidence && !(pod && !pod.node && view.node.spec?.unschedulable)) {
      const why = pod
        ? excuseForDown(pod, subject, view)
        : excuseForMissing(name, missing.indexOf(place), subject, view);
      if (why) verdict.excuses.push({ ...why, subject, pod: name });
      else verdict.troubles.push(troubleWith(place, subject, view));
    }
  }
  for (const pod of evidence ? [] : toCheck.newcomers.filter((each) => isWorthWaitingFor(each, subject, view)))
    verdict.troubles.push({ message: `${podTitle(subject, pod.name)} ${stateOf(pod, view)}.`, isChurn: true });
  return verdict;
}

/** It may yet turn out to be evidence. One with no node may be another turn's successor, which the uncordon lets in. */
function isWorthWaitingFor(pod: PodHealth, subject: Subject, view: SoakView): boolean {
  if (isUp(pod, view) || isFailing(pod, subject, view)) return false;
  const mayCome = !view.node.spec?.unschedulable && view.elapsed < SCHEDULING_TIME;
  return (pod.node !== "" || mayCome) && wasReadyWithoutRelease(pod.template, subject, view);
}

function troubleWith({ name, pod }: Place, subject: Subject, view: SoakView): Trouble {
  const { workload } = subject;
  const isChurn = !(pod && isFailing(pod, subject, view)) && hasChanged(subject, view);
  if (pod) {
    const message = `${podTitle(subject, pod.name)} ${stateOf(pod, view)}.`;
    return { message, workload, isUnplaced: !pod.node, isChurn };
  }
  const refusal = refusalOf(subject, view);
  const cause = refusal ? `: ${plainClause(refusal, 400)}` : "";
  return { message: `${podTitle(subject, name)} has not been replaced${cause}.`, workload, isUnplaced: true, isChurn };
}
