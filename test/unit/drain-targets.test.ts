import { expect, test } from "vitest";
import { claimsOf } from "../../agent/facts/pods.ts";
import { openWaves } from "../../agent/turn/drain/evictions.ts";
import { describeStuck, drainTargetOf, newTargets, remainingTargets } from "../../agent/turn/drain/targets.ts";
import type { DrainRecord } from "../../shared/api/drain-record.ts";
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { evictionRefusal, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { iso } from "../../shared/time/clock.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { NOW, pod, policyWith } from "./drain-fixtures.ts";
import { factsOf } from "./turn-fixtures.ts";

const drainWith = (drain: object = {}) => policyWith({ drain }).drain;
const names = (pods: Pod[]) => pods.map(({ metadata }) => metadata.name);
const TERMINATING = { deletionTimestamp: iso(NOW) };

function recordOf(first: Pod[], late: Pod[] = []): DrainRecord {
  const targets = [
    ...first.map((each) => drainTargetOf(each, false)),
    ...late.map((each) => drainTargetOf(each, true)),
  ];
  return { targets, volumes: [], windows: [] };
}

const seeing = (only, total = 0) => ({ pods: [only], clockSteps: { total, at: new Map() } });

test("a drain leaves DaemonSets' pods, static pods, finished pods and what the policy skips", () => {
  const pods = [
    pod("web"),
    pod("bare", { kind: null }),
    pod("logs", { kind: "DaemonSet" }),
    pod("etcd", { kind: null, annotations: { "kubernetes.io/config.mirror": "x" } }),
    pod("job", { status: { phase: "Succeeded" } }),
    pod("disk"),
  ];
  const skipPodSelector = { matchLabels: { app: "disk" } };
  expect(names(newTargets(pods, undefined, drainWith({ skipPodSelector })))).toEqual(["web", "bare"]);
  expect(newTargets(pods, undefined, drainWith({ mode: "Skip" }))).toEqual([]);
});

test("a refusal names the field that lifts it", () => {
  const bare = podInfoOf(pod("bare", { kind: null }));
  const scratch = podInfoOf(pod("web", { spec: { volumes: [{ name: "tmp", emptyDir: {} }] } }));
  expect(evictionRefusal(bare, drainWith())?.unblockedBy).toContain("drain.unmanagedPods: Evict");
  expect(evictionRefusal(bare, drainWith({ unmanagedPods: "Evict" }))).toBeUndefined();
  expect(evictionRefusal(scratch, drainWith())).toBeUndefined();
  expect(evictionRefusal(scratch, drainWith({ emptyDirPods: "Block" }))?.unblockedBy).toContain("emptyDirPods: Evict");
});

test("a pod bound just after the cordon is evicted, but not one that would only come back", () => {
  const tolerant = pod("web-1", { spec: { tolerations: [{ operator: "Exists" }] } });
  expect(names(newTargets([tolerant, pod("web-2")], recordOf([pod("web-0")]), drainWith()))).toEqual(["web-2"]);
  const persistent = recordOf([pod("web-0")], [pod("web-1"), pod("web-2")]);
  expect(newTargets([pod("web-3")], persistent, drainWith())).toEqual([]);
});

test("a successor of the same name is not the pod that was evicted", () => {
  const successor = pod("db-0", { metadata: { uid: "another" } });
  expect(remainingTargets(seeing(successor), recordOf([pod("db-0")]), drainWith(), NOW)).toEqual([]);
});

test("critical pods go once the others have gone, and the coordinator's after them", () => {
  const spec = { priority: 2_000_000_000 };
  const coordinator = pod("rota", { spec, metadata: { namespace: "rota-system", labels: COORDINATOR_LABELS } });
  const wave = (...pods: Pod[]) => names(openWaves([coordinator, ...pods], factsOf(), NOW).pods);
  expect(wave(pod("dns", { spec }), pod("web"))).toEqual(["web"]);
  expect(wave(pod("dns", { spec }), pod("web", { metadata: TERMINATING }))).toEqual(["web"]);
  expect(wave(pod("dns", { spec }))).toEqual(["dns"]);
  expect(wave()).toEqual(["rota"]);
});

test("a pod that only finalizers keep is waited for until forceDeleteAfter, and by default for good", () => {
  const kept = pod("db", { metadata: { ...TERMINATING, deletionGracePeriodSeconds: 0, finalizers: ["x.io/backup"] } });
  const remains = (drain: object, now: number, step = 0) =>
    remainingTargets(seeing(kept, step), recordOf([kept]), drainWith(drain), now);
  expect(remains({ forceDeleteAfter: "10m" }, NOW + 9 * MINUTE)).toEqual([kept]);
  expect(remains({ forceDeleteAfter: "10m" }, NOW + 10 * MINUTE)).toEqual([]);
  // The clock has jumped an hour, or back one, a minute after the deletion.
  expect(remains({ forceDeleteAfter: "10m" }, NOW + 69 * MINUTE, 60 * MINUTE)).toEqual([kept]);
  expect(remains({ forceDeleteAfter: "10m" }, NOW + 70 * MINUTE, 60 * MINUTE)).toEqual([]);
  expect(remains({ forceDeleteAfter: "10m" }, NOW - 59 * MINUTE, -60 * MINUTE)).toEqual([kept]);
  expect(remains({}, NOW + 1000 * MINUTE)).toEqual([kept]);
  expect(describeStuck(kept, drainWith())).toMatch(/shop\/db.*x\.io\/backup.*drain\.forceDeleteAfter/);
});

test("a pod's claims include those of its ephemeral volumes", () => {
  const volumes = [
    { name: "data", persistentVolumeClaim: { claimName: "data-db-0" } },
    { name: "scratch", ephemeral: {} },
    { name: "tmp", emptyDir: {} },
  ];
  expect(claimsOf(pod("db-0", { spec: { volumes } }))).toEqual(["shop/data-db-0", "shop/db-0-scratch"]);
});
