import { because } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { Member } from "./fleet.ts";
import type { Workloads } from "./workloads.ts";

/** Needs that one command raises arrive about this far apart, in an order that means nothing. */
const SAME_MOMENT = 1_000;

/**
 * Maintenance first, and then the longest wait. Of those that began at the same moment as that one, the emptiest node
 * goes first: while no node is done, whatever a drain evicts lands on one that will evict it again.
 */
export function queueOf(candidates: readonly Member[], workloads: Workloads): Member[] {
  const queue = candidates
    .map((member) => ({ member, name: member.node.name, since: Date.parse(member.status.need?.since ?? "") }))
    .sort((a, b) => a.since - b.since || (a.name < b.name ? -1 : 1));
  const front = queue
    .filter(({ since }) => since - (queue[0]?.since ?? since) < SAME_MOMENT)
    .map(({ member, name }) => ({ member, pods: workloads.on(name).appPods }))
    .sort((a, b) => a.pods - b.pods);
  const ordered = [...front, ...queue.slice(front.length)].map(({ member }) => member);
  // Someone is standing beside the machine.
  const urgent = ordered.filter(({ status }) => status.need?.maintenance);
  return urgent.length === 0 ? ordered : [...urgent, ...ordered.filter(({ status }) => !status.need?.maintenance)];
}

/**
 * A node may pass one that has waited longer for its zone or its PDB, but only once.
 * Otherwise nodes that keep needing reboots could keep their zone busy for ever.
 */
export function overtakingBlocker({ status }: Member, first: Member | undefined): Blocker[] {
  const lastTurn = status.history?.[0]?.endedAt;
  if (status.need?.maintenance || !first?.status.need || !lastTurn || lastTurn <= first.status.need.since) return [];
  const message = "A node that has waited since before this one's last turn goes first.";
  return [{ ...because("LongerWaitFirst"), subject: "queue", message, unblockedBy: "Wait for a turn to end." }];
}
