import type { BatchJob, PodFailureRule } from "../../kube/jobs.ts";
import type { JobTraits } from "./pod-traits.ts";

/** What a Job that is still running makes of an eviction. */
export interface JobInfo {
  uid: string;
  /** How many more of its pods may be evicted. */
  retries: number;
  /** How often one index of an Indexed Job may fail. */
  retriesPerIndex?: number;
}

const DEFAULT_BACKOFF_LIMIT = 6;
const ENDINGS = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
/** Of a container that SIGKILL or SIGTERM has ended. */
const EVICTED_EXIT_CODES = [137, 143];

/** Undefined for a Job that has nothing to lose: it has ended, or it does not count evictions. */
export function jobInfoOf({ metadata, spec = {}, status = {} }: BatchJob): JobInfo | undefined {
  const hasEnded = status.conditions?.some(({ type, status }) => status === "True" && ENDINGS.includes(type));
  const actions = EVICTED_EXIT_CODES.map(
    (code) => spec.podFailurePolicy?.rules.find((rule) => matchesEviction(rule, code))?.action,
  );
  if (hasEnded || metadata.deletionTimestamp || actions.every((action) => action === "Ignore")) return undefined;
  const failed = (status.failed ?? 0) + (status.uncountedTerminatedPods?.failed?.length ?? 0);
  const isFatal = actions.some((action) => action === "FailJob" || action === "FailIndex");
  return {
    uid: metadata.uid,
    retries: isFatal ? 0 : (spec.backoffLimit ?? DEFAULT_BACKOFF_LIMIT) - failed,
    retriesPerIndex: spec.backoffLimitPerIndex,
  };
}

function matchesEviction({ onExitCodes, onPodConditions = [] }: PodFailureRule, exitCode: number): boolean {
  if (onExitCodes) return onExitCodes.values.includes(exitCode) === (onExitCodes.operator === "In");
  return onPodConditions.some(({ type, status = "True" }) => type === "DisruptionTarget" && status === "True");
}

/** Whether the Job fails for good if a node's pods of it are evicted. */
export function failsIfEvicted({ retries, retriesPerIndex }: JobInfo, pods: readonly JobTraits[]): boolean {
  const isLastTry = ({ indexFailures = 0 }: JobTraits): boolean =>
    retriesPerIndex !== undefined && indexFailures >= retriesPerIndex;
  return pods.length > retries || pods.some(isLastTry);
}
