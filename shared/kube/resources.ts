import type { NodeReboot } from "../api/node-reboot.ts";
import type { RebootPolicy } from "../api/policy.ts";
import type { BatchJob } from "./jobs.ts";
import type * as kube from "./objects.ts";

export interface Resource<T extends kube.KubeObject = kube.KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set: it only ties the resource to the type of its objects. */
  object?: T;
}

export function resource<T extends kube.KubeObject>(apiVersion: string, kind: string, plural: string): Resource<T> {
  return { apiVersion, kind, plural };
}

/** A pod can be hundreds of kilobytes, and an agent has little memory. */
export const POD_PAGE_SIZE = 30;

export const Nodes = resource<kube.Node>("v1", "Node", "nodes");
export const Pods = resource<kube.Pod>("v1", "Pod", "pods");
export const Namespaces = resource("v1", "Namespace", "namespaces");
export const ConfigMaps = resource<kube.ConfigMap>("v1", "ConfigMap", "configmaps");
export const Secrets = resource<kube.ConfigMap>("v1", "Secret", "secrets");
export const ServiceAccounts = resource("v1", "ServiceAccount", "serviceaccounts");
export const Events = resource<kube.KubeEvent>("v1", "Event", "events");
export const Claims = resource<kube.Claim>("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
export const Volumes = resource<kube.Volume>("v1", "PersistentVolume", "persistentvolumes");
export const CsiNodes = resource<kube.CsiNode>("storage.k8s.io/v1", "CSINode", "csinodes");
export const ReplicaSets = resource<kube.ReplicaSet>("apps/v1", "ReplicaSet", "replicasets");
export const Deployments = resource<kube.Deployment>("apps/v1", "Deployment", "deployments");
export const StatefulSets = resource<kube.StatefulSet>("apps/v1", "StatefulSet", "statefulsets");
export const DaemonSets = resource<kube.DaemonSet>("apps/v1", "DaemonSet", "daemonsets");
export const Jobs = resource<BatchJob>("batch/v1", "Job", "jobs");
export const Leases = resource<kube.Lease>("coordination.k8s.io/v1", "Lease", "leases");
export const Pdbs = resource<kube.Pdb>("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
export const VolumeAttachments = resource<kube.VolumeAttachment>(
  "storage.k8s.io/v1",
  "VolumeAttachment",
  "volumeattachments",
);
export const NodeReboots = resource<NodeReboot>("rota.dev/v1", "NodeReboot", "nodereboots");
export const RebootPolicies = resource<RebootPolicy>("rota.dev/v1", "RebootPolicy", "rebootpolicies");
