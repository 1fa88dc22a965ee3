import type { V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";

/** Any object, as it would be written in YAML. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

export interface WorkloadOptions {
  namespace?: string;
  replicas?: number;
  /** The only nodes that its pods may run on. */
  on?: string | string[];
  /** Its pods start on `startOn`, if that node takes them, but can move. */
  startOn?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** What each pod requests. Default 10m. */
  cpu?: string;
  /** Its other requests, such as memory. */
  requests?: Record<string, string>;
  /** Merged over the pod's spec. */
  spec?: Partial<V1PodSpec>;
}

export interface PdbOptions {
  namespace?: string;
  /** The workload that it covers. Default: the one with the PDB's name. */
  app?: string;
  minAvailable?: number | string;
  maxUnavailable?: number | string;
  unhealthyPodEvictionPolicy?: "AlwaysAllow" | "IfHealthyBudget";
}

/** Every workload's pods carry the label `app: <name>`. */
function template(name: string, options: WorkloadOptions): V1PodTemplateSpec {
  const { on, startOn, labels, annotations, cpu = "10m", requests, spec } = options;
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: on ? { nodeSelectorTerms: [named([on].flat())] } : undefined,
    preferredDuringSchedulingIgnoredDuringExecution: startOn ? [{ weight: 100, preference: named([startOn]) }] : [],
  };
  return {
    metadata: { labels: { app: name, ...labels }, annotations },
    spec: {
      containers: [{ name: "main", image: "simulated", resources: { requests: { cpu, ...requests } } }],
      automountServiceAccountToken: false,
      affinity: on || startOn ? { nodeAffinity } : undefined,
      ...spec,
    },
  };
}

function named(nodes: string[]): { matchExpressions: { key: string; operator: string; values: string[] }[] } {
  return { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: nodes }] };
}

function controller(kind: string, name: string, options: WorkloadOptions, extra: object): Manifest {
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace: options.namespace ?? "default" },
    spec: { selector: { matchLabels: { app: name } }, template: template(name, options), ...extra },
  };
}

export function deployment(name: string, options: WorkloadOptions = {}): Manifest {
  return controller("Deployment", name, options, { replicas: options.replicas ?? 1 });
}

export function daemonSet(name: string, options: WorkloadOptions = {}): Manifest {
  return controller("DaemonSet", name, options, {});
}

export interface StatefulSetOptions extends WorkloadOptions {
  /** One member for each of these nodes, on a local volume that ties it there. */
  localDisks?: string[];
}

export function statefulSet(name: string, options: StatefulSetOptions = {}): Manifest[] {
  const { localDisks = [], namespace = "default", replicas = localDisks.length || 1 } = options;
  const claim = { accessModes: ["ReadWriteOnce"], storageClassName: "", resources: { requests: { storage: "1Gi" } } };
  const disks = localDisks.flatMap((node, member): Manifest[] => {
    const claimName = `data-${name}-${member}`;
    const volumeName = `${namespace}-${claimName}`;
    const volume = {
      accessModes: claim.accessModes,
      capacity: claim.resources.requests,
      local: { path: "/mnt/disk" },
      claimRef: { namespace, name: claimName },
      nodeAffinity: { required: { nodeSelectorTerms: [named([node])] } },
    };
    // The annotation is all that the scheduler asks of the volume binder, which the rig does not run.
    const metadata = { name: claimName, namespace, annotations: { "pv.kubernetes.io/bind-completed": "yes" } };
    return [
      { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: volumeName }, spec: volume },
      { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec: { ...claim, volumeName } },
    ];
  });
  const volumeClaimTemplates = disks.length > 0 ? [{ metadata: { name: "data" }, spec: claim }] : [];
  const extra = { replicas, serviceName: name, podManagementPolicy: "Parallel", volumeClaimTemplates };
  return [...disks, controller("StatefulSet", name, options, extra)];
}

/** A pod with no controller. */
export function barePod(name: string, options: WorkloadOptions = {}): Manifest {
  const { metadata, spec } = template(name, options);
  const { namespace = "default" } = options;
  return { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name, namespace }, spec };
}

export function pdb(name: string, { namespace = "default", app = name, ...limits }: PdbOptions): Manifest {
  const spec = { selector: { matchLabels: { app } }, ...limits };
  return { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name, namespace }, spec };
}

export function rebootPolicy(name: string, spec: object): Manifest {
  return { apiVersion: "rota.dev/v1", kind: "RebootPolicy", metadata: { name }, spec };
}
