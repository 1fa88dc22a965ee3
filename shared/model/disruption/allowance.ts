import type { Allowance } from "../../api/slot.ts";
import { parseDuration } from "../../time/duration.ts";
import type { Coverage } from "../cluster/cluster.ts";
import { isClosed } from "../cluster/pdb.ts";
import type { PodInfo } from "../cluster/pod.ts";
import { extrasOf } from "./census.ts";
import { leastOf, strengthOf } from "./floor.ts";
import { isGoneForTurn, type Move } from "./moves.ts";
import type { Scene, Share } from "./scene.ts";
import { holdsNode, isWaived, type Setting, standingFailureOf } from "./setting.ts";
import { requirerOf } from "./surge.ts";

/** How many of a workload's pods, or of those under a PDB, a grant lets a turn have gone at once (G8). */

export interface GrantSetting extends Setting {
  /** Whether an operator, or the reaper, may lift this PDB's whole limit once the drain has begun. */
  mayBeLifted(coverage: Coverage): boolean;
  /** Since when the node has waited for this group's pods. No object says how long a pod has been missing. */
  shortSince(share: Share): number | undefined;
}

/** Why a node's pods cannot be spared. */
export interface Shortage {
  share: Share;
  /** `InTurn` passes as other turns end. `Down` needs pods to recover. `NoPlace` would hold with every pod Ready. */
  kind: "InTurn" | "Down" | "NoPlace";
  /** The pod to name. */
  move: Move;
}

export function allowanceFor(
  share: Share,
  moves: readonly Move[],
  scene: Scene,
  setting: GrantSetting,
): Allowance | Shortage {
  const { group, census, floor, spare, spareAtRest, pods } = share;
  const [first] = moves as [Move];
  const move = moves.find(hasNoPlace) ?? first;
  const short = (kind: Shortage["kind"], of = share): Shortage => ({ share: of, kind, move });
  const isAlone = census.turns.size === 0;
  const demand =
    "pdb" in group ? demandOnPdb(group, share, moves, scene, setting) : demandOnWorkload(share, moves, scene, setting);
  if (demand === "NoPlace") return short(demand);
  if ("pods" in demand) return isAlone ? demand : short("InTurn");

  const info = scene.infoOf(first.pod);
  const least = info ? leastOf(info) : 1;
  const rest = demand.isLastResort && "pdb" in group ? { ...share, census: scene.wholeCensusOf(group) } : share;
  const { down, missing, stuck, turns } = rest.census;
  const [dead, extras] = [deadOf(share, scene, setting), extrasOf(census)];
  const mayExcuse = !("pdb" in group) || moves.every(({ way }) => way === "Stay");
  const isExcusing = mayExcuse && isWaived(first.pod, scene.cluster, setting);
  const waived = isExcusing ? census.down.length + census.missing : 0;
  const forgiven = "pdb" in group ? 0 : Math.max(0, Math.min(dead - extras, floor - least));
  // Turns that share a workload go one after another, also under an override.
  const excused = Math.max(forgiven, isAlone ? waived - extras : 0);
  const room = spare + excused;

  const isElsewhere = ({ node }: PodInfo): boolean => node !== first.pod.node;
  const downElsewhere = down.filter(isElsewhere);
  const lacking = downElsewhere.length + missing + stuck.length;
  const deadElsewhere = deadOf(rest, scene, setting, downElsewhere);
  const keepsLeast = spareAtRest + floor - demand.needs >= least;
  // In a cluster of one node, the dead pod would go down with the others even if it recovered.
  const unwanted = keepsLeast || !setting.hasOtherNodes ? deadElsewhere : Math.min(deadElsewhere, extras);
  const isRestSound = lacking <= (isExcusing ? down.length + missing : unwanted);
  const mayGoBelow = isRestSound && turns.size === 0 && !census.warming.some(isElsewhere);
  const allowing = (count: number): Allowance => ({
    pods: count,
    excused: excused || undefined,
    relief: count > Math.max(room, 0) ? count - room : undefined,
  });

  // A member counts as gone until its turn has soaked, so beside another turn there has to be room for all of them.
  const needs = info?.members && !isAlone ? pods.length : demand.needs;
  const within = Math.max(0, Math.min(pods.length, room));
  if (needs <= within) return allowing(demand.mayNeedAll && mayGoBelow ? pods.length : within);
  const mayUseLastResort = (roomThen: number): boolean =>
    demand.isLastResort && (roomThen >= 1 || !demand.hasPlainStep);
  if (mayGoBelow && mayUseLastResort(room)) return allowing(demand.mayNeedAll ? pods.length : needs);

  const roomAtRest = spareAtRest + Math.max(forgiven, waived - extras);
  if (demand.needs <= roomAtRest || (isRestSound && mayUseLastResort(roomAtRest))) return short("InTurn");
  const roomIfWhole = census.wanted - floor;
  return demand.needs <= roomIfWhole || mayUseLastResort(roomIfWhole) ? short("Down", rest) : short("NoPlace");
}

