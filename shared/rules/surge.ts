import { TEMPLATE_HASH } from "../api/names.ts";
import { type PolicySpec, surgeOf } from "../api/policy.ts";
import type { PdbSpec } from "../kube/objects.ts";
import { parseDuration, SECOND } from "../time/duration.ts";
import { type Budget, type DeploymentInfo, scaled } from "./apps.ts";
import type { ReplicaTraits } from "./pod-traits.ts";
import { isDetached, isDrained, isHealthy, isTerminating, type PodInfo } from "./pods.ts";

/** How a Deployment's pods leave a node (G9). */

/** Why a Deployment cannot have two at once. */
export type SoloCause =
  NonNullable<DeploymentInfo["soloCause"] | ReplicaTraits["soloCause"]> | "SurgeOff" | "OneNode" | "PdbSelectsHash";

export interface SurgeSetting {
  policy: PolicySpec;
  hasOtherNodes: boolean;
  /** Takes "namespace/name". False for a claim that is not known. */
  isShareable(claim: string): boolean;
  budgetsOver(pod: PodInfo): readonly Budget[];
}

export interface SurgeFacts extends SurgeSetting {
  /** Undefined if it is gone. */
  deployment: DeploymentInfo | undefined;
  /** Its pods in the whole cluster, the detached ones too. */
  pods: readonly PodInfo[];
  node: string;
  /** The nodes in a turn, whose pods may go at any moment. */
  turns: { has(node: string): boolean };
  /** The grant's `surgePdbs`. */
  surgePdbs?: readonly string[];
  now: number;
}

export type Move = { pod: PodInfo } & (
  | { action: "Evict"; soloCause?: SoloCause }
  /** Detach it now, with `serving` in its record. */
  | { action: "Surge"; serving: number; requiredBy?: string }
  /** It is to be surged after the evictions, or once `maxSurge` has room. Meanwhile it may become one to evict. */
  | { action: "SurgeLater"; requiredBy?: string }
  /** It is detached, and its replacement is not available yet. */
  | { action: "Await"; requiredBy?: string }
);

export function soloCauseOf(pod: PodInfo, deployment: DeploymentInfo, setting: SurgeSetting): SoloCause | undefined {
  const { soloCause, claims = [] } = pod.replica ?? {};
  // The volume comes first: it is often why the strategy is Recreate, and changing only that would not help.
  if (!claims.every((claim) => setting.isShareable(`${pod.namespace}/${claim}`))) return "ExclusiveVolume";
  const own = soloCause ?? deployment.soloCause;
  if (own) return own;
  if (!setting.hasOtherNodes) return "OneNode";
  if (setting.budgetsOver(pod).some(({ spec }) => selectsHash(spec))) return "PdbSelectsHash";
  return surgeOf(setting.policy).mode === "Never" ? "SurgeOff" : undefined;
}

/** Detaching would take the pod out from under such a PDB. */
function selectsHash({ selector: { matchLabels = {}, matchExpressions = [] } = {} }: PdbSpec): boolean {
  return TEMPLATE_HASH in matchLabels || matchExpressions.some(({ key }) => key === TEMPLATE_HASH);
}

/** A detached pod would slip past such a PDB, so only the reaper's authority lets it be surged. */
export function saysNever({ maxUnavailable, minAvailable }: PdbSpec): boolean {
  return minAvailable === "100%" || (maxUnavailable !== undefined && scaled(maxUnavailable, 1, Math.ceil) === 0);
}

/** Whether the PDB wants every replica Ready, so that only one pod more can open it. */
export function wantsEveryReplica(spec: PdbSpec, { replicas }: DeploymentInfo): boolean {
  const { minAvailable } = spec;
  return minAvailable !== undefined && !saysNever(spec) && scaled(minAvailable, replicas, Math.ceil) >= replicas;
}

/** When the pod counts as available, if it stays Ready. */
export function availableAt(pod: PodInfo, { minReadySeconds }: DeploymentInfo): number | undefined {
  if (!isHealthy(pod)) return undefined;
  return minReadySeconds > 0 ? (pod.replica?.readySince ?? 0) + minReadySeconds * SECOND : 0;
}

/**
 * What to do now with each of the Deployment's pods that the drain has to remove. Ask again after every change: the
 * answer depends only on what the cluster shows, so it is the same after a crash.
 */
