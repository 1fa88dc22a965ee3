import type { DrainRecord } from "../../shared/api/drain-record.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { keyOf, type Pod } from "../../shared/kube/objects.ts";
import { evictionRefusal, podInfoOf } from "../../shared/rules/pods.ts";
import { listOf } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { claimsOf } from "../facts/pods.ts";
import { baselineOf, sizeProblem } from "./baseline.ts";
import { becomes, CHECKPOINT, type Decision, does, phaseStart, readsFirst, waits } from "./decision.ts";
import { abandonedAt, describeStuck, newTargets, remainingTargets, stuckAt, targetOf } from "./drain-targets.ts";
import { checksBefore, describeRefusal, evictionAt, openWaves, timeoutAdvice } from "./evictions.ts";
import { rulesOnNode } from "./interruptions.ts";
import { jobWait } from "./jobs.ts";
import type { AfterDrain, Draining, Rebooting, Wait } from "./state.ts";
import { type Surging, surging } from "./surge.ts";
import { entering, fails } from "./transitions.ts";
import { mayQueue, withUntimed } from "./untimed.ts";

/** Saying which pods are left would otherwise cost a write for each one that goes. */
const REPORT_INTERVAL = 1_000;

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

  const remaining = remainingTargets(facts, drain, policy, now);
  const surges = surging(turn, remaining, facts, now);
  if (surges.first) return surges.first;
  const isUntimed = surges.awaits === "Own" || (surges.awaits === "Others" && mayQueue(turn, facts, now));
  const next = withUntimed(turn, isUntimed, facts, now);
  const deadline = isUntimed ? NEVER : startsAt + parseDuration(policy.timeout) + (next.untimed?.total ?? 0);
  return removal({ ...next, drain }, { remaining, surges, deadline }, facts, now);
}

interface Progress {
  remaining: readonly Pod[];
  surges: Surging;
  deadline: number;
}

/** Gets the recorded pods off the node, and then waits for their volumes. */
function removal(turn: Draining & { drain: DrainRecord }, progress: Progress, facts: Facts, now: number): Decision {
  const { remaining, surges, deadline } = progress;
  const { drain, baseline, policySpec } = turn;
  const policy = policySpec.drain;
  const drained = (): Decision => becomes({ ...entering(turn, "AfterDrain", now), baseline, drain });
  const unread = remaining.length === 0 ? unreadVolumeFacts(drain, facts) : [];
  if (unread.length > 0) return does(turn, { kind: "Read", reads: unread });
  const waves = openWaves(surges.pods, facts, now);
  const isFree = ({ metadata }: Pod): boolean => !surges.kept.has(metadata.uid);
  const leaving = waves.pods.filter(isFree);
  const wait = remaining.length > 0 ? podWait(leaving, surges, turn, facts, now) : volumeWait(drain, facts);
  // The watch may be behind, and "empty" is what lets the hooks run.
  if (!wait) return readsFirst(turn, facts, ["Pods"]) ?? drained();

  const forbidden = remaining.find(({ metadata }) => facts.evictions.get(metadata.uid)?.refusal?.kind === "Forbidden");
  if (forbidden) return fails(turn, `${describeRefusal(forbidden, facts)} Check the agent's rights.`, now);
  if (now >= deadline && policy.timeoutPolicy === "Fail") {
    const advice = timeoutAdvice(remaining, facts);
    return fails(turn, `The drain did not finish within ${policy.timeout}. ${wait.detail} ${advice}`, now);
  }
  if (surges.start) return surges.start;
  // Under Continue, the later waves and the pods that were kept are better evicted than taken down with the node.
  const isDue = (pod: Pod): boolean => evictionAt(pod, facts, now) <= now;
  const untried = remaining.filter((pod) => !facts.evictions.has(pod.metadata.uid) && isDue(pod));
  const overdue = untried.some(isFree) ? untried.filter(isFree) : untried;
  const due = now >= deadline ? overdue : leaving.filter(isDue);
  if (due.length > 0)
    return readsFirst(turn, facts, checksBefore(due, surges.judged, facts)) ?? does(turn, { kind: "Evict", pods: due });
  if (now >= deadline) return drained();
  if (surges.judged.size > 0 && facts.deployments?.watch === "Off")
    return does(turn, { kind: "Read", reads: ["WatchDeployments"] });

  const times = remaining
    .flatMap((pod) => [stuckAt(pod), abandonedAt(pod, policy, facts.clockSteps)])
    .filter((time) => time > now);
  const retries = leaving.map((pod) => evictionAt(pod, facts, now));
  const wakeAt = Math.min(deadline, waves.nextOpensAt, surges.wakeAt, ...times, ...retries);
  const reportAt = turn.reportedAt ? timeOf(facts.clockSteps, turn.reportedAt) + REPORT_INTERVAL : 0;
  if (wait.waitingFor === "Pods" && now < reportAt) return { turn, effects: [], wakeAt: Math.min(wakeAt, reportAt) };
  return waits({ ...turn, reportedAt: iso(now) }, wait, wakeAt);
}

