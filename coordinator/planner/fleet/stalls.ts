import { IGNORE } from "../../../shared/api/names.ts";
import type { Slot } from "../../../shared/api/slot.ts";
import { silenceDeadline } from "../../../shared/api/turn.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { plainText } from "../../../shared/text.ts";
import { describeSighting, sightingOf } from "./sighting.ts";

export interface Stall {
  reason: "NodeLost" | "RebootTimeout" | "AgentSilent" | "TurnStalled" | "SlotUnreadable";
  message: string;
}

/** Whether the Node that the slot was granted to is gone. A new Node of the same name is another machine. */
export function isOrphaned(slot: Slot, node: NodeInfo | undefined): boolean {
  return !node || (slot.grant !== undefined && slot.grant.nodeUid !== node.uid);
}

/** Judged from the slot, the Node and its pods, because the agent of a stalled node is often down. */
export function stallOf(slot: Slot, node: NodeInfo | undefined, now: number, cluster?: Cluster): Stall | undefined {
  if (slot.state !== "Accepted") return undefined;
  const { holder, turn } = slot;
  if (slot.unreadable)
    return { reason: "SlotUnreadable", message: `The slot ${slot.name} is held, and unreadable (${slot.unreadable}).` };
  if (!node || isOrphaned(slot, node)) {
    return {
      reason: "NodeLost",
      message: `The Node ${holder} was deleted during its turn. The update may have killed it.`,
    };
  }
  const isSilent = now >= silenceDeadline(slot);
  const sighting = isSilent ? sightingOf(slot, node, cluster, now) : undefined;
  // What an agent said last may be of an earlier boot.
  if (turn?.stalled && !sighting?.isNewBoot)
    return { reason: "TurnStalled", message: plainText(String(turn.detail), 800) };
  if (!isSilent) return undefined;
  if (sighting) return { reason: "AgentSilent", message: describeSighting(sighting, holder) };
  if (turn?.phase !== "Rebooting")
    return { reason: "AgentSilent", message: `The agent on ${holder} has stopped renewing its slot.` };
  const timeout = slot.grant?.policySpec.reboot.timeout;
  return {
    reason: "RebootTimeout",
    message: `${holder} has not come back on a new boot within reboot.timeout (${timeout}).`,
  };
}

export function releaseAdvice(node: string): string {
  return `Repair it, or free its slot with: rota release ${node}`;
}

export function describeStall({ message }: Stall, node: string): string {
  return `${message} ${releaseAdvice(node)}`;
}

/** Only a person can know whether etcd still counts a member that Kubernetes has forgotten. */
export function deadNodeAdvice(node: string, isControlPlane = false): string {
  if (isControlPlane)
    return `If ${node} is gone for good, replace it in the control plane, and in etcd, before you delete its Node. Until then no other control-plane node goes.`;
  return `A dead Node counts against the budget until it is deleted or labelled: kubectl label node ${node} ${IGNORE}=true`;
}
