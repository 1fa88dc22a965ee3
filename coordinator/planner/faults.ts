import { because, type Cause } from "../../shared/api/causes.ts";
import { STATE_CONFIG_MAP, STATUS_REFUSED } from "../../shared/api/names.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { MOST_GRANT_BYTES } from "../../shared/api/slot.ts";
import type { State } from "../../shared/api/state.ts";
import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { Member } from "./fleet.ts";
import type { Snapshot } from "./snapshot.ts";
import { isOrphaned, releaseAdvice } from "./stalls.ts";
import type { Workloads } from "./workloads.ts";

/** What has gone wrong with one node's own objects. Each keeps that node from a turn, and no other (G10). */

export const NO_FAULTS: readonly Blocker[] = [];
const REPORT_IT = "This is a bug in Rota. Report it, with this message.";
/** The policy may take half of a grant, and its other fields are names. */
const MOST_PDB_BYTES = MOST_GRANT_BYTES / 2 - 8 * 1024;

/** They show whether or not the node is known to need a reboot, since what is known of it is in doubt. */
export function faultsOf(member: Member, { unreadable, workloads }: Snapshot): readonly Blocker[] {
  const { node, reboot, outdatedReboot, slot } = member;
  if (node.statusRefused === undefined && !reboot?.unreadable && !outdatedReboot && !slot && !unreadable?.length)
    return NO_FAULTS;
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
    on === undefined ? workloads.on(name).pods.some((pod) => pod.namespace === namespace) : on === name,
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

/** The refused writes that a turn of this node would need. `state` has the results that are still to be stored. */
export function refusalsOf(
  node: string,
  policy: string,
  { refused, state: stored }: Snapshot,
  state: State,
): Blocker[] {
  // Its next turn would replace the record of its rollback.
  if (refused?.state && state.rollbacks[node] !== stored.rollbacks[node]) {
    const { message, unblockedBy } = refused.state;
    return [{ ...because("StateRefused"), subject: `configmap/${STATE_CONFIG_MAP}`, message, unblockedBy }];
  }
  const refusal = refused?.policies.get(policy) ?? refused?.nodes.get(node);
  return refusal ? [refusal] : [];
}

export function planningFault(node: string, error: unknown): Blocker {
  const message = `Planning failed for this node: ${plainText(messageOf(error), 400)}`;
  return { ...because("PlanningFailed"), subject: `node/${node}`, message, unblockedBy: REPORT_IT };
}

/** A grant names every PDB that its turn touches, and leaving one out would let the reaper take it for broken. */
export function grantSizeBlockers(node: string, workloads: Workloads): Blocker[] {
  const { coverages } = workloads.on(node);
  if (coverages.reduce((size, { pdb }) => size + pdb.key.length + 3, 0) <= MOST_PDB_BYTES) return [];
  return [
    {
      ...because("TooManyPdbs"),
      subject: `node/${node}`,
      message: `The names of the PDBs over this node's pods take more than the ${MOST_PDB_BYTES / 1024} KiB that a slot has for them.`,
      unblockedBy: "Remove some of them. See: rota pdbs",
    },
  ];
}