/** A pod that has been bound to the node since the drain is drained too, and the hooks then run again. */
export function drainsAgain(turn: AfterDrain | Rebooting, facts: Facts, now: number): Decision | undefined {
  const { baseline, drain, policySpec } = turn;
  if (newTargets(facts.pods, drain, policySpec.drain).length === 0) return undefined;
  return becomes({ ...entering(turn, "Draining", now), baseline, drain });
}

/** Checks everything once more, classifies every pod, and records the ones to evict before it evicts any. */
function recordTargets(turn: Draining, facts: Facts, now: number): Decision {
  const { drain: earlier, policySpec } = turn;
  const reads: Read[] = ["Pods", "Claims", ...(earlier ? [] : (["Owners"] as const)), ...CHECKPOINT];
  const targets = newTargets(facts.pods, earlier, policySpec.drain);
  const claims = targets.flatMap(claimsOf);
  const isUnread = reads.some((read) => !facts.fresh.has(read)) || claims.some((claim) => !facts.claims.has(claim));
  if (isUnread) return does(turn, { kind: "Read", reads });
  const refusals = targets.flatMap((pod) => evictionRefusal(podInfoOf(pod), policySpec.drain) ?? []);
  if (refusals.length > 0) return fails(turn, refusals.slice(0, 3).map(sentenceOf).join(" "), now);

  const { baseline, events } = earlier ? { baseline: turn.baseline, events: [] } : baselineOf(turn, facts);
  const drain: DrainRecord = {
    targets: [...(earlier?.targets ?? []), ...targets.map((pod) => targetOf(pod, earlier !== undefined))],
    volumes: [...new Set([...(earlier?.volumes ?? []), ...claims.flatMap((claim) => facts.claims.get(claim) ?? [])])],
    windows: earlier?.windows ?? rulesOnNode(turn, facts).windows.map(({ subject, text }) => ({ subject, text })),
    surges: earlier?.surges,
  };
  const next = { ...turn, baseline, drain, isChecked: true, reportedAt: iso(now) };
  const problem = sizeProblem(next);
  return problem ? fails(turn, problem, now) : becomes(next, events);
}

function podWait(
  pods: readonly Pod[],
  { details }: Surging,
  { policySpec }: Draining,
  facts: Facts,
  now: number,
): Wait {
  const refusals = pods.flatMap((pod) => (pod.metadata.deletionTimestamp ? [] : (describeRefusal(pod, facts) ?? [])));
  const stuck = pods.filter((pod) => stuckAt(pod) <= now).map((pod) => describeStuck(pod, policySpec.drain));
  const troubles = [...refusals.slice(0, 2), ...stuck.slice(0, 2)];
  if (troubles.length > 0) return { waitingFor: "DrainBlocked", detail: troubles.join(" ") };
  if (details.length > 0) return { waitingFor: "Surge", detail: details.slice(0, 3).join(" ") };
  const names = pods.map(({ metadata }) => keyOf(metadata)).sort();
  return { waitingFor: "Pods", detail: `Waiting for pods to go: ${listOf(names)}.` };
}

function unreadVolumeFacts({ volumes }: DrainRecord, facts: Facts): Read[] {
  const isKnown = facts.attachments && keptClaims(facts).every((claim) => facts.claims.has(claim));
  return volumes.length === 0 || isKnown ? [] : ["Attachments", "Claims"];
}

function volumeWait({ volumes }: DrainRecord, facts: Facts): Wait | undefined {
  const kept = keptClaims(facts).map((claim) => facts.claims.get(claim));
  const awaited = volumes.filter((volume) => facts.attachments?.includes(volume) && !kept.includes(volume)).sort();
  if (awaited.length === 0) return undefined;
  return { waitingFor: "Volumes", detail: `Waiting for volumes to detach: ${listOf(awaited)}.` };
}

/** A pod that has come back, or was never drained, keeps its volumes attached for good. */
function keptClaims({ pods }: Facts): string[] {
  return pods.filter((pod) => podInfoOf(pod).phase !== "Finished" && !pod.metadata.deletionTimestamp).flatMap(claimsOf);
}
