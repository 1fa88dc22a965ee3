import { describe, expect, test } from "vitest";
import { DrainChecks } from "../../coordinator/planner/explain/drain-checks.ts";
import type { Fleet } from "../../coordinator/planner/fleet/fleet.ts";
import type { Snapshot } from "../../coordinator/planner/fleet/snapshot.ts";
import { audit } from "../../coordinator/planner/pdb/audit.ts";
import { circumstancesOf } from "../../coordinator/planner/pdb/diagnosis.ts";
import { obstaclesTo } from "../../coordinator/planner/pdb/obstacles.ts";
import { reapingsOf } from "../../coordinator/reaper/pending.ts";
import type { Round } from "../../coordinator/round.ts";
import { REAPER_OPT_OUT, RELAXED } from "../../shared/api/names.ts";
import type { ContainerStatus, Pdb, Pod } from "../../shared/kube/objects.ts";
import { relaxPatch } from "../../shared/marks/relaxed-pdb.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { clusterOf, NOW, type PodOptions, patched, pdb, pod, policyWith } from "./drain-fixtures.ts";

const OWNED = { ownerReferences: [{ apiVersion: "x/v1", kind: "Cluster", name: "db", uid: "1", controller: true }] };
const OPTED_OUT = { annotations: { [REAPER_OPT_OUT]: "true" } };
const NO_TURNS: Fleet = { members: new Map(), pools: new Map(), heldSlots: [] };
const BACKING_OFF = { waiting: { reason: "CrashLoopBackOff" } };

function members(count: number, options: PodOptions = {}): Pod[] {
  return Array.from({ length: count }, (_, index) => pod(`db-${index}`, options));
}

function crashed(restartCount: number, state: ContainerStatus["state"] = BACKING_OFF, ranFor = SECOND): PodOptions {
  const terminated = { exitCode: 1, startedAt: iso(NOW - DAY), finishedAt: iso(NOW - DAY + ranFor) };
  const containerStatuses = [{ name: "main", restartCount, state, lastState: { terminated } }];
  return { unreadyFor: MINUTE, status: { containerStatuses } };
}

function uncountable(budget: Pdb): Pdb {
  const conditions = [{ type: "DisruptionAllowed", status: "False", reason: "SyncFailed" }];
  return { ...budget, status: budget.status && { ...budget.status, conditions } };
}

/** db-0 is ill, and the PDB has no room to spare for it. */
function degraded(illness: PodOptions): Cluster {
  const pods = [pod("db-0", illness), pod("db-1"), pod("db-2", { unreadyFor: 0 })];
  return clusterOf(pods, [pdb({ maxUnavailable: 1 }, [1, 2, 3])]);
}

function circumstances(pdbReaper: object = {}, turnSince?: number) {
  const turns = new Map(turnSince === undefined ? [] : [["shop/db", turnSince]]);
  return circumstancesOf(policyWith({ pdbReaper }).pdbReaper, NOW, turns);
}

function classes(cluster: Cluster, pdbReaper?: object, turnSince?: number): string[] {
  return audit(cluster, () => circumstances(pdbReaper, turnSince)).map(({ pdbClass }) => pdbClass);
}

function obstacles(cluster: Cluster, name: string, pdbReaper?: object) {
  const named = cluster.on("a").pods.filter((each) => each.name === name);
  return named.flatMap((each) => obstaclesTo(each, cluster, circumstances(pdbReaper)));
}

function changes(cluster: Cluster, name: string, pdbReaper?: object): object[] {
  return obstacles(cluster, name, pdbReaper).flatMap(({ remedies }) =>
    remedies.map(({ pdb, change }) => ({ [pdb.name]: change })),
  );
}

