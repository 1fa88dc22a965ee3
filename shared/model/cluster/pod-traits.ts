import * as names from "../../api/names.ts";
import { readsAsNo } from "../../api/switches.ts";
import type { Pod, PodSpec } from "../../kube/objects.ts";
import { tolerates } from "../../kube/selectors.ts";
import { DURATION_PATTERN, parseDuration } from "../../time/duration.ts";

/** What in a pod rules out a twin, and what is particular to one that runs to completion. */

export type PodSoloCause = "OptedOut" | "ExclusiveVolume" | "PinnedToHost" | "ToleratesCordon";

export interface JobTraits {
  startedAt: number;
  /** An autoscaler's annotation that asks not to be interrupted. Without `until` it lasts as long as the pod. */
  plea?: { annotation: string; until?: number };
  /** How often its index of an Indexed Job has failed. */
  indexFailures?: number;
}

export const CORDON_TAINT = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
const INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count";
const HOST_KEYS = ["kubernetes.io/hostname", "metadata.name"];
/** Block devices that a pod names directly, without a claim, and that a twin on another node could not mount. */
const EXCLUSIVE_DISK_KINDS = [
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

export function podSoloCauseOf({ metadata, spec }: Pod): PodSoloCause | undefined {
  if (readsAsNo(metadata.annotations?.[names.SURGE])) return "OptedOut";
  if (spec.volumes?.some((volume) => EXCLUSIVE_DISK_KINDS.some((kind) => kind in volume))) return "ExclusiveVolume";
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
  const indexFailures = Number(metadata.annotations?.[INDEX_FAILURES]) || undefined;
  return { startedAt, plea: pleaOf(metadata.annotations ?? {}, Date.parse(status?.startTime ?? "")), indexFailures };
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
