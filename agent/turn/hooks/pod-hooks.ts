import * as names from "../../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import { keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { type Asked, askedOf } from "../../../shared/marks/pod.ts";
import { delayDeadline, isObeyed, parseHookKeys } from "../../../shared/rules/workload-rules.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import type { Facts } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { phaseEntryOf, type Running } from "../record/state.ts";
import { answerOf, type Question } from "./questions.ts";

const LISTS: Partial<Record<Running["phase"], string>> = {
  BeforeReboot: names.BEFORE_REBOOT_HOOKS,
  AfterUncordon: names.AFTER_UNCORDON_HOOKS,
};
/** Even a pod whose holds have used up `maxDelay` gets this long for its hook. */
const LAST_CHANCE = 60_000;

/** A malformed list holds the node and gets an Event from the coordinator. Here it asks nothing. */
export function hookKeysOf({ metadata }: Pod, list: string | undefined): string[] {
  try {
    return parseHookKeys((list && metadata.annotations?.[list]) || "");
  } catch {
    return [];
  }
}

/** Those whose annotations the policy obeys. */
export function obeyedPods(pods: readonly Pod[], { policySpec }: Running, { namespaces }: Facts): Pod[] {
  return pods.filter((pod) => isObeyed(podHealthOf(pod), namespaces.get(pod.metadata.namespace ?? ""), policySpec));
}

export function askablePods(turn: Running, facts: Facts): Pod[] {
  const hasHooks = (pod: Pod): boolean => Object.values(LISTS).some((list) => hookKeysOf(pod, list).length > 0);
  return obeyedPods(
    facts.pods.filter((pod) => !pod.metadata.deletionTimestamp && hasHooks(pod)),
    turn,
    facts,
  );
}

/** A pod with hooks is told every phase, so that it can tell a drain from an abort. */
export function askedFor(pod: Pod, turn: Running): Asked {
  return { phase: turn.phase, visit: phaseEntryOf(turn), keys: hookKeysOf(pod, LISTS[turn.phase]) };
}

/** When an app team's hook fails, and when it stops counting. One that is lifted gets only its last chance. */
export function podHookLimits(
  turn: Running,
  status: NodeRebootStatus,
  since: number,
  isLifted: boolean,
): Pick<Question, "timeout" | "failsAt" | "waivedAt"> {
  const { hookTimeout, maxDelay } = turn.policySpec.workloadRules;
  const delay = parseDuration(maxDelay);
  const deadline =
    (turn.phase === "BeforeReboot" ? delayDeadline(status, turn.policySpec) : undefined) ?? since + delay;
  const timesOutAt = since + parseDuration(hookTimeout);
  const lastChanceEnds = Math.min(since + Math.min(delay, LAST_CHANCE), timesOutAt);
  return {
    timeout: hookTimeout,
    failsAt: timesOutAt,
    waivedAt: isLifted ? lastChanceEnds : Math.max(deadline, lastChanceEnds),
  };
}

export function podQuestions(
  pods: readonly Pod[],
  turn: Running,
  status: NodeRebootStatus,
  since: number,
  isLifted: boolean,
): Question[] {
  const limits = podHookLimits(turn, status, since, isLifted);
  const isOverrun =
    turn.phase === "BeforeReboot" && (delayDeadline(status, turn.policySpec) ?? limits.waivedAt) <= since;
  return pods.flatMap((pod) => {
    const { metadata } = pod;
    const isAsked = askedOf(pod)?.visit === phaseEntryOf(turn);
    return askedFor(pod, turn).keys.map((key) => {
      const answer = isAsked ? answerOf(metadata.annotations?.[key]) : undefined;
      return {
        ...limits,
        name: `hook ${key} of pod ${keyOf(metadata)}`,
        howToAnswer: `kubectl annotate pod -n ${metadata.namespace} ${metadata.name} --overwrite ${key}=true`,
        answer,
        waivedAt: (isOverrun || isLifted) && answer ? 0 : limits.waivedAt,
        pod: metadata,
      };
    });
  });
}
