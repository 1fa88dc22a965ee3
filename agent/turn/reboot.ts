import { rebootDeadline } from "../../shared/api/turn.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts } from "../facts/facts.ts";
import { CHECKPOINT, type Decision, does, readsFirst, waits } from "./decision.ts";
import { drainsAgain } from "./drain/drain.ts";
import { interruptionOf, SLOT_GONE } from "./interruptions.ts";
import type { Rebooting } from "./record/state.ts";
import { aborts, fails } from "./transitions.ts";

/** After a call with no clear answer, or while a call is not allowed. */
const RETRY_INTERVAL = 15_000;
/** After a call that was accepted and did nothing. */
const REPEAT_INTERVAL = 300_000;
/** Zincati's ten minutes for users on a terminal, and some slack. A later call is a new attempt. */
const LONGEST_POSTPONEMENT = 12 * 60_000;

/** `Rebooting`, still on the old boot (G2, G3). The slot already says so, so deleting the Node now frees nothing. */
export function rebooting(turn: Rebooting, facts: Facts, now: number): Decision {
  if (turn.call) return answered(turn, facts, now);
  const isDue = turn.byZincati ? facts.zincatiAsks : now >= retryAt(turn, facts);
  if (!isDue && facts.slot !== "Lost") return awaitBoot(turn, facts, now);
  return (
    (turn.isUncalled && drainsAgain(turn, facts, now)) ||
    (readsFirst(turn, facts, CHECKPOINT) ?? call(turn, facts, now))
  );
}

/** It changes nothing that is stored, so that no write comes between the last check and the call. */
function call(turn: Rebooting, facts: Facts, now: number): Decision {
  const called = { ...turn, isUncalled: false };
  if (facts.host?.isShuttingDown) return attempted(called, "The machine is shutting down.", facts, now);
  if (facts.slot === "Lost") return aborts(turn, SLOT_GONE, now);
  // Zincati asks again while it waits for users to log out, and a no would restart that wait.
  const yesStands = turn.permittedAt && now < timeOf(facts.clockSteps, turn.permittedAt) + LONGEST_POSTPONEMENT;
  // Once a call may have gone out only a reboot can end the turn, so a need that has gone since is no objection.
  // Nor is a maintenance, which would wait for this turn for ever.
  const need = { since: "", sources: [], ...facts.status.need, maintenance: undefined };
  const status = { ...facts.status, need };
  const objection = yesStands ? undefined : interruptionOf(turn, { ...facts, status }, now);
  if (objection) {
    const detail = "An earlier reboot call may have been accepted, so the turn stays, but it cannot call again yet.";
    return attempted(turn, `${detail} ${objection.message}`, facts, now);
  }
  if (!turn.byZincati) return does({ ...called, call: turn.isUncalled ? "First" : "Repeat" }, { kind: "Reboot" });
  const detail = "Zincati has been told to go ahead. It waits up to ten minutes for users on a terminal.";
  const lastAttempt = { at: iso(now), retryAfter: RETRY_INTERVAL, detail };
  return does({ ...called, lastAttempt, permittedAt: turn.permittedAt ?? iso(now) }, { kind: "PermitZincati" });
}

function answered(turn: Rebooting, facts: Facts, now: number): Decision {
  const { rebootAnswer: answer = { outcome: "Unknown", error: "It was not made." } } = facts;
  const next = { ...turn, call: undefined };
  if (answer.outcome === "Accepted")
    return attempted(next, "The reboot was accepted. Waiting for a new boot.", facts, now, REPEAT_INTERVAL);
  if (answer.outcome === "Refused" && turn.call === "First")
    return fails(turn, `The reboot was refused: ${answer.error}`, now);
  return attempted(next, `The reboot call failed, but the machine may be going down: ${answer.error}`, facts, now);
}

function attempted(turn: Rebooting, detail: string, facts: Facts, now: number, retryAfter = RETRY_INTERVAL): Decision {
  return awaitBoot({ ...turn, lastAttempt: { at: iso(now), retryAfter, detail } }, facts, now, now + retryAfter);
}

function awaitBoot(turn: Rebooting, facts: Facts, now: number, callAt: number = retryAt(turn, facts)): Decision {
  const deadline = rebootDeadline(turn, turn.policySpec, (stamp) => timeOf(facts.clockSteps, stamp));
  const wakeAt = turn.byZincati && facts.slot !== "Lost" ? NEVER : callAt;
  const progress = turn.lastAttempt?.detail ?? "Waiting for the machine to come back on a new boot.";
  if (now < deadline) return waits(turn, { waitingFor: "Reboot", detail: progress }, Math.min(deadline, wakeAt));
  const detail = `It has not rebooted within reboot.timeout (${turn.policySpec.reboot.timeout}). ${progress}`;
  return waits(turn, { waitingFor: "Reboot", detail, stalled: true }, wakeAt);
}

function retryAt({ lastAttempt }: Rebooting, { clockSteps }: Facts): number {
  return lastAttempt ? timeOf(clockSteps, lastAttempt.at) + lastAttempt.retryAfter : 0;
}
