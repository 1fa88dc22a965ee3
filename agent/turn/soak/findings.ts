import type { Evidence, Excuse, RecordedWorkload } from "../../../shared/api/soak-record.ts";
import type { Notice } from "../../../shared/kube/events.ts";
import { resource } from "../../../shared/kube/resources.ts";
import { groupBy } from "../../../shared/maps.ts";
import { isDetached } from "../../../shared/model/cluster/pod.ts";
import { listOf, plainText } from "../../../shared/text.ts";
import type { Facts } from "../../facts/facts.ts";
import { type Decision, type Effect, waits } from "../decision.ts";
import { drainOf, mayAbort, type Running } from "../record/state.ts";
import { fails } from "../transitions.ts";
import { evidenceIn, suspectsOf } from "./evidence.ts";
import { hasSettled, isWell, nodeHealthOf } from "./node-health.ts";
import {
  assess,
  type Health,
  LOOK_UP_INTERVAL,
  podStateOf,
  podTitle,
  type SoakView,
  type Subject,
} from "./soak-view.ts";
import { bystandersOf, isBystander, namesOf } from "./successors.ts";

/** Keeps in the turn what a look at its node and its pods has found. */

/** It keeps the record within a slot. */
const MOST_EXCUSES = 20;

interface Findings {
  evidence: Evidence[];
  /** The answers to the two questions, where they have been asked. */
  node?: Health;
  workloads?: Health;
}

/**
 * Takes a phase's `step` with an eye on the pods, from the first eviction until the soak. Evidence against the release
 * aborts the turn before the reboot, and after it is kept for the soak.
 */
export function watchingRelease(turn: Running, facts: Facts, now: number, step: (turn: Running) => Decision): Decision {
  const isBack = (turn.phase === "AfterReboot" || turn.phase === "AfterUncordon") && !!turn.baseline;
  if (!isBack && !(mayAbort(turn) && drainOf(turn) && turn.baseline?.workloads.length)) return step(turn);
  const { first, finding, view, hasAsked } = assess(turn, facts, now, (each) => ({
    evidence: evidenceIn(each),
    node: isBack ? nodeHealthOf(each) : undefined,
    doubt: isBack ? undefined : crashOnRelease(each),
  }));
  const isLastCheck = mayAbort(turn) && turn.phase !== "Draining";
  if (first && isLastCheck) return first;
  if (first) {
    // Neither the evictions nor the hooks wait for this.
    const own = step(turn);
    const isBusy = own.turn.phase !== turn.phase || own.effects.some(({ kind }) => kind === first.effects[0]?.kind);
    return isBusy ? own : { ...own, effects: [...own.effects, ...first.effects] };
  }
  const noted = withFindings(turn, finding, view, facts);
  const [evidence] = mayAbort(turn) ? (noted.turn.evidence ?? []) : [];
  const doubt = isLastCheck && (unwatched(facts) ?? finding.doubt);
  const failure = evidence?.message ?? (view.elapsed >= view.timeout && doubt);
  const waiting = (): Decision =>
    doubt ? waits(noted.turn, { waitingFor: "Recovery", detail: doubt }) : step(noted.turn);
  const own = failure ? fails(noted.turn, failure, now) : waiting();
  const wakeAt =
    hasAsked || doubt || finding.node?.troubles[0] ? Math.min(own.wakeAt, now + LOOK_UP_INTERVAL) : own.wakeAt;
  return { ...own, effects: [...own.effects, ...noted.events], wakeAt };
}

/** The reboot waits to see whether such a pod recovers, now that its twin has gone. */
function crashOnRelease(view: SoakView): string | undefined {
  for (const subject of view.subjects.filter(({ pods }) => pods.some((pod) => pod.crashRestarts !== undefined))) {
    const pod = suspectsOf(subject, view).find(({ crashRestarts }) => crashRestarts !== undefined);
    if (pod) return `${podTitle(subject, pod.name)} has crashed on the new version, and ${podStateOf(pod, view)}.`;
  }
  return undefined;
}

export function unwatched({ workloads: { problem } }: Facts): string | undefined {
  return problem && `Its workloads cannot be watched (${problem}).`;
}

/** The turn with these findings, and an Event for each that is new. A broken watch says nothing of workloads. */
export function withFindings<T extends Running>(
  turn: T,
  { evidence, node, workloads }: Findings,
  view: SoakView,
  facts: Facts,
): { turn: T; events: Effect[] } {
  const events: Effect[] = [];
  const ofNode = node && { well: isWell(node, view) || undefined, hasSettled: hasSettled(node, view) };
  if (unwatched(facts)) return { turn: { ...turn, ...ofNode }, events };
  const tell = ({ owner }: Subject, notice: Pick<Notice, "type" | "reason" | "message" | "occasion">): void =>
    void events.push({
      kind: "RecordEvent",
      notice: { ...notice, resource: resource(owner.apiVersion, owner.kind, ""), object: owner },
    });
  for (const { workload, message } of evidence.filter((it) => !turn.evidence?.includes(it))) {
    const subject = view.subjects.find(({ title }) => title === workload);
    if (subject) tell(subject, { type: "Warning", reason: "FailsOnRelease", message, occasion: turn.id });
  }
  const excuses = [...(node?.excuses ?? []), ...(workloads?.excuses ?? [])];
  const groups = [...groupBy(excuses, ({ subject, reason }) => `${subject.title} ${reason}`).values()];
  const excused = groups.slice(0, MOST_EXCUSES).map((group): Excuse => {
    const [{ subject, reason, message }] = group as [Health["excuses"][number]];
    const pods = group.map(({ pod }) => pod);
    const known = turn.excused?.find((it) => it.workload === subject.title && it.reason === reason);
    const story = `The turn of node ${view.node.metadata.name} does not wait for ${listOf(pods)} to be back. ${message}`;
    if (!known)
      tell(subject, { type: "Normal", reason: "SoakExcused", message: story, occasion: `${turn.id} ${reason}` });
    return { workload: subject.title, reason, pods, message: known?.message ?? plainText(message, 400) };
  });
  const current = view.subjects.flatMap((it) => (it.workload ? updated(it.workload, it, view) : []));
  const found = { excused: excused.length > 0 ? excused : undefined, evidence: evidence[0] && evidence };
  const baseline = turn.baseline && { ...turn.baseline, workloads: current };
  return { turn: { ...turn, ...found, ...ofNode, baseline }, events };
}

/** Until the drain touches one of a workload's pods, its new pods are nobody's successors. */
function updated(workload: RecordedWorkload, { pods }: Subject, view: SoakView): RecordedWorkload {
  const names = namesOf(workload);
  const hasNewPod = pods.some((pod) => !isBystander(pod, workload, view));
  if (!hasNewPod) return workload;
  const kept = pods.filter((pod) => names.includes(pod.name) && !isDetached(pod) && isBystander(pod, workload, view));
  // An operator may answer the cordon or a refused eviction by starting the successor first, as in a live migration.
  const maySucceedEarly = !workload.selector && workload.apiVersion !== "apps/v1";
  if (view.turn.phase === "Draining" && kept.length === names.length && !maySucceedEarly)
    return { ...workload, bystanders: bystandersOf(pods, view.now) };
  return workload.generation === undefined && !workload.selector ? { ...workload, wasReplaced: true } : workload;
}
