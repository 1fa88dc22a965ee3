import type { Surge } from "../../shared/api/drain-record.ts";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import { controllerOf, keyOf, type Pod } from "../../shared/kube/objects.ts";
import { type Detachment, detachmentOf } from "../../shared/marks/detached.ts";
import { isTerminating, podInfoOf } from "../../shared/rules/pods.ts";
import type { Move } from "../../shared/rules/surge.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Facts } from "../facts/facts.ts";
import { becomes, type Decision, does, type Effect, readsFirst } from "./decision.ts";
import { outlookOf, unreadyBefore } from "./replacements.ts";
import { type Draining, drainOf, lastPhaseOf, type TurnState } from "./state.ts";
import { type FailedSurge, giveUp, withSurge } from "./surge-failure.ts";
import { type AppPlan, judgedPods, plansOf, surgeOn } from "./surge-plan.ts";

/** A drain's surges (G9): which pods to detach, which to keep for now, and when to give one back. */

export interface Surging {
  /** What has to be read, recorded or given up before the drain goes on. */
  first?: Decision;
  /** Begins the surges that are due. */
  start?: Decision;
  /** The targets that are in play. While a surge comes first, that is only its Deployment's. */
  pods: readonly Pod[];
  /** By UID, those of them that are not to be evicted yet. */
  kept: ReadonlySet<string>;
  /** By UID, those whose eviction rests on what was read of their Deployment. */
  judged: ReadonlySet<string>;
  /** `Own` is this node's replacements, and `Others` another node's surge of the same Deployment. */
  awaits?: "Own" | "Others";
  details: string[];
  wakeAt: number;
}

type Planned = Move & { plan: AppPlan };

export function surging(turn: Draining, remaining: readonly Pod[], facts: Facts, now: number): Surging {
  const groups = judgedPods(turn, remaining, facts);
  const judged = new Set([...groups.values()].flat().map(({ uid }) => uid));
  const idle: Surging = { pods: remaining, kept: new Set(), judged, details: [], wakeAt: NEVER };
  const known = facts.deployments;
  if (groups.size > 0 && ![...groups.keys()].every((key) => known?.owners.has(key)))
    return { ...idle, first: does(turn, { kind: "Read", reads: ["Deployments"] }) };

  const all = known ? plansOf(groups.keys(), turn, known, facts, now) : [];
  const urgent = all.filter(({ comesFirst }) => comesFirst);
  const plans = urgent.length > 0 ? urgent : all;
  const returning = remaining.filter((pod) => isReturning(pod, turn, facts)).map(podInfoOf);
  // Until it has been adopted, its Deployment's pods cannot be counted.
  const unsettled = new Set(returning.map((pod) => surgeOn(pod, turn)?.deployment));
  const moves = plans.flatMap((plan) =>
    plan.moves.map<Planned>((move) =>
      unsettled.has(keyOf(plan.deployment)) ? { pod: move.pod, action: "SurgeLater", plan } : { ...move, plan },
    ),
  );
  const running = moves.filter(({ action }) => action === "Surge" || action === "Await");
  const reviews = running.map((move) => review(move, turn, facts, now));
  const queued = plans.filter(
    (plan) => plan.moves.length > 0 && plan.moves.every(({ action }) => action === "SurgeLater"),
  );

  // A Deployment's later surges need its earlier evictions, so those go once no surge that comes first can fail.
  const isFrozen = urgent.length > 0 && running.length > 0;
  const kept = [...moves.filter(({ action }) => isFrozen || action !== "Evict").map(({ pod }) => pod), ...returning];
  const inPlay = new Set([...moves.map(({ pod }) => pod), ...returning].map(({ uid }) => uid));
  const others = queued.length > 0 ? "Others" : undefined;
  return {
    first: reviews.find(({ first }) => first)?.first,
    start: start(running, turn, facts, now),
    pods: urgent.length > 0 ? remaining.filter(({ metadata }) => inPlay.has(metadata.uid)) : remaining,
    kept: new Set(kept.map(({ uid }) => uid)),
    judged,
    awaits: running.some(({ action }) => action === "Await") ? "Own" : others,
    details: [
      ...reviews.flatMap(({ detail }) => detail ?? []),
      ...queued.map(({ deployment }) => `Waiting for another node's surge of Deployment ${keyOf(deployment)} to end.`),
      ...returning.map((pod) => `Waiting for pod ${keyOf(pod)} to be its ReplicaSet's again.`),
    ],
    wakeAt: Math.min(NEVER, ...reviews.map(({ wakeAt = NEVER }) => wakeAt)),
  };
}

