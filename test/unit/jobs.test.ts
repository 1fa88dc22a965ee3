import { expect, test } from "vitest";
import { jobInfoOf } from "../../shared/model/cluster/job.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { runningTurnOf } from "../../shared/model/disruption/running-turn.ts";
import {
  awaitedJobs,
  interruptionBlockers,
  isExpectedToFinish,
  jobHoldsOf,
  protectionOf,
  withJobHolds,
} from "../../shared/rules/jobs.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE } from "../../shared/time/duration.ts";
import { barePod, jobPod, metadata, NOW, policy, replica } from "./app-fixtures.ts";
import { NOW as TURN_TIME } from "./drain-fixtures.ts";
import { Drain } from "./drain-player.ts";

const waiting = policy({ drain: { waitForJobs: "10m" } });
const hasty = policy({ drain: { waitForJobs: "0s" } });
const SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const KARPENTER = "karpenter.sh/do-not-disrupt";

test("the drain waits for what runs to completion, with or without a controller, unless told not to", () => {
  const pods = [
    jobPod("report-1", "a"),
    barePod("bare", "a", { spec: { restartPolicy: "OnFailure" } }),
    jobPod("leaving-1", "a", { terminating: true }),
    { ...jobPod("done-1", "a"), status: { phase: "Succeeded" } },
    replica("web-1", "a"),
  ].map(podInfoOf);
  expect(awaitedJobs(pods, waiting).map(({ name }) => name)).toEqual(["report-1", "bare"]);
  expect(awaitedJobs(pods, hasty)).toEqual([]);
});

test("a pod is expected to finish until it has run for longer than waitForJobs", () => {
  const aged = (age: number) => podInfoOf(jobPod("report-1", "a", { since: NOW - age }));
  expect([0, 600_000, 600_001].map((age) => isExpectedToFinish(aged(age), waiting, NOW))).toEqual([true, true, false]);
  expect(isExpectedToFinish(aged(0), hasty, NOW)).toBe(false);
});

test.for<[string, string, boolean]>([
  ["rota.dev/hold", "", true],
  [SAFE, "false", true],
  [SAFE, "on-completion", true],
  [SAFE, "true", false],
  [KARPENTER, "true", true],
  [KARPENTER, "1h30m", true],
  [KARPENTER, "30m", false],
  [KARPENTER, "2d", false],
  [KARPENTER, "99999999999999h", false],
  [KARPENTER, "false", false],
  ["karpenter.sh/do-not-evict", "true", false],
  ["descheduler.alpha.kubernetes.io/prefer-no-eviction", "true", false],
])("whether %s: %j protects a pod that has run for an hour: %s", ([key, value, protects]) => {
  const pod = podInfoOf(jobPod("report-1", "a", { annotations: { [key]: value } }));
  expect(protectionOf(pod, NOW)).toBe(protects ? key : undefined);
});

test("a protected pod aborts the turn only in a namespace whose rules count", () => {
  const pods = [podInfoOf(jobPod("report-1", "a", { annotations: { [SAFE]: "false" } }))];
  const namespaces = new Map([["default", { name: "default", uid: "1", labels: {} }]]);
  const cluster = { namespaces, jobs: new Map() };
  const elsewhere = {
    ...waiting,
    workloadRules: { ...waiting.workloadRules, namespaceSelector: { matchLabels: { a: "b" } } },
  };
  expect(interruptionBlockers(pods, cluster, waiting, NOW)).toMatchObject([{ subject: "pod/default/report-1" }]);
  expect(interruptionBlockers(pods, cluster, elsewhere, NOW)).toEqual([]);
});

const rules = (...each: object[]) => ({ podFailurePolicy: { rules: each } });
const onEviction = (action: string) => ({ action, onPodConditions: [{ type: "DisruptionTarget" }] });
const onExit = (operator: string, ...values: number[]) => ({ action: "FailJob", onExitCodes: { operator, values } });
const factsOf = (spec: object, status = {}) => {
  const info = jobInfoOf({ metadata: metadata("report"), spec, status });
  return { namespaces: new Map(), jobs: new Map(info && [[info.uid, info]]) };
};

