import type { Surge, SurgeFailure } from "../../shared/api/drain-record.ts";
import { SURGE } from "../../shared/api/names.ts";
import { surgeOf } from "../../shared/api/policy.ts";
import { Deployments } from "../../shared/kube/resources.ts";
import type { DeploymentInfo } from "../../shared/rules/apps.ts";
import type { PodInfo } from "../../shared/rules/pods.ts";
import { describeSurgeFailure, holdsNode } from "../../shared/rules/surge-failures.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Facts } from "../facts/facts.ts";
import { becomes, type Decision, type Effect } from "./decision.ts";
import type { Draining } from "./state.ts";
import { mayHold } from "./surge-plan.ts";
import { aborts } from "./transitions.ts";

export interface FailedSurge extends Pick<SurgeFailure, "failure" | "message" | "pdb"> {
  surge: Surge;
  pod: PodInfo;
  deployment: DeploymentInfo;
}

const ADVICE: Record<SurgeFailure["failure"], string> = {
  NotReady: `If a pod cannot get Ready beside its twin, annotate the template with ${SURGE}: "false".`,
  NoRoom: "A surge needs room for one more pod.",
  Refused: `To go without a surge, annotate the template with ${SURGE}: "false".`,
};

/** Replaces the pod's entry, or adds it. */
export function withSurge(turn: Draining, surge: Surge): Draining {
  const others = turn.drain?.surges?.filter(({ uid }) => uid !== surge.uid) ?? [];
  return { ...turn, drain: turn.drain && { ...turn.drain, surges: [...others, surge] } };
}

/** Records the failure, on which the upkeep undoes the surge. Then either the turn aborts, or the pod goes alone. */
export function giveUp(failed: FailedSurge, turn: Draining, facts: Facts, now: number): Decision {
  const { surge, deployment, failure, message, pdb } = failed;
  const { namespace, name, uid, generation } = deployment;
  const record: SurgeFailure = { namespace, name, uid, generation, failure, pdb, message, since: iso(now) };
  const next = withSurge(turn, { ...surge, failure });
  const isAborted = endsTurn(failed, turn, facts, now);
  const sequel = isAborted ? "The working pod stays." : "The pod is evicted without one.";
  const story = `${describeSurgeFailure(record)} ${sequel} ${ADVICE[failure]}`;
  const about = { resource: Deployments, object: deployment, occasion: `${turn.id} ${surge.uid}` };
  const event: Effect = {
    kind: "RecordEvent",
    notice: {
      ...about,
      type: "Warning",
      reason: "SurgeFailed",
      message: `Node ${facts.node.metadata.name} is being drained. ${story}`,
    },
  };
  if (!isAborted) return becomes(next, [event]);
  // The planner holds the node for such a failure, and lets it go as soon as the Deployment changes.
  const cause = holdsNode(record) ? "Interrupted" : "Failure";
  return { ...aborts(next, { cause, message: story, surge: record }, now), effects: [event] };
}

function endsTurn({ failure, pdb, pod }: FailedSurge, turn: Draining, facts: Facts, now: number): boolean {
  const insists = turn.policySpec.drain.timeoutPolicy === "Continue";
  if (pdb && !insists) return true;
  if (failure === "NotReady") return !insists && mayHold(pod, turn, facts, now);
  return surgeOf(turn.policySpec).noRoomPolicy === "Abort";
}
