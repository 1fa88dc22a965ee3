import { type Blocker, isQueueing } from "../../api/reasons.ts";
import type { Allowance, Terms } from "../../api/slot.ts";
import { extended } from "../../records.ts";
import { isExpectedToFinish } from "../../rules/jobs.ts";
import { NEVER } from "../../time/alarm.ts";
import type { PodGroup, Workload } from "../cluster/cluster.ts";
import type { PodInfo } from "../cluster/pod.ts";
import type { PlacementIndex } from "../placement/placement-index.ts";
import { allowanceFor, deadOf, type GrantSetting, nextDeathOf, type Shortage } from "./allowance.ts";
import {
  hindranceBlocker,
  noFitOf,
  orderBlocker,
  ROOM_IN_USE,
  roomBlocker,
  shortageBlocker,
  surgeHoldBlocker,
  unreadBlocker,
} from "./blockers.ts";
import { hasFloor, isExpendable } from "./floor.ts";
import { type Move, movesOf, placementTermsOf, withSharedVolumes } from "./moves.ts";
import { Placer, type Placing } from "./placer.ts";
import { hindranceTo, isBesideOrderedDrain } from "./recreation.ts";
import { tagOf } from "./running-turn.ts";
import type { Scene, Share } from "./scene.ts";
import { isWaived, standingFailureOf } from "./setting.ts";

export interface LedgerSetting extends GrantSetting {
  /** Until when a pod that lacks resources waits for spare capacity. */
  awaitsCapacityUntil: number;
  /** What refuses the workload's new pods, as a turn on any node has lately found. */
  refusalOf(workload: Workload): { message: string; until: string } | undefined;
}

/** What taking one node would do. */
export interface Outlook {
  moves: Move[];
  /** Empty if the node may go. */
  blockers: Blocker[];
  /** For its grant. They are complete only once its pods have been placed. */
  terms: Terms;
  allowances: Map<PodGroup, Allowance>;
  /** Each floor that its Ready pods are held to, as it stands before the turn. */
  shares: Share[];
  shortages: Shortage[];
  /** The workloads whose pods have been down for so long that they no longer count as wanted. */
  forgiving: Workload[];
  /** The pods that keep it waiting, and that a new node would help. */
  lacking: PodInfo[];
  /** When time alone may change this. */
  changesAt: number;
}

/** Told of each turn that begins, while its pods are still where they were. */
export type TurnWatcher = (node: string, outlook: Outlook, setting: LedgerSetting) => void;

/** The one answer to "what does taking this node do to these workloads?", on top of every running turn (G8, G9, G11). */
export class Ledger {
  readonly scene: Scene;
  readonly #placer: Placer;
  /** A second opinion, which tells a lack of room that lasts from one that ends with the running turns. */
  readonly #placerAtRest: Placer;
  readonly #onTurn?: TurnWatcher;

  constructor(scene: Scene, index: PlacementIndex, onTurn?: TurnWatcher) {
    this.scene = scene;
    this.#onTurn = onTurn;
    this.#placer = new Placer(index, scene, false);
    this.#placerAtRest = new Placer(index, scene, true);
  }

  /** What the floors alone have against these pods of one node. It places nothing. */
  floorsFor(pods: readonly PodInfo[], setting: LedgerSetting): Outlook {
    return this.#judge(withSharedVolumes(movesOf(pods, this.scene, setting), this.scene.cluster), setting);
  }

  /** As `take`, but the node's turn does not begin. */
  preview(node: string, setting: LedgerSetting): Outlook {
    return this.#consider(node, setting, false);
  }

  /** Begins the node's turn, unless there are blockers. */
  take(node: string, setting: LedgerSetting): Outlook {
    const outlook = this.#consider(node, setting, true);
    if (outlook.blockers.length > 0) return outlook;
    const { terms } = outlook;
    this.scene.begin({
      node,
      stage: "Leaving",
      isStuck: false,
      targets: [],
      startedAt: this.scene.now,
      backSince: 0,
      terms,
      drained: new Map(),
    });
    this.#onTurn?.(node, outlook, setting);
    return outlook;
  }

  /** The pods that the node's turn moves, each on the node where `fits` put it. A later `take` may move them on. */
  landingsOf(node: string): PodInfo[] {
    return this.#placer.landingsOf(node);
  }