test.for<[string, object, object, number, boolean]>([
  ["has retries left", {}, { failed: 5 }, 1, false],
  ["has used them up", {}, { failed: 5, uncountedTerminatedPods: { failed: ["1"] } }, 1, true],
  ["has none", { backoffLimit: 0 }, {}, 1, true],
  ["has fewer than it has pods here", { backoffLimit: 1 }, {}, 2, true],
  ["ignores evictions", { backoffLimit: 0, ...rules(onEviction("Ignore"), onExit("NotIn", 0)) }, {}, 1, false],
  ["fails on an eviction", rules(onEviction("FailJob")), {}, 1, true],
  ["fails on any exit code first", rules(onExit("NotIn", 0), onEviction("Ignore")), {}, 1, true],
  ["fails on an exit code of its own", rules(onExit("In", 42)), {}, 1, false],
  ["may try an index again", { backoffLimit: 1e9, backoffLimitPerIndex: 2 }, {}, 1, false],
  ["may not try an index again", { backoffLimit: 1e9, backoffLimitPerIndex: 1 }, {}, 1, true],
  ["is failing already", { backoffLimit: 0 }, { conditions: [{ type: "FailureTarget", status: "True" }] }, 1, false],
])("a Job that %s holds its node or not", ([, spec, status, count, holds]) => {
  const annotations = { "batch.kubernetes.io/job-index-failure-count": "1" };
  const pods = Array.from({ length: count }, (_, index) => podInfoOf(jobPod(`report-${index}`, "a", { annotations })));
  expect(jobHoldsOf(pods, factsOf(spec, status), waiting, NOW)).toHaveLength(holds ? count : 0);
});

test("such a Job keeps its node from a turn only once it has had its time", () => {
  const holdsAt = (age: number) => {
    const pods = [podInfoOf(jobPod("report-1", "a", { since: NOW - age }))];
    return withJobHolds({ holds: [], windows: [], malformed: [] }, pods, factsOf({ backoffLimit: 0 }), waiting, NOW)
      .holds;
  };
  expect([holdsAt(600_000), holdsAt(600_001)]).toMatchObject([[], [{ reason: expect.stringContaining("Job report") }]]);
});

const turnOnB = (after: number, stage = "Leaving") => ({
  ...runningTurnOf("b", { at: iso(TURN_TIME + after) }, undefined),
  stage,
});

test.for([
  ["is in no turn", [], false, true],
  ["is in a turn that began earlier", [turnOnB(-HOUR)], false, false],
  ["is in a turn that began later", [turnOnB(MINUTE)], false, true],
  ["is in a later turn that is rebooting", [turnOnB(MINUTE, "Away")], false, false],
  ["is back from its turn", [turnOnB(-HOUR, "Back")], false, true],
  ["has lost it, which the Job has yet to count", [], true, false],
])("a Job's last retry is shared with its pod on a node that %s", ([, turns, isEnding, evicts]) => {
  const jobs = new Map([["uid-report", { uid: "uid-report", retries: 1, elsewhere: [{ node: "b", isEnding }] }]]);
  const drain = new Drain([jobPod("report-1", "a")], { around: { jobs, turns } }).play().play({}, 30 * MINUTE);
  expect([drain.abort?.cause, drain.log]).toEqual(evicts ? [undefined, ["evict report-1"]] : ["Workload", []]);
});

test.for([
  ["an earlier turn has waited for is evicted at once, or a short window would never do", 2 * DAY, ["evict report-1"]],
  ["began after that turn gets its time", HOUR, []],
])("a pod that %s", ([, age, log]) => {
  const history = [{ outcome: "Aborted", timeline: [{ phase: "Draining", at: iso(TURN_TIME - DAY) }] }];
  const status = { need: { since: iso(TURN_TIME - 2 * DAY), sources: ["sentinel"] }, history };
  expect(new Drain([jobPod("report-1", "a", { since: TURN_TIME - age })], { status }).play().log).toEqual(log);
});
