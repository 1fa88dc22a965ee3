import * as names from "../api/names.ts";
import type { OwnerReference, Pod, PodSpec } from "../kube/objects.ts";
import { tolerates } from "../kube/selectors.ts";
import { DURATION_PATTERN, parseDuration } from "../time/duration.ts";

/** The parts of a PodInfo that only a Deployment's pod has, or only one that runs to completion. */

export interface ReplicaTraits {
  deployment: string;
  readySince?: number;
  /** What, in the pod itself, rules out a twin. */
  soloCause?: "OptedOut" | "ExclusiveVolume" | "PinnedToHost" | "ToleratesCordon";
  /** The claims that a twin would mount too. */
  claims?: string[];
}

export interface JobTraits {
  startedAt: number;
  /** An autoscaler's annotation that asks not to be interrupted. Without `until` it lasts as long as the pod. */
  plea?: { annotation: string; until?: number };
}

export const CORDON_TAINT = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
const HOST_KEYS = ["kubernetes.io/hostname", "metadata.name"];
/** Block devices that a pod names directly, without a claim. */
const DISK_KINDS = [
  "awsElasticBlockStore",
  "azureDisk",
  "cinder",
  "fc",
  "gcePersistentDisk",
  "iscsi",
  "rbd",
  "vsphereVolume",
];
const DURATION = new RegExp(DURATION_PATTERN);

/** A Deployment names each ReplicaSet after itself and the template's hash, which saves watching ReplicaSets. */
export function deploymentNameOf(owner: OwnerReference | undefined, hash: string | undefined): string | undefined {
  const isTheirs = owner?.kind === "ReplicaSet" && owner.apiVersion === "apps/v1" && owner.name.endsWith(`-${hash}`);
  return hash && isTheirs ? owner.name.slice(0, -hash.length - 1) : undefined;
}

export function replicaTraitsOf(pod: Pod, deployment: string, readySince: number | undefined): ReplicaTraits {
  const claims = pod.spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
  return { deployment, readySince, soloCause: soloCauseOf(pod), claims: claims?.length ? claims : undefined };
}

function soloCauseOf({ metadata, spec }: Pod): ReplicaTraits["soloCause"] {
  if (metadata.annotations?.[names.SURGE]?.trim().toLowerCase() === "false") return "OptedOut";
  if (spec.volumes?.some((volume) => DISK_KINDS.some((kind) => kind in volume))) return "ExclusiveVolume";
  if (isPinned(spec)) return "PinnedToHost";
  return tolerates(spec.tolerations, CORDON_TAINT) ? "ToleratesCordon" : undefined;
}

function isPinned({ nodeSelector = {}, affinity }: PodSpec): boolean {
  if (HOST_KEYS.some((key) => key in nodeSelector)) return true;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const hosts = terms.map(
    ({ matchExpressions = [], matchFields = [] }) =>
      [...matchExpressions, ...matchFields].find(({ key, operator }) => operator === "In" && HOST_KEYS.includes(key))
        ?.values,
  );
  return hosts.every(Boolean) && new Set(hosts.flat()).size === 1;
}

export function jobTraitsOf({ metadata, spec, status }: Pod): JobTraits | undefined {
  if ((spec.restartPolicy ?? "Always") === "Always") return undefined;
  const startedAt = Date.parse(status?.startTime ?? metadata.creationTimestamp);
  return { startedAt, plea: pleaOf(metadata.annotations ?? {}, Date.parse(status?.startTime ?? "")) };
}

/** Each annotation is read as its own autoscaler reads it. */
function pleaOf(annotations: Record<string, string>, startTime: number): JobTraits["plea"] {
  if (["false", "on-completion"].includes(annotations[names.SAFE_TO_EVICT] ?? ""))
    return { annotation: names.SAFE_TO_EVICT };
  const annotation = names.KARPENTER_KEEP;
  const value = annotations[annotation] ?? "";
  if (value === "true") return { annotation };
  const span = goDurationOf(value);
  return span > 0 ? { annotation, until: startTime + span || undefined } : undefined;
}

/** 0 for anything that Go would not read. */
function goDurationOf(text: string): number {
  try {
    return text.length <= 64 && DURATION.test(text) && !text.includes("d") ? parseDuration(text) : 0;
  } catch {
    return 0;
  }
}
