import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { isClosed } from "../../../shared/model/cluster/pdb.ts";
import { hindranceTo } from "../../../shared/model/disruption/recreation.ts";
import { isHoldOver } from "../../../shared/model/disruption/setting.ts";
import type { Step } from "../../../shared/model/disruption/steps.ts";
import { listOf } from "../../../shared/text.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { knowsFloors } from "../../facts/workloads.ts";
import { becomes, type Decision, does, FLOORS, phaseStart, readsFirst, waits } from "../decision.ts";
import type { AfterDrain, Draining, Rebooting, Wait } from "../record/state.ts";
import { type Surging, surging } from "../surge/surge.ts";
import { abortAfterSurge } from "../surge/surge-failure.ts";
import { aborts, entering, fails } from "../transitions.ts";
import { describeRefusal, evictionAt, isMoving, isShutIn, openWaves, timeoutAdvice } from "./evictions.ts";
import { abortFor, type Situation, situationOf, staying, surgeForbidderOf } from "./floor.ts";
import { jobWait } from "./jobs.ts";
import { recordTargets } from "./record-targets.ts";
import { abortForSlow, slowPodsOf, withOvertime } from "./slow-pods.ts";
import { type Stepping, steppingOf } from "./step-waits.ts";
import { abandonedAt, describeStuck, newTargets, remainingTargets, stuckAt } from "./targets.ts";
import { mayQueue, withUntimed } from "./untimed.ts";
import { unreadVolumeFacts, volumeWait } from "./volumes.ts";

/** Saying which pods are left would otherwise cost a write for each one that goes. */
const REPORT_INTERVAL = 1_000;

/** While the drain waits on a workload that no watch delivers. */
const REREAD_INTERVAL = 5_000;

/** The `Draining` phase, on a node that is already cordoned. */
export function draining(turn: Draining, facts: Facts, now: number): Decision {
  const { drain: policy } = turn.policySpec;
  const delay = policy.excludeFromLoadBalancers ? parseDuration(policy.loadBalancerDelay) : 0;
  const startsAt = phaseStart(turn, facts) + delay;
  if (!turn.drain && now < startsAt) {
    const detail = `Giving load balancers ${policy.loadBalancerDelay} to drop the node.`;
    return waits(turn, { waitingFor: "LoadBalancers", detail }, startsAt);
  }
  const jobs = jobWait(turn, facts, now);
  if (jobs) return waits(withUntimed(turn, true, facts, now), jobs.wait, jobs.until);
  const { drain } = turn;
  if (!drain || !turn.isChecked || newTargets(facts.pods, drain, policy).length > 0)
    return recordTargets(turn, facts, now);

  if (!knowsFloors(facts)) return does(turn, { kind: "Read", reads: FLOORS });

  const limit = (each: Draining): number =>
    withOvertime(startsAt + parseDuration(policy.timeout) + (each.untimed?.total ?? 0), each);
  const situation = inOrderOfTrial(situationOf(turn, facts, now), facts);
  const isLate = !turn.untimed?.since && now >= limit(turn);
  const slow = isLate && policy.timeoutPolicy === "Fail" ? slowPodsOf(turn, drain, facts, now) : [];
  if (slow.length > 0) {
    const patient = { ...turn, drain: { ...drain, slowUntil: iso(Math.max(...slow.map(stuckAt))) } };
    if (now < limit(patient)) return becomes(patient);
    // How slowly its pods stop is a team's wish, which `maxDelay` bounds.
    const heard = slow.filter((pod) => !isHoldOver(podHealthOf(pod), situation.scene.cluster, situation.setting, now));
    if (heard.length > 0) return aborts(turn, abortForSlow(heard, situation), now);
  }
  // What is left at the timeout then goes down with the node, if the floors allow that.
  const insists = isLate && (policy.timeoutPolicy === "Continue" || slow.length > 0);
  const stepping = steppingOf(turn, situation, insists ? staying : (move) => move, facts);
  const abort = stepping.abort ?? blockedAbort(stepping.steps, turn, situation);
  if (abort) return readsFirst(turn, facts, FLOORS) ?? aborts(turn, abort, now);
  const surges = surging(turn, stepping.steps, situation, facts);
  if (surges.first) return surges.first;
  const isUntimed =
    stepping.details.length > 0 ||
    surges.awaits === "Own" ||
    (surges.awaits === "Others" && mayQueue(turn, facts, now));
  const next = { ...withUntimed(turn, isUntimed, facts, now), drain: { ...drain, waits: stepping.waits } };
  const deadline = isUntimed ? NEVER : limit(next);
  if (now >= deadline && !isLate) return becomes(next);
  return removal(next, { situation, stepping, surges, deadline, insists }, facts, now);
}

