import type { WorstMoment } from "../../coordinator/planner/index.ts";
import type { Cause } from "../../shared/api/causes.ts";
import type { PolicySpec } from "../../shared/api/policy.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { isHealthy, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { lackOf, noFitOf } from "../../shared/model/disruption/blockers.ts";
import { strengthOf } from "../../shared/model/disruption/floor.ts";
import type { Move } from "../../shared/model/disruption/moves.ts";
import type { Finding, ImpactReason } from "./causes.ts";

/** A workload's worst moment, in words. */

const BLOCK_REASONS: Partial<Record<Cause, ImpactReason>> = {
  NoRoom: "NoRoom",
  NoRoomOnReturn: "NoRoom",
  WouldPreempt: "WouldPreempt",
  MemberDown: "MemberDown",
  PodsDown: "PodsDown",
  CannotRecreate: "CannotRecreate",
  ReplacementNotReady: "ReplacementNotReady",
  WorkloadUnread: "WorkloadUnread",
};

export function waitsOf({ blocks }: WorstMoment, pods: readonly PodInfo[]): Finding[] {
  const sick = pods.find((pod) => !isHealthy(pod));
  return blocks.flatMap(({ pod, blocker, pdb, isPinned }) => {
    const reason = BLOCK_REASONS[blocker.cause];
    if (!reason) return [];
    const place = { node: pod.node, pod: (sick ?? pod).name, pdb };
    const found = { impact: "Blocks", detail: `Node ${pod.node} waits. ${blocker.message}`, ...place } as const;
    if (reason === "NoRoom" && pdb && isPinned) return { ...found, reason: "PdbPinned" };
    return {
      ...found,
      reason,
      fix: blocker.code === "NoRoom" ? blocker.unblockedBy.replace("NODE", pod.node) : undefined,
    };
  });
}

/** For a workload at its quota, if it needs a surge. Where its floor can spare no pod, the node waits. */
export function quotaFinding({ moves, lost }: WorstMoment, ready: number, cluster: Cluster): Finding[] {
  const { pod } = moves.find(({ way }) => way === "Surge") ?? {};
  const info = pod && cluster.workloadOf(pod)?.info;
  const left = Math.max(0, ready - lost);
  if (!pod || !info || (lost > 0 && left >= strengthOf(info, cluster.over(pod).length > 0))) return [];
  const found = { reason: "QuotaFull", node: pod.node, pod: pod.name } as const;
  if (lost === 0) return [{ ...found, impact: "Blocks", detail: `Node ${pod.node} waits.` }];
  const detail = `Its Ready pods may fall from ${ready} to ${left}.`;
  return [{ ...found, impact: left === 0 ? "Outage" : "Reduced", detail }];
}

/** How far a workload that has so many Ready pods would fall short. */
export function shortfallOf(
  { moves, lost, isRoomTight }: WorstMoment,
  ready: number,
  cluster: Cluster,
  policyOn: (node: string) => PolicySpec | undefined,
): Finding {
  const worst = moves.find((move) => noFitOf(move)) ?? moves.find(({ way }) => way !== "Surge") ?? moves[0];
  if (!worst) return { impact: "None", reason: "Untouched", detail: "" };
  const { pod } = worst;
  const { info } = cluster.workloadOf(pod) ?? {};
  const place = { node: pod.node, pod: pod.name, pdb: cluster.over(pod)[0]?.pdb.name };
  const losesData = ready === 1 && pod.emptyDir && worst.way !== "Stay";
  const aside = losesData ? ["What it keeps in its emptyDir is lost."] : [];
  if (lost === 0) {
    if (isRoomTight) aside.push("Room is tight, so its node may have to wait for some.");
    return { impact: "None", reason: losesData ? "EmptyDirLost" : "Surged", detail: aside.join(" "), ...place };
  }

  const left = Math.max(0, ready - lost);
  const size = info?.members ? (info.replicas ?? 0) : 0;
  const isOutage = left === 0 || (size > 2 && left * 2 <= size && ready * 2 > size);
  const reasonOf = (move: Move): ImpactReason => {
    const { way, soloCause } = move;
    if (way === "Stay") return policyOn(pod.node)?.drain.mode === "Skip" ? "DrainSkipped" : "NotDrained";
    if (pod.role === "Unmanaged") return "UnmanagedPod";
    if (soloCause && soloCause !== "NotDeployment") return soloCause;
    if (!soloCause && noFitOf(move)) return "NoRoom";
    if (!soloCause && info && left < strengthOf(info, !!place.pdb) && isRoomTight) return "TightRoom";
    if (!soloCause) return place.pdb ? "WithinPdb" : "RollingUpdate";
    if (!isOutage) return size === 2 ? "OneOfTwo" : "Restarts";
    if (size > 0 && (ready <= 2 || lost === 1) && size !== 2) return "FewMembers";
    if (ready === 1) return "SinglePod";
    if (place.pdb) return "LoosePdb";
    return moves.some((each) => each !== move && each.pod.node === pod.node) ? "SharedNode" : "WideBudget";
  };
  const reason = reasonOf(worst);
  const noFit = reason === "NoRoom" ? noFitOf(worst) : undefined;
  if (noFit) aside.unshift(lackOf(worst, noFit.lack));
  const detail = [`Its Ready pods may fall from ${ready} to ${left}.`, ...aside].join(" ");
  return { impact: isOutage ? "Outage" : "Reduced", reason, detail, ...place, fix: noFit?.fix };
}
