import type { SurgeFailure } from "../../api/drain-record.ts";
import { isObeyed } from "../../rules/workload-rules.ts";
import { plainClause } from "../../text.ts";
import { parseDuration } from "../../time/duration.ts";
import type { Workload } from "../cluster/cluster.ts";
import { isLive, type PodInfo } from "../cluster/pod.ts";
import { isQuantity, parseQuantity } from "../cluster/quantity.ts";
import { isWantedBy, ordinalOf, type WorkloadInfo } from "../cluster/workload.ts";
import { hasFloor } from "./floor.ts";
import type { Scene } from "./scene.ts";
import { type Setting, standingFailureOf } from "./setting.ts";

/** Whether an evicted pod would be made again. One that would not is never evicted, whatever lifts the floor. */

export type Hindrance =
  /** `isSure` is false if only an extra pod was refused, such as a rollout's. A surge then finds out safely. */
  | { kind: "Refused"; message: string; isSure: boolean }
  | { kind: "LowerMemberDown"; member: string }
  /** Another node's turn has taken it, so this passes by itself. */
  | { kind: "LowerMemberInTurn" };

const QUOTA = /exceeded quota: .* used: (\S+), limited: (\S+)/;
const LONGEST_MESSAGE = 400;

/** A failure's message as it is stored. Of a long refusal by a quota, that keeps the part which says if it is freed. */
export function failureMessageOf(message: string): string {
  const isLong = message.length > LONGEST_MESSAGE;
  return plainClause(
    isLong ? message.replace(/^.*?(exceeded quota: \S+ )requested: \S+ /, "$1") : message,
    LONGEST_MESSAGE,
  );
}

/** Whether it is a quota's refusal, and the quota has room for all the pods that it has now. */
export function isFreedByEviction(message: string): boolean {
  const [, used, limited] = QUOTA.exec(message) ?? [];
  // The text may have been cut, or be a webhook's. What cannot be read is not known to be freed.
  const quantitiesIn = (list = ""): number[] =>
    list
      .split(",")
      .map((entry) => entry.split("=")[1] ?? "")
      .map((text) => (isQuantity(text) ? parseQuantity(text) : Number.NaN));
  return (
    used !== undefined && quantitiesIn(used).every((amount, index) => amount <= (quantitiesIn(limited)[index] ?? 0))
  );
}

/** Whether the failure shows that the workload's controller cannot create pods. */
export function showsRefusal({
  failure,
  message,
  isDetachRefused,
}: Pick<SurgeFailure, "failure" | "message" | "isDetachRefused">): boolean {
  return failure === "Refused" ? !isDetachRefused : message.includes("exceeded quota") && !isFreedByEviction(message);
}

/** `remembered` is a refusal that a turn has met, and whose back-off has not ended. */
export function hindranceTo(pod: PodInfo, scene: Scene, setting: Setting, remembered?: string): Hindrance | undefined {
  const { cluster, now } = scene;
  const { policy, status } = setting;
  const workload = cluster.workloadOf(pod);
  const info = workload?.info;
  if (!info?.replicas || !workload || !hasFloor(pod)) return undefined;
  const hindrance =
    refusalOf(workload, info, status, remembered) ??
    (info.members?.isOrdered ? lowerMemberDown(pod, workload, info, scene) : undefined);
  if (!hindrance || !isObeyed(pod, cluster.namespaces.get(pod.namespace), policy)) return undefined;
  // Keeping a pod that has been dead for this long saves nothing, and must not hold its node for ever.
  return now - (pod.unreadySince ?? now + 1) >= parseDuration(policy.workloadRules.maxDelay) ? undefined : hindrance;
}

function refusalOf(
  { pods }: Workload,
  info: WorkloadInfo,
  status: Setting["status"],
  remembered: string | undefined,
): Hindrance | undefined {
  const refused = (message: string, isSure: boolean): Hindrance => ({ kind: "Refused", message, isSure });
  if (remembered !== undefined) return refused(remembered, true);
  if (info.refusal && !isFreedByEviction(info.refusal.message))
    return refused(info.refusal.message, [...pods].filter(isLive).length < (info.replicas ?? 0));
  // Once the back-off has ended, a surge tries again. For other workloads the next eviction does, within the floor.
  const failure = standingFailureOf(status, info);
  return failure && !failure.kind && !info.soloCause && showsRefusal(failure)
    ? refused(failure.message, false)
    : undefined;
}

/** The controller makes no pod again until every lower one is Ready. */
function lowerMemberDown(pod: PodInfo, set: Workload, info: WorkloadInfo, scene: Scene): Hindrance | undefined {
  const { down, stuck, missing, turns } = scene.censusOf(set);
  const ordinal = ordinalOf(pod);
  const isLower = (other: { name: string }): boolean => ordinalOf(other) < ordinal;
  // One that leaves this node too is made again first. One on a node that is down shows Ready only for a while.
  const isUnready = (other: PodInfo): boolean =>
    other.node === pod.node ? !other.ready && pod.ready : !other.ready || scene.isDown(other.node);
  let member: string | undefined;
  const note = (other: { name: string }): void => {
    if (isLower(other) && (member === undefined || other.name < member)) member = other.name;
  };
  for (const other of down) if (isUnready(other)) note(other);
  for (const other of stuck) if (isUnready(other)) note(other);
  if (missing > 0) for (const name of missingMembersOf(set, info, scene)) note({ name });
  if (member !== undefined) return { kind: "LowerMemberDown", member };
  if (turns.size === 0) return undefined;
  const lower = [...set.pods].filter((other) => isLower(other) && isWantedBy(info, other) && isLive(other));
  const up = lower.filter((other) => !isUnready(other)).length;
  const wanted = Math.min(ordinal - (info.members?.firstOrdinal ?? 0), info.replicas ?? 0);
  return up < wanted ? { kind: "LowerMemberInTurn" } : undefined;
}

/** Two drains of one `OrderedReady` set could each evict on the strength of a pod that the other is about to take. */
export function isBesideOrderedDrain(pod: PodInfo, scene: Scene, { policy }: Setting): boolean {
  const { cluster } = scene;
  const set = scene.infoOf(pod)?.members?.isOrdered && hasFloor(pod) ? cluster.workloadOf(pod) : undefined;
  if (!set || !isObeyed(pod, cluster.namespaces.get(pod.namespace), policy)) return false;
  return [...scene.censusOf(set).turns].some(({ stage }) => stage === "Leaving");
}

const MOST_MISSING = 3;

/** The first few. `replicas` is a team's choice, so the search must not run to its end. */
export function missingMembersOf(set: Workload, { name, members, replicas = 0 }: WorkloadInfo, scene: Scene): string[] {
  const present = new Set([...set.pods].filter(isLive).map((pod) => pod.name));
  const moving = scene.drainersOf(set.key).filter(({ isStuck }) => !isStuck);
  const missing: string[] = [];
  for (let index = 0; members && index < replicas && missing.length < MOST_MISSING; index++) {
    const member = `${name}-${members.firstOrdinal + index}`;
    if (!present.has(member) && !moving.some(({ drained }) => drained.get(set.key)?.pods.has(member)))
      missing.push(member);
  }
  return missing;
}
