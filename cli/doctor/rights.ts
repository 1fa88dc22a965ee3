import type { Policy } from "../../coordinator/planner/index.ts";
import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { inParallel } from "../../shared/parallel.ts";
import { listOf } from "../../shared/text.ts";
import { accountMay, coordinatorMayReap, type Right } from "../read/cluster.ts";
import type { Session } from "../session.ts";
import { type Check, checked } from "./checks.ts";

/** The rights without which no turn gets through. */
function rightsOf(namespace: string): Record<string, Right[]> {
  const leases = { group: "coordination.k8s.io", resource: "leases", namespace };
  const reboots = { group: "rota.dev", resource: "nodereboots" };
  const state = { resource: "configmaps", namespace, name: STATE_CONFIG_MAP };
  const both: Right[] = [
    { verb: "watch", resource: "nodes" },
    { verb: "patch", resource: "nodes" },
    { verb: "watch", resource: "pods" },
    { verb: "watch", group: "policy", resource: "poddisruptionbudgets" },
    { verb: "get", group: "apps", resource: "deployments", subresource: "scale" },
    { verb: "watch", ...reboots },
    { verb: "watch", ...leases },
    { verb: "patch", ...leases },
  ];
  return {
    "rota-agent": [
      ...both,
      { verb: "create", ...reboots },
      { verb: "update", ...reboots, subresource: "status" },
      { verb: "create", resource: "pods", subresource: "eviction" },
      { verb: "get", group: "batch", resource: "jobs" },
      { verb: "get", ...state },
    ],
    "rota-coordinator": [
      ...both,
      { verb: "watch", resource: "namespaces" },
      { verb: "watch", resource: "persistentvolumeclaims" },
      { verb: "watch", resource: "persistentvolumes" },
      { verb: "watch", group: "storage.k8s.io", resource: "csinodes" },
      { verb: "watch", group: "storage.k8s.io", resource: "volumeattachments" },
      { verb: "watch", group: "apps", resource: "deployments" },
      { verb: "watch", group: "apps", resource: "statefulsets" },
      { verb: "get", group: "apps", resource: "replicasets" },
      { verb: "get", group: "apps", resource: "statefulsets" },
      { verb: "get", group: "batch", resource: "jobs" },
      { verb: "watch", group: "batch", resource: "jobs" },
      { verb: "get", resource: "replicationcontrollers" },
      { verb: "watch", group: "rota.dev", resource: "rebootpolicies" },
      { verb: "patch", ...reboots, subresource: "status" },
      { verb: "create", ...leases },
      { verb: "update", ...state },
    ],
  };
}

export async function rightsChecks(session: Session, policies: readonly Policy[]): Promise<Check[]> {
  const mayReap = await coordinatorMayReap(session);
  if (mayReap === undefined) {
    const fix = "Run this as someone who may create subjectaccessreviews.";
    return [{ name: "Rights", result: "warn", message: "You may not look up the rights of Rota's accounts.", fix }];
  }
  const problems: Omit<Check, "name">[] = [];
  for (const [account, rights] of Object.entries(rightsOf(session.namespace))) {
    const answers = await inParallel(rights, (right) => accountMay(session, account, right));
    const lacking = rights
      .filter((_, index) => !answers[index])
      .map(({ verb, resource, subresource }) => `${verb} ${resource}${subresource ? `/${subresource}` : ""}`);
    const fix = "Apply Rota's manifests or chart again, or name its namespace with -n.";
    if (lacking.length > 0) problems.push({ result: "fail", message: `${account} may not ${listOf(lacking)}.`, fix });
  }
  const reaping = policies.filter(({ spec }) => spec.pdbReaper.mode !== "Report" || spec.drain.forceDeleteAfter);
  if (reaping.length > 0 && !mayReap) {
    problems.push({
      result: "fail",
      message: `Policy ${listOf(reaping.map(({ name }) => name))} reaps PDBs or force-deletes pods, which the coordinator may not do.`,
      fix: "Set the chart's allowReaping, or run: kubectl apply -k manifests/reaping",
    });
  }
  return checked("Rights", problems, "The agents and the coordinator have the rights that they need.");
}
