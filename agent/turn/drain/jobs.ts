import type { Blocker } from "../../../shared/api/reasons.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import type { JobInfo } from "../../../shared/model/cluster/job.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import { type RunningTurn, runningTurnOf } from "../../../shared/model/disruption/running-turn.ts";
import { awaitedJobs, interruptionBlockers, isExpectedToFinish } from "../../../shared/rules/jobs.ts";
import { listOf } from "../../../shared/text.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { isFresh, phaseStart } from "../decision.ts";
import { type Draining, drainOf, type Running, type Wait } from "../record/state.ts";
import { newTargets } from "./targets.ts";

/** `drain.waitForJobs`: after the cordon, pods that run to completion get time to do so. */

/** A pod gets its time once, or one that never ends would use up every window that is no longer than the wait. */
function limitOf(turn: Draining, facts: Facts): number {
  const starts = awaitedJobs(facts.pods.map(podHealthOf), turn.policySpec).map(({ job }) => job?.startedAt ?? NEVER);
  const youngest = Math.max(...starts);
  const earlier = (facts.status.history ?? [])
    .flatMap(({ outcome, timeline }) => (outcome === "Aborted" ? timeline : []))
    .flatMap(({ phase, at }) => (phase === "Draining" && Date.parse(at) > youngest ? Date.parse(at) : []));
  return Math.min(phaseStart(turn, facts), ...earlier) + parseDuration(turn.policySpec.drain.waitForJobs);
}

export function jobWait(turn: Draining, facts: Facts, now: number): { wait: Wait; until: number } | undefined {
  const until = limitOf(turn, facts);
  const jobs = now < until ? awaitedJobs(facts.pods.map(podHealthOf), turn.policySpec) : [];
  if (jobs.length === 0) return undefined;
  const limit = `drain.waitForJobs (${turn.policySpec.drain.waitForJobs})`;
  const detail = `Waiting up to ${limit} for pods to finish: ${listOf(jobs.map(keyOf).sort())}.`;
  return { wait: { waitingFor: "Jobs", detail }, until };
}

/** The pods whose holds do not end the turn, because it waits for them. `protectedJobs` takes over at the limit. */
export function toleratedJobs({ phase, policySpec }: Running, { pods }: Facts, now: number): PodInfo[] {
  const jobs = awaitedJobs(pods.map(podHealthOf), policySpec);
  return phase === "BeforeReboot" ? jobs.filter((pod) => isExpectedToFinish(pod, policySpec, now)) : jobs;
}

/** Those that ask not to be cut short, and that the turn is not going to wait for any longer. */
export function protectedJobs(turn: Running, facts: Facts, now: number): Blocker[] {
  if (turn.phase === "BeforeReboot" || (turn.phase === "Draining" && now < limitOf(turn, facts))) return [];
  // A latecomer sends the turn back to the drain, which waits for it.
  const late = new Set(turn.phase === "Draining" ? [] : newTargets(facts.pods, drainOf(turn), turn.policySpec.drain));
  const pods = facts.pods.filter((pod) => !late.has(pod)).map(podHealthOf);
  // Every eviction follows a fresh read. An old one may show pods that have long finished.
  const jobs = isFresh("Workloads", facts) ? sharedJobs(turn, facts) : facts.workloads.jobs;
  return interruptionBlockers(pods, { namespaces: facts.namespaces, jobs }, turn.policySpec, now);
}

/**
 * The Jobs, less the retries that their pods on other nodes are about to use. Two agents that read at the same moment
 * would both see a retry left, so the turn that began first has it.
 */
function sharedJobs(turn: Running, { node, workloads }: Facts): Map<string, JobInfo> {
  const own = runningTurnOf(node.metadata.name, undefined, { ...turn, drain: undefined });
  const isAhead = (other: RunningTurn): boolean =>
    other.stage === "Away" ||
    (other.stage === "Leaving" && (other.startedAt - own.startedAt || (other.node < own.node ? -1 : 1)) < 0);
  const ahead = new Set(workloads.turns.filter(isAhead).map((other) => other.node));
  return new Map(
    [...workloads.jobs].map(([uid, { elsewhere = [], ...job }]) => {
      const claimed = elsewhere.filter((pod) => pod.isEnding || ahead.has(pod.node));
      return [uid, { ...job, retries: job.retries - claimed.length }];
    }),
  );
}
