import { PHASE_RULES, type TurnPhase } from "../../shared/api/phases.ts";
import { hooksOf } from "../../shared/api/turn.ts";
import type { Facts } from "../facts/facts.ts";
import type { Decision, Effect } from "./decision.ts";
import { askablePods } from "./hooks/pod-hooks.ts";
import type { Running, TurnState } from "./record/state.ts";

/** A phase that waits for nothing shows in the NodeReboot alone. The Node and the slot go straight to the next one. */

/** These are there only for their hooks. `AfterUncordon` also has the cordon to lift. */
const MAY_PASS: readonly TurnPhase[] = ["BeforeReboot", "AfterDrain", "AfterReboot"];
/** The upkeep that only tells of the phase, or keeps `Stops` current, which any checkpoint reads anyway. */
const MAY_BE_PUT_OFF: readonly Effect["kind"][] = ["MarkNode", "RenewSlot", "Read"];

/** Nobody is waiting for this phase to be announced. Hooks written for FLUO go by its labels, and need not be listed. */
export function isHookless(turn: Running, facts: Facts): boolean {
  return hooksOf(turn).length === 0 && !facts.fluoCompat && askablePods(turn, facts).length === 0;
}

/** The phase's `step`, if it only reads or moves on, and so may be taken without the upkeep. */
export function passingThrough(
  turn: TurnState,
  facts: Facts,
  upkeep: readonly Effect[],
  step: () => Decision,
): Decision | undefined {
  if (turn.phase === "Ended" || !MAY_PASS.includes(turn.phase) || turn.wait || upkeep.length === 0) return undefined;
  const isSound = facts.slot && facts.knowsPods && facts.failures.size === 0 && !facts.statusFailure;
  const isCordonRight = PHASE_RULES[turn.phase].cordoned === (facts.node.spec?.unschedulable ?? false);
  const mayWait = isCordonRight && upkeep.every(({ kind }) => MAY_BE_PUT_OFF.includes(kind));
  if (!isSound || !mayWait || !isHookless(turn, facts)) return undefined;
  const decision = step();
  const isReading = !decision.turn.wait && decision.effects.some(({ kind }) => kind === "Read");
  return isReading || decision.turn.phase !== turn.phase ? decision : undefined;
}