function blockedAbort(steps: readonly Step[], turn: Draining, situation: Situation): Abort | undefined {
  const step = steps.find((each) => each.action === "Blocked");
  return step && (abortAfterSurge(step.move.pod, turn, situation) ?? abortFor(step, situation));
}

/** An operator may keep one pod until another has left, so those that it refuses take turns at the allowance. */
function inOrderOfTrial(situation: Situation, { evictions }: Facts): Situation {
  const moves = situation.moves.map((move) => {
    const { refusal } = evictions.get(move.pod.uid) ?? {};
    return refusal?.kind === "Other" ? { ...move, refusedAt: situation.scene.now - refusal.age } : move;
  });
  return { ...situation, moves };
}

interface Progress {
  situation: Situation;
  stepping: Stepping;
  surges: Surging;
  deadline: number;
  /** The deadline has passed, and the turn goes on all the same. */
  insists: boolean;
}

/** Gets the recorded pods off the node, and then waits for their volumes. */
function removal(turn: Draining & { drain: DrainRecord }, progress: Progress, facts: Facts, now: number): Decision {
  const { situation, stepping, surges, deadline, insists } = progress;
  const { drain, baseline, policySpec } = turn;
  const policy = policySpec.drain;
  const steps = new Map(stepping.steps.map((step) => [step.move.pod.uid, step]));
  const stepOf = ({ metadata }: Pod): Step | undefined => steps.get(metadata.uid);
  const remaining = remainingTargets(facts, drain, policy, now).filter(
    (pod) => now >= deadline || stepOf(pod)?.action !== "Stay",
  );
  const mayStay = stepping.steps.every(({ action, move }) => move.way !== "Stay" || action === "Stay");
  const drained = (): Decision => becomes({ ...entering(turn, "AfterDrain", now), baseline, drain });
  const unread = remaining.length === 0 ? unreadVolumeFacts(drain, facts) : [];
  if (unread.length > 0) return does(turn, { kind: "Read", reads: unread });
  // A pod that waits for others to go first holds up no later wave, or two could wait for each other.
  const inLine = remaining.filter((pod) => surges.isInPlay(podHealthOf(pod)) && !isKeptBack(stepOf(pod), situation));
  const waves = openWaves(inLine, facts, now);
  const leaving = waves.pods.filter(
    (pod) => (stepOf(pod)?.action ?? "Evict") === "Evict" && !surges.kept.has(pod.metadata.uid),
  );
  const wait =
    remaining.length > 0 || !mayStay ? podWait(leaving, progress, turn, facts, now) : volumeWait(drain, facts);
  // The watch may be behind, and "empty" is what lets the hooks run.
  if (!wait) return readsFirst(turn, facts, ["Pods"]) ?? drained();

  const forbidden = remaining.find(({ metadata }) => facts.evictions.get(metadata.uid)?.refusal?.kind === "Forbidden");
  if (forbidden) return fails(turn, `${describeRefusal(forbidden, facts)} Check the agent's rights.`, now);
  if (now >= deadline && !insists) {
    const advice = timeoutAdvice(remaining, facts);
    return fails(turn, `The drain did not finish within ${policy.timeout}. ${wait.detail} ${advice}`, now);
  }
  if (surges.start) return surges.start;
  const isLast = (pod: Pod): boolean => stepOf(pod)?.move.way === "Last";
  const isLastStep = !leaving.some((pod) => stepOf(pod) && !isLast(pod) && isMoving(pod, facts));
  const open = leaving.filter((pod) => isLastStep || !isLast(pod));
  // At the timeout, the pods that may go down with the node are better evicted, if they would be made again.
  const isWorthEvicting = (pod: Pod): boolean => {
    const { move, action } = stepOf(pod) ?? {};
    const { scene, setting } = situation;
    return !!move && action === "Stay" && !facts.evictions.has(move.pod.uid) && !hindranceTo(move.pod, scene, setting);
  };
  const order = [...steps.keys()];
  const due = (now >= deadline ? remaining.filter(isWorthEvicting) : open)
    .filter((pod) => evictionAt(pod, facts, now) <= now)
    .sort((a, b) => order.indexOf(a.metadata.uid) - order.indexOf(b.metadata.uid));
  const { watches, problem, age, infos } = facts.workloads;
  // Once the reaper has deleted a PDB, their own floors hold. So its pods are tried one by one, each on a fresh read.
  const mayLosePdb = (pod: Pod): boolean =>
    policySpec.pdbReaper.mode === "Delete" &&
    situation.scene.cluster.over(stepOf(pod)?.move.pod ?? podHealthOf(pod)).some(({ pdb }) => isClosed(pdb));
  const tried = due.find(mayLosePdb);
  if (tried) {
    const pods = due.filter((pod) => pod === tried || !mayLosePdb(pod));
    return readsFirst(turn, facts, FLOORS) ?? does(turn, { kind: "Evict", pods });
  }
  if (due.length > 0) {
    const isFutile = watches.has("WatchWorkloads") && !problem && due.every((pod) => isShutIn(pod, facts.pdbs));
    return (isFutile ? undefined : readsFirst(turn, facts, FLOORS)) ?? does(turn, { kind: "Evict", pods: due });
  }
  if (now >= deadline) return readsFirst(turn, facts, FLOORS) ?? drained();

  const waiting = stepping.steps.filter(({ action }) => action !== "Stay");
  if (waiting.length > 0 && !watches.has("WatchWorkloads"))
    return does(turn, { kind: "Read", reads: ["WatchWorkloads"] });
  const isUnwatched = waiting.some(
    ({ action, move }) => action !== "Evict" && (problem || infos.get(move.pod.workload ?? "")?.isLookedUp),
  );
  if (isUnwatched && age >= REREAD_INTERVAL) return does(turn, { kind: "Read", reads: FLOORS });

  const times = remaining
    .flatMap((pod) => [stuckAt(pod), abandonedAt(pod, policy, facts.clockSteps)])
    .filter((time) => time > now);
  const retries = open.map((pod) => evictionAt(pod, facts, now));
  const rereadAt = isUnwatched ? now + REREAD_INTERVAL - age : NEVER;
  const wakeAt = Math.min(deadline, waves.nextOpensAt, surges.wakeAt, stepping.wakeAt, rereadAt, ...times, ...retries);
  const reportAt = turn.reportedAt ? timeOf(facts.clockSteps, turn.reportedAt) + REPORT_INTERVAL : 0;
  if (wait.waitingFor === "Pods" && now < reportAt) return { turn, effects: [], wakeAt: Math.min(wakeAt, reportAt) };
  return waits({ ...turn, reportedAt: iso(now) }, wait, wakeAt);
}

