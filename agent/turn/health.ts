import type { Resident, Workload } from "../../shared/api/node-reboot.ts";
import { isReady, keyOf, type Node, type PodSpec } from "../../shared/kube/objects.ts";
import { matches, meets, tolerates } from "../../shared/kube/selectors.ts";
import type { WorkloadFacts } from "../facts/facts.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import type { Aborting, Soaking } from "./state.ts";

/** What "healthy" means after a turn, judged against the record made before it. */

export interface HealthFacts extends Omit<WorkloadFacts, "lookUpAges"> {
  node: Node;
  ownPods: readonly PodHealth[];
}

export interface Trouble {
  message: string;
  workload?: Workload;
  resident?: Resident;
}

export function nodeTrouble(node: Node, bootId: string | undefined): string | undefined {
  if (node.status?.nodeInfo?.bootID !== bootId) return "The Node does not report the new boot id yet.";
  return isReady(node) ? undefined : "The Node is not Ready.";
}

export function soakTroubles(turn: Soaking, facts: HealthFacts): Trouble[] {
  const { workloads, residents, incarnations } = turn.baseline;
  const stale = new Set(incarnations);
  const isUp = (pod: PodHealth): boolean => pod.ready && !stale.has(pod.incarnation);
  const node = nodeTrouble(facts.node, turn.newBootId);
  return [
    ...(node ? [{ message: node }] : []),
    ...residents.flatMap((resident) => residentTrouble(resident, facts, isUp) ?? []),
    ...workloads.flatMap((workload) => workloadTrouble(workload, facts, isUp) ?? []),
  ];
}

/** Only what the drain took counts. Nothing has rebooted, so Ready means Ready. */
export function abortTroubles(turn: Aborting, facts: HealthFacts): Trouble[] {
  return evictedWorkloads(turn, facts.ownPods).flatMap(
    (workload) => workloadTrouble(workload, facts, ({ ready }) => ready) ?? [],
  );
}

export function evictedWorkloads({ baseline, drain }: Aborting, ownPods: readonly PodHealth[]): Workload[] {
  const gone = new Set(
    drain?.targets.filter(({ uid }) => !ownPods.some((pod) => pod.uid === uid)).map(({ name }) => name),
  );
  return (baseline?.workloads ?? []).filter(({ namespace, pods }) =>
    pods.some((name) => gone.has(keyOf({ namespace, name }))),
  );
}

function residentTrouble(
  resident: Resident,
  { ownPods, daemonSets, node }: HealthFacts,
  isUp: (pod: PodHealth) => boolean,
): Trouble | undefined {
  const { daemonSet, namespace, name } = resident;
  const isIt = (pod: PodHealth): boolean =>
    daemonSet ? pod.owner?.uid === daemonSet.uid : pod.namespace === namespace && pod.name === name;
  if (ownPods.some((pod) => isIt(pod) && isUp(pod))) return undefined;
  const owner = daemonSet && daemonSets.get(daemonSet.uid);
  if (owner === null || (owner && !fits(owner.spec.template.spec, node, ownPods.some(isIt)))) return undefined;
  const subject = daemonSet ? `The pod of DaemonSet ${namespace}/${daemonSet.name}` : `Static pod ${namespace}/${name}`;
  return { message: `${subject} is not Ready on this boot.`, resident };
}

/** The DaemonSet controller tolerates the taints that Kubernetes itself sets. A `NoSchedule` one stops only a new pod. */
function fits({ nodeSelector, affinity, tolerations }: PodSpec, { metadata, spec }: Node, hasPod: boolean): boolean {
  const { name, labels = {} } = metadata;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const hasAffinity = terms?.some(
    ({ matchExpressions, matchFields = [] }) =>
      matches({ matchExpressions }, labels) && matchFields.every((field) => meets(field, { "metadata.name": name })),
  );
  const barring = (spec?.taints ?? []).filter(
    ({ key, effect }) =>
      !key.startsWith("node.kubernetes.io/") && (effect === "NoExecute" || (effect === "NoSchedule" && !hasPod)),
  );
  return (
    matches({ matchLabels: nodeSelector }, labels) &&
    hasAffinity !== false &&
    barring.every((taint) => tolerates(tolerations, taint))
  );
}

/** How many of a workload's pods this turn has to see back. */
export function requiredOf(workload: Workload, { node, podsOf, desired, otherTurns }: HealthFacts): number {
  const pods = podsOf.get(workload.uid) ?? [];
  const displaced = otherTurns.reduce((sum, other) => {
    const taken = other.workloads.find(({ uid }) => uid === workload.uid)?.pods.length ?? 0;
    return sum + Math.max(0, taken - pods.filter((pod) => pod.node === other.node && pod.ready).length);
  }, 0);
  // Rota's own cordon is gone by now, so this one is someone else's.
  const shutOut = node.spec?.unschedulable ? Math.min(workload.pods.length, pods.filter((pod) => !pod.node).length) : 0;
  return Math.min(workload.ready, desired.get(workload.uid) ?? workload.ready) - displaced - shutOut;
}

function workloadTrouble(
  workload: Workload,
  facts: HealthFacts,
  isUp: (pod: PodHealth) => boolean,
): Trouble | undefined {
  const pods = facts.podsOf.get(workload.uid) ?? [];
  const required = requiredOf(workload, facts);
  const up = pods.filter(isUp).length;
  const subject = `${workload.kind} ${keyOf(workload)}`;
  if (up < required) return { message: `${subject} has ${up} of ${required} pods Ready.`, workload };
  // The count alone would let another member's recovery stand in for this node's own.
  const isExcused = (pod: PodHealth): boolean =>
    pod.node ? facts.otherTurns.some(({ node }) => node === pod.node) : !!facts.node.spec?.unschedulable;
  const down = pods.find((pod) => workload.pods.includes(pod.name) && !isUp(pod) && !isExcused(pod));
  return down && { message: `Pod ${keyOf(down)} of ${subject} is not Ready again.`, workload };
}
