import type { Turn } from "../../shared/api/node-reboot.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { EMPTY_STATE } from "../../shared/api/state.ts";
import type { Labels, Metadata, Node, Pdb, PdbSpec, Pod } from "../../shared/kube/objects.ts";
import { Cluster } from "../../shared/model/cluster/cluster.ts";
import { type PdbInfo, pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY } from "../../shared/time/duration.ts";

/** A Wednesday. */
export const NOW = Date.parse("2030-01-02T12:00:00Z");

export function policyWith(spec: object = {}): PolicySpec {
  return PolicySpec.parse(spec);
}

function metadataOf(name: string, extra: Partial<Metadata> = {}): Metadata {
  return { name, uid: `uid-${name}`, resourceVersion: "1", creationTimestamp: iso(NOW - DAY), ...extra };
}

export interface PodOptions {
  /** Its controller's kind, or `null` for none. */
  kind?: string | null;
  annotations?: Labels;
  unreadyFor?: number;
  metadata?: Partial<Metadata>;
  spec?: Pod["spec"];
  status?: Pod["status"];
}

/** "db-0" is a Ready pod of the app "db", on node "a". */
export function pod(name: string, options: PodOptions = {}): Pod {
  const { kind = "ReplicaSet", annotations, unreadyFor, metadata, spec, status } = options;
  const app = name.replace(/-\d+$/, "");
  const ownerReferences = kind ? [{ apiVersion: "apps/v1", kind, name: app, uid: `uid-${app}`, controller: true }] : [];
  const ready = {
    type: "Ready",
    status: unreadyFor === undefined ? "True" : "False",
    lastTransitionTime: iso(NOW - (unreadyFor ?? DAY)),
  };
  const labels = { app, pod: name };
  return {
    metadata: metadataOf(name, { namespace: "shop", labels, annotations, ownerReferences, ...metadata }),
    spec: { nodeName: "a", ...spec },
    status: { phase: "Running", conditions: [ready], ...status },
  };
}

/** Over the app "db", with the status that the disruption controller would give these counts. */
export function pdb(
  spec: PdbSpec,
  [currentHealthy, desiredHealthy, expectedPods]: [healthy: number, desired: number, expected: number],
  metadata: Partial<Metadata> = {},
): Pdb {
  const disruptionsAllowed = expectedPods === 0 ? 0 : Math.max(0, currentHealthy - desiredHealthy);
  return {
    metadata: metadataOf("db", { namespace: "shop", generation: 1, ...metadata }),
    spec: { selector: { matchLabels: { app: "db" } }, ...spec },
    status: { observedGeneration: 1, disruptionsAllowed, currentHealthy, desiredHealthy, expectedPods },
  };
}

export function node(metadata: Partial<Metadata> = {}, spec: Node["spec"] = {}): Node {
  return { metadata: metadataOf("a", metadata), spec };
}

export function clusterOf(pods: Pod[], pdbs: Pdb[], wantedPods?: number): Cluster {
  const cluster = new Cluster();
  cluster.setNamespace({ name: "shop", uid: "uid-shop", labels: { team: "shop" } });
  for (const info of pdbs.map<PdbInfo>(pdbInfoOf)) cluster.setPdb(info);
  for (const each of pods) cluster.setPod(podInfoOf(each));
  const templates = new Map(
    pods.map(podInfoOf).map(({ owner, labels }) => [owner?.uid ?? "", { app: labels.app ?? "" }]),
  );
  for (const coverage of cluster.coverages.values()) Object.assign(coverage, { wantedPods, templates });
  return cluster;
}

/** A turn that entered the phase at `since`. */
export function turnIn(phase: Turn["phase"], spec: object = {}, since = NOW): Turn {
  return {
    id: "turn-1",
    slot: "reboot-default-0",
    policy: "default",
    policyRevision: "1",
    policySpec: policyWith(spec),
    phase,
    timeline: [{ phase, at: iso(since) }],
    bootId: "boot-1",
    staged: false,
    hooks: [],
  };
}

/** What a JSON merge patch (RFC 7386) makes of an object. */
export function patched<T>(object: T, patch: unknown): T {
  if (patch === undefined) return object;
  if (typeof patch !== "object" || patch === null || Array.isArray(patch)) return patch as T;
  const result: Record<string, unknown> = { ...object };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = patched(result[key], value);
  }
  return result as T;
}

export const NEED = { since: iso(NOW - 30 * DAY), sources: ["sentinel"] };
export const OVERRUN = { need: NEED, delayedSince: iso(NOW - 29 * DAY) };
export const overriding = (...ignore: string[]) => ({
  stops: { state: { ...EMPTY_STATE, overrides: [{ nodes: ["a"], ignore, until: iso(NOW + DAY) }] }, age: 0 },
});
