import type { Condition } from "../../../shared/api/condition.ts";
import type { PolicyStatus } from "../../../shared/api/policy.ts";
import { sentenceOf, withTransitionTime } from "../../../shared/api/reasons.ts";
import { conditionOf } from "../../../shared/kube/objects.ts";
import { nextAllowed, stamp } from "../../../shared/rules/schedule.ts";
import { iso } from "../../../shared/time/clock.ts";
import { type FleetNode, isWaiting, type Pool } from "../fleet/fleet.ts";
import type { Policy } from "../policy/policies.ts";
import type { PolicyWarning } from "./policy-warnings.ts";

/** A node whose source cannot be read, or that has no agent, is not known to be up to date. */
export function isUpToDate({ status, slot }: FleetNode): boolean {
  return !slot && !status.turn && conditionOf(status, "RebootRequired")?.status === "False";
}

export function policyStatusOf(
  { policy, fleetNodes, heldSlots }: Pool,
  now: number,
  warnings: readonly PolicyWarning[] = [],
): PolicyStatus {
  const waiting = fleetNodes.filter(isWaiting).length;
  const opening = nextAllowed(policy.schedule, now);
  // A node that has freed its slot and not yet closed its record may still need another turn.
  const isBusy = waiting > 0 || fleetNodes.some(({ status }) => status.turn);
  const earlier = policy.status?.rollingSince;
  const betweenTurns = isBusy ? earlier : undefined;
  return {
    observedGeneration: policy.generation,
    selected: fleetNodes.length,
    upToDate: fleetNodes.filter(isUpToDate).length,
    waiting,
    inTurn: heldSlots.length,
    stalled: heldSlots.filter(({ stall }) => stall).length,
    nextWindow: opening !== undefined && opening > now ? stamp(opening) : undefined,
    rollingSince: heldSlots.length > 0 ? (earlier ?? iso(now)) : betweenTurns,
    conditions: conditionsOf(policy, warnings).map((each) => withTransitionTime(each, policy.status?.conditions, now)),
  };
}

function conditionsOf(
  { problem }: Policy,
  warnings: readonly PolicyWarning[],
): Omit<Condition, "lastTransitionTime">[] {
  const [missing, tie] = (["MissingPolicy", "SamePriority"] as const).map((reason) => {
    const warning = warnings.find((each) => each.reason === reason);
    return warning && { reason, message: sentenceOf(warning) };
  });
  const fault = problem ? { reason: "InvalidPolicy", message: problem } : missing;
  return [
    { type: "Valid", status: fault ? "False" : "True", reason: "Valid", message: "", ...fault },
    ...(tie ? [{ type: "Outranked", status: "True", ...tie } as const] : []),
  ];
}
