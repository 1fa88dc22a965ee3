import type { PastTurn, Turn } from "../../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../../shared/api/phases.ts";
import { SLOT_DURATION, type Slot, type Verdict } from "../../../shared/api/slot.ts";
import type { Evidence } from "../../../shared/api/soak-record.ts";
import { silenceDeadline, startedAt } from "../../../shared/api/turn.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { isSameVersion } from "../../../shared/rules/version-order.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { isOrphaned } from "../fleet/stalls.ts";
import { hasComeThrough, isForUpdate, type Records, type UpdateIdentity, versionOf } from "./passages.ts";

/** What one turn shows of its update, whether it is read from a slot, a running turn or a node's history. */

export interface ReleaseFinding {
  node: string;
  /** Unset if the Node is gone, and no grant tells. */
  nodeKind?: string;
  turn: Turn | PastTurn;
  update: UpdateIdentity;
  /** `Ended` is every other end. */
  result: "Running" | "CameThrough" | "RolledBack" | "Ended";
  /** Set if the node may have booted the update, and is not shown to be well. */
  ailment?: Ailment;
  evidence?: readonly Evidence[];
  /** What `rota release` announced. It stands, whatever the turn shows afterwards. */
  announced?: Verdict;
}

export interface Ailment {
  /** Completes "The node ...". */
  words: string;
  isLasting: boolean;
  /** An autoscaler explains it as well as the update does, so even a canary's counts as only one failure. */
  mayBeChance?: boolean;
}

const LOST: Ailment = { words: "was deleted before it was well", isLasting: true };
const LOST_IN_HEALTH: Ailment = { words: "was deleted before its soak ended", isLasting: true, mayBeChance: true };
const TIMED_OUT: Ailment = { words: "was not well at its timeout", isLasting: true };
const GIVEN_UP: Ailment = { words: "was released before it was well", isLasting: false };

export function findingOfSlot(slot: Slot, { nodes, reboots }: Records, now: number): ReleaseFinding | undefined {
  const { grant, state, outcome, release } = slot;
  if (!grant || !slot.turn || state === "Reserved" || state === "Offered") return undefined;
  const node = isOrphaned(slot, nodes.get(grant.node)) ? undefined : nodes.get(grant.node);
  const { turn: running, history } = reboots.get(grant.node)?.status ?? {};
  const isTaken = state === "Free" && (outcome === "Released" || outcome === "NodeLost");
  const announced = release?.of === grant.id ? release.verdict : undefined;
  // A slot that was taken away no longer hears from its turn.
  if (isTaken && !announced && history?.some(({ id }) => id === grant.id)) return undefined;
  const turn = isTaken && running?.id === grant.id ? running : slot.turn;
  const ailment = turn.outcome ? ailmentAtEnd(turn) : ailmentOf(turn, node, slot, (isTaken && slot.releasedAt) || now);
  const finding = findingOf(grant.node, node?.kind ?? grant.nodeKind, turn, isTaken, ailment);
  return finding && announced ? { ...finding, announced } : finding;
}

/** For the turn in a NodeReboot. Deleting its slot releases it. */
export function findingOfRunning(
  name: string,
  turn: Turn,
  node: NodeInfo | undefined,
  slots: readonly Slot[],
): ReleaseFinding | undefined {
  const isGivenUp = !slots.some((slot) => slot.name === turn.slot);
  const finding = findingOf(
    name,
    node?.kind,
    turn,
    isGivenUp,
    turn.outcome ? ailmentAtEnd(turn) : ailmentOf(turn, node),
  );
  const isAnnounced = ({ release }: Slot): boolean => release?.of === turn.id && release.verdict !== undefined;
  return finding?.result === "Ended" && slots.some(isAnnounced) ? undefined : finding;
}

export function findingOfPast(name: string, turn: PastTurn, node: NodeInfo | undefined): ReleaseFinding | undefined {
  const finding = findingOf(name, node?.kind, turn, true, turn.soaked === false ? ailmentAtEnd(turn) : undefined);
  return finding?.result === "Ended" && turn.release ? undefined : finding;
}

function findingOf(
  node: string,
  nodeKind: string | undefined,
  turn: Turn | PastTurn,
  isOver: boolean,
  ailment: Ailment | undefined,
): ReleaseFinding | undefined {
  const hasRolledBack = turn.outcome === "RolledBack" || ("rolledBack" in turn && turn.rolledBack);
  if (turn.maintenance || !(hasRolledBack || isForUpdate(turn))) return undefined;
  const version = hasRolledBack ? turn.targetVersion : versionOf(turn);
  if (hasComeThrough(turn))
    return { node, nodeKind, turn, update: { os: turn.os, version, changedAt: 0 }, result: "CameThrough" };
  // A node that only boots what it ran before says nothing against that version.
  if (isSameVersion(version, turn.fromVersion)) return undefined;
  const update = { os: turn.os, version, changedAt: turn.update ? Date.parse(turn.update.changedAt) : startedAt(turn) };
  if (hasRolledBack) return { node, nodeKind, turn, update, result: "RolledBack" };
  const result = isOver || turn.outcome ? "Ended" : "Running";
  return { node, nodeKind, turn, update, result, ailment, evidence: turn.evidence };
}

function ailmentAtEnd(turn: Turn | PastTurn): Ailment | undefined {
  if (turn.well || turn.soaked || turn.outcome === "Aborted") return undefined;
  if ("phase" in turn && !PHASE_RULES[turn.phase].mayHaveRebooted) return undefined;
  return turn.outcome === "Completed" ? TIMED_OUT : GIVEN_UP;
}

/** The agent's word, unless the Node or the agent's silence tells otherwise. */
function ailmentOf(turn: Turn, node: NodeInfo | undefined, slot?: Slot, now = 0): Ailment | undefined {
  if (!PHASE_RULES[turn.phase].mayHaveRebooted) return undefined;
  // A node that keeps rebooting begins its soak each time.
  const saysWell = turn.well || (turn.waitingFor === "Soak" && !turn.stalled && !turn.unaskedReboots);
  if (!node) return saysWell ? LOST_IN_HEALTH : LOST;
  const silence = slot ? now - slot.renewedAt : 0;
  const isUp = node.ready && silence < SLOT_DURATION;
  if (turn.phase === "Rebooting") {
    // Only an agent on the old boot says this, so the update has not run.
    if (turn.stalled && isUp) return undefined;
    return slot && now >= silenceDeadline(slot) ? TIMED_OUT : GIVEN_UP;
  }
  if (saysWell && isUp) return undefined;
  const isOverdue = silence >= Math.max(SLOT_DURATION, parseDuration(turn.policySpec.soak.timeout));
  return isOverdue || (turn.stalled && !saysWell) ? TIMED_OUT : GIVEN_UP;
}
