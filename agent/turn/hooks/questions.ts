import type { Abort, HookRecord } from "../../../shared/api/node-reboot.ts";
import type { Hook } from "../../../shared/api/policy.ts";
import { hooksOf } from "../../../shared/api/turn.ts";
import type { Node } from "../../../shared/kube/objects.ts";
import type { RuleSource } from "../../../shared/rules/workload-rules.ts";
import { listOf, plainText } from "../../../shared/text.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { mayAbort, type Running } from "../record/state.ts";

/** One thing that a phase waits to hear. */
export interface Question {
  /** Such as "hook example.com/ready of pod db/db-0". */
  name: string;
  /** What would answer it. */
  howToAnswer: string;
  answer?: { passed: true } | { passed: false; why: string };
  timeout: string;
  /** When silence becomes a failure. */
  failsAt: number;
  /** When the phase goes on whatever the answer, because a named field says so. */
  waivedAt: number;
  /** Set for an app team's hook. */
  pod?: RuleSource;
  /** Set for an exec hook. */
  exec?: Hook;
}

interface HookProgress {
  /** Unset if every hook has passed. */
  problem?: { failed: boolean; cause: Abort["cause"]; detail: string; pod?: RuleSource };
  /** The exec hook whose time has come. */
  run?: Hook;
  /** Pods that did not answer and no longer count. */
  overruled: RuleSource[];
  wakeAt: number;
}

/** Anything else means "not yet". */
export function answerOf(value: string | undefined): Question["answer"] {
  const text = value?.trim() ?? "";
  if (text === "true") return { passed: true };
  const failure = /^failed(?::|$)/i.exec(text);
  return failure ? { passed: false, why: plainText(text.slice(failure[0].length)) || "no reason given" } : undefined;
}

export function policyQuestions(turn: Running, { metadata }: Node, since: number): Question[] {
  return hooksOf(turn).map((hook) => {
    const deadline = since + parseDuration(hook.timeout);
    const continues = hook.timeoutPolicy === "Continue";
    if (hook.annotation) {
      const answer = answerOf(metadata.annotations?.[hook.annotation]);
      return {
        name: `hook ${hook.annotation}`,
        howToAnswer: `kubectl annotate node ${metadata.name} --overwrite ${hook.annotation}=true`,
        answer,
        timeout: hook.timeout,
        failsAt: continues ? NEVER : deadline,
        // Before the reboot, a hook that says no is never overruled by its timeout.
        waivedAt: continues && !(answer && mayAbort(turn)) ? deadline : NEVER,
      };
    }
    const record = turn.hooks.find(({ phase, name }) => phase === turn.phase && name === hook.exec);
    const isExcused = continues && record && (record.outcome === "TimedOut" || !mayAbort(turn));
    const excusedAt = record?.outcome === "TimedOut" ? since : deadline;
    return {
      name: `exec hook ${hook.exec}`,
      howToAnswer: "let it exit with 0",
      answer: record && execAnswer(record, hook),
      timeout: hook.timeout,
      failsAt: NEVER,
      waivedAt: isExcused ? excusedAt : NEVER,
      exec: hook,
    };
  });
}

function execAnswer({ outcome, output }: HookRecord, { timeout }: Hook): Question["answer"] {
  if (outcome === "Passed") return { passed: true };
  const why = [outcome === "TimedOut" && `killed after ${timeout}`, output].filter(Boolean).join(": ");
  return { passed: false, why: why || "it printed nothing" };
}

export function progressOf(questions: readonly Question[], now: number): HookProgress {
  const unpassed = questions.filter(({ answer }) => !answer?.passed);
  const open = unpassed.filter(({ waivedAt }) => now < waivedAt);
  const overruled = unpassed.flatMap(({ pod, waivedAt }) => (pod && now >= waivedAt ? [pod] : []));
  const wakeAt = Math.min(...open.flatMap(({ failsAt, waivedAt }) => [failsAt, waivedAt]).filter((time) => time > now));
  const progress = { run: open[0]?.exec, overruled, wakeAt };

  const failed = open.find(({ answer, failsAt }) => answer || now >= failsAt);
  if (failed) {
    const { name, answer, timeout, howToAnswer, pod } = failed;
    const what =
      answer?.passed === false ? `failed: ${answer.why.replace(/\.$/, "")}` : `did not answer within ${timeout}`;
    const detail = `The ${name} ${what}. To pass it: ${howToAnswer}`;
    return { ...progress, problem: { failed: true, cause: pod ? "Workload" : "Failure", detail, pod } };
  }
  if (!open[0]) return progress;
  const detail = `Waiting for ${listOf(open.map(({ name }) => name))}. To pass ${open.length > 1 ? "the first" : "it"}: ${open[0].howToAnswer}`;
  return { ...progress, problem: { failed: false, cause: "Failure", detail } };
}