describe("Misconfigured", () => {
  test.for<[string, Cluster, object]>([
    ["100%", clusterOf(members(3), [pdb({ minAvailable: "100%" }, [3, 3, 3])]), { minAvailable: 2 }],
    ["a share that rounds up", clusterOf(members(2), [pdb({ minAvailable: "80%" }, [2, 2, 2])]), { minAvailable: 1 }],
    ["maxUnavailable 0", clusterOf(members(3), [pdb({ maxUnavailable: 0 }, [3, 3, 3])]), { maxUnavailable: 1 }],
    ["more than there are", clusterOf(members(2), [pdb({ minAvailable: 5 }, [2, 5, 2])], 2), { minAvailable: 1 }],
    [
      "pods with no controller",
      clusterOf(members(2, { kind: null }), [pdb({ maxUnavailable: 1 }, [2, 0, 0])]),
      { minAvailable: 1, maxUnavailable: null },
    ],
    [
      "an owner with no scale",
      clusterOf(members(2, { kind: "Ring" }), [uncountable(pdb({ maxUnavailable: 1 }, [0, 0, 0]))]),
      { minAvailable: 1, maxUnavailable: null },
    ],
  ])("%s is relaxed by one pod", ([, cluster, change]) => {
    expect(classes(cluster)).toEqual(["Misconfigured"]);
    expect(changes(cluster, "db-0")).toMatchObject([{ db: change }]);
  });

  test.for<[string, Cluster]>([
    ["a missing replica", clusterOf(members(2), [pdb({ minAvailable: 2 }, [2, 2, 2])], 3)],
    ["a scale that is not known yet", clusterOf(members(2), [pdb({ minAvailable: 2 }, [2, 2, 2])])],
    ["a stale status", clusterOf(members(1), [pdb({ maxUnavailable: 0 }, [1, 1, 1], { generation: 2 })])],
    ["a count that failed for a moment", clusterOf(members(2), [uncountable(pdb({ maxUnavailable: 1 }, [1, 1, 2]))])],
  ])("%s only closes a PDB for the moment", ([, cluster]) => {
    expect(classes(cluster)).toEqual([]);
    expect(obstacles(cluster, "db-0")).toMatchObject([{ pdbClass: undefined, remedies: [] }]);
  });

  test("a degraded app loses no healthy pod", () => {
    const pods = [pod("db-0"), pod("db-1", { unreadyFor: SECOND })];
    expect(changes(clusterOf(pods, [pdb({ maxUnavailable: 0 }, [1, 2, 2])]), "db-0")).toEqual([]);
  });

  test("a sound PDB is not reaped in the gap before an operator replaces the pod that the drain took", () => {
    const cluster = clusterOf(members(2, { kind: "Ring" }), [pdb({ minAvailable: 2 }, [2, 2, 2])], 2);
    const round = { snapshot: { cluster, nodes: new Map() }, plan: { fleet: NO_TURNS }, now: NOW } as Round;
    const policy = policyWith({ pdbReaper: { mode: "Relax" } });
    const drain = { node: "a", turnId: "1", policy, pods: cluster.on("a").pods };

    expect(reapingsOf(round, [{ ...drain, thinned: new Set(["uid-db"]) }])).toEqual([]);
    expect(reapingsOf(round, [{ ...drain, thinned: new Set() }])).toHaveLength(1);
  });
});

describe("CrashLoop and Unready", () => {
  const runningFor = (span: number) => ({ running: { startedAt: iso(NOW - span) } });

  test.for<[string, PodOptions, string[]]>([
    ["backing off after five restarts", crashed(5), ["CrashLoop"]],
    ["between two crashes", crashed(9, runningFor(SECOND)), ["CrashLoop"]],
    ["four restarts", crashed(4), []],
    ["old restarts, and a probe that has just failed", crashed(9, runningFor(HOUR)), []],
    ["a rare crash after a long run", crashed(9, runningFor(SECOND), HOUR), []],
    ["unready for 30m", { unreadyFor: 30 * MINUTE }, ["Unready"]],
    ["unready for 29m", { unreadyFor: 29 * MINUTE }, []],
  ])("%s", ([, illness, expected]) => {
    expect(classes(degraded(illness))).toEqual(expected);
  });

  test("the thresholds can be changed", () => {
    expect(classes(degraded(crashed(2)), { crashLoopRestarts: 2 })).toEqual(["CrashLoop"]);
    expect(classes(degraded({ unreadyFor: MINUTE }), { unreadyAfter: "1m" })).toEqual(["Unready"]);
  });

  test("a pod that fell unready in a turn of Rota's does not count, even in the second of the grant", () => {
    const cluster = degraded({ unreadyFor: HOUR });
    expect(classes(cluster, {}, NOW - 2 * HOUR)).toEqual([]);
    expect(classes(cluster, {}, NOW - HOUR + 400)).toEqual([]);
    expect(classes(cluster, {}, NOW - MINUTE)).toEqual(["Unready"]);
  });

  test("a turn that skips the drain still answers for the PDBs of the pods that it takes down", () => {
    const checks = new DrainChecks(
      { cluster: degraded({}), mayReap: true, nodes: new Map() } as Snapshot,
      NO_TURNS,
      NOW,
    );
    expect(checks.touchedBy("a")).toEqual(["shop/db"]);
  });

  test("the remedy frees the unhealthy pod and not the healthy one", () => {
    expect(changes(degraded(crashed(5)), "db-0")).toEqual([{ db: { unhealthyPodEvictionPolicy: "AlwaysAllow" } }]);
    expect(obstacles(degraded(crashed(5)), "db-1")).toMatchObject([{ pdbClass: "CrashLoop", remedies: [] }]);
  });

  test("an unhealthy pod that the API lets go needs no remedy", () => {
    const pods = [pod("db-0", crashed(5)), pod("db-1"), pod("db-2")];
    expect(obstacles(clusterOf(pods, [pdb({ maxUnavailable: 1 }, [2, 2, 3])]), "db-0")).toEqual([]);
  });
});

