import { conditionOf } from "../../shared/kube/objects.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { incarnationsOf, type PodHealth, podHealthsOf } from "../facts/pod-health.ts";
import { becomes, type Decision, phaseStart, readsFirst, waits } from "./decision.ts";
import { abortTroubles, evictedWorkloads, type HealthFacts, soakTroubles, type Trouble } from "./health.ts";
import { afterHooks } from "./hooks.ts";
import { assess, LOOK_UP_INTERVAL } from "./recovery.ts";
import type { Aborting, HealthyStreak, Soaking, Wait } from "./state.ts";
import { ended } from "./transitions.ts";

/** The last wait of a turn, which keeps the next node from going while this one's workloads recover (G4). */

/** A soak that is healthy from the start still begins a moment after its phase does. That is no timeout. */
const START_ALLOWANCE = 2_000;
/** Read before a slot is freed, so that no lagging watch has hidden anything. */
const LAST_LOOK: Read[] = ["Node", "Pods", "Workloads"];

export function soaking(turn: Soaking, facts: Facts, now: number): Decision {
  const duration = Math.max(parseDuration(turn.policySpec.soak.minDuration), turn.baseline.minSoak);
  const { first, troubles, health } = assess(turn, facts, (each) => soakTroubles(turn, each));
  if (first) return first;
  if (health.problem) return untilTimeout(turn, unwatched(health), duration, NEVER, facts, now);
  if (troubles.length > 0)
    return untilTimeout(
      { ...turn, streak: undefined },
      recovery(troubles),
      duration,
      lookUpAt(troubles, now),
      facts,
      now,
    );

  const streak = streakOf(turn, health, now);
  const next = { ...turn, streak, soaking: incarnationsOf(facts.pods).sort() };
  const endsAt = (streak.since === iso(now) ? now : timeOf(facts.clockSteps, streak.since)) + duration;
  if (now >= endsAt) return readsFirst({ ...turn, streak }, facts, LAST_LOOK) ?? becomes(ended(next, true));
  const wait = {
    waitingFor: "Soak",
    detail: `Healthy. It has to stay so for ${formatDuration(duration)} without a break.`,
  };
  const isInTime = endsAt <= deadlineOf(turn, duration, facts) + START_ALLOWANCE;
  return isInTime ? waits(next, wait, endsAt) : untilTimeout(next, wait, duration, endsAt, facts, now);
}

export function aborting(turn: Aborting, facts: Facts, now: number): Decision {
  return afterHooks(turn, facts, now, () => awaitEvicted(turn, facts, now));
}

/** What the drain evicted has to be Ready again. */
function awaitEvicted(turn: Aborting, facts: Facts, now: number): Decision {
  const end = becomes(ended(turn, false));
  if (!turn.drain) return end;
  // An eviction that has just landed may not have reached the watch.
  if (evictedWorkloads(turn, podHealthsOf(facts.pods)).length === 0) return readsFirst(turn, facts, ["Pods"]) ?? end;
  const { first, troubles, health } = assess(turn, facts, (each) => abortTroubles(turn, each));
  if (first) return first;
  if (health.problem) return untilTimeout(turn, unwatched(health), 0, NEVER, facts, now);
  if (troubles.length === 0) return readsFirst(turn, facts, LAST_LOOK) ?? end;
  return untilTimeout(turn, recovery(troubles), 0, lookUpAt(troubles, now), facts, now);
}

/**
 * The streak goes on if the pods that were Ready at the last look, and have not changed since, are enough by
 * themselves. So a watch that was reset costs nothing unless it hid a flap.
 */
function streakOf(turn: Soaking, health: HealthFacts, now: number): HealthyStreak {
  const { streak } = turn;
  const nodeReadySince = conditionOf(health.node.status, "Ready")?.lastTransitionTime;
  const unchanged = (pods: readonly PodHealth[]): PodHealth[] =>
    pods.map((pod) => (streak?.readyIncarnations.has(pod.incarnation) ? pod : { ...pod, ready: false }));
  const podsOf = new Map([...health.podsOf].map(([uid, pods]) => [uid, unchanged(pods)]));
  const isUnbroken =
    streak?.nodeReadySince === nodeReadySince &&
    soakTroubles(turn, { ...health, podsOf, ownPods: unchanged(health.ownPods) }).length === 0;
  const ready = [...health.ownPods, ...[...health.podsOf.values()].flat()].filter((pod) => pod.ready);
  const readyIncarnations = new Set(ready.map(({ incarnation }) => incarnation));
  return { since: streak && isUnbroken ? streak.since : iso(now), nodeReadySince, readyIncarnations };
}

function deadlineOf(turn: Soaking | Aborting, duration: number, facts: Facts): number {
  return phaseStart(turn, facts) + duration + parseDuration(turn.policySpec.soak.timeout);
}

function untilTimeout(
  turn: Soaking | Aborting,
  wait: Wait,
  duration: number,
  wakeAt: number,
  facts: Facts,
  now: number,
): Decision {
  const { timeout, timeoutPolicy } = turn.policySpec.soak;
  const deadline = deadlineOf(turn, duration, facts);
  if (now < deadline) return waits(turn, wait, Math.min(wakeAt, deadline));
  if (timeoutPolicy === "Continue") return becomes(ended(turn, false));
  const detail = `It has not recovered within soak.timeout (${timeout}). ${wait.detail}`;
  return waits(turn, { ...wait, detail, stalled: true }, wakeAt);
}

function lookUpAt(troubles: readonly Trouble[], now: number): number {
  return troubles.some(({ workload, resident }) => workload ?? resident) ? now + LOOK_UP_INTERVAL : NEVER;
}

function recovery(troubles: readonly Trouble[]): Wait {
  const messages = troubles.slice(0, 3).map(({ message }) => message);
  return { waitingFor: "Recovery", detail: messages.join(" ") };
}

function unwatched({ problem }: HealthFacts): Wait {
  return recovery([{ message: `Its workloads cannot be watched (${problem}).` }]);
}
