import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { type Blocker, isQueueing, type WaitReason, withSince, withTransitionTime } from "../../shared/api/reasons.ts";
import { isSameJson } from "../../shared/json.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { isLive } from "../../shared/model/cluster/pod.ts";
import { versionBlockers } from "../../shared/rules/versions.ts";
import { iso } from "../../shared/time/clock.ts";
import type { FleetNode } from "../planner/fleet/fleet.ts";
import { describeStall } from "../planner/fleet/stalls.ts";
import type { Plan } from "../planner/grant/pass.ts";

export const SETTLE_TIME = 750;
const GATE_SETTLE_TIME = 15 * 60_000;
const FRONT_OF_QUEUE = 10;

/** A merge patch for the coordinator's fields of a NodeReboot's status. */
export type StatusChange = { [Field in keyof NodeRebootStatus]?: object | string | null };

/** Everything but the wait reasons. Empty if nothing is to change. */
export function bookkeepingOf(fleetNode: FleetNode, plan: Plan, now: number): StatusChange {
  const { node, status, pool, slot } = fleetNode;
  const change: StatusChange = {};

  const policy = pool?.policy;
  // An invalid policy's maxUptime is unknown, which must not read as "no reboot needed".
  const maxUptime = policy?.problem ? status.assignment?.maxUptime : policy?.spec.maxUptime;
  const [stored, refusal] = [status.assignment, refusalOf(fleetNode, plan)];
  if (stored?.policy !== policy?.name || stored?.maxUptime !== maxUptime || stored?.refusal !== refusal) {
    const lifted = stored?.refusal === undefined ? undefined : null;
    change.assignment = policy
      ? { policy: policy.name, maxUptime: maxUptime ?? null, refusal: refusal ?? lifted }
      : null;
  }

  const grant = slot?.state !== "Reserved" && slot?.grant?.nodeUid === node.uid ? slot.grant : undefined;
  if (status.offer?.id !== grant?.id) change.offer = slot && grant ? { slot: slot.name, id: grant.id } : null;
  if (status.missedOffer && (status.turn || !status.need)) change.missedOffer = null;

  const isDelayCurrent = status.need && status.delayedSince && status.delayedSince >= status.need.since;
  if (!isDelayCurrent && plan.delayed.has(node.name))
    change.delayedSince = iso(Math.max(now, Date.parse(status.need?.since ?? "")));
  else if (!isDelayCurrent && status.delayedSince) change.delayedSince = null;

  const shortSince =
    status.shortSince || plan.shortages.has(node.name) ? shortSinceOf(fleetNode, plan, now) : undefined;
  if (!isSameJson(shortSince, status.shortSince)) change.shortSince = shortSince ?? null;

  const stall = slot && status.turn && plan.fleet.heldSlots.find((held) => held.slot === slot)?.stall;
  const shown = conditionOf(status, "Stalled");
  // What a silent agent's Node shows can change. An agent that speaks again takes the condition back.
  const isOutdated = stall?.reason === "AgentSilent" && shown?.message !== describeStall(stall, node.name);
  if (stall && stall.reason !== "TurnStalled" && (shown?.status !== "True" || isOutdated)) {
    const stalled = {
      type: "Stalled",
      status: "True",
      reason: stall.reason,
      message: describeStall(stall, node.name),
    } as const;
    const others = (status.conditions ?? []).filter(({ type }) => type !== "Stalled");
    change.conditions = [...others, withTransitionTime(stalled, status.conditions, now)];
  }
  return change;
}

/** An entry outlasts its wait reason, which ends at `maxDelay` although the node may not be able to go just then. */
function shortSinceOf({ node, status }: FleetNode, plan: Plan, now: number): NodeRebootStatus["shortSince"] {
  const { scene } = plan.ledger;
  const kept = (status.shortSince ?? []).filter(({ key }) => {
    const group = scene.cluster.groupOf(key);
    const census = status.need && group && scene.wholeCensusOf(group);
    if (!group || !census) return false;
    // What a moving turn has evicted can hide a pod that is missing.
    const mayBeHidden = [...census.turns].some(({ isStuck }) => !isStuck);
    return census.missing > 0 || (mayBeHidden && [...group.pods].filter(isLive).length < census.wanted);
  });
  const added = (plan.shortages.get(node.name) ?? []).flatMap(({ share: { group, census } }) =>
    census.missing > 0 && !kept.some(({ key }) => key === group.key) ? { key: group.key, since: iso(now) } : [],
  );
  return kept.length + added.length > 0 ? [...kept, ...added] : undefined;
}

/** A turn keeps its policy, but a version must not boot that has been ruled out since, or has broken a pod elsewhere. */
function refusalOf(fleetNode: FleetNode, { ramp }: Plan): string | undefined {
  const { status, pool, slot } = fleetNode;
  if (!slot || !pool) return undefined;
  const { name, spec } = pool.policy;
  const [ruledOut] = versionBlockers(spec.versions, name, status.host?.os, status.need);
  return (ruledOut ?? ramp.suspicion(fleetNode))?.message;
}

/**
 * The reasons to store in place of `stored`, or undefined to leave them. Queueing is stored only if nothing else keeps
 * the node, and one kind of it never replaces another. Otherwise each turn would rewrite every waiting node.
 */
export function reasonsToStore(
  blockers: readonly Blocker[],
  stored: readonly WaitReason[],
  now: number,
): WaitReason[] | undefined {
  const lasting = blockers.filter((blocker) => !isQueueing(blocker));
  if (lasting.length === 0 && blockers.length > 0) {
    // That the gates are being checked is true only for a moment, so it is stored only for want of anything else.
    const queueing = blockers.filter(({ cause }) => cause !== "GatesPending");
    const isStandIn = queueing.length > 0 && stored.some(({ cause }) => cause === "GatesPending");
    if (stored.length > 0 && stored.every(isQueueing) && !isStandIn) return undefined;
    return (queueing.length > 0 ? queueing : blockers).map((blocker) =>
      withSince({ ...blocker, until: undefined }, stored, now),
    );
  }
  const isStored =
    lasting.length === stored.length && lasting.every((blocker, index) => isSame(blocker, stored[index]));
  return isStored ? undefined : lasting.map((blocker) => withSince(blocker, stored, now));
}

/**
 * How long new reasons must last before they replace stored ones. The watches arrive in any order, so a reason can
 * hold for an instant. A gate may well shut during every turn, which only the front of the queue needs to hear at once.
 */
export function settleTimeOf(reasons: readonly Blocker[], stored: readonly Blocker[], placeInQueue: number): number {
  if (reasons.length === 0 || stored.length === 0) return 0;
  const isGateShutting = reasons.every(({ code }) => code === "Gate") && stored.every(isQueueing);
  return isGateShutting && placeInQueue >= FRONT_OF_QUEUE ? GATE_SETTLE_TIME : SETTLE_TIME;
}

function isSame(a: Blocker, b: Blocker | undefined): boolean {
  return a.cause === b?.cause && a.subject === b.subject && a.message === b.message && a.unblockedBy === b.unblockedBy;
}

export function reasonsChange(reasons: readonly WaitReason[]): StatusChange {
  if (reasons.length === 0) return { waitReasons: null, waitingFor: null };
  return { waitReasons: reasons, waitingFor: [...new Set(reasons.map(({ code }) => code))].join(",") };
}
