import type { Surge, SurgeFailure } from "../../../shared/api/drain-record.ts";
import { SURGE } from "../../../shared/api/names.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { Deployments } from "../../../shared/kube/resources.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import { isBuiltIn, type WorkloadInfo } from "../../../shared/model/cluster/workload.ts";
import { describeSurgeFailure } from "../../../shared/model/disruption/blockers.ts";
import { showsRefusal } from "../../../shared/model/disruption/recreation.ts";
import { holdsNode, isHoldOver, isWaived, standingFailureOf } from "../../../shared/model/disruption/setting.ts";
import type { Facts } from "../../facts/facts.ts";
import { becomes, type Decision, type Effect } from "../decision.ts";
import { type Situation, situationOf, stepsIn } from "../drain/floor.ts";
import { abortForLostReplacement } from "../drain/lost-replacement.ts";
import type { Draining } from "../record/state.ts";
import { aborts } from "../transitions.ts";
import { failureOf } from "./replacements.ts";

export interface FailedSurge extends Pick<SurgeFailure, "failure" | "message" | "pdb" | "isDetachRefused"> {
  surge: Surge;
  pod: PodInfo;
  deployment: WorkloadInfo;
}

const ADVICE: Record<SurgeFailure["failure"], string> = {
  NotReady: `If a pod cannot get Ready beside its twin, annotate the template with ${SURGE}: "false".`,
  NoRoom: "A surge needs room for one more pod.",
  Refused: "Mend the Deployment, or the rule that refuses its pods.",
};
const DETACH_ADVICE = `To go without a surge, annotate the template with ${SURGE}: "false".`;

/** Replaces the pod's entry, or adds it. */
export function withSurge(turn: Draining, surge: Surge): Draining {
  const others = turn.drain?.surges?.filter(({ uid }) => uid !== surge.uid) ?? [];
  return { ...turn, drain: turn.drain && { ...turn.drain, surges: [...others, surge] } };
}

/** Records the failure, on which the upkeep undoes the surge. Then either the turn aborts, or the pod goes alone. */
export function giveUp(failed: FailedSurge, turn: Draining, facts: Facts, now: number): Decision {
  const { surge, pod, deployment, ...why } = failed;
  const record = failureOf(deployment, why, now);
  const next = withSurge(turn, {
    ...surge,
    failure: why.failure,
    message: record.message,
    isDetachRefused: why.isDetachRefused,
  });
  const situation = situationOf(next, facts, now);
  const isBlocked = stepsIn(situation).some(
    ({ action, move }) => action === "Blocked" && move.pod.workload === pod.workload,
  );
  const isFinal = endsTurn(record, pod, situation);
  const abort = isFinal || isBlocked ? abortAfter(record, pod, situation) : undefined;
  const story = abort?.message ?? storyOf(record, "The pod is evicted without one.");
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
  return abort ? { ...aborts(next, abort, now), effects: [event] } : becomes(next, [event]);
}

/** For a pod that the floor does not let go. Undefined unless a surge of its Deployment has failed in this turn. */
export function abortAfterSurge(pod: PodInfo, turn: Draining, situation: Situation): Abort | undefined {
  const info = situation.scene.infoOf(pod);
  const isTheirs = ({ failure, deployment }: Surge): boolean => !!failure && !!info && deployment === keyOf(info);
  const { failure, message = "", isDetachRefused } = turn.drain?.surges?.findLast(isTheirs) ?? {};
  if (!info || !failure || !isBuiltIn(info, "Deployment")) return undefined;
  return abortAfter(failureOf(info, { failure, message, isDetachRefused }, situation.scene.now), pod, situation);
}

function abortAfter(record: SurgeFailure, pod: PodInfo, situation: Situation): Abort {
  const { scene, setting } = situation;
  const lost = abortForLostReplacement(record, pod.workload, situation);
  if (lost) return lost;
  // The first time, it may have lacked only an allowance, which the next grant plans for.
  const mayGoNextTime =
    !endsTurn(record, pod, situation) &&
    !standingFailureOf(setting.status, scene.infoOf(pod)) &&
    scene
      .sharesOf(scene.podsOn(pod.node).filter(({ uid }) => uid === pod.uid))
      .every(({ spareAtRest }) => spareAtRest >= 1);
  // The planner holds the node for a replacement that is not Ready, and lets it go as soon as the Deployment changes.
  const cause = holdsNode(record) || mayGoNextTime ? "Interrupted" : "Failure";
  return { cause, message: storyOf(record, "The working pod stays."), surge: record };
}

/** Whether the pod stays, even where its floor would let it go. */
function endsTurn(record: SurgeFailure, pod: PodInfo, { scene: { cluster, now }, setting }: Situation): boolean {
  const { timeoutPolicy, surge } = setting.policy.drain;
  const insists = timeoutPolicy === "Continue";
  if (showsRefusal(record) || (record.pdb && !insists)) return true;
  if (record.failure === "NotReady") return !insists && !isHoldOver(pod, cluster, setting, now);
  return surge.noRoomPolicy === "Abort" && !isWaived(pod, cluster, setting);
}

function storyOf(record: SurgeFailure, sequel: string): string {
  return `${describeSurgeFailure(record)} ${sequel} ${record.isDetachRefused ? DETACH_ADVICE : ADVICE[record.failure]}`;
}
