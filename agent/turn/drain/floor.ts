import type { Surge } from "../../../shared/api/drain-record.ts";
import { TEMPLATE_HASH } from "../../../shared/api/names.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { sentenceOf } from "../../../shared/api/reasons.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { Cluster } from "../../../shared/model/cluster/cluster.ts";
import { asAdopted, isDrained, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import { isBuiltIn, workloadKeyOf } from "../../../shared/model/cluster/workload.ts";
import { groupTitleOf } from "../../../shared/model/disruption/blockers.ts";
import { availableAt } from "../../../shared/model/disruption/census.ts";
import { type Move, movesOf, underTerms, withoutSurge } from "../../../shared/model/disruption/moves.ts";
import { type RunningTurn, runningTurnOf } from "../../../shared/model/disruption/running-turn.ts";
import { Scene } from "../../../shared/model/disruption/scene.ts";
import type { Setting } from "../../../shared/model/disruption/setting.ts";
import { type Step, stepsOf, type TriedMove } from "../../../shared/model/disruption/steps.ts";
import { saysNever } from "../../../shared/model/disruption/surge.ts";
import { isExpectedToFinish } from "../../../shared/rules/jobs.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import type { WorkloadFacts } from "../../facts/workloads.ts";
import { liftedIn } from "../lifted.ts";
import { drainOf, type Running } from "../record/state.ts";
import { failureOf, shortUid, surgeOn } from "../surge/replacements.ts";
import { newTargets } from "./targets.ts";

/** The turn as the model sees it, for the check that every eviction and every reboot passes (G8, G9). */

export interface Situation {
  scene: Scene;
  setting: Setting;
  own: RunningTurn;
  moves: TriedMove[];
  lostPods: WorkloadFacts["lostPods"];
}

export function situationOf(turn: Running, facts: Facts, now: number): Situation {
  const { workloads, slot, status } = facts;
  const [node, drain] = [facts.node.metadata.name, drainOf(turn)];
  const grant = slot === "Lost" ? undefined : slot?.grant;
  const cluster = clusterOf(turn, facts, now);
  const scene = new Scene(cluster, workloads.turns, (name) => workloads.downNodes.has(name), now);
  const setting: Setting = {
    policy: turn.policySpec,
    status,
    lifted: liftedIn(turn, facts, now),
    hasOtherNodes: workloads.hasOtherNodes,
    maySurgePast: (pdb) => grant?.surgePdbs?.includes(pdb) ?? false,
  };
  const targets = drain && new Set(drain.targets.map(({ uid }) => uid));
  const pods = scene.podsOn(node).filter((pod) => drain || !isExpectedToFinish(pod, turn.policySpec, now));
  const moves = underTerms(movesOf(pods, scene, setting), grant?.terms).map((move) => {
    if (targets && !targets.has(move.pod.uid)) return staying(move);
    const { failure, message = "" } = surgeOn(move.pod, drain) ?? {};
    return failure && move.way === "Surge" ? withoutSurge(move, { failure, message }, cluster, setting) : move;
  });
  return { scene, setting, own: runningTurnOf(node, grant, { ...turn, drain }), moves, lostPods: workloads.lostPods };
}

export function stepsIn({ scene, setting, own, moves }: Situation, as: (move: Move) => Move = (move) => move): Step[] {
  return stepsOf(moves.map(as), own, scene, setting);
}

/** The move of a pod that goes down with the node, whatever was planned for it. */
export function staying(move: Move): Move {
  return { ...move, way: "Stay", isLastResort: true };
}

/**
 * The PDB that says "never" and is all that keeps an only pod from being surged. An eviction would be refused, unless
 * the PDB had just been opened, and then it would take the last pod. An operator's PDB may need one in order to open.
 */
export function surgeForbidderOf(
  { pod, way, isLastResort, soloCause }: Move,
  { scene }: Situation,
): string | undefined {
  if (way !== "Step" || !isLastResort || soloCause || scene.infoOf(pod)?.replicas !== 1 || !scene.serves(pod))
    return undefined;
  return scene.cluster.over(pod).find(({ pdb }) => saysNever(pdb.spec) && !pdb.exemption)?.pdb.key;
}

/** What the floors have against the cordon or, after the drain, against taking down all that is still here. */
export function floorAborts(turn: Running, facts: Facts, now: number): Abort[] {
  const drain = drainOf(turn);
  if (turn.phase === "Draining") return [];
  // A latecomer sends the turn back to the drain, unless a reboot call may have gone out.
  const mayDrain = turn.phase !== "Rebooting" || turn.isUncalled;
  if (drain && mayDrain && newTargets(facts.pods, drain, turn.policySpec.drain).length > 0) return [];
  const situation = situationOf(turn, facts, now);
  return stepsIn(situation, drain && staying).flatMap((step) => {
    if (step.action === "Blocked") return abortFor(step, situation);
    if (!drain || step.action !== "NextStep") return [];
    const message = `${groupTitleOf(step.group)} cannot spare pod ${keyOf(step.move.pod)} while one that the drain moved is down.`;
    return { cause: "Interrupted", message };
  });
}

/** The planner sees the same and plans the next grant for it, but for a pod that came back, or a refusal that only an Event shows. */
export function abortFor({ blocker, move }: Step & { action: "Blocked" }, { scene, own, setting }: Situation): Abort {
  if (move.way === "Stay" && move.pod.toleratesCordon && isDrained(move.pod, setting.policy.drain)) {
    const message = `Pod ${keyOf(move.pod)} tolerates the cordon and is still here, and its workload cannot spare it. Narrow its tolerations to the taints that it needs.`;
    return { cause: "Failure", message };
  }
  const message = sentenceOf(blocker).replaceAll("rota request NODE", `rota request ${own.node}`);
  const info = scene.infoOf(move.pod);
  if (blocker.cause !== "CannotRecreate" || !info?.refusal || isBuiltIn(info, "Deployment"))
    return { cause: "Interrupted", message };
  const why = { failure: "Refused", message: info.refusal.message, kind: info.kind } as const;
  return { cause: "Failure", message, surge: failureOf(info, why, scene.now) };
}

function clusterOf(turn: Running, facts: Facts, now: number): Cluster {
  const { workloads, namespaces, claims, evictions, node } = facts;
  const cluster = new Cluster();
  for (const namespace of namespaces.values()) cluster.setNamespace(namespace);
  for (const claim of claims.values()) cluster.setClaim(claim);
  for (const pdb of [...workloads.pdbs.values()].flat()) cluster.setPdb(pdb);

  const elsewhere = workloads.pods.filter((pod) => pod.node !== node.metadata.name);
  const here = facts.pods.map(podHealthOf).map((pod): PodInfo => {
    // The watch may not show it yet.
    if (evictions.has(pod.uid) && !evictions.get(pod.uid)?.refusal)
      return { ...pod, graceEndsAt: pod.graceEndsAt ?? now };
    const surge = surgeOn(pod, drainOf(turn));
    return surge ? asSurged(pod, surge, elsewhere, facts, now) : pod;
  });
  const pods = [...here, ...elsewhere];
  // Another node's surge may just have been undone. Left out of the count, that pod would later pass for a replacement.
  for (const pod of pods) cluster.setPod(asAdopted(pod, pods));
  for (const workload of cluster.workloads.values()) cluster.setLookedUp(workload, workloads.infos.get(workload.key));
  return cluster;
}

/** One whose surge has failed counts as its ReplicaSet's, which it is about to be. */
function asSurged(pod: PodInfo, surge: Surge, elsewhere: readonly PodInfo[], facts: Facts, now: number): PodInfo {
  const { detachment, namespace, labels } = pod;
  if (!pod.owner) {
    const name = surge.deployment.slice(namespace.length + 1);
    const owner = { apiVersion: "apps/v1", kind: "Deployment", name, uid: "" };
    return { ...pod, owner, role: "Workload", workload: workloadKeyOf({ ...owner, namespace }) };
  }
  if (!detachment) return pod;
  if (surge.failure) return { ...pod, detachment: undefined, labels: { ...labels, [TEMPLATE_HASH]: detachment.hash } };
  // A pod that was unready before the surge makes up for a shortage, and replaces nothing.
  const info = facts.workloads.infos.get(pod.workload ?? "");
  const recovered = elsewhere.filter((it) => surge.unready?.includes(shortUid(it)) && availableAt(it, info) <= now);
  return {
    ...pod,
    detachment: {
      ...detachment,
      serving: detachment.serving === undefined ? undefined : detachment.serving + recovered.length,
    },
  };
}
