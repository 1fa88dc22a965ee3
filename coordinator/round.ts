import type { Recorder } from "../shared/kube/events.ts";
import type { Runtime } from "../shared/runtime.ts";
import type { FailureLog } from "./failure-log.ts";
import type { Snapshot } from "./planner/fleet/snapshot.ts";
import type { Plan } from "./planner/grant/pass.ts";
import type { ClusterView } from "./view/cluster-view.ts";

/** One pass of the planner, and what it was made from. */
export interface Round {
  snapshot: Snapshot;
  plan: Plan;
  now: number;
}

/** What everything that works for one term of leadership shares. */
export interface Term extends Runtime {
  view: ClusterView;
  recorder: Recorder;
  failures: FailureLog;
  /** Aborts when the term ends. */
  signal: AbortSignal;
  /** Asks for a new pass, after learning something that no cache holds. */
  replan(): void;
}

/** Work that follows the plan in the background, so that it never delays a grant. */
export interface Task {
  name: string;
  /** The least time between two runs. */
  pause: number;
  /** Resolves to when it must run again even if nothing changes. */
  run(round: Round): Promise<number | undefined>;
}
