import { expect, test } from "vitest";
import { audit } from "../../coordinator/planner/pdb/audit.ts";
import { circumstancesOf } from "../../coordinator/planner/pdb/diagnosis.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { DAY } from "../../shared/time/duration.ts";
import { clusterOf, NOW, pdb, pod, policyWith } from "./drain-fixtures.ts";

function findings(cluster) {
  return audit(cluster, () => circumstancesOf(policyWith().pdbReaper, NOW, new Map()));
}

test("a PDB whose owner changes its selector while it is relaxed leaves the index when it is deleted", () => {
  const cluster = clusterOf([pod("db-0")], []);
  const before = { ...pdbInfoOf(pdb({ minAvailable: 0 }, [1, 0, 1])), relaxed: true };
  const after = { ...before, ownSelector: { matchLabels: { app: "db", pod: "db-0" } } };
  const [member] = cluster.on("a").pods;

  cluster.setPdb(before);
  cluster.setPdb(after, before);
  expect(cluster.over(member)).toHaveLength(1);
  cluster.setPdb(undefined, after);
  expect(cluster.over(member)).toEqual([]);
});

test("a pod that has long been unschedulable makes its PDB Unready", () => {
  const pending = pod("db-2", { unreadyFor: DAY, spec: { nodeName: undefined }, status: { phase: "Pending" } });
  const cluster = clusterOf([pod("db-0"), pod("db-1"), pending], [pdb({ minAvailable: 2 }, [2, 2, 3])]);
  expect(findings(cluster)).toMatchObject([{ pdbClass: "Unready", nodes: ["a"] }]);
});

test("a PDB that already lets its only, unhealthy pod go blocks nothing", () => {
  const lenient = pdb({ maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" }, [0, 0, 1]);
  expect(findings(clusterOf([pod("db-0", { unreadyFor: DAY })], [lenient]))).toEqual([]);
});

test("an enormous rule is malformed, and is not kept whole", () => {
  const info = podInfoOf(pod("db-0", { annotations: { "rota.dev/min-soak": "0s".repeat(100_000) } }));
  expect(info.rules["rota.dev/min-soak"]).toHaveLength(4096);
  expect(workloadRulesOf([info], new Map(), policyWith()).malformed).toHaveLength(1);
});
