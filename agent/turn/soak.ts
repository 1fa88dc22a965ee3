import { conditionOf, keyOf } from "../../shared/kube/objects.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { incarnationsOf, type PodHealth, podHealthsOf } from "../facts/pod-health.ts";
import { becomes, type Decision, phaseStart, readsFirst, waits } from "./decision.ts";
import { isEvicted, minSoakOf, type Trouble, type Verdict, verdictOf } from "./health.ts";
import { afterHooks } from "./hooks.ts";
import { assess, LOOK_UP_INTERVAL, recorded, unwatched } from "./recovery.ts";
import type { SoakView } from "./soak-view.ts";
import type { Aborting, HealthyStreak, Soaking, Wait } from "./state.ts";
import { namesOf } from "./successors.ts";
import { ended } from "./transitions.ts";

/** The last wait of a turn, which keeps the next node from going while this one's workloads recover (G4). */

/** A soak that is healthy from the start still begins a moment after its phase does. That is no timeout. */
const START_ALLOWANCE = 2_000;
/** Read before a slot is freed, so that no lagging watch has hidden anything. */
const LAST_LOOK: Read[] = ["Node", "Pods", "Workloads"];

export function soaking(before: Soaking, facts: Facts, now: number): Decision {
  const judge = (each: SoakView): Verdict & { minSoak: number } => ({ ...verdictOf(each), minSoak: minSoakOf(each) });
  const { first, finding, view, hasAsked } = assess(before, facts, now, judge);
  if (first) return first;
  const duration = Math.max(parseDuration(before.policySpec.soak.minDuration), finding.minSoak);
  const problem = facts.workloads?.problem;
  if (problem) return untilTimeout(before, unwatched(problem), duration, NEVER, facts, now);

  const { turn, events } = recorded(before, finding, view);
  const { troubles } = finding;
  const lookUpAt = hasAsked || troubles.length > 0 ? now + LOOK_UP_INTERVAL : NEVER;
  const streak = streakOf(turn, finding, view);
  const decision =
    streak && troubles.length === 0
      ? staysHealthy(turn, streak, duration, facts, now)
      : untilTimeout({ ...turn, streak }, recovery(troubles), duration, NEVER, facts, now);
  return { ...decision, effects: [...decision.effects, ...events], wakeAt: Math.min(decision.wakeAt, lookUpAt) };
}

function staysHealthy(turn: Soaking, streak: HealthyStreak, duration: number, facts: Facts, now: number): Decision {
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

/** What the drain evicted has to be Ready again, and what the release broke too. */
function awaitEvicted(before: Aborting, facts: Facts, now: number): Decision {
  if (!before.drain) return becomes(ended(before, false));
  const present = { turn: before, ownPods: podHealthsOf(facts.pods) };
  const hasEvicted = before.baseline?.workloads.some((workload) =>
    namesOf(workload).some((name) => isEvicted(keyOf({ ...workload, name }), present)),
  );
  // An eviction that has just landed may not have reached the watch.
  if (!hasEvicted && !before.evidence) return readsFirst(before, facts, ["Pods"]) ?? becomes(ended(before, false));
  const { first, finding, view } = assess(before, facts, now, verdictOf);
  if (first) return first;
  const problem = facts.workloads?.problem;
  if (problem) return untilTimeout(before, unwatched(problem), 0, NEVER, facts, now);

  const { turn, events } = recorded(before, finding, view);
  const decision =
    finding.troubles.length === 0
      ? (readsFirst(turn, facts, LAST_LOOK) ?? becomes(ended(turn, false)))
      : untilTimeout(turn, recovery(finding.troubles), 0, now + LOOK_UP_INTERVAL, facts, now);
  return { ...decision, effects: [...decision.effects, ...events] };
}

/**
 * The streak goes on if every pod that counts was there at the last look, and has not changed if it counted then. So a
 * watch that was reset costs nothing unless it hid a flap.
 */
function streakOf({ streak }: Soaking, { troubles, standing }: Verdict, view: SoakView): HealthyStreak | undefined {
  const nodeReadySince = conditionOf(view.node.status, "Ready")?.lastTransitionTime;
  const isUnchanged = ({ uid, incarnation }: PodHealth): boolean =>
    streak?.pods.has(uid) === true && (streak.pods.get(uid) ?? incarnation) === incarnation;
  const isUnbroken =
    streak !== undefined &&
    streak.nodeReadySince === nodeReadySince &&
    standing.every(isUnchanged) &&
    troubles.every(({ isChurn }) => isChurn);
  if (!isUnbroken && troubles.length > 0) return undefined;
  const known = [...view.ownPods, ...[...view.podsOf.values()].flat()];
  // A pod that counted keeps its entry while it is down, so that its return shows as a flap.
  const pods = new Map(known.map(({ uid }) => [uid, troubles.length > 0 ? streak?.pods.get(uid) : undefined]));
  for (const { uid, incarnation } of standing) pods.set(uid, incarnation);
  return { since: isUnbroken ? streak.since : iso(view.now), nodeReadySince, pods };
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

function recovery(troubles: readonly Trouble[]): Wait {
  const messages = troubles.slice(0, 3).map(({ message }) => message);
  return { waitingFor: "Recovery", detail: messages.join(" ") };
}
