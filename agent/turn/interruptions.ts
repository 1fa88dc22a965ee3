import { attributionOf } from "../../shared/api/attribution.ts";
import { HOLD } from "../../shared/api/names.ts";
import type { Abort } from "../../shared/api/node-reboot.ts";
import { type Blocker, sentenceOf } from "../../shared/api/reasons.ts";
import type { Overridable, State } from "../../shared/api/state.ts";
import { isStaged, isUpdateNeed, startedAt } from "../../shared/api/turn.ts";
import { hasOthersCordon } from "../../shared/marks/node.ts";
import { cordonBlocker } from "../../shared/rules/cordon.ts";
import { withoutHoldsOf } from "../../shared/rules/jobs.ts";
import { compileSchedule, scheduleBlockers } from "../../shared/rules/schedule.ts";
import { haltBlockers, holdBlocker, pauseBlockers } from "../../shared/rules/stops.ts";
import { versionBlockers } from "../../shared/rules/versions.ts";
import {
  hasDelayRunOut,
  type WorkloadRules,
  windowBlockers,
  workloadBlockers,
  workloadRulesOf,
} from "../../shared/rules/workload-rules.ts";
import type { Facts } from "../facts/facts.ts";
import { fluoPauseBlockers } from "../facts/fluo.ts";
import { podHealthOf } from "../facts/pod-health.ts";
import { isFresh } from "./decision.ts";
import { floorAborts } from "./drain/floor.ts";
import { protectedJobs, toleratedJobs } from "./drain/jobs.ts";
import { liftedIn } from "./lifted.ts";
import { drainOf, type Running } from "./record/state.ts";

export const SLOT_GONE: Abort = { cause: "Failure", message: "Someone released or deleted its slot." };

interface Case {
  turn: Running;
  facts: Facts;
  state: State;
  /** What an override or the deadline lifts for this node. */
  lifted: readonly Overridable[];
  now: number;
}

/** All that ends a turn from outside, in every phase before the reboot (G2, G3). The first that applies is told. */
const INTERRUPTIONS: Record<string, (present: Case) => readonly (Blocker | string | Abort)[]> = {
  maintenance: ({ turn, facts: { status } }) => {
    if (!turn.maintenance === !status.need?.maintenance) return [];
    return [turn.maintenance ? "The maintenance was called off." : "Maintenance was asked for, and goes first."];
  },
  needWithdrawn: ({ facts }) => (facts.status.need ? [] : ["The node no longer needs a reboot."]),
  // The canary, `after` and the halts were checked for what the slot was granted for.
  otherVersion: ({ turn, facts }) => {
    const version = facts.status.need?.targetVersion;
    const isOther = version && version !== turn.targetVersion;
    return isOther ? [`${version} was staged after the slot was granted, so the node asks again.`] : [];
  },
  unknownVersion: ({ turn, facts: { slot, status } }) => {
    const grant = slot === "Lost" ? undefined : slot?.grant;
    const isNewlyStaged = grant?.staged === false && isStaged(status.need);
    const isNewUpdate = grant?.forUpdate === false && !turn.maintenance && isUpdateNeed(status.need);
    return isNewlyStaged || isNewUpdate
      ? ["An update was staged after the slot was granted, so the node asks again."]
      : [];
  },
  versionRules: ({ turn: { policy, policySpec, os, targetVersion }, facts: { status } }) =>
    status.assignment?.refusal
      ? [status.assignment.refusal]
      : versionBlockers(policySpec.versions, policy, os, status.need && { ...status.need, targetVersion }),
  pause: ({ turn, state }) => pauseBlockers(state, turn.policy),
  halt: ({ turn: { policy, os, targetVersion }, facts: { status }, state }) =>
    haltBlockers(state, policy, os, status.need && { ...status.need, targetVersion }),
  window: closedWindows,
  nodeHold: ({ facts: { node, fluoCompat }, lifted }) => {
    const hold = lifted.includes("nodeHold") ? undefined : node.metadata.annotations?.[HOLD];
    const own =
      hold === undefined
        ? []
        : [holdBlocker(node.metadata.name, hold, attributionOf(node.metadata.annotations, HOLD)?.by)];
    return [...own, ...(fluoCompat ? fluoPauseBlockers(node) : [])];
  },
  cordon: ({ turn, facts: { node } }) => {
    const waits = turn.policySpec.cordonedNodes === "Wait" && !turn.maintenance;
    return waits && hasOthersCordon(node) ? [cordonBlocker(node.metadata.name)] : [];
  },
  appTeams: appTeamBlockers,
  // The planner lets a node with a young Job go, so this abort has to start the clock of `maxDelay`.
  jobs: (present) =>
    (holdsCount(present) ? protectedJobs(present.turn, present.facts, present.now) : []).map((blocker) => ({
      cause: "Workload",
      message: sentenceOf(blocker),
    })),
  floors: ({ turn, facts, now }) => (isFresh("Workloads", facts) ? floorAborts(turn, facts, now) : []),
  // An inhibitor that comes and goes during a drain costs nothing, so the host is asked only at a checkpoint.
  host: ({ facts }) => (facts.fresh.has("Host") && facts.host?.obstacles) || [],
};

