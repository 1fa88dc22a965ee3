import type { Evidence, Excuse, Workload } from "../../shared/api/soak-record.ts";
import { bytesOf } from "../../shared/json.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { resource } from "../../shared/kube/resources.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Facts } from "../facts/facts.ts";
import { type Answers, type Ask, type Inquiry, inquiryKey } from "../facts/inquiries.ts";
import { podHealthsOf } from "../facts/pod-health.ts";
import { type Decision, does, type Effect, phaseStart, waits } from "./decision.ts";
import { evidenceIn, type Verdict } from "./health.ts";
import { type SoakView, type Subject, subjectsOf } from "./soak-view.ts";
import { drainOf, mayAbort, type Running, type Wait } from "./state.ts";
import { bystandersOf, isBystander, namesOf } from "./successors.ts";
import { fails } from "./transitions.ts";

/** Gets the facts for a look at the turn's pods, and keeps what it finds in the turn. */

/** Owners and other nodes are not watched, so while they matter they are read this often. */
export const LOOK_UP_INTERVAL = 3_000;
const USELESS_AFTER = 15_000;
/** These keep the record within a slot. An excuse that does not fit is worked out again at each look. */
const MAX_EXCUSED_LENGTH = 16 * 1024;
const MOST_EVIDENCE = 20;

export type Assessment<T> =
  | { first: Decision; finding?: undefined; view?: undefined; hasAsked?: undefined }
  | { first?: undefined; finding: T; view: SoakView; hasAsked: boolean };

/** Judges the recorded pods, or says what has to be read `first`: the pods themselves, and then what `judge` asks. */
export function assess<T>(turn: Running, facts: Facts, now: number, judge: (view: SoakView) => T): Assessment<T> {
  const { workloads, node, pods, fresh } = facts;
  if (!workloads) return { first: does(turn, { kind: "Read", reads: ["Workloads"] }) };
  const asked = new Map<string, Inquiry>();
  const ask: Ask = (kind, about) => {
    const inquiry = { kind, about } as Inquiry;
    asked.set(inquiryKey(inquiry), inquiry);
    return workloads.answers.get(inquiryKey(inquiry))?.value as Answers[typeof kind] | undefined;
  };
  const stale = new Set("newBootId" in turn ? turn.baseline?.incarnations : []);
  const targets = new Set(drainOf(turn)?.targets.map(({ uid }) => uid));
  const view: SoakView = {
    turn,
    node,
    now,
    elapsed: now - phaseStart(turn, facts),
    podsOf: workloads.podsOf,
    ownPods: podHealthsOf(pods),
    lingering: new Set(pods.flatMap(({ metadata }) => (targets.has(metadata.uid) ? keyOf(metadata) : []))),
    isStale: ({ incarnation }) => stale.has(incarnation),
    ask,
  };
  const finding = judge(view);
  // What has just been read is used first, or a slow API server would never let the turn move.
  const maxAge = fresh.size === 0 ? LOOK_UP_INTERVAL - 100 : USELESS_AFTER;
  const inquiries = [...asked].flatMap(([key, inquiry]) =>
    (workloads.answers.get(key)?.age ?? NEVER) >= maxAge ? inquiry : [],
  );
  if (inquiries.length > 0) return { first: does(turn, { kind: "LookUpOwners", inquiries }) };
  return { finding, view, hasAsked: asked.size > 0 };
}

/** The turn with a verdict's evidence and excuses, and an Event for each excuse that is new. */
export function recorded<T extends Running>(turn: T, verdict: Verdict, view: SoakView): { turn: T; events: Effect[] } {
  let excused = turn.excused ?? [];
  const events: Effect[] = [];
  for (const { subject, pod, reason, node, message } of verdict.excuses) {
    const isSame = (it: Excuse): boolean => it.workload === subject.title && it.reason === reason && it.node === node;
    const earlier = excused.find(isSame);
    if (earlier?.pods.includes(pod)) continue;
    const excuse = earlier ?? { workload: subject.title, reason, node, pods: [], message: plainText(message, 400) };
    const next = [...excused.filter((it) => it !== earlier), { ...excuse, pods: [...excuse.pods, pod] }];
    if (bytesOf(next) <= MAX_EXCUSED_LENGTH) excused = next;
    const pods = verdict.excuses.flatMap((it) => (it.subject === subject && it.reason === reason ? it.pod : []));
    const story = `The turn of node ${view.node.metadata.name} does not wait for ${listOf(pods)} to be back.`;
    if (!earlier)
      events.push(...eventFor(subject, "SoakExcused", `${story} ${excuse.message}`, `${turn.id} ${reason}`));
  }
  const noted = withFindings({ ...turn, excused: excused.length > 0 ? excused : undefined }, verdict.evidence, view);
  return { turn: noted.turn, events: [...events, ...noted.events] };
}

