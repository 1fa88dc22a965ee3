import type { Surge, SurgeFailure } from "../../shared/api/drain-record.ts";
import { type PolicySpec, surgeOf } from "../../shared/api/policy.ts";
import { isDetached, isTerminating } from "../../shared/rules/pods.ts";
import { availableAt } from "../../shared/rules/surge.ts";
import { plainClause } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { AppDeployment, AppPod } from "../facts/apps.ts";
import { type ClockSteps, timeOf } from "../facts/clock-steps.ts";

/** How a detached pod's replacement is getting on, and when it has failed. */

export interface App {
  deployment: AppDeployment;
  /** In the whole cluster. */
  pods: readonly AppPod[];
}

export interface Outlook {
  /** What the surge comes to at `failsAt`, if nothing changes. */
  failure: SurgeFailure["failure"];
  message: string;
  failsAt: number;
  /** A replacement has a node. */
  isPlaced: boolean;
  /** When one will have been Ready for `minReadySeconds`. */
  availableAt: number;
}

const MOST_UNREADY_KEPT = 20;
/** A condition's time is in whole seconds, on another clock. */
const CLOCK_MARGIN = 3_000;
/** For a ReplicaSet to notice the detached pod and create another. */
const CREATION_TIME = 15_000;
const shortUid = ({ uid }: AppPod): string => uid.slice(-8);

function unavailableOf({ deployment, pods }: App, now: number): AppPod[] {
  const owned = pods.filter((pod) => pod.phase !== "Finished" && !isTerminating(pod) && !isDetached(pod));
  return owned.filter((pod) => (availableAt(pod, deployment) ?? NEVER) > now);
}

/** For a surge's record, so that a pod which was broken before is not taken for the replacement. */
export function unreadyBefore(app: App, now: number): string[] | undefined {
  const unready = unavailableOf(app, now).filter(({ ready }) => !ready);
  return unready.length > 0 ? unready.slice(0, MOST_UNREADY_KEPT).map(shortUid) : undefined;
}

/** The pods that were unready before the surge and are available now. Each makes up for a shortage, and replaces nothing. */
export function recoveredSince({ unready = [] }: Surge, { deployment, pods }: App, now: number): number {
  return pods.filter((pod) => unready.includes(shortUid(pod)) && (availableAt(pod, deployment) ?? NEVER) <= now).length;
}

export function outlookOf(surge: Surge, app: App, policy: PolicySpec, steps: ClockSteps, now: number): Outlook {
  const { readyTimeout, noRoomTimeout } = surgeOf(policy);
  const unavailable = unavailableOf(app, now);
  const newcomers = unavailable.filter((pod) => !surge.unready?.includes(shortUid(pod)));
  const placed = newcomers.find(({ node }) => node !== "");
  const soonest = Math.min(NEVER, ...unavailable.map((pod) => availableAt(pod, app.deployment) ?? NEVER));
  const patience = parseDuration(readyTimeout);
  const readyBy = timeOf(steps, surge.placedAt ?? surge.at) + patience;
  const outlook = (failure: Outlook["failure"], message: string, failsAt: number): Outlook => ({
    failure,
    message: plainClause(message, 400),
    failsAt,
    isPlaced: placed !== undefined,
    availableAt: soonest,
  });
  if (placed) {
    // `minReadySeconds` is a team's choice, so it can at most double the wait.
    if (placed.ready)
      return outlook("NotReady", `Pod ${placed.name} has not been Ready for minReadySeconds`, readyBy + patience);
    const reason = placed.waitingReason ? ` (${placed.waitingReason})` : "";
    return outlook("NotReady", `Pod ${placed.name} on node ${placed.node} is not Ready${reason}`, readyBy);
  }
  // A rollout may swap a replacement that had a node for one that has none yet, which is no lack of room.
  const roomBy = surge.placedAt ? readyBy : timeOf(steps, surge.at) + parseDuration(noRoomTimeout);
  const homeless = newcomers.find(({ unschedulable }) => unschedulable !== undefined);
  if (homeless) return outlook("NoRoom", `Pod ${homeless.name} is unschedulable: ${homeless.unschedulable}`, roomBy);
  // Only the message tells a quota from a rule, and either from a webhook that is merely down.
  const refusal = (newcomers.length === 0 && app.deployment.refusal) || "";
  if (refusal.includes("exceeded quota")) return outlook("NoRoom", refusal, roomBy);
  if (/forbidden|denied/.test(refusal)) {
    // One from before the surge may be about a stuck rollout's template, and not the detached pod's.
    const isOld = (app.deployment.refusedSince ?? NEVER) < Date.parse(surge.at) - CLOCK_MARGIN;
    return outlook("Refused", refusal, isOld ? Math.min(roomBy, timeOf(steps, surge.at) + CREATION_TIME) : now);
  }
  const message = newcomers[0] ? `Pod ${newcomers[0].name} has no node yet` : refusal || "No pod has been created yet";
  return outlook("NotReady", message, readyBy);
}