export function movesOf(facts: SurgeFacts): Move[] {
  const { deployment, node, policy } = facts;
  const live = facts.pods.filter((pod) => pod.phase !== "Finished" && !isTerminating(pod));
  const here = live.filter((pod) => pod.node === node && isDrained(pod, policy.drain)).sort(oldestDetachedFirst);
  if (!deployment || deployment.replicas === 0) return here.map((pod) => ({ pod, action: "Evict" }));

  const census = censusOf(facts, deployment, live);
  const requirer = (pod: PodInfo): string | undefined => requirerOf(pod, deployment, census.detached.length, facts);
  const moves: Move[] = [];
  let staying = census.staying;
  // Those that go in any case come first, so that the rest are judged on what is left.
  const toJudge: PodInfo[] = [];
  for (const pod of here) {
    const forced = forcedMove(pod, deployment, census, facts);
    if (!forced) toJudge.push(pod);
    else moves.push(forced.action === "Await" ? { ...forced, requiredBy: requirer(pod) } : forced);
    if (forced?.action === "Evict" && isHealthy(pod)) staying--;
  }
  const toSurge: PodInfo[] = [];
  for (const pod of toJudge) {
    const floor = facts.budgetsOver(pod).length > 0 ? 1 : Math.max(1, deployment.replicas - deployment.maxUnavailable);
    if (staying <= floor || requirer(pod)) toSurge.push(pod);
    else {
      moves.push({ pod, action: "Evict" });
      staying--;
    }
  }
  // A surge's record counts the pods that serve, so it begins only once none of them is about to go.
  const isSettled = !moves.some(({ pod, action }) => action === "Evict" && isHealthy(pod));
  const room = isSettled ? deployment.maxSurge - census.surging : 0;
  const serving = Math.min(deployment.replicas, census.owned + census.detached.filter(isHealthy).length);
  const surges = toSurge.map<Move>((pod, index) =>
    index < room
      ? { pod, action: "Surge", serving, requiredBy: requirer(pod) }
      : { pod, action: "SurgeLater", requiredBy: requirer(pod) },
  );
  return [...moves, ...surges];
}

interface Census {
  /** The pods that serve and that a ReplicaSet owns. */
  owned: number;
  /** On every node, oldest first. */
  detached: PodInfo[];
  /** The pods that serve, less those that other turns may take at any moment. */
  staying: number;
  /** The surges that count against `maxSurge`. */
  surging: number;
}

function censusOf({ node, turns, policy, now }: SurgeFacts, deployment: DeploymentInfo, live: PodInfo[]): Census {
  const serves = (pod: PodInfo): boolean =>
    pod.node === node ? isHealthy(pod) : (availableAt(pod, deployment) ?? Number.POSITIVE_INFINITY) <= now;
  const serving = live.filter(serves);
  const detached = live.filter(isDetached).sort(oldestDetachedFirst);
  // A surge whose agent has died must not stop other nodes for ever (G10).
  const staleBefore = now - parseDuration(surgeOf(policy).readyTimeout);
  return {
    owned: serving.filter((pod) => !isDetached(pod)).length,
    detached,
    staying: serving.filter((pod) => pod.node === node || !(turns.has(pod.node) || isDetached(pod))).length,
    surging: detached.filter((pod) => pod.node === node || detachedAt(pod) > staleBefore).length,
  };
}

/** The move of a pod whose fate does not depend on how many may be unavailable. */
function forcedMove(pod: PodInfo, deployment: DeploymentInfo, census: Census, facts: SurgeFacts): Move | undefined {
  if (isDetached(pod)) return { pod, action: isReplaced(pod, deployment, census) ? "Evict" : "Await" };
  if (!isHealthy(pod)) return { pod, action: "Evict" };
  const soloCause = soloCauseOf(pod, deployment, facts);
  const isForbidden = facts
    .budgetsOver(pod)
    .some(({ key, spec }) => saysNever(spec) && !facts.surgePdbs?.includes(key));
  return soloCause || isForbidden ? { pod, action: "Evict", soloCause } : undefined;
}

/** Replacements go to the oldest surge first, so that two nodes never count on the same one. */
function isReplaced(pod: PodInfo, { uid, replicas }: DeploymentInfo, { owned, detached }: Census): boolean {
  if (pod.detachment?.deployment.uid !== uid && owned > 0) return true;
  const younger = detached.slice(detached.indexOf(pod) + 1).filter(isHealthy).length;
  return owned + younger >= Math.min(pod.detachment?.serving ?? replicas, replicas);
}

/** The PDB that only a surge can open. The room that other surges have made in it is theirs. */
function requirerOf(pod: PodInfo, deployment: DeploymentInfo, surges: number, facts: SurgeFacts): string | undefined {
  return facts
    .budgetsOver(pod)
    .find(({ spec, allowed }) => saysNever(spec) || (wantsEveryReplica(spec, deployment) && allowed <= surges))?.key;
}

function detachedAt(pod: PodInfo): number {
  return isDetached(pod) ? Date.parse(pod.detachment?.at ?? "") : Number.MAX_SAFE_INTEGER;
}

function oldestDetachedFirst(a: PodInfo, b: PodInfo): number {
  return detachedAt(a) - detachedAt(b) || (a.name < b.name ? -1 : 1);
}