/**
 * Takes a phase's `step` with an eye on the pods, from the first eviction until the soak. Evidence against the release
 * aborts the turn before the reboot, and after it is kept for the soak.
 */
export function watchingRelease(turn: Running, facts: Facts, now: number, step: (turn: Running) => Decision): Decision {
  if (!isWatching(turn)) return step(turn);
  const { first, finding, view } = assess(turn, facts, now, evidenceIn);
  const isLastCheck = mayAbort(turn) && turn.phase !== "Draining";
  if (first && isLastCheck) return first;
  if (first) {
    // Neither the evictions nor the uncordon wait for this.
    const own = step(turn);
    const isBusy = own.turn.phase !== turn.phase || own.effects.some(({ kind }) => kind === first.effects[0]?.kind);
    return isBusy ? own : { ...own, effects: [...own.effects, ...first.effects] };
  }
  const problem = facts.workloads?.problem;
  if (problem) return isLastCheck ? awaitWatch(turn, problem, view) : step(turn);
  const noted = withFindings(turn, finding, view);
  const [evidence] = finding;
  const own = evidence && mayAbort(turn) ? fails(noted.turn, evidence.message, now) : step(noted.turn);
  return { ...own, effects: [...own.effects, ...noted.events] };
}

export function unwatched(problem: string): Wait {
  return { waitingFor: "Recovery", detail: `Its workloads cannot be watched (${problem}).` };
}

function awaitWatch(turn: Running, problem: string, { now, elapsed }: SoakView): Decision {
  const left = parseDuration(turn.policySpec.soak.timeout) - elapsed;
  return left > 0 ? waits(turn, unwatched(problem), now + left) : fails(turn, unwatched(problem).detail, now);
}

function isWatching(turn: Running): boolean {
  const { workloads = [], residents = [] } = turn.baseline ?? {};
  if (mayAbort(turn)) return !!drainOf(turn) && workloads.length > 0;
  const isBack = turn.phase === "AfterUncordon" || (turn.phase === "AfterReboot" && !!turn.hooksSince);
  return isBack && workloads.length + residents.length > 0;
}

function withFindings<T extends Running>(turn: T, found: Evidence[], view: SoakView): { turn: T; events: Effect[] } {
  const isKnown = (it: Evidence): boolean => turn.evidence?.includes(it) ?? false;
  const evidence = [...found.filter(isKnown), ...found.filter((it) => !isKnown(it))].slice(0, MOST_EVIDENCE);
  const subjects = subjectsOf(view);
  const events = evidence.flatMap((it) => {
    const subject = subjects.find(({ title }) => title === it.workload);
    return subject && !isKnown(it) ? eventFor(subject, "FailsOnRelease", it.message, turn.id) : [];
  });
  const workloads = subjects.flatMap((subject) => (subject.workload ? updated(subject.workload, subject, view) : []));
  const baseline = turn.baseline && { ...turn.baseline, workloads };
  return { turn: { ...turn, baseline, evidence: evidence.length > 0 ? evidence : undefined }, events };
}

/** Until the drain touches one of a workload's pods, its new pods are nobody's successors. */
function updated(workload: Workload, { pods }: Subject, view: SoakView): Workload {
  const names = namesOf(workload);
  const hasNewPod = pods.some((pod) => !isBystander(pod, workload, view));
  if (!hasNewPod) return workload;
  const kept = pods.filter((pod) => names.includes(pod.name) && !pod.isDetached && isBystander(pod, workload, view));
  // An operator may answer the cordon or a refused eviction by starting the successor first, as in a live migration.
  const maySucceedEarly = !workload.selector && workload.apiVersion !== "apps/v1";
  if (view.turn.phase === "Draining" && kept.length === names.length && !maySucceedEarly)
    return { ...workload, bystanders: bystandersOf(pods, view.now) };
  return workload.generation === undefined && !workload.selector ? { ...workload, wasReplaced: true } : workload;
}

function eventFor({ owner }: Subject, reason: string, message: string, occasion: string): Effect[] {
  const type = reason === "SoakExcused" ? "Normal" : "Warning";
  const notice = { resource: resource(owner.apiVersion, owner.kind, ""), object: owner, reason, message, occasion };
  return [{ kind: "RecordEvent", notice: { ...notice, type } }];
}