describe("Overlapping", () => {
  const wide = (metadata = {}) => pdb({ selector: {}, maxUnavailable: 2 }, [3, 1, 3], { name: "wide", ...metadata });
  const narrow = (metadata = {}) => pdb({ maxUnavailable: 1 }, [2, 1, 2], metadata);
  const pods = [...members(2), pod("web-0")];

  test("the stricter PDB keeps the pod, and the other loses as few pods as it can", () => {
    const cluster = clusterOf(pods, [wide(), narrow()]);
    const matchExpressions = [{ key: "pod", operator: "NotIn", values: ["db-0"] }];
    expect(classes(cluster)).toEqual(["Overlapping", "Overlapping"]);
    expect(changes(cluster, "db-0")).toEqual([{ wide: { selector: { matchExpressions } } }]);
    expect(obstacles(cluster, "web-0")).toEqual([]);
  });

  test("once one has been narrowed, it is not the one that keeps the next pod", () => {
    const [a, b] = ["a", "b"].map((name) => pdb({ minAvailable: 2 }, [3, 2, 3], { name }));
    const [{ b: change }] = changes(clusterOf(members(3), [a, b]), "db-0");
    const narrowed = { ...patched(b, relaxPatch(b, change)), status: pdb({}, [2, 2, 2]).status };
    expect(changes(clusterOf(members(3), [a, narrowed]), "db-1")).toEqual([{ b: expect.anything() }]);
  });

  test("a PDB that a controller owns is the one that keeps it", () => {
    expect(changes(clusterOf(pods, [wide(OWNED), narrow()]), "db-0")).toEqual([{ db: expect.anything() }]);
    expect(changes(clusterOf(pods, [wide(OWNED), narrow(OWNED)]), "db-0")).toEqual([]);
  });
});

describe("what the reaper leaves alone", () => {
  const strict = (metadata = {}) => clusterOf(members(1), [pdb({ maxUnavailable: 0 }, [1, 1, 1], metadata)]);

  test.for([OWNED, OPTED_OUT])("a PDB with %j is never judged, and the drain tries", (metadata) => {
    expect(classes(strict(metadata))).toEqual([]);
    expect(obstacles(strict(metadata), "db-0")).toMatchObject([{ worthTrying: true, remedies: [] }]);
  });

  test.for([{ classes: ["CrashLoop"] }, { namespaceSelector: { matchLabels: { team: "bank" } } }])(
    "under %j it still blocks, with no remedy",
    (reaper) => {
      expect(classes(strict(), reaper)).toEqual([]);
      expect(obstacles(strict(), "db-0", reaper)).toMatchObject([{ pdbClass: "Misconfigured", remedies: [] }]);
    },
  );

  test("a PDB over nothing but a DaemonSet's pods blocks no drain", () => {
    const budget = uncountable(pdb({ maxUnavailable: 1 }, [0, 0, 0]));
    expect(classes(clusterOf(members(1, { kind: "DaemonSet" }), [budget]))).toEqual([]);
  });

  test("a mangled record of a relaxation counts as absent", () => {
    const record = { original: { selector: { matchExpressions: 5 } }, applied: {}, managedFields: [] };
    expect(classes(strict({ annotations: { [RELAXED]: JSON.stringify(record) } }))).toEqual(["Misconfigured"]);
  });
});

describe("before a grant", () => {
  const stuck = clusterOf(members(1), [pdb({ maxUnavailable: 0 }, [1, 1, 1])]);
  const reasons = (cluster: Cluster, spec: object, mayReap = true) =>
    new DrainChecks({ cluster, mayReap, nodes: new Map() } as Snapshot, NO_TURNS, NOW).blockers("a", policyWith(spec));

  test.for([
    { drain: { mode: "Skip" } },
    { drain: { timeoutPolicy: "Continue" } },
    { drain: { skipPodSelector: { matchLabels: { app: "db" } } } },
    { pdbReaper: { mode: "Relax" } },
    { pdbReaper: { mode: "Delete" } },
  ])("%j lets a node with a hopeless PDB go", (spec) => {
    expect(reasons(stuck, {})).toMatchObject([{ code: "DrainBlocked", subject: "pdb/shop/db" }]);
    expect(reasons(stuck, spec)).toEqual([]);
  });

  test("a reaper without the right lets nothing go, and says what to enable", () => {
    expect(reasons(stuck, { pdbReaper: { mode: "Relax" } }, false)[0]?.unblockedBy).toContain("allowReaping");
  });

  test("a drain that insists waits only until it is known whether the reaper may act", () => {
    const policy = policyWith({ drain: { timeoutPolicy: "Continue" }, pdbReaper: { mode: "Relax" } });
    const counts = [undefined, false, true].map(
      (mayReap) =>
        new DrainChecks({ cluster: stuck, mayReap, nodes: new Map() } as Snapshot, NO_TURNS, NOW).blockers("a", policy)
          .length,
    );
    expect(counts).toEqual([1, 0, 0]);
  });

  test("a PDB that is closed for the moment is waited for, even under Delete", () => {
    expect(reasons(degraded({}), { pdbReaper: { mode: "Delete" } })[0]?.message).toContain("closed for the moment");
  });
});
