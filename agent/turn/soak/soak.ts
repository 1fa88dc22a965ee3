import { MIN_SOAK } from "../../../shared/api/names.ts";
import { conditionOf, isReady, keyOf } from "../../../shared/kube/objects.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { formatDuration, parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts, Read } from "../../facts/facts.ts";
import type { PodHealth } from "../../facts/pod-health.ts";
import { becomes, type Decision, phaseStart, readsFirst, waits } from "../decision.ts";
import { afterHooks } from "../hooks/hooks.ts";
import { liftedIn, watchingOverrides } from "../lifted.ts";
import type { Aborting, HealthyStreak, Running, Soaking, Wait } from "../record/state.ts";
import { ended, hasRolledBack } from "../transitions.ts";
import { evidenceIn } from "./evidence.ts";
import { unwatched, withFindings } from "./findings.ts";
import { nodeHealthOf } from "./node-health.ts";
import { assess, type Health, LOOK_UP_INTERVAL, type SoakView, type Trouble } from "./soak-view.ts";
import { rebootsStory } from "./unasked-reboots.ts";
import { wantedOf, workloadHealthOf } from "./workload-health.ts";

/** The last wait of a turn. It ends once the node has been well, and its workloads back, for long enough (G4). */

/** A soak that is healthy from the start still begins a moment after its phase does. That is no timeout. */
const START_ALLOWANCE = 2_000;
/** Read before a slot is freed, so that no lagging watch has hidden anything. */
const LAST_LOOK: Read[] = ["Node", "Pods", "Successors"];
const LAPSE_ADVICE = "That lapses once a pod of it has been Ready on the new version for soak.minDuration.";

export function soaking(before: Soaking, facts: Facts, now: number): Decision {
  const { first, finding, view, hasAsked } = assess(before, facts, now, (each) => {
    const node = nodeHealthOf(each);
    const workloads = workloadHealthOf(each, node.troubles.length === 0);
    return { node, workloads, evidence: evidenceIn(each), longest: longestMinSoakIn(each) };
  });
  if (first) return first;
  const { turn: noted, events } = withFindings(before, finding, view, facts);
  const [asker, minSoak] = finding.longest;
  const isLonger = minSoak > view.minDuration && !liftedIn(before, facts, now).includes("hooks");
  const duration = isLonger ? minSoak : view.minDuration;
  const streak = unwatched(facts) ? before.streak : streakOf(before, [finding.node, finding.workloads], view);
  const turn = { ...noted, streak };
  const lack = lackOf(turn, [finding.node, finding.workloads], facts);
  const why = isLonger ? `, as ${asker ? `pod ${asker}` : "a pod"} asks with ${MIN_SOAK}` : "";
  const detail = `${rebootsStory(turn) ?? "Healthy."} It has to stay up for ${formatDuration(duration)} without a break${why}.`;
  const wait = lack ?? { waitingFor: "Soak", detail };
  const since = streak?.since === iso(now) ? now : timeOf(facts.clockSteps, streak?.since ?? "");
  const endsAt = lack ? NEVER : since + duration;
  const isInTime = endsAt <= deadlineOf(turn, duration, facts) + START_ALLOWANCE;
  let own = isInTime ? waits(turn, wait, endsAt) : untilTimeout(turn, wait, duration, endsAt, facts, now);
  if (now >= endsAt) own = readsFirst(turn, facts, LAST_LOOK) ?? becomes(ended({ ...turn, well: true }, true));
  const lookUpAt = hasAsked || lack ? now + LOOK_UP_INTERVAL : NEVER;
  const decision = { ...own, effects: [...own.effects, ...events], wakeAt: Math.min(own.wakeAt, lookUpAt) };
  return isLonger ? watchingOverrides(decision, facts, now) : decision;
}

export function aborting(turn: Aborting, facts: Facts, now: number): Decision {
  return afterHooks(turn, facts, now, () => awaitEvicted(turn, facts, now));
}

