import type { NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import { type Grant, holdPatch, type Slot, slotOf, slotsOf } from "../../shared/api/slot.ts";
import { isOfferWanted, isOfOwnVersion } from "../../shared/api/turn.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Leases } from "../../shared/kube/resources.ts";
import type { Runtime } from "../../shared/runtime.ts";
import type { Boot } from "../host/host.ts";
import { encode } from "../turn/record/codec.ts";
import { begun } from "../turn/transitions.ts";

function isOwn(slot: Slot | undefined, { metadata }: Node): slot is Slot {
  return slot?.holder === metadata.name && slot.grant?.nodeUid === metadata.uid;
}

/** A turn that this node accepted but that its NodeReboot does not show: the write was lost, or the object deleted. */
export async function findAcceptedTurn({ api, namespace }: Runtime, node: Node): Promise<Turn | undefined> {
  return slotsOf(await api.list(Leases, { namespace })).find((slot) => slot.state === "Accepted" && isOwn(slot, node))
    ?.turn;
}

/** The slot is the authority, and the offer only says where to look. Accepting twice is accepting once. */
export async function acceptOffer(
  runtime: Runtime,
  status: NodeRebootStatus,
  node: Node,
  boot: Boot,
  onOtherVersion: (grant: Grant) => void,
): Promise<Turn | undefined> {
  const { api, clock, namespace } = runtime;
  if (!status.offer) return undefined;
  const lease = await api.update(Leases, { namespace, name: status.offer.slot }, (current) => {
    const slot = slotOf(current);
    const isWanted = isOfferWanted(status, slot?.grant);
    if (!isOwn(slot, node) || slot.state !== "Offered" || !slot.grant || !isWanted) return undefined;
    return holdPatch(encode(begun(slot.name, slot.grant, status, boot, clock.now())), clock.now());
  });
  const slot = lease && slotOf(lease);
  if (!isOwn(slot, node)) return undefined;
  if (slot.state === "Offered" && slot.grant && !isOfOwnVersion(status, slot.grant)) onOtherVersion(slot.grant);
  return slot.state === "Accepted" ? slot.turn : undefined;
}
