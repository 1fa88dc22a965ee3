import fc from "fast-check";
import { expect, test } from "vitest";
import type { Pod, StatefulSet } from "../../shared/kube/objects.ts";
import { type Budget, budgetsOver, statefulSetInfoOf } from "../../shared/rules/apps.ts";
import { type RunningTurn, shortageBlocker, shortageOf } from "../../shared/rules/members.ts";
import { podInfoOf } from "../../shared/rules/pods.ts";
import { budget, member, policy, statefulSet } from "./app-fixtures.ts";

interface Case {
  set?: StatefulSet["spec"];
  turns?: Partial<RunningTurn>[];
  budgets?: Budget[];
  spec?: object;
}

/** What keeps node "a" of the policy "default". */
function shortage(pods: Pod[], { set, turns = [], budgets = [], spec }: Case = {}) {
  const running = turns.map((turn) => ({ node: "b", policy: "default", open: false, displaced: [], ...turn }));
  return shortageOf({
    set: statefulSetInfoOf(statefulSet("db", set)),
    pods: pods.map(podInfoOf),
    node: "a",
    policyName: "default",
    policy: policy(spec),
    turns: new Map(running.map((turn) => [turn.node, turn])),
    budgetsOver: (pod) => budgetsOver(pod, budgets),
  });
}

const down = { ready: false };
const [db0, db1, db2] = [member("db-0", "a"), member("db-1", "b"), member("db-2", "c")];
const sick = [db0, member("db-1", "b", down), db2];
const evicted = { displaced: ["default/db-1"] };
const skip = { drain: { mode: "Skip" } };

test.for<[string, Pod[], Case, string[] | undefined]>([
  ["all are Ready", [db0, db1, db2], {}, undefined],
  ["another is unready", sick, {}, ["db-1 unready"]],
  ["another is terminating", [db0, member("db-1", "b", { terminating: true }), db2], {}, ["db-1 unready"]],
  ["another is missing", [db0, db2], {}, ["db-1 missing"]],
  ["its own is the unready one", [member("db-0", "a", down), member("db-1", "b", down), db2], {}, undefined],
  ["it has two, and the other is Ready", [db0, member("db-1", "a"), db2], {}, undefined],
  ["it has two, and the other is not", [db0, member("db-1", "a"), member("db-2", "c", down)], {}, ["db-2 unready"]],
  ["another's node is in this policy's turn", [db0, db1, db2], { turns: [{}] }, undefined],
  ["this policy's turn has evicted another", [db0, db2], { turns: [evicted] }, undefined],
  ["which is Pending", [db0, member("db-1", "", down), db2], { turns: [evicted] }, undefined],
  ["but that turn is stalled", [db0, db2], { turns: [{ ...evicted, open: true }] }, ["db-1 missing"]],
  ["that turn took something else", [db0, db2], { turns: [{ displaced: ["other/db-1"] }] }, ["db-1 missing"]],
  ["another's node is in another policy's turn", [db0, db1, db2], { turns: [{ policy: "x" }] }, ["db-1 in a turn"]],
  [
    "its own stalled turn has evicted its first",
    [db0, db2],
    { turns: [{ ...evicted, node: "a", open: true }] },
    undefined,
  ],
  ["a PDB selects its member", sick, { budgets: [budget("db", { minAvailable: 1 }, 0)] }, undefined],
  ["no eviction asks the closed PDB", sick, { budgets: [budget("db", {}, 0)], spec: skip }, ["db-1 unready"]],
  ["no eviction asks, but the PDB has room", sick, { budgets: [budget("db", {}, 1)], spec: skip }, undefined],
  [
    "its rolling update allows two",
    sick,
    { set: { replicas: 3, updateStrategy: { rollingUpdate: { maxUnavailable: "70%" } } } },
    undefined,
  ],
  ["the unready one is no longer wanted", [db0, db1, member("db-2", "c", down)], { set: { replicas: 2 } }, undefined],
  [
    "its ordinals start later",
    [member("db-5", "a"), member("db-6", "b")],
    { set: { replicas: 3, ordinals: { start: 5 } } },
    ["db-7 missing"],
  ],
])("a node's member may go or not when %s (G8)", ([, pods, options, expected]) => {
  expect(shortage(pods, options)?.short.map(({ name, state }) => `${name} ${state}`)).toEqual(expected);
});

test.for<[string, Pod[], boolean]>([
  ["is still here", [member("db-1", "a", { terminating: true })], false],
  ["is gone", [], false],
  ["is starting elsewhere", [member("db-1", "d", down)], false],
  ["is Ready elsewhere", [member("db-1", "d")], true],
])("a set that may lack two counts the member that this drain evicted first, which %s (G8)", ([, first, mayGo]) => {
  const set = { replicas: 4, updateStrategy: { rollingUpdate: { maxUnavailable: 2 } } };
  const pods = [db0, ...first, member("db-2", "b", down), member("db-3", "c")];
  const turns = [{ node: "a", displaced: ["default/db-0", "default/db-1"] }];
  expect(shortage(pods, { set, turns }) === undefined).toBe(mayGo);
});

test("the reason names the set and the member, also for a set of two billion", () => {
  const found = shortage([db0, db2], { set: { replicas: 2e9 } });
  expect(found && shortageBlocker(found, "a")).toMatchObject({
    code: "WorkloadDegraded",
    cause: "MemberDown",
    subject: "statefulset/default/db",
    message: expect.stringContaining("db-1 is missing, db-3 is missing, db-4 is missing, and 1999999995 more"),
    unblockedBy: expect.stringMatching(/A PDB would set another limit.*rota request a --ignore workloads/),
  });
});

test("a node goes exactly when the set stays within its limit, or is whole elsewhere (G8)", () => {
  const place = fc.constantFrom("a", "a unready", "b", "b", "b", "b", "b", "b", "b unready", "missing");
  fc.assert(
    fc.property(fc.array(place, { minLength: 1, maxLength: 45, size: "max" }), (places) => {
      const pods = places.flatMap((where, index) =>
        where === "missing" ? [] : member(`db-${index}`, where.charAt(0), { ready: where.length === 1 }),
      );
      const shortAfter = places.filter((where) => where !== "b").length;
      const isWholeElsewhere = places.every((where) => where === "b" || where.startsWith("a"));
      const mayGo = !places.includes("a") || isWholeElsewhere || shortAfter <= Math.floor(places.length / 10);
      expect(shortage(pods, { set: { replicas: places.length } }) === undefined).toBe(mayGo);
    }),
    { seed: 1, numRuns: 500 },
  );
});
