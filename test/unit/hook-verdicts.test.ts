import { describe, expect, test } from "vitest";
import { askedFor, podQuestions } from "../../agent/turn/hooks/pod-hooks.ts";
import { answerOf, policyQuestions, progressOf } from "../../agent/turn/hooks/questions.ts";
import { AFTER_UNCORDON_HOOKS, BEFORE_REBOOT_HOOKS, PHASE } from "../../shared/api/names.ts";
import type { NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import { phaseSince } from "../../shared/api/turn.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW, node, patched, pod, turnIn } from "./drain-fixtures.ts";

const KEY = "example.com/ready";

test.for<[string | undefined, unknown]>([
  ["true", { passed: true }],
  ["failed: disk full", { passed: false, why: "disk full" }],
  ["failed", { passed: false, why: "no reason given" }],
  ["false", undefined],
  ["failedover", undefined],
  [undefined, undefined],
])("the answer %j means %j", ([value, answer]) => {
  expect(answerOf(value)).toEqual(answer);
});

describe("a policy's hook with timeoutPolicy Continue", () => {
  const hooks = [{ annotation: KEY, timeout: "1m", timeoutPolicy: "Continue" }];
  const problem = (phase: Turn["phase"], answer: string, now: number) => {
    const turn = turnIn(phase, { hooks: { beforeReboot: hooks, afterReboot: hooks } });
    return progressOf(policyQuestions(turn, node({ annotations: { [KEY]: answer } }), NOW), now).problem;
  };

  test("is waited for until its timeout", () => {
    expect(problem("BeforeReboot", "", NOW + MINUTE - 1)).toMatchObject({ failed: false });
    expect(problem("BeforeReboot", "", NOW + MINUTE)).toBeUndefined();
  });

  test("is not overruled if it says no before the reboot (G3)", () => {
    expect(problem("BeforeReboot", "failed: no", NOW + MINUTE)).toMatchObject({ failed: true });
    expect(problem("AfterReboot", "failed: no", NOW + MINUTE)).toBeUndefined();
  });
});

describe("a pod's hook", () => {
  const lists = { [BEFORE_REBOOT_HOOKS]: KEY, [AFTER_UNCORDON_HOOKS]: KEY };
  const before = turnIn("BeforeReboot");
  const asked = (subject: Pod, turn: Turn) => patched(subject, askPatch(subject, askedFor(subject, turn)));
  const answered = (subject: Pod, answer: string) => patched(subject, { metadata: { annotations: { [KEY]: answer } } });
  const silent = asked(pod("db", { annotations: lists }), before);
  const verdict = (subject: Pod, turn: Turn, now: number, status: NodeRebootStatus = {}) =>
    progressOf(podQuestions([subject], turn, status, phaseSince(turn)), now);
  const overrun = { need: { since: iso(NOW - 9 * DAY), sources: [] }, delayedSince: iso(NOW - 8 * DAY) };

  test("passes on an answer to this question, and on no earlier one", () => {
    const yes = answered(silent, "true");
    const next = turnIn("BeforeReboot", {}, NOW + DAY);
    expect(verdict(yes, before, NOW).problem).toBeUndefined();
    expect(verdict(yes, next, NOW + DAY).problem).toMatchObject({ failed: false });
    expect(asked(yes, next).metadata.annotations).not.toHaveProperty([KEY]);
  });

  test("is asked once, told each phase, and left as it was (G5)", () => {
    expect(askPatch(silent, askedFor(silent, before))).toBeUndefined();
    const draining = asked(answered(silent, "true"), turnIn("Draining"));
    expect(draining.metadata.annotations?.[PHASE]).toBe("Draining");
    expect(patched(draining, askPatch(draining)).metadata.annotations).toEqual(lists);
  });

  test("fails at hookTimeout, as its team's doing", () => {
    expect(verdict(silent, before, NOW)).toMatchObject({ problem: { failed: false }, wakeAt: NOW + 30 * MINUTE });
    expect(verdict(silent, before, NOW + 30 * MINUTE).problem).toMatchObject({ failed: true, cause: "Workload" });
  });

  test("gets a last minute once maxDelay has passed, and can no longer refuse", () => {
    const waived = { overruled: [{ name: "db" }] };
    expect(verdict(silent, before, NOW + 59 * SECOND, overrun).problem).toMatchObject({ failed: false });
    for (const [subject, now] of [
      [silent, NOW + MINUTE],
      [answered(silent, "failed: never"), NOW],
    ] as const) {
      expect(verdict(subject, before, now, overrun)).toMatchObject(waived);
      expect(verdict(subject, before, now, overrun).problem).toBeUndefined();
    }
  });

  test("keeps the slot after the reboot for maxDelay at most", () => {
    const after = turnIn("AfterUncordon");
    const no = answered(asked(silent, after), "failed: resyncing");
    expect(verdict(no, after, NOW + 6 * DAY).problem).toMatchObject({ failed: true });
    expect(verdict(no, after, NOW + 7 * DAY).problem).toBeUndefined();
  });
});