/** The caller does no harm until `stops` has been read, so nothing but the slot is judged before that. */
export function interruptionOf(turn: Running, facts: Facts, now: number): Abort | undefined {
  if (facts.slot === "Lost") return SLOT_GONE;
  if (!facts.stops) return undefined;
  const { state } = facts.stops;
  const lifted = liftedIn(turn, facts, now);
  for (const reasonsFor of Object.values(INTERRUPTIONS)) {
    const [reason] = reasonsFor({ turn, facts, state, lifted, now });
    if (typeof reason === "string") return { cause: "Interrupted", message: reason };
    if (reason) return "code" in reason ? { cause: "Interrupted", message: sentenceOf(reason) } : reason;
  }
  return undefined;
}

/** A pod that the drain has already sent on its way has had its say. */
export function rulesOnNode(turn: Running, { pods, namespaces }: Facts): WorkloadRules {
  const targets = new Set(drainOf(turn)?.targets.map(({ uid }) => uid));
  const staying = pods.filter(({ metadata }) => !(metadata.deletionTimestamp && targets.has(metadata.uid)));
  return workloadRulesOf(staying.map(podHealthOf), namespaces, turn.policySpec);
}

function closedWindows({ turn, lifted, now }: Case): Blocker[] {
  const schedule = compileSchedule(turn.policySpec);
  const closedAt = (time: number): Blocker[] => scheduleBlockers(schedule, turn.policy, lifted, time);
  // An offer made in time may have been accepted too late.
  const mayFinish = turn.policySpec.windowOverrunPolicy === "Finish" && closedAt(startedAt(turn)).length === 0;
  return mayFinish ? [] : closedAt(now);
}

function holdsCount({ turn, facts, lifted, now }: Case): boolean {
  return !lifted.includes("holds") && !hasDelayRunOut(facts.status, turn.policySpec, now);
}

/** The window of a pod that has been evicted still bounds the reboot. */
function appTeamBlockers({ turn, facts, lifted, now }: Case): Blocker[] {
  const { policySpec } = turn;
  if (!facts.knowsPods || hasDelayRunOut(facts.status, policySpec, now)) return [];
  const { windows } = compileSchedule(policySpec);
  const obeysWindows = policySpec.windowOverrunPolicy === "Abort" && !lifted.includes("windows");
  const rules = withoutHoldsOf(rulesOnNode(turn, facts), toleratedJobs(turn, facts, now));
  return [
    ...workloadBlockers(rules, windows, obeysWindows ? lifted : [...lifted, "windows"], now),
    ...(obeysWindows ? windowBlockers(drainOf(turn)?.windows ?? [], windows, now) : []),
  ];
}
