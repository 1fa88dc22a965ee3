import type { NodeRebootStatus, PastTurn, Turn } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import type { Slot } from "../../shared/api/slot.ts";
import { silenceDeadline } from "../../shared/api/turn.ts";
import { isSameVersion } from "../../shared/rules/version-order.ts";
import { plainText } from "../../shared/text.ts";

/** What one turn says about an OS version. */

export interface Verdict {
  /** `Unhealthy` counts only against a version that is not proven. `Failed` counts against any. */
  kind: "Proven" | "Unhealthy" | "Failed";
  node: string;
  turn: Turn | PastTurn;
  /** Unset if it was never known. */
  version?: string;
  /** Unset for a rollback. */
  reason?: string;
}

/** What is known of a turn's node, apart from its slot. */
export interface Witness {
  status?: NodeRebootStatus;
  isDown?: boolean;
}

const ENDINGS = {
  Released: "was released before it was healthy",
  NodeLost: "was deleted before it was healthy",
  TimedOut: "was not healthy by soak.timeout",
};
type Ending = keyof typeof ENDINGS;

export function verdictOfSlot(slot: Slot, witness: Witness): Verdict | undefined {
  const { grant, turn, state, outcome } = slot;
  if (!grant || !turn) return undefined;
  const ending = state === "Free" && (outcome === "Released" || outcome === "NodeLost") ? outcome : undefined;
  const wasSilent = (slot.releasedAt ?? 0) >= silenceDeadline(slot);
  const { status, isDown } = witness;
  // A slot that was taken away no longer hears from its turn.
  const latest = ending && status?.turn?.id === turn.id ? status.turn : turn;
  const past = ending && status?.history?.find(({ id }) => id === turn.id);
  const hasEndedWell = past && (past.outcome === "Aborted" || (past.outcome === "Completed" && past.soaked !== false));
  const isWell = hasEndedWell || (latest !== turn && isSoakingWell(latest) && !wasSilent && !isDown);
  return verdictOfTurn(grant.node, latest, status, isWell ? undefined : ending);
}

/** For the turn in a NodeReboot. Deleting its slot releases it. */
export function verdictOfRunning(node: string, witness: Witness, slots: readonly Slot[]): Verdict | undefined {
  const { status, isDown } = witness;
  if (!status?.turn) return undefined;
  const { turn } = status;
  const isGivenUp = !slots.some(({ name }) => name === turn.slot) && (isDown || !isSoakingWell(turn));
  return verdictOfTurn(node, turn, status, isGivenUp ? "Released" : undefined);
}

export function verdictOfPast(node: string, turn: PastTurn): Verdict | undefined {
  const { outcome, soaked, targetVersion, toVersion } = turn;
  if (outcome === "RolledBack") return rollback(node, turn);
  if (soaked === undefined || outcome === "Aborted" || !targetVersion) return undefined;
  if (soaked) return proof(node, turn, toVersion);
  return unhealthy(node, turn, toVersion, outcome === "Released" ? "Released" : "TimedOut");
}

function verdictOfTurn(
  node: string,
  turn: Turn,
  status: NodeRebootStatus | undefined,
  ending: Ending | undefined,
): Verdict | undefined {
  if (turn.maintenance) return undefined;
  if (turn.rolledBack) return rollback(node, turn);
  if (!turn.targetVersion && !turn.staged) return undefined;
  const ran = turn.toVersion ?? versionAfter(turn, status);
  if (turn.soaked) return proof(node, turn, ran);
  if (!turn.outcome && !ending) return undefined;
  const [evidence] = turn.evidence ?? [];
  const hasBooted = PHASE_RULES[turn.phase].mayHaveRebooted;
  if (evidence && isUpdate(turn, ran)) {
    const reason = plainText(`pod ${evidence.pod} of ${evidence.workload} fails on ${evidence.node} with it`);
    return { kind: "Failed", node, turn, version: nameOf(turn, ran), reason };
  }
  if (!hasBooted) return undefined;
  return unhealthy(node, turn, ran, turn.outcome === "Completed" ? "TimedOut" : (ending ?? "Released"));
}

function isSoakingWell({ phase, waitingFor, stalled }: Turn): boolean {
  return phase === "Soaking" && waitingFor === "Soak" && !stalled;
}

/** An agent of format 1 does not record it in the turn. */
function versionAfter({ newBootId }: Turn, status: NodeRebootStatus | undefined): string | undefined {
  return newBootId !== undefined && status?.host?.bootId === newBootId ? status.host.version : undefined;
}

/** The version that ran, or else may have. The updater's spelling is the one that other nodes have staged. */
function nameOf({ targetVersion }: Turn | PastTurn, ran: string | undefined): string | undefined {
  return ran === undefined || isSameVersion(ran, targetVersion) ? targetVersion : ran;
}

/** A node that only boots what it ran before says nothing against that version. */
function isUpdate(turn: Turn | PastTurn, ran: string | undefined): boolean {
  return !isSameVersion(ran ?? turn.targetVersion, turn.fromVersion);
}

function proof(node: string, turn: Turn | PastTurn, ran: string | undefined): Verdict | undefined {
  return ran === undefined ? undefined : { kind: "Proven", node, turn, version: nameOf(turn, ran) };
}

function rollback(node: string, turn: Turn | PastTurn): Verdict | undefined {
  return isUpdate(turn, undefined) ? { kind: "Failed", node, turn, version: turn.targetVersion } : undefined;
}

function unhealthy(node: string, turn: Turn | PastTurn, ran: string | undefined, ending: Ending): Verdict | undefined {
  if (!isUpdate(turn, ran)) return undefined;
  return { kind: "Unhealthy", node, turn, version: nameOf(turn, ran), reason: `its canary ${node} ${ENDINGS[ending]}` };
}
