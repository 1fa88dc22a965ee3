import { because } from "../api/causes.ts";
import type { SurgeFailure } from "../api/drain-record.ts";
import { SURGE } from "../api/names.ts";
import type { NodeRebootStatus } from "../api/node-reboot.ts";
import type { Blocker } from "../api/reasons.ts";
import type { Overridable } from "../api/state.ts";
import { keyOf } from "../kube/objects.ts";
import { plainClause } from "../text.ts";
import type { DeploymentInfo } from "./apps.ts";
import { stamp } from "./schedule.ts";

/** What follows a surge that aborted a turn. */

const OUTCOMES: Record<SurgeFailure["failure"], string> = {
  NotReady: "did not get Ready",
  NoRoom: "found no room",
  Refused: "was refused",
};

/** The failure that still counts against the Deployment: one of this need, with no change to the Deployment since. */
export function standingFailureOf(
  { surgeFailures, need }: NodeRebootStatus,
  { uid, generation }: DeploymentInfo,
): SurgeFailure | undefined {
  const start = Date.parse(need?.since ?? "");
  return surgeFailures?.find(
    (each) => each.uid === uid && each.generation === generation && Date.parse(each.since) >= start,
  );
}

/**
 * Such a failure keeps the node undrained, like a hold. So a turn that comes all the same, at `maxDelay` or by an
 * override, evicts the pod without a surge. After any other failure the next turn tries again.
 */
export function holdsNode({ failure, pdb }: SurgeFailure): boolean {
  return failure === "NotReady" && pdb === undefined;
}

export function liftsSurgeHold(lifted: readonly Overridable[]): boolean {
  return lifted.includes("holds") || lifted.includes("workloads");
}

export function describeSurgeFailure(failure: SurgeFailure): string {
  return `The replacement for this node's pod of Deployment ${keyOf(failure)} ${OUTCOMES[failure.failure]}: ${plainClause(failure.message, 400)}.`;
}

export function surgeHoldBlocker(failure: SurgeFailure, node: string): Blocker {
  return {
    ...because("ReplacementNotReady"),
    subject: `deployment/${keyOf(failure)}`,
    message: `${describeSurgeFailure(failure)} The working pod stays.`,
    unblockedBy: `Mend the Deployment, or give its pods ${SURGE}: "false" if one cannot get Ready beside its twin. To evict it anyway: rota request ${node} --ignore workloads`,
  };
}

/** For a failure that does not hold the node, until the back-off ends. */
export function surgeRetryBlocker(failure: SurgeFailure, until: string): Blocker {
  const rule = failure.pdb
    ? `PDB ${failure.pdb} lets the pod go only after that.`
    : "The policy does not evict without one.";
  const remedy = failure.failure === "NoRoom" ? "Make room for one more pod" : "Mend the Deployment";
  return {
    ...because("SurgeFailed"),
    subject: failure.pdb ? `pdb/${failure.pdb}` : `deployment/${keyOf(failure)}`,
    message: `${describeSurgeFailure(failure)} ${rule}`,
    unblockedBy: `${remedy}${failure.pdb ? ", or give the PDB room" : ""}. It is tried again at ${stamp(Date.parse(until))}.`,
    until,
  };
}
