import { expect, test } from "vitest";
import { interruptionOf } from "../../agent/turn/interruptions.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { closed } from "../../agent/turn/record/history.ts";
import { aborts } from "../../agent/turn/transitions.ts";
import { AFTER_UNCORDON_HOOKS, BEFORE_REBOOT_HOOKS, HOLD, MIN_SOAK, WINDOW } from "../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Overridable } from "../../shared/api/state.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { compileSchedule } from "../../shared/rules/schedule.ts";
import { delayDeadline, workloadBlockers, workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { MAX_QUOTED_LENGTH } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE } from "../../shared/time/duration.ts";
import { NOW, pod, policyWith, turnIn } from "./drain-fixtures.ts";
import { factsOf } from "./turn-fixtures.ts";

const NEEDED: NodeRebootStatus = { need: { since: iso(NOW - 30 * DAY), sources: ["request"] } };
const annotated = (key: string, value: string, name = "db") => pod(name, { annotations: { [key]: value } });

function rulesOf(pods: Pod[], spec: object = {}, window?: string) {
  const namespaces = new Map([["shop", { name: "shop", uid: "1", labels: {}, window }]]);
  return workloadRulesOf(pods.map(podInfoOf), namespaces, policyWith(spec));
}

function blockers(
  pods: Pod[],
  { spec = {}, window = undefined as string | undefined, lifted = [] as Overridable[] } = {},
) {
  return workloadBlockers(rulesOf(pods, spec, window), compileSchedule(policyWith(spec)).windows, lifted, NOW);
}

test("a hold counts while its pod is Pending or Running, in a namespace that the policy obeys", () => {
  const inPhase = (phase: string) => [pod("db", { annotations: { [HOLD]: "" }, status: { phase } })];
  expect(blockers(inPhase("Pending"))).toMatchObject([{ code: "Held", subject: "pod/shop/db" }]);
  expect(blockers(inPhase("Succeeded"))).toEqual([]);
  expect(blockers(inPhase("Running"), { lifted: ["holds"] })).toEqual([]);
  const workloadRules = { namespaceSelector: { matchLabels: { trusted: "yes" } } };
  expect(blockers(inPhase("Running"), { spec: { workloadRules } })).toEqual([]);
});

test("a team's text loses its control characters and is cut", () => {
  const [hold] = rulesOf([annotated(HOLD, `a\u001b[2J\n\u202eb${"x".repeat(9999)}`)]).holds;
  expect(hold?.reason).toMatch(/^a \[2J bx+…$/);
  expect(hold?.reason).toHaveLength(MAX_QUOTED_LENGTH);
});

test.for<[string, string, RegExp]>([
  [MIN_SOAK, "10", /such as 0s, 90m/],
  [MIN_SOAK, "-5m", /such as 0s, 90m/],
  [WINDOW, "weekends", /Sat,Sun 02:00 4h/],
  [WINDOW, "02:00 4h Mars/Olympus", /Mars\/Olympus/],
  [WINDOW, "x".repeat(100_000), /Sat,Sun 02:00 4h/],
  [BEFORE_REBOOT_HOOKS, "not a key", /example\.com\/flushed/],
  [BEFORE_REBOOT_HOOKS, "a,b,c,d,e,f,g,h,i", /up to 8/],
  [AFTER_UNCORDON_HOOKS, HOLD, /outside kubernetes\.io/],
])("a malformed %s holds the node and shows the right form (%#)", ([key, value, form]) => {
  const [blocker] = blockers([annotated(key, value)]);
  expect(blocker).toMatchObject({ code: "Held", message: expect.stringMatching(form) });
  expect(blocker?.message.length).toBeLessThan(500);
});

test("a node waits for the first time that the policy's, the namespace's and the pod's windows are all open", () => {
  const spec = { windows: [{ days: ["Sat", "Sun"], start: "00:00", duration: "6h" }] };
  const until = "2030-01-06T02:00:00Z";
  expect(blockers([annotated(WINDOW, "03:00 2h Europe/Berlin")], { spec, window: "Sun 01:00 8h" })).toMatchObject([
    { code: "OutsideWindow", subject: "pod/shop/db", until },
    { code: "OutsideWindow", subject: "namespace/shop", until },
  ]);
  expect(blockers([annotated(WINDOW, "Wed 11:00 2h")], { window: "12:00 1h" })).toEqual([]);
});

test("windows that never overlap are all named, also the one that is open", () => {
  const never = { message: expect.stringContaining("never overlap"), until: undefined };
  const pods = [annotated(WINDOW, "11:00 2h", "day"), annotated(WINDOW, "23:00 2h", "night")];
  expect(blockers(pods)).toMatchObject([never, never]);
});

test("maxDelay counts from when a rule first delayed the present need", () => {
  const policy = policyWith();
  expect(delayDeadline(NEEDED, policy)).toBeUndefined();
  expect(delayDeadline({ ...NEEDED, delayedSince: iso(NOW) }, policy)).toBe(NOW + 7 * DAY);
  expect(delayDeadline({ ...NEEDED, delayedSince: iso(NOW - 40 * DAY) }, policy)).toBeUndefined();
});

test("a hook that fails again and again neither restarts maxDelay nor backs off past it", () => {
  const spec = { workloadRules: { maxDelay: "1h" } };
  const failAt = (status: NodeRebootStatus, now: number) =>
    closed(
      status,
      encode(aborts(turnIn("BeforeReboot", spec, now), { cause: "Workload", message: "No." }, now).turn),
      now,
    );
  const status = [0, 2, 6, 14, 30].reduce((each, minutes) => failAt(each, NOW + minutes * MINUTE), NEEDED);

  expect(delayDeadline(status, policyWith(spec))).toBe(NOW + HOUR);
  expect(status.backOff?.until).toBe(iso(NOW + HOUR));
});

test("the agent obeys a hold after the cordon, until maxDelay has passed", () => {
  const objection = (delayedFor: number) => {
    const status = { ...NEEDED, delayedSince: iso(NOW - delayedFor) };
    return interruptionOf(turnIn("Draining"), factsOf({ status, pods: [annotated(HOLD, "backup")] }), NOW);
  };
  expect(objection(6 * DAY)?.message).toContain("shop/db holds this node: backup");
  expect(objection(7 * DAY)).toBeUndefined();
});

test("the window of a pod that has been evicted still bounds the reboot, unless the policy says Finish (G3)", () => {
  const drain = { targets: [], volumes: [], windows: [{ subject: "pod/shop/db", text: "11:00 2h" }] };
  const objection = (spec: object, now: number) =>
    interruptionOf({ ...turnIn("AfterDrain", spec), drain }, factsOf({ status: NEEDED }), now);
  expect(objection({}, NOW)).toBeUndefined();
  expect(objection({}, NOW + HOUR)?.message).toContain("pod/shop/db allows reboots only in");
  expect(objection({ windowOverrunPolicy: "Finish" }, NOW + HOUR)).toBeUndefined();
});
