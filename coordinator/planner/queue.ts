import type { Blocker } from "../../shared/api/reasons.ts";
import type { Member } from "./fleet.ts";
import { GATES_PENDING } from "./pool-checks.ts";

/** Whether a reason only says that it is other nodes' turn. Such reasons come and go each time a node moves. */
export function isQueueing({ code, subject }: Blocker): boolean {
  if (code === "MinInterval" || subject === GATES_PENDING) return true;
  return (code === "NoBudget" || code === "OtherTopology") && !/^(node|label)\/|\/limit$/.test(subject);
}

/**
 * A node may pass one that has waited longer for its zone or its PDB, but only once.
 * Otherwise nodes that keep needing reboots could keep their zone busy for ever.
 */
export function overtakingBlocker({ status }: Member, first: Member | undefined): Blocker[] {
  const lastTurn = status.history?.[0]?.endedAt;
  if (!first?.status.need || !lastTurn || lastTurn <= first.status.need.since) return [];
  const message = "A node that has waited since before this one's last turn goes first.";
  return [{ code: "NoBudget", subject: "queue", message, unblockedBy: "Wait for a turn to end." }];
}
