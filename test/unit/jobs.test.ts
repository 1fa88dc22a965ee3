import { expect, test } from "vitest";
import { awaitedJobs, interruptionBlockers, isExpectedToFinish, protectionOf } from "../../shared/rules/jobs.ts";
import { podInfoOf } from "../../shared/rules/pods.ts";
import { barePod, jobPod, NOW, policy, replica } from "./app-fixtures.ts";

const waiting = policy({ drain: { waitForJobs: "10m" } });
const SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const KARPENTER = "karpenter.sh/do-not-disrupt";

test("the drain waits for what runs to completion, with or without a controller, and only if asked to", () => {
  const pods = [
    jobPod("report-1", "a"),
    barePod("bare", "a", { spec: { restartPolicy: "OnFailure" } }),
    jobPod("leaving-1", "a", { terminating: true }),
    { ...jobPod("done-1", "a"), status: { phase: "Succeeded" } },
    replica("web-1", "a"),
  ].map(podInfoOf);
  expect(awaitedJobs(pods, waiting).map(({ name }) => name)).toEqual(["report-1", "bare"]);
  expect(awaitedJobs(pods, policy())).toEqual([]);
});

test("a pod is expected to finish until it has run for longer than waitForJobs", () => {
  const aged = (age: number) => podInfoOf(jobPod("report-1", "a", { since: NOW - age }));
  expect([0, 600_000, 600_001].map((age) => isExpectedToFinish(aged(age), waiting, NOW))).toEqual([true, true, false]);
  expect(isExpectedToFinish(aged(0), policy(), NOW)).toBe(false);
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
  const elsewhere = {
    ...waiting,
    workloadRules: { ...waiting.workloadRules, namespaceSelector: { matchLabels: { a: "b" } } },
  };
  expect(interruptionBlockers(pods, namespaces, waiting, NOW)).toMatchObject([{ subject: "pod/default/report-1" }]);
  expect(interruptionBlockers(pods, namespaces, elsewhere, NOW)).toEqual([]);
});