/** What the drain evicted has to be back, and what the release broke too. */
function awaitEvicted(before: Aborting, facts: Facts, now: number): Decision {
  if (!before.drain) return becomes(ended(before, false));
  const present = new Set(facts.pods.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.uid)));
  const hasEvicted = before.baseline?.workloads.length && before.drain.targets.some(({ uid }) => !present.has(uid));
  // An eviction that has just landed may not have reached the watch.
  if (!hasEvicted && !before.evidence) return readsFirst(before, facts, ["Pods"]) ?? becomes(ended(before, false));
  const { first, finding, view } = assess(before, facts, now, (each) => ({
    workloads: workloadHealthOf(each, isReady(each.node)),
    evidence: evidenceIn(each),
  }));
  if (first) return first;
  const { turn, events } = withFindings(before, finding, view, facts);
  const lack = lackOf(turn, [finding.workloads], facts);
  const decision = lack
    ? untilTimeout(turn, lack, 0, now + LOOK_UP_INTERVAL, facts, now)
    : (readsFirst(turn, facts, LAST_LOOK) ?? becomes(ended(turn, false)));
  return { ...decision, effects: [...decision.effects, ...events] };
}

/** The pod with the longest `rota.dev/min-soak` whose workload still exists. An earlier release named no pod. */
function longestMinSoakIn(view: SoakView): [pod: string, duration: number] {
  const { minSoak = 0, minSoaks = { "": minSoak } } = view.turn.baseline ?? {};
  const asks = new Map(Object.entries(minSoaks));
  for (const subject of view.subjects.filter(({ pods }) => pods.length === 0)) {
    for (const name of subject.workload?.pods ?? [subject.resident?.name ?? ""]) {
      const key = keyOf({ ...subject.owner, name });
      if (asks.has(key) && wantedOf(subject, view) === 0) asks.delete(key);
    }
  }
  return [...asks].sort((a, b) => b[1] - a[1])[0] ?? ["", 0];
}

/**
 * The streak goes on if every pod that counts was there at the last look, and has not changed if it counted then. So a
 * watch that was reset costs nothing unless it hid a flap.
 */
function streakOf({ streak }: Soaking, healths: Health[], view: SoakView): HealthyStreak | undefined {
  const [troubles, standing] = [healths.flatMap((it) => it.troubles), healths.flatMap((it) => it.standing)];
  const nodeReadySince = conditionOf(view.node.status, "Ready")?.lastTransitionTime;
  const isUnchanged = ({ uid, incarnation }: PodHealth): boolean =>
    streak?.pods.has(uid) === true && (streak.pods.get(uid) ?? incarnation) === incarnation;
  const isUnbroken =
    streak !== undefined &&
    streak.nodeReadySince === nodeReadySince &&
    standing.every(isUnchanged) &&
    troubles.every(({ isChurn }) => isChurn);
  if (!isUnbroken && troubles.length > 0) return undefined;
  const known = view.subjects.flatMap(({ pods }) => pods);
  // A pod that counted keeps its entry while it is down, so that its return shows as a flap.
  const pods = new Map(known.map(({ uid }) => [uid, troubles.length > 0 ? streak?.pods.get(uid) : undefined]));
  for (const { uid, incarnation } of standing) pods.set(uid, incarnation);
  return { since: isUnbroken ? streak.since : iso(view.now), nodeReadySince, pods };
}

/** An unasked reboot does not move it. */
function deadlineOf(turn: Running, duration: number, facts: Facts): number {
  const since = turn.unaskedReboots?.soakSince;
  const start = since ? timeOf(facts.clockSteps, since) : phaseStart(turn, facts);
  return start + duration + parseDuration(turn.policySpec.soak.timeout);
}

function untilTimeout(
  turn: Running,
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

/** Evidence lapses beside the streak, so a pod that has recovered costs no second soak. */
function lackOf(turn: Running, healths: Health[], facts: Facts): Wait | undefined {
  // Back on the old version, no pod can clear the release. The rollback halts it, so the turn need not wait.
  const evidence = hasRolledBack(turn) ? [] : (turn.evidence ?? []);
  const isTold = ({ subject }: Trouble): boolean => evidence.some(({ workload }) => workload === subject?.title);
  const others = healths.flatMap(({ troubles }) => troubles.flatMap((it) => (isTold(it) ? [] : it.message)));
  const lacks = [...evidence.map(({ message }) => `${message} ${LAPSE_ADVICE}`), ...others];
  const detail = unwatched(facts) ?? lacks.slice(0, 3).join(" ");
  return detail ? { waitingFor: "Recovery", detail: `${rebootsStory(turn) ?? ""} ${detail}`.trim() } : undefined;
}
