import { waitForJobsOf } from "../../shared/api/policy.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { awaitedJobs, interruptionBlockers, isExpectedToFinish } from "../../shared/rules/jobs.ts";
import { type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";
import { listOf } from "../../shared/text.ts";
import type { Facts } from "../facts/facts.ts";
import { phaseStart } from "./decision.ts";
import { newTargets } from "./drain-targets.ts";
import { type Draining, drainOf, type Running, type Wait } from "./state.ts";

/** `drain.waitForJobs`: after the cordon, pods that run to completion get time to do so. */

function limitOf(turn: Draining, facts: Facts): number {
  return phaseStart(turn, facts) + waitForJobsOf(turn.policySpec);
}

export function jobWait(turn: Draining, facts: Facts, now: number): { wait: Wait; until: number } | undefined {
  const until = limitOf(turn, facts);
  const jobs = now < until ? awaitedJobs(facts.pods.map(podInfoOf), turn.policySpec) : [];
  if (jobs.length === 0) return undefined;
  const limit = `drain.waitForJobs (${turn.policySpec.drain.waitForJobs})`;
  const detail = `Waiting up to ${limit} for pods to finish: ${listOf(jobs.map(keyOf).sort())}.`;
  return { wait: { waitingFor: "Jobs", detail }, until };
}

/** The pods whose holds do not end the turn, because it waits for them. `protectedJobs` takes over at the limit. */
export function toleratedJobs({ phase, policySpec }: Running, { pods }: Facts, now: number): PodInfo[] {
  const jobs = awaitedJobs(pods.map(podInfoOf), policySpec);
  return phase === "BeforeReboot" ? jobs.filter((pod) => isExpectedToFinish(pod, policySpec, now)) : jobs;
}

/** Those that ask not to be cut short, and that the turn is not going to wait for any longer. */
export function protectedJobs(turn: Running, facts: Facts, now: number): Blocker[] {
  if (turn.phase === "BeforeReboot" || (turn.phase === "Draining" && now < limitOf(turn, facts))) return [];
  // A latecomer sends the turn back to the drain, which waits for it.
  const late = new Set(turn.phase === "Draining" ? [] : newTargets(facts.pods, drainOf(turn), turn.policySpec.drain));
  const pods = facts.pods.filter((pod) => !late.has(pod)).map(podInfoOf);
  return interruptionBlockers(pods, facts.namespaces, turn.policySpec, now);
}
