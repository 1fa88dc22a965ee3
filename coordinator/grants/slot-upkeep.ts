import { type Outcome, PHASE_RULES } from "../../shared/api/phases.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { freePatch, type Slot } from "../../shared/api/slot.ts";
import { isOfferWanted } from "../../shared/api/turn.ts";
import { Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Job } from "../failure-log.ts";
import type { FleetNode, HeldSlot } from "../planner/fleet/fleet.ts";
import { slotsWithUnstoredResults } from "../planner/releases/turn-results.ts";
import type { Round, Term } from "../round.ts";
import { refusalBlocker } from "./refusals.ts";

/** The slots that the coordinator takes back. An accepted one only ever because its Node is gone (G4). */

const OFFER_TIMEOUT = 15_000;

interface Recall {
  heldSlot: HeldSlot;
  outcome: Outcome;
  why: "stranded reservation" | "offer no longer wanted" | "offer not accepted" | "Node deleted";
}

export function recallOf(heldSlot: HeldSlot, now: number): Recall | undefined {
  const { slot, fleetNode, pool } = heldSlot;
  const withdraw = (why: Recall["why"]): Recall => ({ heldSlot, outcome: "Withdrawn", why });
  // This coordinator settles its own reservations before it plans again.
  if (slot.state === "Reserved") return withdraw("stranded reservation");
  if (slot.state === "Offered") {
    const isWanted = fleetNode && isOfferWanted(fleetNode.status, slot.grant) && fleetNode.faults.length === 0;
    if (!isWanted) return withdraw("offer no longer wanted");
    return now >= slot.renewedAt + OFFER_TIMEOUT ? withdraw("offer not accepted") : undefined;
  }
  if (fleetNode) return undefined;
  const isHarmless = slot.turn && !PHASE_RULES[slot.turn.phase].mayHaveRebooted;
  const mayRelease = [slot.grant?.policySpec, pool?.policy.spec].some(
    (spec) => spec?.reboot.lostNodePolicy === "Release",
  );
  return isHarmless || mayRelease ? { heldSlot, outcome: "NodeLost", why: "Node deleted" } : undefined;
}

/** An offer that is overdue already is being recalled, at the pace of that job's retries. */
export function nextOfferExpiry(slots: readonly Slot[], now: number): number {
  const expiries = slots.filter(({ state }) => state === "Offered").map(({ renewedAt }) => renewedAt + OFFER_TIMEOUT);
  return Math.min(NEVER, ...expiries.filter((time) => time > now));
}

export async function recall(term: Term, { heldSlot, outcome, why }: Recall): Promise<void> {
  const { api, clock, failures, log, view } = term;
  const { slot } = heldSlot;
  const { holder: name } = slot;
  if (failures.isBackingOff(freeing(slot))) return;
  if (outcome === "NodeLost") {
    // The cache may only be late with a Node that another coordinator has seen.
    let isGone = false;
    await failures.attempt({ what: `check whether the holder of ${slot.name} is gone`, node: name }, async () => {
      const node = await api.get(Nodes, { name });
      view.nodes.observe(node);
      isGone = !node || node.metadata.uid !== (slot.grant?.nodeUid ?? node.metadata.uid);
    });
    if (!isGone) return;
  }
  if (why === "offer not accepted") {
    // Recorded first, or the next pass would offer the slot to the same dead agent.
    const status = { missedOffer: { at: iso(clock.now()), count: missesOf(heldSlot) } };
    await failures.attempt({ what: `record that ${name} missed its offer`, node: name }, async () =>
      view.reboots.observe(await unless(api.patch(NodeReboots, { name }, { status }, { subresource: "status" }), 404)),
    );
  }
  if (await takeBack(term, slot, outcome)) log.info({ node: name, slot: slot.name, why }, "Took a slot back");
}

/** This offer counts once, however many tries it takes to get its slot back. */
function missesOf({ slot, fleetNode }: HeldSlot): number {
  const { at = "", count = 0 } = fleetNode?.status.missedOffer ?? {};
  return Date.parse(at) > slot.renewedAt ? count : count + 1;
}

function freeing({ name, policy }: Slot): Job {
  return { what: `take back the slot ${name}`, policy };
}

/** Resolves to whether it is free. One that the API server will not let go stays held, and costs only its budget. */
export async function takeBack({ api, clock, failures, view }: Term, slot: Slot, outcome: Outcome): Promise<boolean> {
  let isFree = false;
  await failures.attempt(freeing(slot), async () => {
    const lease = await unless(api.swap(Leases, slot, freePatch(outcome, clock.now())), 404, 409);
    isFree = lease !== undefined;
    if (lease) view.slots.observe(lease);
    else await view.slots.refresh();
  });
  return isFree;
}

/** For a node in whose name a slot is stuck. */
export function recallNotes({ failures }: Term, { slot }: FleetNode): Blocker[] {
  const failure = slot && failures.failureOf(freeing(slot));
  return failure ? [refusalBlocker(failure)] : [];
}

/** Free slots of policies that are gone. The precondition keeps this from ever deleting a held one. */
export async function deleteSpareSlots({ api, failures }: Term, { snapshot, plan, now }: Round): Promise<undefined> {
  const needed = snapshot.refused?.state ? slotsWithUnstoredResults(snapshot, now) : [];
  for (const slot of snapshot.slots) {
    const { name, state, policy, resourceVersion } = slot;
    if (state !== "Free" || plan.fleet.pools.has(policy) || needed.includes(name)) continue;
    await failures.attempt({ what: `delete the spare slot ${name}`, policy }, () =>
      unless(api.delete(Leases, slot, { preconditions: { resourceVersion } }), 409),
    );
  }
  return undefined;
}
