import type { Facts } from "../facts/facts.ts";
import { podHealthsOf } from "../facts/pod-health.ts";
import { type Decision, does } from "./decision.ts";
import type { HealthFacts, Trouble } from "./health.ts";
import type { Running } from "./state.ts";

/** Scales and DaemonSets are not watched, so while one might excuse a shortfall it is read this often. */
export const LOOK_UP_INTERVAL = 3_000;

export type Assessment =
  | { first: Decision; troubles: []; health?: undefined }
  | { first?: undefined; troubles: Trouble[]; health: HealthFacts };

/** Judges the recorded workloads, or says what has to be read `first`: their pods, and then what might excuse a shortfall. */
export function assess(turn: Running, facts: Facts, judge: (health: HealthFacts) => Trouble[]): Assessment {
  const { workloads, node, pods, fresh } = facts;
  if (!workloads) return { first: does(turn, { kind: "Read", reads: ["Workloads"] }), troubles: [] };
  const health = { ...workloads, node, ownPods: podHealthsOf(pods) };
  const unexcused = judge({ ...health, desired: new Map(), daemonSets: new Map(), otherTurns: [] });
  const unknown = unexcused.filter(({ workload, resident }) => {
    const uid = workload?.uid ?? resident?.daemonSet?.uid;
    const age = uid ? workloads.lookUpAges.get(uid) : 0;
    // What has just been read is used first, or a slow API server would never let the turn move.
    return age === undefined || (age >= LOOK_UP_INTERVAL - 100 && fresh.size === 0);
  });
  if (unknown.length === 0) return { troubles: unexcused.length === 0 ? [] : judge(health), health };
  const owners = {
    workloads: unknown.flatMap(({ workload }) => workload ?? []),
    residents: unknown.flatMap(({ resident }) => resident ?? []),
  };
  return { first: does(turn, { kind: "LookUpOwners", ...owners }), troubles: [] };
}
