import { expect, test } from "vitest";
import { DrainChecks } from "../../coordinator/planner/explain/drain-checks.ts";
import type { Fleet } from "../../coordinator/planner/fleet/fleet.ts";
import type { Snapshot } from "../../coordinator/planner/fleet/snapshot.ts";
import { audit } from "../../coordinator/planner/pdb/audit.ts";
import { circumstancesOf } from "../../coordinator/planner/pdb/diagnosis.ts";
import { pdbsNeedingTemplates, standingOf } from "../../coordinator/planner/pdb/exemption.ts";
import { reapingsOf } from "../../coordinator/reaper/pending.ts";
import type { Round } from "../../coordinator/round.ts";
import type { LabelSelector, Labels, Metadata } from "../../shared/kube/objects.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import { handBackAdvice } from "../../shared/model/cluster/operator-pdbs.ts";
import { clusterOf, NOW, pdb, pod, policyWith } from "./drain-fixtures.ts";
import { World } from "./snapshots.ts";

const NO_TURNS: Fleet = { members: new Map(), pools: new Map(), heldSlots: [] };
const CUSTOM = { apiVersion: "example.com/v1", kind: "StatefulSet", name: "db", uid: "uid-db" };
const REAP = { "rota.dev/reap": "true" };
const LABEL_SIGN = "selects a label that its pods' template lacks";

interface Case {
  budget?: Partial<Metadata>;
  member?: Partial<Metadata>;
  selector?: LabelSelector;
  /** `null` if the controller has gone. */
  template?: Labels | null | "unread";
}

/** One pod under a PDB that allows no disruption. */
function hopeless({ budget, member, selector = { matchLabels: { app: "db" } }, template = { app: "db" } }: Case) {
  const pods = [pod("db-0", { kind: "StatefulSet", metadata: member })];
  const cluster = clusterOf(pods, [pdb({ selector, minAvailable: 1 }, [1, 1, 1], budget)], 1);
  for (const coverage of cluster.coverages.values())
    coverage.templates = template === "unread" ? undefined : new Map([["uid-db", template]]);
  return cluster;
}

function labelled(labels: Labels): Case {
  return { member: { labels: { app: "db", ...labels } }, selector: { matchLabels: labels } };
}

function outcome(cluster: Cluster) {
  const snapshot = { cluster, mayReap: true, nodes: new Map() } as Snapshot;
  const policy = policyWith({ pdbReaper: { mode: "Relax" } });
  const drain = { node: "a", turnId: "1", policy, pods: cluster.on("a").pods, thinned: new Set<string>() };
  return {
    standings: [...cluster.coverages.values()].map(standingOf),
    waits: new DrainChecks(snapshot, NO_TURNS, NOW).blockers("a", policyWith()).map(({ cause }) => cause),
    findings: audit(cluster, () => circumstancesOf(policy.pdbReaper, NOW, new Map())).length,
    reapings: reapingsOf({ snapshot, plan: { fleet: NO_TURNS }, now: NOW } as Round, [drain]).length,
  };
}

test.for<[string, Case]>([
  ["owned by a controller", { budget: { ownerReferences: [{ ...CUSTOM, controller: true }] } }],
  ["owned by another object", { budget: { ownerReferences: [{ ...CUSTOM, controller: false }] } }],
  ["over a custom resource's pods", { member: { ownerReferences: [{ ...CUSTOM, controller: true }] } }],
  [LABEL_SIGN, labelled({ role: "primary" })],
  [LABEL_SIGN, labelled({ "app.kubernetes.io/component": "primary" })],
  [LABEL_SIGN, { ...labelled({ role: "primary" }), template: { app: "db", role: "replica" } }],
  [LABEL_SIGN, { ...labelled({ lead: "" }), selector: { matchExpressions: [{ key: "lead", operator: "Exists" }] } }],
])("a PDB that is %s is tried and never reaped, until it is handed back (%#)", ([standing, given]) => {
  const annotated = (annotations: Labels) => outcome(hopeless({ ...given, budget: { ...given.budget, annotations } }));
  expect(outcome(hopeless(given))).toEqual({ standings: [standing], waits: [], findings: 0, reapings: 0 });
  expect(annotated(REAP)).toEqual({ standings: ["Ordinary"], waits: ["PdbCannotOpen"], findings: 1, reapings: 1 });
  expect(annotated({ "rota.dev/reap": "false" }).standings).toEqual([standing]);
  expect(annotated({ ...REAP, "rota.dev/no-reap": "true" })).toMatchObject({ standings: ["opted out"], reapings: 0 });
});

test.for<Case>([
  {},
  { selector: {} },
  { template: null },
  { selector: { matchExpressions: [{ key: "canary", operator: "DoesNotExist" }] } },
  labelled({ "statefulset.kubernetes.io/pod-name": "db-0" }),
  labelled({ "apps.kubernetes.io/pod-index": "0" }),
  labelled({ "controller-revision-hash": "db-5f7" }),
  labelled({ "pod-template-hash": "5f7" }),
  labelled({ "topology.kubernetes.io/zone": "west" }),
])("an ordinary hopeless PDB is still named before the drain: %j", (given) => {
  expect(outcome(hopeless(given))).toMatchObject({ waits: ["PdbCannotOpen"], findings: 1, reapings: 1 });
});

test("until the template has been read, the node waits and nothing is reaped or advised", () => {
  const overlapping = clusterOf(
    [pod("db-0"), pod("db-1")],
    ["one", "two"].map((name) => pdb({ maxUnavailable: 1 }, [2, 1, 2], { name })),
  );
  for (const coverage of overlapping.coverages.values()) coverage.templates = undefined;
  for (const cluster of [hopeless({ template: "unread" }), overlapping]) {
    expect(outcome(cluster)).toMatchObject({ waits: ["PdbClosed"], findings: 0, reapings: 0 });
    expect(pdbsNeedingTemplates(cluster)).toEqual([...cluster.coverages.values()]);
  }
});

test("no template is read for a PDB that is open, or that shows another sign", () => {
  const open = clusterOf([pod("db-0"), pod("db-1")], [pdb({ maxUnavailable: 1 }, [2, 1, 2])]);
  expect(pdbsNeedingTemplates(open)).toEqual([]);
  expect(pdbsNeedingTemplates(hopeless({ budget: { ownerReferences: [CUSTOM] } }))).toEqual([]);
});

test("a drain that times out names the annotation that hands the PDB back, and never advises Relax", () => {
  const advice = (metadata: Partial<Metadata>) => handBackAdvice(pdb({}, [1, 1, 1], metadata), pod("db-0"));
  expect(advice({ ownerReferences: [CUSTOM] })).toMatch(/^An operator manages PDB shop\/db.*rota\.dev\/reap: "true"/);
  expect(advice({})).toMatch(/^If .*rota\.dev\/reap: "true"/);
  expect(advice({ annotations: REAP })).toBe("");
  expect(advice({ annotations: { "rota.dev/no-reap": "true" } })).toContain("rota.dev/no-reap");
});

test.for(["control-plane", "controlplane", "master", "etcd", "api-server", "scheduler", "kube-controller-manager"])(
  "nodes whose only role is %s go one at a time, whatever the budget (G1)",
  (role) => {
    const labels = { [`node-role.kubernetes.io/${role}`]: "true" };
    const world = new World({ a: { labels }, b: { labels }, c: { labels } }, { maxUnavailable: 2 });
    world.request();
    expect(world.rollOut()).toEqual([["a"], ["b"], ["c"]]);
  },
);
