import { because, type Cause } from "../../../shared/api/causes.ts";
import { STATUS_REFUSED } from "../../../shared/api/names.ts";
import type { NodeReboot } from "../../../shared/api/node-reboot.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Slot } from "../../../shared/api/slot.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { plainText } from "../../../shared/text.ts";
import type { Snapshot } from "./snapshot.ts";
import { isOrphaned, releaseAdvice } from "./stalls.ts";

/** What has gone wrong with one node's own objects. Each keeps that node from a turn, and no other (G10). */

export const NO_FAULTS: readonly Blocker[] = [];
export const REPORT_IT = "This is a bug in Rota. Report it, with this message.";

interface OwnObjects {
  node: NodeInfo;
  reboot?: NodeReboot;
  outdatedReboot?: NodeReboot;
  slot?: Slot;
}

export function mayHaveFaults({ node, reboot, outdatedReboot, slot }: OwnObjects, { unreadable }: Snapshot): boolean {
  return (
    node.statusRefused !== undefined || Boolean(reboot?.unreadable || outdatedReboot || slot || unreadable?.length)
  );
}

/** They show whether or not the node is known to need a reboot, since what is known of it is in doubt. */
export function faultsOf(fleetNode: OwnObjects, { unreadable, cluster }: Snapshot): readonly Blocker[] {
  const { node, reboot, outdatedReboot, slot } = fleetNode;
  const { name } = node;
  const faults: Blocker[] = [];
  const add = (cause: Cause, message: string, unblockedBy: string, subject = `nodereboot/${name}`): void => {
    faults.push({ ...because(cause), subject, message, unblockedBy });
  };
  if (node.statusRefused !== undefined) {
    add(
      "StatusRefused",
      `The agent on ${name} cannot write its NodeReboot, which may be out of date: ${plainText(node.statusRefused, 400)}`,
      `Mend the right or the admission rule that refuses it. The agent then takes ${STATUS_REFUSED} off its Node.`,
    );
  }
  const deletion = `kubectl delete nodereboot ${name}`;
  if (reboot?.unreadable) {
    const message = `The NodeReboot ${name} cannot be read (${reboot.unreadable}).`;
    add("ObjectUnreadable", message, `Correct it, or have its agent write it afresh with: ${deletion}`);
  }
  if (outdatedReboot) {
    const message = `The Node ${name} has registered again, and its NodeReboot is still the earlier Node's.`;
    add("RecordOutdated", message, `Wait for the garbage collector, or run: ${deletion}`);
  }
  if (slot?.state === "Accepted" && isOrphaned(slot, node)) {
    const message = `The slot ${slot.name} is still held for an earlier Node named ${name}.`;
    add("TurnStalled", message, releaseAdvice(name), `lease/${slot.name}`);
  }
  const concerning = unreadable?.find(({ node: on, namespace }) =>
    on === undefined ? cluster.on(name).pods.some((pod) => pod.namespace === namespace) : on === name,
  );
  if (concerning)
    add(
      "ObjectUnreadable",
      `Rota cannot read ${concerning.subject}: ${concerning.problem}`,
      REPORT_IT,
      concerning.subject,
    );
  return faults;
}
