import * as names from "../../shared/api/names.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { hooksOf } from "../../shared/api/turn.ts";
import type { Marks } from "../../shared/marks/node.ts";
import { phaseEntryOf, type Running } from "./record/state.ts";

const FLUO_LABELS: Partial<Record<Running["phase"], string>> = {
  BeforeReboot: "before-reboot",
  AfterReboot: "after-reboot",
};

export function marksFor(turn: Running, fluoCompat: boolean, hasLostSlot = false): Marks {
  const { cordoned } = PHASE_RULES[turn.phase];
  const fluoLabel = fluoCompat && FLUO_LABELS[turn.phase];
  // A node that a turn has failed is one for a health check to repair.
  const isMoving = turn.phase !== "Aborting" && !turn.wait?.stalled && !hasLostSlot;
  return {
    visit: phaseEntryOf(turn),
    hooks: hooksOf(turn).flatMap(({ annotation }) => annotation ?? []),
    cordon: cordoned,
    labels: {
      [names.PHASE]: turn.phase,
      ...(cordoned &&
        turn.policySpec.drain.excludeFromLoadBalancers && { [names.EXCLUDE_FROM_LOAD_BALANCERS]: "true" }),
      ...(isMoving && { [names.MEDIK8S_EXCLUDE]: "true" }),
      ...(fluoLabel && { [names.FLUO_PREFIX + fluoLabel]: "true" }),
    },
    annotations: turn.phase === "Aborting" ? {} : { [names.AUTOSCALER_KEEP]: "true", [names.KARPENTER_KEEP]: "true" },
  };
}