interface Demand {
  /** The most that are gone at once, if the turn goes as planned. */
  needs: number;
  /** Those that are gone for the whole turn, or else the ones that leave in steps, may go below the floor. */
  isLastResort: boolean;
  /** Some pod leaves in a step that may not. */
  hasPlainStep: boolean;
  /** If its plan fails, a person's word has them all go regardless. */
  mayNeedAll: boolean;
}

function demandOnWorkload(
  { census, floor, spareAtRest }: Share,
  moves: readonly Move[],
  scene: Scene,
  setting: Setting,
): Demand | "NoPlace" {
  const { timeoutPolicy, surge } = setting.policy.drain;
  const [{ pod }] = moves as [Move];
  const info = scene.infoOf(pod);
  const waived = isWaived(pod, scene.cluster, setting);
  const unsurged = moves.filter(({ futileSurge }) => futileSurge).length;
  if (info && unsurged > 0 && surge.noRoomPolicy === "Abort" && !waived) {
    const strength = strengthOf(info, scene.cluster.over(pod).length > 0);
    if (census.wanted - unsurged < Math.max(strength, floor)) return "NoPlace";
  }

  const whole = moves.filter(isGoneForTurn);
  const steps = moves.filter(({ way }) => way === "Step");
  const surges = moves.some(({ way }) => way === "Surge");
  // Its surge has failed before for want of room, so this grant plans for that.
  const failure = surges ? standingFailureOf(setting.status, info) : undefined;
  const fallsBack = failure !== undefined && !holdsNode(failure) && spareAtRest >= 1;
  return {
    needs: Math.max(whole.length, Number(steps.length > 0 || fallsBack)),
    isLastResort: whole.length + steps.length > 0 && whole.every(({ isLastResort }) => isLastResort),
    hasPlainStep: steps.some(({ isLastResort }) => !isLastResort),
    mayNeedAll: waived || timeoutPolicy === "Continue" || (surges && surge.noRoomPolicy === "Evict"),
  };
}

/** Gives an allowance where only the drain can tell whether the PDB opens. The API server enforces it meanwhile. */
function demandOnPdb(
  coverage: Coverage,
  { census, spare, pods }: Share,
  moves: readonly Move[],
  { cluster }: Scene,
  setting: GrantSetting,
): Demand | Allowance | "NoPlace" {
  const insists = setting.policy.drain.timeoutPolicy === "Continue";
  const whole = moves.filter(isGoneForTurn);
  const needs = Math.max(whole.length, 1);
  const isShut = isClosed(coverage.pdb);
  if (insists)
    return { needs: isShut ? pods.length : needs, isLastResort: true, hasPlainStep: false, mayNeedAll: true };
  const isEvictedWhole = !moves.some(({ way }) => way === "Stay");
  const isPlainToApi = census.turns.size > 0 || census.standing === census.ready;
  if (isEvictedWhole && (needs > spare || isShut) && isPlainToApi) {
    if (setting.mayBeLifted(coverage)) return { pods: pods.length, excused: pods.length - Math.min(spare, 0) };
    if (moves.some(({ pod, futileSurge }) => futileSurge && requirerOf(pod, cluster) === coverage.pdb.key))
      return "NoPlace";
    // A surge or the reaper makes room for one. If neither will, the checks on PDBs keep the node.
    if (isShut && needs === 1) return { pods: 1 };
  }
  const isLastResort = whole.length > 0 && whole.every(({ way }) => way === "Stay");
  return { needs, isLastResort, hasPlainStep: whole.length < moves.length, mayNeedAll: false };
}

/** The pods that have been unready or missing for longer than `maxDelay`. */
export function deadOf(share: Share, { now }: Scene, setting: GrantSetting, down = share.census.down): number {
  const longAgo = now - parseDuration(setting.policy.workloadRules.maxDelay);
  const { missing } = share.census;
  const unready = down.filter(({ unreadySince = now + 1 }) => unreadySince <= longAgo).length;
  return unready + (missing > 0 && (setting.shortSince(share) ?? now) <= longAgo ? missing : 0);
}

/** When the next of a shortage's pods stops counting as wanted. */
export function nextDeathOf(share: Share, { now }: Scene, setting: GrantSetting): number {
  const maxDelay = parseDuration(setting.policy.workloadRules.maxDelay);
  const starts = [...share.census.down.map(({ unreadySince }) => unreadySince), setting.shortSince(share)];
  return Math.min(...starts.flatMap((since = -maxDelay) => (since + maxDelay > now ? since + maxDelay : [])));
}

function hasNoPlace({ way, futileSurge }: Move): boolean {
  return way === "Last" || futileSurge !== undefined;
}
