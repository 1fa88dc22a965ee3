import type { Surge } from "../../shared/api/drain-record.ts";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import { surgeOf } from "../../shared/api/policy.ts";
import { liftedAt } from "../../shared/api/state.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { groupBy } from "../../shared/maps.ts";
import { budgetsOver } from "../../shared/rules/apps.ts";
import { type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";
import { type Move, movesOf } from "../../shared/rules/surge.ts";
import { holdsNode, liftsSurgeHold, standingFailureOf } from "../../shared/rules/surge-failures.ts";
import { hasDelayRunOut, isObeyed } from "../../shared/rules/workload-rules.ts";
import { type DeploymentFacts, deploymentKeyOf, judgingDeploymentOf } from "../facts/apps.ts";
import type { Facts } from "../facts/facts.ts";
import { type App, recoveredSince } from "./replacements.ts";
import type { Draining } from "./state.ts";

/** What the shared rules make of each Deployment that has a pod to lose here (G9). */

export interface AppPlan extends App {
  moves: Move[];
  /** A PDB requires its surge, or that has aborted an earlier turn. It may abort this one, so nothing else goes before. */
  comesFirst: boolean;
}

/** By Deployment, the targets that may need a surge and have not been sent on their way. */
export function judgedPods(turn: Draining, remaining: readonly Pod[], facts: Facts): Map<string, PodInfo[]> {
  if (surgeOf(turn.policySpec).mode === "Never") return new Map();
  const pods = remaining.map(podInfoOf).filter((pod) => judgingDeploymentOf(pod) && !isEvicted(pod, facts));
  return groupBy(pods, (pod) => deploymentKeyOf(pod) ?? "");
}

/** The watch may not show it yet. */
function isEvicted({ uid }: PodInfo, { evictions }: Facts): boolean {
  return evictions.has(uid) && !evictions.get(uid)?.refusal;
}

export function surgeOn({ uid }: { uid: string }, { drain }: Pick<Draining, "drain">): Surge | undefined {
  return drain?.surges?.find((surge) => surge.uid === uid);
}

/** Whether a replacement that does not get Ready still keeps this pod in place, as a hold would. */
export function mayHold(pod: PodInfo, { policySpec }: Draining, facts: Facts, now: number): boolean {
  const lifted = (facts.stops && liftedAt(facts.stops.state, now).get(facts.node.metadata.name)) ?? [];
  const isOver = liftsSurgeHold(lifted) || hasDelayRunOut(facts.status, policySpec, now);
  return !isOver && isObeyed(pod, facts.namespaces.get(pod.namespace), policySpec);
}

/** A Deployment that is gone has no plan, so its pods are evicted. */
export function plansOf(
  keys: Iterable<string>,
  turn: Draining,
  known: DeploymentFacts,
  facts: Facts,
  now: number,
): AppPlan[] {
  const node = facts.node.metadata.name;
  const own = facts.pods.map(podInfoOf).filter((pod) => !isEvicted(pod, facts));
  const elsewhere = known.pods.filter((pod) => pod.node !== node);
  const podsOf = groupBy([...own, ...elsewhere], deploymentKeyOf);
  const orphans = elsewhere.filter((pod) => !pod.owner && !pod.detachment);
  return [...keys].flatMap((key) => {
    const deployment = known.owners.get(key);
    if (!deployment) return [];
    const earlier = standingFailureOf(facts.status, deployment);
    const goesAlone = (pod: PodInfo): boolean =>
      surgeOn(pod, turn)?.failure !== undefined ||
      (earlier !== undefined && holdsNode(earlier) && !mayHold(pod, turn, facts, now));
    const owned = { deployment, pods: podsOf.get(key) ?? [] };
    const pods = [...owned.pods, ...orphans.filter((pod) => awaitsAdoption(pod, owned))];
    const asJudged = (pod: PodInfo): PodInfo => {
      const surge = surgeOn(pod, turn);
      const judged = goesAlone(pod) ? optedOut(pod) : pod;
      return surge ? withMoreServing(judged, recoveredSince(surge, owned, now)) : judged;
    };
    const moves = movesOf({
      deployment,
      pods: pods.map((pod) => (pod.node === node ? asJudged(pod) : pod)),
      node,
      turns: known.turns,
      surgePdbs: facts.slot === "Lost" ? undefined : facts.slot?.grant?.surgePdbs,
      policy: turn.policySpec,
      hasOtherNodes: known.hasOtherNodes,
      isShareable: (claim) => known.shareableClaims.has(claim),
      budgetsOver: (pod) => budgetsOver(pod, known.budgets),
      now,
    }).filter(({ pod }) => turn.drain?.targets.some(({ uid }) => uid === pod.uid));
    const comesFirst = moves.some((move) => move.action !== "Evict" && (move.requiredBy ?? earlier) !== undefined);
    return { deployment, pods, moves, comesFirst };
  });
}

function optedOut(pod: PodInfo): PodInfo {
  return { ...pod, replica: pod.replica && { ...pod.replica, soloCause: "OptedOut" } };
}

function withMoreServing(pod: PodInfo, more: number): PodInfo {
  const { detachment } = pod;
  if (detachment?.serving === undefined) return pod;
  return { ...pod, detachment: { ...detachment, serving: detachment.serving + more } };
}

/** Its surge has just been undone. Left out of the count, it would pass for a replacement once it is adopted. */
function awaitsAdoption({ namespace, labels }: PodInfo, { deployment, pods }: App): boolean {
  const hash = labels[TEMPLATE_HASH];
  if (!hash || namespace !== deployment.namespace || !matches(deployment.selector, labels)) return false;
  return pods.some((pod) => (pod.labels[TEMPLATE_HASH] ?? pod.detachment?.hash) === hash);
}
