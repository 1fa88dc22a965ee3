import type { SurgeFailure } from "../../api/drain-record.ts";
import type { Terms } from "../../api/slot.ts";
import { keyOf } from "../../kube/objects.ts";
import { groupBy } from "../../maps.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { isDetached, isDrained, isLive, isResident, type PodInfo } from "../cluster/pod.ts";
import type { Fit } from "../placement/fits.ts";
import { isFreedByEviction } from "./recreation.ts";
import { tagOf } from "./running-turn.ts";
import type { Scene } from "./scene.ts";
import { holdsNode, isHoldOver, isWaived, type Setting, standingFailureOf } from "./setting.ts";
import { type SoloCause, saysNever, soloCauseOf } from "./surge.ts";

/** What a turn does with one of its node's pods. */
export interface Move {
  pod: PodInfo;
  /**
   * `Surge`: its replacement can come first. `Step`: it is evicted, and comes back elsewhere.
   * `Last`: it is evicted last, and is gone for the whole turn. `Stay`: it goes down with the node.
   */
  way: "Surge" | "Step" | "Last" | "Stay";
  /** No better way exists, or a person has said so: it may take its workload below the floor, if the rest is Ready. */
  isLastResort: boolean;
  /** Why no replacement comes first, whatever the room. */
  soloCause?: SoloCause;
  /** It is `Last` only because it shares a volume, so the scheduler looks for a node for it like for any other. */
  sharesVolume?: boolean;
  /** It would be surged, but a replacement has no place beside it. */
  futileSurge?: Fit;
  /** Where its replacement goes, or why it has no place. Only the planner knows. */
  fit?: Fit;
}

/** By what the pods and their workloads show. Placement may then find that some cannot move. */
export function movesOf(pods: readonly PodInfo[], scene: Scene, setting: Setting): Move[] {
  return pods
    .filter((pod) => isLive(pod) && !isResident(pod) && pod.shape.spareFor === undefined)
    .map((pod) => moveOf(pod, scene, setting));
}

function moveOf(pod: PodInfo, scene: Scene, setting: Setting): Move {
  const { cluster, now } = scene;
  if (!isDrained(pod, setting.policy.drain)) return { pod, way: "Stay", isLastResort: true };
  const info = scene.infoOf(pod);
  const soloCause = soloCauseOf(pod, cluster, setting);
  if (isDetached(pod) && soloCause !== "NotDeployment") return { pod, way: "Surge", isLastResort: false };
  const isOnly = info?.replicas === 1;
  if (info?.namesNode || pod.soloCause === "PinnedToHost" || !setting.hasOtherNodes)
    return { pod, way: "Last", isLastResort: true, soloCause };
  const isForbidden = cluster.over(pod).some(({ pdb }) => saysNever(pdb.spec) && !setting.maySurgePast(pdb.key));
  if (soloCause || isForbidden || !scene.serves(pod)) return { pod, way: "Step", isLastResort: isOnly, soloCause };

  const surge: Move = { pod, way: "Surge", isLastResort: false };
  const failure = standingFailureOf(setting.status, info);
  const goesAlone = failure && holdsNode(failure) && isHoldOver(pod, cluster, setting, now);
  return goesAlone ? withoutSurge(surge, failure, cluster, setting) : surge;
}

/**
 * Pods that share a volume which only one node can mount leave together: no replacement could start while one stays.
 * The grant tells the agent so, for it cannot see who shared a volume once the first has gone.
 */
export function withSharedVolumes(moves: Move[], cluster: Cluster): Move[] {
  if (moves.filter(({ pod }) => pod.shape.claims).length < 2) return moves;
  const claimsOf = ({ pod }: Move): string[] => cluster.exclusiveClaimsOf(pod);
  const users = groupBy(moves.flatMap(claimsOf), (claim) => claim);
  const isTied = (move: Move): boolean =>
    move.way === "Step" && claimsOf(move).some((claim) => (users.get(claim)?.length ?? 0) > 1);
  return moves.map((move) => (isTied(move) ? { ...move, way: "Last", isLastResort: true, sharesVolume: true } : move));
}

/** The move of a pod whose surge has failed. Unless a person has said otherwise, the floor holds all the same. */
export function withoutSurge(
  move: Move,
  { failure, message }: Pick<SurgeFailure, "failure" | "message">,
  cluster: Cluster,
  setting: Setting,
): Move {
  const { timeoutPolicy, surge } = setting.policy.drain;
  const isLetGo = failure === "NotReady" ? timeoutPolicy === "Continue" : surge.noRoomPolicy === "Evict";
  const way = failure === "NoRoom" && !isFreedByEviction(message) ? "Last" : "Step";
  return { ...move, way, isLastResort: isLetGo || isWaived(move.pod, cluster, setting) };
}

/** What a grant says of placement, which an agent cannot see. */
export function placementTermsOf(moves: readonly Move[], { allowances }: Terms): Omit<Terms, "allowances"> {
  const hasRelief = Object.values(allowances).some(({ relief }) => relief);
  const tagsOf = (some: Move[]): string[] | undefined =>
    some.length > 0 ? some.map(({ pod }) => tagOf(keyOf(pod))) : undefined;
  return {
    stranded: tagsOf(moves.filter(({ way }) => way === "Last")),
    unsurged: tagsOf(moves.filter(({ way, futileSurge }) => way === "Step" && futileSurge)),
    floored: tagsOf(moves.filter((it) => hasRelief && !it.isLastResort && (it.way === "Last" || it.futileSurge))),
  };
}

/** An agent's own moves, with what its grant says of placement. */
export function underTerms(moves: readonly Move[], terms: Terms | undefined): Move[] {
  return moves.map((move) => {
    if (move.way === "Stay" || isDetached(move.pod) || !(terms?.stranded ?? terms?.unsurged)) return move;
    const tag = tagOf(keyOf(move.pod));
    const isLastResort = !terms?.floored?.includes(tag);
    if (terms?.stranded?.includes(tag)) return { ...move, way: "Last", isLastResort };
    return move.way === "Surge" && terms?.unsurged?.includes(tag) ? { ...move, way: "Step", isLastResort } : move;
  });
}

export function isGoneForTurn({ way }: Move): boolean {
  return way === "Last" || way === "Stay";
}