  #consider(node: string, setting: LedgerSetting, begins: boolean): Outlook {
    const { scene } = this;
    const { policy } = setting;
    const pods = scene.podsOn(node).filter((pod) => !isExpectedToFinish(pod, policy, scene.now));
    const unplaced = this.floorsFor(pods, setting);
    if (unplaced.blockers.length > 0) return unplaced;

    const moves = inOrderOfNeed(unplaced);
    const placedBy = (placer: Placer, keeps: boolean): Outlook => {
      let outlook = unplaced;
      placer.place(node, moves, (placing) => {
        outlook = this.#judgePlaced(unplaced, placing, setting);
        return keeps && outlook.blockers.length === 0;
      });
      return outlook;
    };
    const outlook = placedBy(this.#placer, begins);
    const isAboutRoom = ({ code }: Blocker): boolean => code === "NoRoom";
    if (scene.turns.size === 0 || !outlook.blockers.some(isAboutRoom)) return outlook;
    const lasting = placedBy(this.#placerAtRest, false).blockers.filter(isAboutRoom);
    const others = outlook.blockers.filter((blocker) => !isAboutRoom(blocker));
    return { ...outlook, blockers: [...others, ...(lasting.length > 0 ? lasting : [ROOM_IN_USE])] };
  }

  #judgePlaced(unplaced: Outlook, placing: Placing, setting: LedgerSetting): Outlook {
    const { scene } = this;
    const moves = unplaced.moves.map((move) => placedMove(move, placing, scene, setting));
    const isAsBefore = moves.every(({ way }, index) => way === unplaced.moves[index]?.way);
    const outlook = isAsBefore ? { ...unplaced, moves, blockers: [] } : this.#judge(moves, setting);
    const isOverridden = setting.lifted.includes("workloads");
    const counts = ({ pod }: Move): boolean =>
      scene.serves(pod) && !isExpendable(pod) && !isWaived(pod, scene.cluster, setting);

    const preempting = isOverridden ? undefined : moves.find(({ fit }) => fit?.kind === "Preempts");
    const displaced = moves.find(
      (move) => placing.pods.get(move.pod.uid)?.losesItsRoom && counts(move) && hasFloor(move.pod),
    );
    const awaiting = moves.find(
      (move) => counts(move) && noFitOf(move)?.kind === "Resources" && noFitOf(move)?.helpedByNewNode,
    );
    const blockers = [
      ...outlook.blockers,
      ...(preempting ? [roomBlocker("WouldPreempt", preempting)] : []),
      ...(displaced ? [roomBlocker("NoRoomOnReturn", displaced)] : []),
    ];
    const awaits = awaiting && blockers.length === 0 && scene.now < setting.awaitsCapacityUntil;
    if (awaits) blockers.push(roomBlocker("AwaitingCapacity", awaiting));
    if (blockers.length === 0 && placing.isNeededByOthers) blockers.push(ROOM_IN_USE);

    const lacksRoom = blockers.some(({ code }) => code === "NoRoom");
    const helped = (move: Move): boolean =>
      lacksRoom && noFitOf(move)?.helpedByNewNode === true && move.fit?.kind !== "Pinned";
    const terms: Terms = { ...outlook.terms, allowances: {} };
    for (const [{ key }, allowance] of outlook.allowances) terms.allowances[tagOf(key)] = allowance;
    return {
      ...outlook,
      blockers,
      terms: { ...terms, ...placementTermsOf(moves, terms) },
      lacking: moves.filter(helped).map(({ pod }) => pod),
      changesAt: Math.min(outlook.changesAt, awaits ? setting.awaitsCapacityUntil : NEVER),
    };
  }

