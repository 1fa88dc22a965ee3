import type { Hook } from "../../../shared/api/policy.ts";
import { isSameJson } from "../../../shared/json.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { hookAbortNotice, hookOverruledNotice, overrunNotice } from "../../../shared/rules/workload-notices.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import { becomes, type Decision, type Effect, phaseStart, readsFirst, waits } from "../decision.ts";
import { liftedIn, watchingOverrides } from "../lifted.ts";
import { type AfterUncordon, mayAbort, phaseEntryOf, type Running } from "../record/state.ts";
import { assess, LOOK_UP_INTERVAL } from "../soak/soak-view.ts";
import { workloadHealthOf } from "../soak/workload-health.ts";
import { aborts } from "../transitions.ts";
import { askablePods, podHookLimits, podQuestions } from "./pod-hooks.ts";
import { policyQuestions, progressOf, type Question } from "./questions.ts";

/** After the reboot, a failed exec hook is run again, so that a late recovery clears the stall. */
const RERUN_INTERVAL = 10_000;

/** Decides `next` once the phase's hooks of every kind have passed. A failure aborts before the reboot, and stalls after it. */
export function afterHooks(turn: Running, facts: Facts, now: number, next: () => Decision): Decision {
  const isLifted = liftedIn(turn, facts, now).includes("hooks");
  const returning = turn.phase === "AfterUncordon" ? returningPods(turn, facts, now, isLifted) : [];
  if (!Array.isArray(returning)) return returning;
  const since = phaseStart(turn, facts);
  const nodeBackAt =
    turn.phase === "AfterReboot" && turn.hooksSince ? timeOf(facts.clockSteps, turn.hooksSince) : since;
  const teams = [...podQuestions(askablePods(turn, facts), turn, facts.status, since, isLifted), ...returning];
  const node = facts.node.metadata.name;
  const { problem, overruled, run, wakeAt } = progressOf(
    [...policyQuestions(turn, facts.node, nodeBackAt), ...teams],
    now,
  );
  const events = overruled.map<Effect>((pod) => ({
    kind: "RecordEvent",
    notice: isLifted ? hookOverruledNotice(pod, node, turn.id) : overrunNotice(pod, node, turn.policySpec, turn.id),
  }));
  const withEvents = (decision: Decision): Decision => ({ ...decision, effects: [...events, ...decision.effects] });
  if (!problem) return withEvents(next());
  const { failed, cause, detail, pod } = problem;
  if (failed && mayAbort(turn)) {
    const effects: Effect[] = pod ? [{ kind: "RecordEvent", notice: hookAbortNotice(pod, node, detail, turn.id) }] : [];
    return { ...aborts(turn, { cause, message: detail }, now), effects };
  }
  const runAt = run ? execHookAt(run, facts, now) : NEVER;
  const lookUpAt = returning.length > 0 ? now + LOOK_UP_INTERVAL : NEVER;
  const decision = waits(turn, { waitingFor: "Hook", detail, stalled: failed }, Math.min(wakeAt, runAt, lookUpAt));
  if (run && runAt <= now) return withEvents({ ...decision, effects: [runHook(run, turn, facts)] });
  return withEvents(teams.length > 0 && !mayAbort(turn) ? watchingOverrides(decision, facts, now) : decision);
}

/** Records the result of an exec hook that has finished, once. */
export function withHookResult(turn: Running, { hookRun }: Facts): Decision | undefined {
  const record = hookRun?.phaseEntry === phaseEntryOf(turn) ? hookRun.result?.record : undefined;
  if (!record || turn.hooks.some((known) => isSameJson(known, record))) return undefined;
  const others = turn.hooks.filter(({ phase, name }) => phase !== record.phase || name !== record.name);
  return becomes({ ...turn, hooks: [...others, record] });
}

function execHookAt({ exec }: Hook, { hookRun }: Facts, now: number): number {
  if (!hookRun || hookRun.name !== exec) return now;
  return hookRun.result ? now + RERUN_INTERVAL - hookRun.result.age : NEVER;
}

function runHook({ exec: name = "", timeout }: Hook, turn: Running, { node, boot }: Facts): Effect {
  const env = {
    ROTA_NODE: node.metadata.name,
    ROTA_PHASE: turn.phase,
    ROTA_POLICY: turn.policy,
    ROTA_OS: boot.os ?? "",
    ROTA_VERSION: boot.version ?? "",
    ROTA_FROM_VERSION: turn.fromVersion ?? "",
    ROTA_TARGET_VERSION: turn.targetVersion ?? "",
  };
  const run = { name, timeout: parseDuration(timeout), env };
  return { kind: "RunHook", phase: turn.phase, phaseEntry: phaseEntryOf(turn), run };
}

/** A pod that the uncordon lets back cannot be asked until it is here, so the phase waits for it to be scheduled. */
function returningPods(turn: AfterUncordon, facts: Facts, now: number, isLifted: boolean): Question[] | Decision {
  if (!turn.baseline.workloads.some(({ afterUncordonHooks }) => afterUncordonHooks)) return [];
  const { finding, first } = assess(turn, facts, now, (view) => workloadHealthOf(view, turn.well === true));
  if (first) return first;
  const limits = podHookLimits(turn, facts.status, phaseStart(turn, facts), isLifted);
  const unplaced = new Set(finding.troubles.flatMap(({ subject, pod }) => (!pod?.node && subject?.workload) || []));
  const questions = [...unplaced]
    .filter(({ afterUncordonHooks }) => afterUncordonHooks)
    .map((workload) => ({
      ...limits,
      name: `hook of ${workload.kind} ${keyOf(workload)}`,
      howToAnswer: "let its pod be scheduled",
    }));
  // The watch of this node's pods may not show the one that has just come.
  return (questions.length === 0 && readsFirst(turn, facts, ["Pods"])) || questions;
}
