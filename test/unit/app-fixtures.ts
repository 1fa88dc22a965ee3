import { PolicySpec } from "../../shared/api/policy.ts";
import type { Deployment, Labels, Metadata, Pod, PodSpec, StatefulSet } from "../../shared/kube/objects.ts";
import type { Detachment } from "../../shared/marks/detached.ts";
import { iso } from "../../shared/time/clock.ts";

/** Deployments, StatefulSets and their pods as the API server would give them, in the namespace "default". */

export const NOW = Date.parse("2026-06-01T12:00:00Z");

export const policy = (spec: object = {}): PolicySpec => PolicySpec.parse(spec);

export function metadata(name: string, more: Partial<Metadata> = {}): Metadata {
  const creationTimestamp = iso(NOW - 3_600_000);
  return { name, namespace: "default", uid: `uid-${name}`, resourceVersion: "1", creationTimestamp, ...more };
}

export function deployment(name: string, spec: Partial<Deployment["spec"]> = {}, generation = 1): Deployment {
  return { metadata: metadata(name, { generation }), spec: { template: { spec: {} }, ...spec } };
}

export function statefulSet(name: string, spec: StatefulSet["spec"] = { replicas: 3 }): StatefulSet {
  return { metadata: metadata(name), spec };
}

export interface PodOptions {
  ready?: boolean;
  /** When it became Ready or unready, and when it started. */
  since?: number;
  terminating?: boolean;
  annotations?: Labels;
  spec?: PodSpec;
  /** For a pod that has been made again under its name. */
  uid?: string;
}

export function barePod(name: string, node: string, options: PodOptions = {}, more: Partial<Metadata> = {}): Pod {
  const { ready = true, since = NOW - 3_600_000, terminating, annotations, spec } = options;
  const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: iso(since) }];
  return {
    metadata: metadata(name, {
      uid: options.uid ?? `uid-${name}`,
      annotations,
      deletionTimestamp: terminating ? iso(NOW) : undefined,
      ...more,
    }),
    spec: { nodeName: node, ...spec },
    status: { phase: node ? "Running" : "Pending", startTime: iso(since), conditions },
  };
}

const ownedBy = (apiVersion: string, kind: string, name: string) => [
  { apiVersion, kind, name, uid: `uid-${name}`, controller: true },
];
const appOf = (pod: string) => pod.slice(0, pod.lastIndexOf("-"));

/** "web-1" is a pod of the Deployment "web". */
export function replica(name: string, node: string, options?: PodOptions): Pod {
  const labels = { app: appOf(name), "pod-template-hash": "abc" };
  const ownerReferences = ownedBy("apps/v1", "ReplicaSet", `${labels.app}-abc`);
  return barePod(name, node, options, { labels, ownerReferences });
}

export function detached(name: string, node: string, record: Partial<Detachment> = {}, options?: PodOptions): Pod {
  const app = appOf(name);
  const owners = {
    replicaSet: { name: `${app}-abc`, uid: `uid-${app}-abc` },
    deployment: { name: app, uid: `uid-${app}` },
  };
  const text = JSON.stringify({ hash: "abc", ...owners, turn: "turn-1", at: iso(NOW), ...record });
  return barePod(name, node, options, { labels: { app }, annotations: { "rota.dev/detached": text } });
}

/** "db-1" is a member of the StatefulSet "db". */
export function member(name: string, node: string, options?: PodOptions): Pod {
  const app = appOf(name);
  return barePod(name, node, options, { labels: { app }, ownerReferences: ownedBy("apps/v1", "StatefulSet", app) });
}

/** "report-1" is a pod of the Job "report". */
export function jobPod(name: string, node: string, options: PodOptions = {}): Pod {
  const more = { labels: { app: appOf(name) }, ownerReferences: ownedBy("batch/v1", "Job", appOf(name)) };
  return barePod(name, node, { ...options, spec: { restartPolicy: "Never", ...options.spec } }, more);
}
