import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Slot } from "../../../shared/api/slot.ts";
import { messageOf } from "../../../shared/errors.ts";
import { nextScheduleChange } from "../../../shared/rules/schedule.ts";
import { plainText } from "../../../shared/text.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import type { Fleet, HeldSlot, Pool } from "../fleet/fleet.ts";
import type { GateCheck } from "../fleet/snapshot.ts";
import { releaseAdvice } from "../fleet/stalls.ts";
import type { Policy } from "../policy/policies.ts";

/** Checks whose answer is the same for all of a policy's nodes. */

/** How long a passed gate counts. */
export const GATE_FRESHNESS = 15_000;

export const NO_POLICY: Blocker = {
  ...because("NoPolicy"),
  subject: "rebootpolicies",
  message: "No RebootPolicy selects this node.",
  unblockedBy: "Apply one, such as: kubectl apply -f manifests/examples/default.yaml",
};

export function invalidBlocker({ name, problem }: Policy): Blocker {
  const unblockedBy = `Run: kubectl edit rebootpolicy ${name}`;
  return {
    ...because("InvalidPolicy"),
    subject: `policy/${name}`,
    message: `Policy ${name} is invalid. ${problem}`,
    unblockedBy,
  };
}

/** When the policy's schedule next changes. If that cannot be worked out, the policy is invalid for this pass (G10). */
export function nextChangeOf(pool: Pool, now: number): number | undefined {
  try {
    return nextScheduleChange(pool.policy.schedule, now);
  } catch (error) {
    const problem = `Its windows and freezes cannot be worked out: ${plainText(messageOf(error), 400)}`;
    pool.policy = { ...pool.policy, problem, schedule: { windows: [], budgets: [], freezes: [] } };
    return undefined;
  }
}

/** A stalled turn counts under the policy that granted it too, so that relabelling its node hides nothing. */
export function stalledBlockers(pool: Pool, fleet: Fleet): Blocker[] {
  const { name, spec } = pool.policy;
  const stalled = fleet.heldSlots.filter(
    (heldSlot) => heldSlot.stall && (heldSlot.pool === pool || heldSlot.slot.policy === name),
  );
  if (stalled.length <= spec.maxStalled) return [];
  const [holder = ""] = stalled.map(({ slot }) => slot.holder).sort();
  const { slot, fleetNode } = stalled.find((each) => each.slot.holder === holder) as HeldSlot;
  const ifLost = fleetNode ? "" : ", as its Node was deleted";
  const why = slot.unreadable ? `, as its slot ${slot.name} is unreadable` : ifLost;
  return [
    {
      ...because("TurnStalled"),
      subject: `node/${holder}`,
      message: `The turn of ${holder} has stalled${why}, and policy ${name} allows ${spec.maxStalled} stalled.`,
      unblockedBy: `See: rota why ${holder}. ${releaseAdvice(holder)}`,
    },
  ];
}

function latest(slots: readonly Slot[], timeOf: (slot: Slot) => number | undefined): number {
  return slots.reduce((time, slot) => Math.max(time, timeOf(slot) ?? 0), 0);
}

function intervalEnd({ name, spec }: Policy, slots: readonly Slot[]): number {
  const interval = parseDuration(spec.minInterval);
  // With no interval, an agent's clock that runs a little ahead must not hold anyone up.
  return interval === 0 ? 0 : latest(slots, (slot) => (slot.policy === name ? slot.completedAt : 0)) + interval;
}

export function intervalBlockers(policy: Policy, slots: readonly Slot[], now: number): Blocker[] {
  const end = intervalEnd(policy, slots);
  if (end <= now) return [];
  const message = `Policy ${policy.name} leaves ${policy.spec.minInterval} after each completed turn.`;
  return [
    { ...because("MinInterval"), subject: `policy/${policy.name}`, message, unblockedBy: "Wait.", until: iso(end) },
  ];
}

/** A pass from before the policy's last turn ended says nothing about what that turn did. */
export function isGateFresh(
  check: GateCheck | undefined,
  policy: Policy,
  slots: readonly Slot[],
  now: number,
): boolean {
  const lastRelease = latest(slots, (slot) => (slot.policy === policy.name ? slot.releasedAt : 0));
  return check?.policyRevision === policy.revision && check.checkedAt >= Math.max(lastRelease, now - GATE_FRESHNESS);
}

export function gateBlockers(
  policy: Policy,
  check: GateCheck | undefined,
  slots: readonly Slot[],
  now: number,
): Blocker[] {
  if (policy.spec.gates.length === 0) return [];
  if (check?.policyRevision === policy.revision && check.blockers.length > 0) return check.blockers;
  if (isGateFresh(check, policy, slots, now)) return [];
  const message = `The gates of policy ${policy.name} are being checked.`;
  return [{ ...because("GatesPending"), subject: "gates", message, unblockedBy: "Wait for them to answer." }];
}
