import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import type { Turn } from "../../../shared/api/node-reboot.ts";
import type { Baseline } from "../../../shared/api/soak-record.ts";
import { commonOf, drainOf, type Running, type TurnState, type Wait } from "./state.ts";

/** Between a turn's state and its record, as the NodeReboot and the slot store it. */

const NO_BASELINE: Baseline = { workloads: [], residents: [], incarnations: [], minSoak: 0 };
const NO_DRAIN: DrainRecord = { targets: [], volumes: [], windows: [] };

export function encode(turn: TurnState): Turn {
  const { waitingFor, detail, stalled } = turn.wait ?? {};
  if (turn.phase === "Ended") {
    return { ...encode(turn.last), outcome: turn.outcome, soaked: turn.soaked, waitingFor, detail, stalled };
  }
  const { phase, baseline } = turn;
  return {
    ...commonOf(turn),
    phase,
    baseline,
    drain: drainOf(turn),
    ...ownFieldsOf(turn),
    waitingFor,
    detail,
    stalled,
  };
}

function ownFieldsOf(turn: Running): Partial<Turn> {
  switch (turn.phase) {
    case "Draining":
      return { untimed: turn.untimed };
    case "Rebooting":
      return { byZincati: turn.byZincati };
    case "AfterReboot":
      return {
        newBootId: turn.newBootId,
        rolledBack: turn.rolledBack,
        soaking: turn.runs,
        hooksSince: turn.hooksSince,
      };
    case "AfterUncordon":
    case "Soaking":
      return { newBootId: turn.newBootId, rolledBack: turn.rolledBack, soaking: turn.runs };
    case "Aborting":
      return { abort: turn.abort };
    default:
      return {};
  }
}

export function decode(record: Turn): TurnState {
  const { waitingFor, detail = "", stalled, outcome, soaked } = record;
  const wait: Wait | undefined = waitingFor === undefined ? undefined : { waitingFor, detail, stalled };
  return outcome ? { phase: "Ended", last: runningOf(record), outcome, soaked, wait } : { ...runningOf(record), wait };
}

/** What a phase needs and an edited record lacks counts as empty, which has the turn drain or reboot-check again. */
function runningOf(record: Turn): Running {
  const { phase, baseline, drain, newBootId = record.bootId, rolledBack, soaking: runs } = record;
  const common = commonOf(record);
  const recorded = { ...common, baseline: baseline ?? NO_BASELINE, drain };
  switch (phase) {
    case "BeforeReboot":
      return { ...common, phase, baseline };
    case "Draining":
      return { ...recorded, phase, untimed: record.untimed };
    case "AfterDrain":
    case "Maintenance":
      return { ...recorded, phase, drain: drain ?? NO_DRAIN };
    case "Rebooting":
      return { ...recorded, phase, drain: drain ?? NO_DRAIN, byZincati: record.byZincati };
    case "AfterReboot":
      return { ...recorded, phase, baseline, newBootId, rolledBack, runs, hooksSince: record.hooksSince };
    case "AfterUncordon":
    case "Soaking":
      return { ...recorded, phase, newBootId, rolledBack, runs };
    case "Aborting":
      return { ...recorded, phase, baseline, abort: record.abort ?? { cause: "Failure", message: "" } };
  }
}
