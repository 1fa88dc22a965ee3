import type { Labels, Taint, Toleration } from "../../kube/objects.ts";
import { matches, matchesNodeTerms, tolerates } from "../../kube/selectors.ts";
import type { NodeInfo } from "../cluster/node.ts";
import type { PodInfo } from "../cluster/pod.ts";
import { CORDON_TAINT } from "../cluster/pod-traits.ts";
import type { Amounts } from "../cluster/quantity.ts";
import type { NodeRule, Spread } from "../cluster/shape.ts";

/** A node as the scheduler sees it. */
export interface SchedulerNode {
  name: string;
  labels: Labels;
  /** Those that keep pods out. A cordon is among them even before its taint has been written. */
  taints: readonly Taint[];
  softTaints: readonly Taint[];
  allocatable: Amounts;
  pods: PodInfo[];
  used: Record<string, number>;
  /** No pod here has a lower one. */
  lowestPriority: number;
}

export const HOSTNAME = "kubernetes.io/hostname";
/** A cordon, and the taints that the node's conditions bring and take away. */
const PASSING_TAINT = /^(node\.kubernetes\.io\/|node\.cloudprovider\.kubernetes\.io\/shutdown$)/;
const TURN_TAINT = /\/(unschedulable|not-ready|unreachable|network-unavailable|shutdown)$/;

export function emptyHost(name: string): SchedulerNode {
  return {
    name,
    labels: {},
    taints: [],
    softTaints: [],
    allocatable: {},
    pods: [],
    used: {},
    lowestPriority: Number.POSITIVE_INFINITY,
  };
}

export function traitsOf(node: NodeInfo): Pick<SchedulerNode, "labels" | "taints" | "softTaints" | "allocatable"> {
  const taints = node.taints.map(({ key, value, effect }) => ({ key, value, effect }));
  const hard = taints.filter(({ effect }) => effect !== "PreferNoSchedule");
  return {
    labels: node.labels,
    taints: node.cordoned ? withCordon(hard) : hard,
    softTaints: taints.filter((taint) => !hard.includes(taint)),
    allocatable: node.allocatable,
  };
}

export function withCordon(taints: readonly Taint[]): readonly Taint[] {
  return [...taints.filter(({ key }) => key !== CORDON_TAINT.key), CORDON_TAINT];
}

export function withoutTurn(taints: readonly Taint[]): readonly Taint[] {
  return taints.filter((taint) => !(isPassing(taint) && TURN_TAINT.test(taint.key)));
}

export function isPassing({ key }: Taint): boolean {
  return PASSING_TAINT.test(key);
}

export function seat(host: SchedulerNode, pod: PodInfo): void {
  host.pods.push(pod);
  host.lowestPriority = Math.min(host.lowestPriority, pod.shape.priority);
  charge(host.used, pod, 1);
}

export function unseat(host: SchedulerNode, pod: PodInfo): void {
  const at = host.pods.findLastIndex(({ uid }) => uid === pod.uid);
  if (at < 0) return;
  host.pods.splice(at, 1);
  charge(host.used, pod, -1);
}

export function copyOf(host: SchedulerNode): SchedulerNode {
  return { ...host, pods: host.pods.slice(), used: { ...host.used } };
}

export function meetsNodeRule(rule: NodeRule | undefined, node: Pick<SchedulerNode, "name" | "labels">): boolean {
  return !rule || (matches({ matchLabels: rule.labels }, node.labels) && matchesNodeTerms(rule.terms, node));
}

export function toleratesHost(tolerations: readonly Toleration[] | undefined, { taints }: SchedulerNode): boolean {
  for (const taint of taints) if (!tolerates(tolerations, taint)) return false;
  return true;
}

/** Whether the spread counts the node, and the pods on it. */
export function isEligible({ allKeys, nodeRule, tolerations }: Spread, host: SchedulerNode): boolean {
  return (
    allKeys.every((key) => host.labels[key] !== undefined) &&
    meetsNodeRule(nodeRule, host) &&
    (!tolerations || toleratesHost(tolerations, host))
  );
}

/** The first resource of which the node has too little, beside what is `used`. */
export function shortageOn({ allocatable }: SchedulerNode, used: Amounts, requests: Amounts): string | undefined {
  for (const name in requests) if ((requests[name] ?? 0) + (used[name] ?? 0) > (allocatable[name] ?? 0)) return name;
  return undefined;
}

/** Spreads names evenly, and the same way in every process (FNV-1a). */
export function scatter(name: string): number {
  let sum = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) sum = Math.imul(sum ^ name.charCodeAt(at), 0x01000193);
  return Math.imul(sum ^ (sum >>> 15), 0x2c1b3c6d) >>> 2;
}

function charge(used: Record<string, number>, { shape: { held } }: PodInfo, sign: 1 | -1): void {
  for (const name in held) used[name] = (used[name] ?? 0) + sign * (held[name] ?? 0);
}