function isKeptBack(step: Step | undefined, situation: Situation): boolean {
  if (step?.action === "Evict") return surgeForbidderOf(step.move, situation) !== undefined;
  return step?.action === "LastStep" || (step?.action === "NextStep" && !step.isOwed);
}

/** A pod that has been bound to the node since the drain is drained too, and the hooks then run again. */
export function drainsAgain(turn: AfterDrain | Rebooting, facts: Facts, now: number): Decision | undefined {
  const { baseline, drain, policySpec } = turn;
  if (newTargets(facts.pods, drain, policySpec.drain).length === 0) return undefined;
  return becomes({ ...entering(turn, "Draining", now), baseline, drain });
}

function podWait(
  pods: readonly Pod[],
  { situation, surges, stepping }: Progress,
  { policySpec }: Draining,
  facts: Facts,
  now: number,
): Wait {
  const refusals = pods.flatMap((pod) => (pod.metadata.deletionTimestamp ? [] : (describeRefusal(pod, facts) ?? [])));
  const stuck = pods.filter((pod) => stuckAt(pod) <= now).map((pod) => describeStuck(pod, policySpec.drain));
  const shutIn = stepping.steps.flatMap(({ move }) => {
    const pdb = surgeForbidderOf(move, situation);
    return pdb ? `Pod ${keyOf(move.pod)} cannot be surged until PDB ${pdb} allows a disruption.` : [];
  });
  const troubles = [...[...refusals, ...shutIn].slice(0, 2), ...stuck.slice(0, 2)];
  if (troubles.length > 0) return { waitingFor: "DrainBlocked", detail: troubles.join(" ") };
  const details = [...surges.details, ...stepping.details].slice(0, 3).join(" ");
  if (details) return { waitingFor: surges.details.length > 0 ? "Surge" : "Replacement", detail: details };
  const names = pods.map(({ metadata }) => keyOf(metadata)).sort();
  return { waitingFor: "Pods", detail: `Waiting for pods to go: ${listOf(names)}.` };
}
