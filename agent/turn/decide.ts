import { isSameJson } from "../../shared/json.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import type { Facts } from "../facts/facts.ts";
import { becomes, type Decision, does, readsFirst } from "./decision.ts";
import { draining } from "./drain/drain.ts";
import { withFailures } from "./failures.ts";
import { withHookResult } from "./hooks/hooks.ts";
import { interruptionOf } from "./interruptions.ts";
import { maintenance } from "./maintenance.ts";
import { passingThrough } from "./passing.ts";
import { afterDrain, afterReboot, afterUncordon, beforeReboot } from "./phases.ts";
import { rebooting } from "./reboot.ts";
import { encode } from "./record/codec.ts";
import { lastPhaseOf, mayAbort, type TurnState } from "./record/state.ts";
import { watchingRelease } from "./soak/findings.ts";
import { aborting, soaking } from "./soak/soak.ts";
import { withRebootStall, withRuns } from "./soak/unasked-reboots.ts";
import { aborts, hasRebooted, rebooted, released } from "./transitions.ts";
import { upkeepOf } from "./upkeep.ts";

/** One step of a turn. It reads only its arguments, and any step may be a process's last (G6). */
export function decide(turn: TurnState, facts: Facts, now: number): Decision {
  const completed = (own: Decision): Decision =>
    withFailures({ ...own, turn: withRuns(withRebootStall(own.turn, facts, now), facts) }, turn, facts, now);
  const reaction = reactionTo(turn, facts, now);
  if (reaction) return completed(reaction);

  const upkeep = upkeepOf(turn, facts, now);
  const passing = passingThrough(turn, facts, upkeep.effects, () => watchedStep(turn, facts, now));
  const own = passing ?? (upkeep.comesFirst ? does(turn) : watchedStep(turn, facts, now));
  const effects = own.turn.phase === turn.phase && !passing ? [...upkeep.effects, ...own.effects] : own.effects;
  const decision = completed({ ...own, effects, wakeAt: Math.min(own.wakeAt, upkeep.wakeAt) });

  const next = decision.turn;
  if (facts.slot === "Lost" && next.phase !== "Ended" && isBeyondHelp(next)) return becomes(released(next));
  return isSameJson(urgentNewsOf(next), urgentNewsOf(turn)) ? decision : { ...decision, wakeAt: 0 };
}

/** What has to reach the slot at once, for the coordinator reads it there. */
function urgentNewsOf(turn: TurnState): object {
  const { evidence, well } = lastPhaseOf(turn);
  return { evidence, well, stalled: turn.wait?.stalled };
}

/** What has happened to the turn, whatever its phase was about to do. */
function reactionTo(turn: TurnState, facts: Facts, now: number): Decision | undefined {
  const last = lastPhaseOf(turn);
  // A turn that has ended is reopened only while its slot is certainly its own.
  if (hasRebooted(last, facts.boot) && (turn.phase !== "Ended" || facts.slot !== "Lost")) {
    const check = turn.phase === "Ended" ? readsFirst(turn, facts, ["Slot"]) : undefined;
    return check ?? becomes(rebooted(last, facts.boot, now));
  }
  if (turn.phase === "Ended") return undefined;
  const abort = mayAbort(turn) && interruptionOf(turn, facts, now);
  return abort ? aborts(turn, abort, now) : withHookResult(turn, facts);
}

function watchedStep(turn: TurnState, facts: Facts, now: number): Decision {
  if (turn.phase === "Ended") return step(turn, facts, now);
  return watchingRelease(turn, facts, now, (noted) => step(noted, facts, now));
}

function step(turn: TurnState, facts: Facts, now: number): Decision {
  switch (turn.phase) {
    case "BeforeReboot":
      return beforeReboot(turn, facts, now);
    case "Draining":
      return draining(turn, facts, now);
    case "AfterDrain":
      return afterDrain(turn, facts, now);
    case "Rebooting":
      return rebooting(turn, facts, now);
    case "Maintenance":
      return maintenance(turn, facts, now);
    case "AfterReboot":
      return afterReboot(turn, facts, now);
    case "AfterUncordon":
      return afterUncordon(turn, facts, now);
    case "Soaking":
      return soaking(turn, facts, now);
    case "Aborting":
      return aborting(turn, facts, now);
    case "Ended":
      // The upkeep has taken every mark off by now (G5).
      if (facts.slot === "Lost") return { turn, effects: [], wakeAt: NEVER, isOver: true };
      return does(turn, { kind: "FreeSlot", record: encode({ ...turn, wait: undefined }) });
  }
}

/**
 * Without its slot a turn waits for no pod. But a machine that may be going down, or whose kubelet is just starting,
 * still has its hooks to run.
 */
function isBeyondHelp({ phase, wait }: TurnState): boolean {
  if (phase === "Soaking" || wait?.waitingFor === "Recovery") return true;
  return wait?.stalled === true && phase !== "Rebooting" && wait.waitingFor !== "Node";
}
