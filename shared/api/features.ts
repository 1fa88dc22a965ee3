import type { NodeRebootStatus } from "./node-reboot.ts";
import { type PolicySpec, waitForJobsOf } from "./policy.ts";

/**
 * What this build's agent reports in `status.host.features`. An older one that lacks a feature would skip that part of
 * its turn in silence.
 */
export const FEATURES = ["Members", "Surge", "WaitForJobs", "MaxSoak", "Maintenance"] as const;
export type Feature = (typeof FEATURES)[number];

interface Demand {
  feature: Feature;
  field: string;
  /** A value that only turns the feature off asks for what every agent does. */
  isMadeBy(policy: PolicySpec): boolean;
}

const DEMANDS: readonly Demand[] = [
  { feature: "Surge", field: "drain.surge", isMadeBy: ({ drain }) => !!drain.surge && drain.surge.mode !== "Never" },
  {
    feature: "WaitForJobs",
    field: "drain.waitForJobs",
    isMadeBy: (policy) => waitForJobsOf(policy) > 0,
  },
  {
    feature: "MaxSoak",
    field: "workloadRules.maxSoak",
    isMadeBy: ({ workloadRules }) => workloadRules.maxSoak !== undefined,
  },
];

/** A node with no agent yet gets no turn, and forecasts expect it to get a current one. */
export function hasFeature({ host }: NodeRebootStatus, feature: Feature): boolean {
  return !host || (host.features?.includes(feature) ?? false);
}

/** The fields that the policy sets and that only an agent with the feature obeys. */
export function demandsOf(policy: PolicySpec): Pick<Demand, "feature" | "field">[] {
  return DEMANDS.filter(({ isMadeBy }) => isMadeBy(policy));
}
