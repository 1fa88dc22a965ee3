import type { Surge } from "../../../shared/api/drain-record.ts";
import { TEMPLATE_HASH } from "../../../shared/api/names.ts";
import { keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { groupBy } from "../../../shared/maps.ts";
import type { Detachment } from "../../../shared/marks/detached.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import { isDetached, isLive, isTerminating, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { WorkloadInfo } from "../../../shared/model/cluster/workload.ts";
import type { Scene } from "../../../shared/model/disruption/scene.ts";
import { standingFailureOf } from "../../../shared/model/disruption/setting.ts";
import type { Step } from "../../../shared/model/disruption/steps.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { becomes, type Decision, does, type Effect, FLOORS, readsFirst } from "../decision.ts";
import type { Situation } from "../drain/floor.ts";
import { type Draining, drainOf, lastPhaseOf, type TurnState } from "../record/state.ts";
import { prospectOf, surgeOn, unreadyBefore } from "./replacements.ts";
import { type FailedSurge, giveUp, withSurge } from "./surge-failure.ts";

/** A drain's surges (G9): which pods to detach, which to keep for now, and when to give one back. */

export interface Surging {
  /** What has to be read, recorded or given up before the drain goes on. */
  first?: Decision;
  /** Begins the surges that are due. */
  start?: Decision;
  /** While a surge comes first, only its Deployment's pods are in play. */
  isInPlay(pod: PodInfo): boolean;
  /** By UID, the pods that are not to be evicted yet, whatever their step says. */
  kept: ReadonlySet<string>;
  /** `Own` is this node's replacements, and `Others` another node's surge of the same Deployment. */
  awaits?: "Own" | "Others";
  details: string[];
  wakeAt: number;
}

/** A pod that is detached, or is to be now. */
interface Underway {
  step: Step & { action: "Surge" | "Await" };
  app: Workload;
  deployment: WorkloadInfo;
}

export function surging(turn: Draining, all: readonly Step[], { scene, own }: Situation, facts: Facts): Surging {
  const { now } = scene;
  const pods = new Map(facts.pods.map((pod) => [pod.metadata.uid, podHealthOf(pod)]));
  const returning = scene
    .podsOn(own.node)
    .filter((pod) => isReturning(pods.get(pod.uid) ?? pod, turn, scene.infoOf(pod)));
  // A PDB requires its surge, or that has aborted an earlier turn. It may abort this one, so nothing else goes before.
  const comesFirst = (step: Step): boolean =>
    "requiredBy" in step && !!(step.requiredBy ?? standingFailureOf(facts.status, scene.infoOf(step.move.pod)));
  const urgent = new Set(all.filter(comesFirst).map(({ move }) => move.pod.workload));
  const isInPlay = ({ workload }: PodInfo): boolean => urgent.size === 0 || urgent.has(workload);
  // Until its pod has been adopted, neither the ReplicaSet nor a PDB counts it.
  const isSettled = ({ move }: Step): boolean => !returning.some(({ workload }) => workload === move.pod.workload);
  const steps = all.filter((step) => isInPlay(step.move.pod) && isSettled(step));
  const underway = steps.flatMap((step): Underway | [] => {
    const app = scene.cluster.workloadOf(step.move.pod);
    return (step.action === "Surge" || step.action === "Await") && app?.info ? { step, app, deployment: app.info } : [];
  });
  const reviews = underway.map((each) => review(each, turn, facts, now));
  const queued = [...groupBy(steps, ({ move }) => scene.infoOf(move.pod))].flatMap(([info, group]) => {
    const actions = group.map(({ action }) => action).filter((action) => action !== "LastStep");
    return info && actions.length > 0 && actions.every((action) => action === "SurgeLater") ? info : [];
  });

  // A Deployment's later surges need its earlier evictions, so those go once no surge that comes first can fail.
  const isFrozen = urgent.size > 0 && underway.length > 0;
  const kept = all.filter((step) => isFrozen || !isSettled(step));
  const others = queued.length > 0 ? "Others" : undefined;
  return {
    first: reviews.find(({ first }) => first)?.first ?? handBack(turn, scene, facts),
    start: start(underway, turn, facts, now),
    isInPlay,
    kept: new Set(kept.map(({ move }) => move.pod.uid)),
    awaits: underway.some(({ step }) => step.action === "Await") ? "Own" : others,
    details: [
      ...reviews.flatMap(({ detail }) => detail ?? []),
      ...queued.map((deployment) => `Waiting for another node's surge of Deployment ${keyOf(deployment)} to end.`),
      ...returning.map((pod) => `Waiting for pod ${keyOf(pod)} to be its ReplicaSet's again.`),
    ],
    wakeAt: Math.min(NEVER, ...reviews.map(({ wakeAt = NEVER }) => wakeAt)),
  };
}

/** Its surge has failed, or someone else has undone it, and its ReplicaSet has yet to adopt it. */
function isReturning(pod: PodInfo, { drain }: Draining, deployment: WorkloadInfo | undefined): boolean {
  const surge = surgeOn(pod, drain);
  if (!surge || isTerminating(pod) || !deployment?.uid) return false;
  return pod.detachment ? surge.failure !== undefined : !pod.owner && TEMPLATE_HASH in pod.labels;
}

/** A PDB may want a detached pod for good, if its Deployment is gone or wants none. Undoing the surge removes it. */
function handBack(turn: Draining, scene: Scene, facts: Facts): Decision | undefined {
  const pods = facts.pods.filter((each) => {
    const pod = podHealthOf(each);
    const refusal = facts.evictions.get(pod.uid)?.refusal?.kind;
    const isShutIn = isDetached(pod) && isLive(pod) && (refusal === "Pdb" || refusal === "SeveralPdbs");
    return isShutIn && scene.infoOf(pod)?.replicas === 0 && !facts.justUndone.has(pod.uid);
  });
  return pods.length > 0 && !facts.failures.has("UndoSurges")
    ? does(turn, { kind: "UndoSurges", pods, keepsReplaced: true })
    : undefined;
}

function entryFor({ step: { move }, app, deployment }: Underway, { workloads }: Facts, now: number): Surge {
  const { uid, name } = move.pod;
  return {
    uid,
    pod: name,
    deployment: keyOf(deployment),
    at: iso(now),
    unready: unreadyBefore(app, workloads.pods, now),
  };
}

function review(
  underway: Underway,
  turn: Draining,
  facts: Facts,
  now: number,
): { first?: Decision; detail?: string; wakeAt?: number } {
  const { step, app, deployment } = underway;
  const { pod } = step.move;
  const recorded = surgeOn(pod, turn.drain);
  const surge = recorded ?? entryFor(underway, facts, now);
  const fail = (why: Pick<FailedSurge, "failure" | "message" | "isDetachRefused">): { first: Decision } => ({
    first:
      readsFirst(turn, facts, FLOORS) ??
      giveUp({ ...why, surge, pod, pdb: step.requiredBy, deployment }, turn, facts, now),
  });
  if (step.action === "Surge") {
    const message =
      facts.detachments.get(pod.uid)?.refusal ?? (pod.detachment && `Something put ${TEMPLATE_HASH} back`);
    return message ? fail({ failure: "Refused", message, isDetachRefused: true }) : {};
  }
  // An earlier turn left it detached, and this one sees the surge through.
  if (!recorded) return { first: becomes(withSurge(turn, surge)) };
  const { failure, message, ...prospect } = prospectOf(surge, app, turn.policySpec, facts.clockSteps, now);
  if (prospect.isPlaced && !surge.placedAt)
    return { first: becomes(withSurge(turn, { ...surge, placedAt: iso(now) })) };
  if (now >= prospect.failsAt) return fail({ failure, message });
  const detail = `Pod ${keyOf(pod)} stays until its replacement is available. ${message}.`;
  return { detail, wakeAt: Math.min(prospect.failsAt, prospect.availableAt) };
}

function start(underway: readonly Underway[], turn: Draining, facts: Facts, now: number): Decision | undefined {
  let next = turn;
  const surges: { pod: Pod; detachment: Detachment }[] = [];
  for (const each of underway) {
    const { step, deployment } = each;
    const { uid, owner, labels } = step.move.pod;
    const [pod, hash] = [facts.pods.find(({ metadata }) => metadata.uid === uid), labels[TEMPLATE_HASH]];
    if (step.action !== "Surge" || !pod || !owner || !hash) continue;
    // Its time begins with this process's first try. Someone who keeps undoing the surge does not restart it.
    if (!facts.detachments.has(uid)) next = withSurge(next, entryFor(each, facts, now));
    const owners = {
      replicaSet: { name: owner.name, uid: owner.uid },
      deployment: { name: deployment.name, uid: deployment.uid },
    };
    surges.push({ pod, detachment: { hash, ...owners, turn: turn.id, at: iso(now), serving: step.serving } });
  }
  if (surges.length === 0) return undefined;
  return readsFirst(turn, facts, FLOORS) ?? does(next, { kind: "Detach", surges });
}

/** For the upkeep. A pod stays detached only while the drain is running and its surge has not failed (G5). */
export function undoings(turn: TurnState, facts: Facts): Effect[] {
  const last = lastPhaseOf(turn);
  const pods = (facts.knowsPods ? facts.pods : []).filter((pod) => {
    const info = podHealthOf(pod);
    if (!info.detachment || isTerminating(info) || facts.justUndone.has(info.uid)) return false;
    const surge = surgeOn(info, drainOf(last));
    if (!surge) return info.detachment.turn === last.id;
    return turn.phase !== "Draining" || surge.failure !== undefined;
  });
  // After a reboot the pod may only look Ready, and its ReplicaSet would keep it in place of the one that works.
  const keepsReplaced = last.phase === "Draining" || last.phase === "Aborting";
  return pods.length > 0 ? [{ kind: "UndoSurges", pods, keepsReplaced }] : [];
}
