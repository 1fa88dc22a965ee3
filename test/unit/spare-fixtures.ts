import { DEFAULT_SPARE_IMAGE, SPARE } from "../../shared/api/names.ts";
import type { Labels, Metadata, PodSpec } from "../../shared/kube/objects.ts";
import { placeholderFor } from "../../shared/marks/placeholder.ts";
import { type PodInfo, podInfoOf } from "../../shared/model/cluster/pod.ts";

export function metadataOf(name: string, more: Partial<Metadata> = {}): Metadata {
  return { name, uid: name, resourceVersion: "1", creationTimestamp: "2026-06-01T00:00:00Z", ...more };
}

/** "web-1" belongs to the ReplicaSet "web", and has the label `app: web`. */
export function appPod(name: string, node: string, spec: PodSpec = {}, labels: Labels = {}): PodInfo {
  const app = name.replace(/-.*/, "");
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: app, uid: app, controller: true }];
  const metadata = metadataOf(name, { namespace: "default", labels: { app, ...labels }, ownerReferences });
  return podInfoOf({ metadata, spec: { nodeName: node, ...spec } });
}

export function placeholderOf(pod: PodInfo, node = "", phase = "Pending"): PodInfo {
  const { metadata } = placeholderFor(pod, { requests: {} }, { namespace: SPARE, image: DEFAULT_SPARE_IMAGE });
  const spec = { nodeName: node, priority: -10, preemptionPolicy: "Never" };
  return podInfoOf({ metadata: metadataOf(metadata.name, metadata), spec, status: { phase } });
}