  #judge(moves: Move[], setting: LedgerSetting): Outlook {
    const { scene } = this;
    const shares = scene.sharesOf(moves.map(({ pod }) => pod));
    const outlook: Outlook = {
      moves,
      blockers: [],
      terms: { allowances: {} },
      allowances: new Map(),
      shares,
      shortages: [],
      forgiving: [],
      lacking: [],
      changesAt: NEVER,
    };
    const hindered = new Map<PodGroup, Blocker>();
    let queued: Blocker | undefined;
    for (const move of moves) {
      const workload = scene.cluster.workloadOf(move.pod);
      if (workload?.problem)
        outlook.terms.assumed = { ...outlook.terms.assumed, [tagOf(workload.key)]: workload.info?.replicas ?? 0 };
      if (!workload || !hasFloor(move.pod) || hindered.has(workload)) continue;
      const blocker = this.#hindrance(move, workload, setting);
      if (blocker && isQueueing(blocker)) queued ??= blocker;
      else if (blocker) hindered.set(workload, blocker);
    }
    for (const share of shares) {
      const own = moves.filter(({ pod }) => share.pods.includes(pod));
      const result = allowanceFor(share, own, scene, setting);
      if ("pods" in result) {
        if (result.pods > 0) outlook.allowances.set(share.group, result);
        const isForgiving = (result.excused ?? result.relief) && deadOf(share, scene, setting) > 0;
        if (isForgiving && !("pdb" in share.group)) outlook.forgiving.push(share.group);
        continue;
      }
      const hindrance = hindered.get(share.group);
      // A member that is down explains both, though no override would then let the node go.
      const isSameCause =
        result.kind === "Down" && share.census.down.length > 0 && scene.infoOf(result.move.pod)?.members;
      if (hindrance && !isSameCause) continue;
      hindered.delete(share.group);
      const blocker = this.#wordingOf(result, setting);
      outlook.shortages.push(result);
      outlook.blockers.push(hindrance ? { ...blocker, unblockedBy: hindrance.unblockedBy } : blocker);
      const nextDeath = nextDeathOf(result.share, scene, setting);
      outlook.changesAt = Math.min(outlook.changesAt, share.census.changesAt, nextDeath);
    }
    if (hindered.size > 0) outlook.blockers.unshift(...hindered.values());
    if (queued && outlook.blockers.length === 0) outlook.blockers.push(queued);
    return outlook;
  }

  #hindrance({ pod, way }: Move, workload: Workload, setting: LedgerSetting): Blocker | undefined {
    if (!workload.info || (workload.problem && !isWaived(pod, this.scene.cluster, setting)))
      return unreadBlocker(workload);
    if (way === "Stay") return undefined;
    const remembered = setting.refusalOf(workload);
    const hindrance = hindranceTo(pod, this.scene, setting, remembered?.message);
    if (!hindrance) return isBesideOrderedDrain(pod, this.scene, setting) ? orderBlocker(workload) : undefined;
    // A surge finds out safely whether new pods are refused.
    if (hindrance.kind === "Refused" && !hindrance.isSure && way === "Surge") return undefined;
    const blocker = hindranceBlocker(pod, workload, hindrance);
    return remembered ? extended(blocker, { until: remembered.until }) : blocker;
  }

  #wordingOf(shortage: Shortage, { status }: LedgerSetting): Blocker {
    const {
      kind,
      move,
      share: { group },
    } = shortage;
    const isAfterFailure = kind === "NoPlace" && move.way === "Step" && !move.futileSurge && !("pdb" in group);
    const failure = isAfterFailure && standingFailureOf(status, group.info);
    return failure ? surgeHoldBlocker(failure, group) : shortageBlocker(shortage, this.scene);
  }
}

/**
 * Where not all have room, it goes by priority, as the scheduler's does, and then to those that cannot be spared.
 * The grant has the drain evict the others last, so they do not take it.
 */
function inOrderOfNeed({ moves, shares }: Outlook): Move[] {
  const needed = new Set(shares.flatMap(({ pods, spareAtRest }) => pods.slice(Math.max(0, spareAtRest))));
  const rankOf = ({ pod, isLastResort }: Move): number => (needed.has(pod) ? Number(isLastResort) : 2);
  return moves.toSorted((a, b) => b.pod.shape.priority - a.pod.shape.priority || rankOf(a) - rankOf(b));
}

/** The move as placement has it. No surge is tried that is known to be futile. */
function placedMove(move: Move, { pods }: Placing, { cluster }: Scene, setting: LedgerSetting): Move {
  const { fit, futileSurge } = pods.get(move.pod.uid) ?? {};
  if (!fit) return move;
  const isHomeless = "lack" in fit && fit.kind !== "Preempts";
  if (!isHomeless && !futileSurge) return extended(move, { fit });
  const isLetGo = setting.policy.drain.surge.noRoomPolicy === "Evict" || isWaived(move.pod, cluster, setting);
  const isLastResort = move.isLastResort || isLetGo || fit.kind === "Pinned";
  return { ...move, fit, futileSurge, way: isHomeless ? "Last" : "Step", isLastResort };
}