/**
 * Its surge has failed, or someone else has undone it. Until its ReplicaSet has adopted it, no PDB counts it, and it
 * would pass for a pod that nobody needs.
 */
function isReturning(pod: Pod, turn: Draining, { deployments }: Facts): boolean {
  const { deletionTimestamp, labels = {} } = pod.metadata;
  const surge = surgeOn(pod.metadata, turn);
  if (!surge || deletionTimestamp || deployments?.owners.get(surge.deployment) === null) return false;
  if (surge.failure) return detachmentOf(pod) !== undefined || !controllerOf(pod);
  return !detachmentOf(pod) && !controllerOf(pod) && TEMPLATE_HASH in labels;
}

function entryFor({ pod, plan }: Planned, now: number): Surge {
  const unready = unreadyBefore(plan, now);
  return { uid: pod.uid, pod: pod.name, deployment: keyOf(plan.deployment), at: iso(now), unready };
}

function review(
  move: Planned,
  turn: Draining,
  facts: Facts,
  now: number,
): { first?: Decision; detail?: string; wakeAt?: number } {
  const { pod, plan } = move;
  const recorded = surgeOn(pod, turn);
  const surge = recorded ?? entryFor(move, now);
  const pdb = move.action === "Evict" ? undefined : move.requiredBy;
  const fail = (why: Pick<FailedSurge, "failure" | "message">): { first: Decision } => ({
    first:
      readsFirst(turn, facts, ["Deployments"]) ??
      giveUp({ ...why, surge, pod, pdb, deployment: plan.deployment }, turn, facts, now),
  });
  if (move.action === "Surge") {
    const message =
      facts.detachments.get(pod.uid)?.refusal ?? (pod.detachment && `Something put ${TEMPLATE_HASH} back`);
    return message ? fail({ failure: "Refused", message }) : {};
  }
  // An earlier turn left it detached, and this one sees the surge through.
  if (!recorded) return { first: becomes(withSurge(turn, surge)) };
  const { failure, message, ...outlook } = outlookOf(surge, plan, turn.policySpec, facts.clockSteps, now);
  if (outlook.isPlaced && !surge.placedAt) return { first: becomes(withSurge(turn, { ...surge, placedAt: iso(now) })) };
  if (now >= outlook.failsAt) return fail({ failure, message });
  const detail = `Pod ${keyOf(pod)} stays until its replacement is available. ${message}.`;
  return { detail, wakeAt: Math.min(outlook.failsAt, outlook.availableAt) };
}

function start(moves: readonly Planned[], turn: Draining, facts: Facts, now: number): Decision | undefined {
  let next = turn;
  const surges: { pod: Pod; detachment: Detachment }[] = [];
  for (const move of moves) {
    const { uid, owner, labels } = move.pod;
    const [pod, hash] = [facts.pods.find(({ metadata }) => metadata.uid === uid), labels[TEMPLATE_HASH]];
    if (move.action !== "Surge" || !pod || !owner || !hash) continue;
    // Its time begins with this process's first try. Someone who keeps undoing the surge does not restart it.
    if (!facts.detachments.has(uid)) next = withSurge(next, entryFor(move, now));
    const { deployment } = move.plan;
    const owners = {
      replicaSet: { name: owner.name, uid: owner.uid },
      deployment: { name: deployment.name, uid: deployment.uid },
    };
    surges.push({ pod, detachment: { hash, ...owners, turn: turn.id, at: iso(now), serving: move.serving } });
  }
  if (surges.length === 0) return undefined;
  return readsFirst(turn, facts, ["Deployments"]) ?? does(next, { kind: "Detach", surges });
}

/** For the upkeep. A pod stays detached only while the drain is running and its surge has not failed (G5). */
export function undoings(turn: TurnState, facts: Facts): Effect[] {
  const last = lastPhaseOf(turn);
  const pods = (facts.knowsPods ? facts.pods : []).filter((pod) => {
    const info = podInfoOf(pod);
    if (!info.detachment || isTerminating(info) || facts.justUndone.has(info.uid)) return false;
    const surge = surgeOn(info, { drain: drainOf(last) });
    if (!surge) return info.detachment.turn === last.id;
    return turn.phase !== "Draining" || surge.failure !== undefined;
  });
  // After a reboot the pod may only look Ready, and its ReplicaSet would keep it in place of the one that works.
  const keepsReplaced = last.phase === "Draining" || last.phase === "Aborting";
  return pods.length > 0 ? [{ kind: "UndoSurges", pods, keepsReplaced }] : [];
}
