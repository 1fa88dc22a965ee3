import { whoAndWhy } from "../../shared/api/attribution.ts";
import type { Condition } from "../../shared/api/condition.ts";
import type { Need, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Phase } from "../../shared/api/phases.ts";
import { withTransitionTime } from "../../shared/api/reasons.ts";
import { hooksOf } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import type { SourceReading } from "../host/host.ts";
import { isHopeless, MOST_UNCLEARED_REBOOTS, unreadableOf } from "./need.ts";

type ConditionState = Pick<Condition, "status" | "reason" | "message">;

const SOURCE_WORDS: Record<Need["sources"][number], [reason: string, words: string]> = {
  "update-engine": ["UpdateStaged", "update_engine has staged an update"],
  fleetlock: ["UpdateStaged", "Zincati has staged an update"],
  sentinel: ["SentinelFile", "the sentinel file exists"],
  request: ["Requested", "a reboot was requested"],
  fluo: ["Requested", "FLUO's reboot-needed is set"],
  maintenance: ["Maintenance", "maintenance was asked for"],
  "max-uptime": ["MaxUptime", "the boot is older than maxUptime"],
};

/** The phase and the conditions, which only restate the rest of the status. */
export function summarized(
  status: NodeRebootStatus,
  readings: readonly SourceReading[],
  now: number,
  acceptFailure?: string,
): NodeRebootStatus {
  const states = {
    RebootRequired: required(status, readings),
    Progressing: progressing(status, acceptFailure),
    Stalled: stalled(status),
  };
  return {
    ...status,
    phase: shownPhase(status),
    conditions: Object.entries(states).map(([type, state]) =>
      withTransitionTime({ ...state, type }, status.conditions, now),
    ),
  };
}

/** A phase with annotation hooks shows only once their old answers are cleared, or a prompt new one would go with them. */
function shownPhase({ turn, need, phase }: NodeRebootStatus): Phase {
  if (!turn) return need ? "Waiting" : "Idle";
  const isStillClearing = !turn.waitingFor && !turn.hooksSince && hooksOf(turn).some(({ annotation }) => annotation);
  // People take this one to mean that the machine is safe to touch.
  const isNotYetSafe = turn.phase === "Maintenance" && turn.waitingFor !== "Maintenance";
  return ((isStillClearing || isNotYetSafe) && phase) || turn.phase;
}

function required({ need }: NodeRebootStatus, readings: readonly SourceReading[]): ConditionState {
  const unreadable = unreadableOf(readings);
  const problem = (unreadable ?? readings.find((reading) => reading.problem))?.problem;
  const words = need?.sources.map((source) => SOURCE_WORDS[source]) ?? [];
  if (words[0]) {
    const asker =
      (need?.requestedBy ?? need?.reason)
        ? ` It was asked for${whoAndWhy({ by: need.requestedBy, reason: need.reason })}.`
        : "";
    const message = `A ${need?.maintenance ? "turn" : "reboot"} is needed: ${words.map(([, text]) => text).join(", and ")}.${asker}${problem ? ` ${problem}` : ""}`;
    return { status: "True", reason: words[0][0], message };
  }
  if (problem)
    return { status: "Unknown", reason: unreadable ? "SourceUnreadable" : "UpdateFailing", message: problem };
  return { status: "False", reason: "UpToDate", message: "No reboot is needed." };
}

function progressing({ turn, need, backOff }: NodeRebootStatus, acceptFailure?: string): ConditionState {
  if (turn) {
    const message = [turn.abort?.message, turn.detail].filter(Boolean).join(" ");
    return { status: turn.stalled ? "False" : "True", reason: turn.phase, message };
  }
  if (!need) return { status: "False", reason: "Idle", message: "" };
  if (acceptFailure)
    return { status: "False", reason: "AcceptFailing", message: `The agent cannot accept its slot: ${acceptFailure}.` };
  if (backOff) return { status: "False", reason: "Aborted", message: `The last turn was aborted. ${backOff.message}` };
  return { status: "False", reason: "Waiting", message: "Waiting for its turn." };
}

function stalled(status: NodeRebootStatus): ConditionState {
  const { turn } = status;
  if (turn?.stalled) return { status: "True", reason: "TurnStalled", message: turn.detail ?? "" };
  // The coordinator's clock may reach the same deadline a moment sooner, and the two must not undo each other.
  const earlier = conditionOf(status, "Stalled");
  if (turn?.phase === "Rebooting" && earlier?.status === "True" && earlier.reason === "RebootTimeout") {
    return { status: "True", reason: earlier.reason, message: earlier.message ?? "" };
  }
  if (!turn && isHopeless(status)) {
    const message = `Rebooting does not clear the need: ${MOST_UNCLEARED_REBOOTS} reboots in a row did not, so this node is halted.`;
    return { status: "True", reason: "NeedNotCleared", message };
  }
  return { status: "False", reason: "NotStalled", message: "" };
}
