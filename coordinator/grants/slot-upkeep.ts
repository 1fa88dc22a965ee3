import { type Outcome, PHASE_RULES } from "../../shared/api/phases.ts";
import { freePatch, type Slot } from "../../shared/api/slot.ts";
import { Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import type { HeldSlot } from "../planner/fleet.ts";
import type { Round, Term } from "../round.ts";

/** The slots that the coordinator takes back. An accepted one only ever because its Node is gone (G4). */

const OFFER_TIMEOUT = 15_000;

interface Recall {
  heldSlot: HeldSlot;
  outcome: Outcome;
  why: "stranded reservation" | "offer no longer wanted" | "offer not accepted" | "Node deleted";
}

export function recallOf(heldSlot: HeldSlot, now: number): Recall | undefined {
  const { slot, member, pool } = heldSlot;
  const withdraw = (why: Recall["why"]): Recall => ({ heldSlot, outcome: "Withdrawn", why });
  // This coordinator settles its own reservations before it plans again.
  if (slot.state === "Reserved") return withdraw("stranded reservation");
  if (slot.state === "Offered") {
    if (!member?.status.need || member.status.obstacles?.length) return withdraw("offer no longer wanted");
    return now >= slot.renewedAt + OFFER_TIMEOUT ? withdraw("offer not accepted") : undefined;
  }
  if (member) return undefined;
  const isHarmless = slot.turn && !PHASE_RULES[slot.turn.phase].mayHaveRebooted;
  const mayRelease = [slot.grant?.policySpec, pool?.policy.spec].some(
    (spec) => spec?.reboot.lostNodePolicy === "Release",
  );
  return isHarmless || mayRelease ? { heldSlot, outcome: "NodeLost", why: "Node deleted" } : undefined;
}

export function nextOfferExpiry(slots: readonly Slot[]): number {
  return slots.reduce(
    (time, slot) => (slot.state === "Offered" ? Math.min(time, slot.renewedAt + OFFER_TIMEOUT) : time),
    NEVER,
  );
}

export async function recall({ api, clock, log, view }: Term, { heldSlot, outcome, why }: Recall): Promise<void> {
  const { slot, member } = heldSlot;
  if (outcome === "NodeLost") {
    // The cache may only be late with a Node that another coordinator has seen.
    const node = await api.get(Nodes, { name: slot.holder });
    view.nodes.observe(node);
    if (node && node.metadata.uid === (slot.grant?.nodeUid ?? node.metadata.uid)) return;
  }
  if (why === "offer not accepted") {
    // Recorded first, or the next pass would offer the slot to the same dead agent.
    const status = { missedOffer: { at: iso(clock.now()), count: (member?.status.missedOffer?.count ?? 0) + 1 } };
    view.reboots.observe(
      await unless(api.patch(NodeReboots, { name: slot.holder }, { status }, { subresource: "status" }), 404),
    );
  }
  const lease = await unless(api.swap(Leases, slot, freePatch(outcome, clock.now())), 404, 409);
  if (!lease) return view.slots.refresh();
  view.slots.observe(lease);
  log.info({ node: slot.holder, slot: slot.name, why }, "Took a slot back");
}

/** Free slots of policies that are gone. The precondition keeps this from ever deleting a held one. */
export async function deleteSpareSlots({ api }: Term, { snapshot, plan }: Round): Promise<undefined> {
  for (const slot of snapshot.slots) {
    if (slot.state !== "Free" || plan.fleet.pools.has(slot.policy)) continue;
    await unless(api.delete(Leases, slot, { preconditions: { resourceVersion: slot.resourceVersion } }), 409);
  }
  return undefined;
}
