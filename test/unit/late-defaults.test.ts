import { expect, test } from "vitest";
import { crds } from "../../shared/api/crds.ts";
import { demandsOf } from "../../shared/api/features.ts";
import { maxSoakOf, surgeOf, waitForJobsOf } from "../../shared/api/policy.ts";
import { policy } from "./app-fixtures.ts";

const each = (parents: string, fields: string) =>
  parents.split(" ").flatMap((parent) => fields.split(" ").map((field) => `${parent}.${field}`));
const HOOK_POINTS = each("spec.hooks", "beforeReboot afterDrain afterReboot afterUncordon onAbort");

/** The defaults of the first release, whose processes refuse a policy with any field that they do not know. */
const FORMAT_1 = [
  ...each("spec", "nodeSelector priority maxUnavailable maxStalled minInterval windows windowOverrunPolicy freezes"),
  ...each("spec", "taintPolicy hooks drain reboot soak pdbReaper workloadRules gates after.delay"),
  ...each("spec.windows spec.freezes", "timeZone"),
  ...HOOK_POINTS,
  ...each(HOOK_POINTS.join(" "), "timeout timeoutPolicy"),
  ...each(
    "spec.drain",
    "mode timeout timeoutPolicy unmanagedPods emptyDirPods excludeFromLoadBalancers loadBalancerDelay",
  ),
  ...each("spec.reboot", "timeout lostNodePolicy"),
  ...each("spec.soak", "minDuration timeout timeoutPolicy"),
  ...each("spec.pdbReaper", "mode classes namespaceSelector crashLoopRestarts unreadyAfter"),
  ...each("spec.workloadRules", "namespaceSelector maxDelay hookTimeout"),
];

function defaultsIn(schema: object, path: string[]): string[] {
  return Object.entries(schema).flatMap(([key, value]) => {
    if (key === "default") return path.join(".");
    if (key === "properties") return Object.keys(value).flatMap((name) => defaultsIn(value[name], [...path, name]));
    return value && typeof value === "object" ? defaultsIn(value, path) : [];
  });
}

test("the CRDs fill in no field that the first release does not know", () => {
  expect(defaultsIn(crds, []).sort()).toEqual(FORMAT_1.sort());
});

test("the programs apply the newer defaults", () => {
  const unset = policy({ drain: { surge: { noRoomTimeout: "0s" } }, workloadRules: { maxDelay: "2h" } });
  expect(surgeOf(unset)).toEqual({ mode: "Auto", readyTimeout: "10m", noRoomTimeout: "0s", noRoomPolicy: "Evict" });
  expect([waitForJobsOf(unset), maxSoakOf(unset)]).toEqual([0, "2h"]);
});

test.for<[object, string[]]>([
  [{}, []],
  [{ drain: { surge: { mode: "Never" }, waitForJobs: "0s" } }, []],
  [{ drain: { surge: { mode: "Auto" }, waitForJobs: "1s" } }, ["Surge", "WaitForJobs"]],
  [{ workloadRules: { maxSoak: "0s" } }, ["MaxSoak"]],
])("the policy %j needs an agent with %j", ([spec, features]) => {
  expect(demandsOf(policy(spec)).map(({ feature }) => feature)).toEqual(features);
});
