import type { KubeCondition, KubeObject, LabelSelector } from "./objects.ts";

export interface PodFailureRule {
  action: "FailJob" | "FailIndex" | "Ignore" | "Count";
  onExitCodes?: { operator: "In" | "NotIn"; values: number[] };
  onPodConditions?: { type: string; status?: string }[];
}

export interface BatchJob extends KubeObject {
  spec?: {
    selector?: LabelSelector;
    backoffLimit?: number;
    backoffLimitPerIndex?: number;
    podFailurePolicy?: { rules: PodFailureRule[] };
  };
  status?: {
    active?: number;
    terminating?: number;
    failed?: number;
    uncountedTerminatedPods?: { failed?: string[] };
    conditions?: KubeCondition[];
  };
}
