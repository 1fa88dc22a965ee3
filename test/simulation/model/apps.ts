import type { Plural } from "./store.ts";

/** What a team asks for, and the manifests that say so. Each app's objects and its label `app` have its name. */
export interface App {
  /** A `Widget` is a custom resource with a `scale`. */
  kind: "Deployment" | "StatefulSet" | "ReplicaSet" | "Widget" | "Job";
  replicas: number;
  /** The node of its first pod. The others follow in turn, `perNode` to each. */
  firstNode: number;
  perNode?: number;
  /** Of its rolling update. */
  maxUnavailable?: number;
  minReadySeconds?: number;
  pdb?: keyof typeof BUDGETS;
  /** `pinned` is to the first node. Only a StatefulSet has `local disks`. The last two allow one pod to a node. */
  placement?: "pinned" | "local disks" | "anti-affinity" | "host port";
  /** Why a Deployment is never surged. */
  solo?: "Recreate" | "no maxSurge" | "opted out";
  /** A StatefulSet makes a member only once the lower ones are available. */
  ordered?: boolean;
  /** A quota allows no pod beyond its replicas. */
  quota?: boolean;
  /** The policies' `skipPodSelector` selects its pods. */
  undrained?: boolean;
  /** How long a Job's pod runs, in milliseconds. */
  runsFor?: number;
}

export const KINDS = {
  Deployment: { apiVersion: "apps/v1", plural: "deployments", hasScale: true },
  StatefulSet: { apiVersion: "apps/v1", plural: "statefulsets", hasScale: true },
  ReplicaSet: { apiVersion: "apps/v1", plural: "replicasets", hasScale: true },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets", hasScale: false },
  Widget: { apiVersion: "example.com/v1", plural: "widgets", hasScale: true },
  Job: { apiVersion: "batch/v1", plural: "jobs", hasScale: false },
} as const satisfies Record<string, { apiVersion: string; plural: Plural; hasScale: boolean }>;

export const BUDGETS = {
  "one may go": () => ({ maxUnavailable: 1 }),
  "two may go": () => ({ maxUnavailable: 2 }),
  "none may go": () => ({ maxUnavailable: 0 }),
  "one must stay": () => ({ minAvailable: 1 }),
  "all must stay": (replicas: number) => ({ minAvailable: replicas }),
};

export const HOSTNAME = "kubernetes.io/hostname";
export const UNDRAINED = { undrained: "true" };

export function keepsApart({ placement }: App): boolean {
  return placement === "anti-affinity" || placement === "host port";
}

export function isTied({ placement }: App): boolean {
  return placement === "pinned" || placement === "local disks";
}

/** Of a Deployment. The API server refuses one that allows neither a pod more nor a pod less. */
export function paceOf({ solo, maxUnavailable = 0 }: App): { maxSurge: number; maxUnavailable: number } {
  if (solo === "Recreate") return { maxSurge: 0, maxUnavailable: 0 };
  return solo === "no maxSurge"
    ? { maxSurge: 0, maxUnavailable: maxUnavailable || 1 }
    : { maxSurge: 1, maxUnavailable };
}

/** Each pod asks for one CPU. */
export function templateOf(name: string, app: App, home: string, port: number) {
  const { kind, placement, solo, undrained } = app;
  const ports = placement === "host port" ? [{ containerPort: port, hostPort: port, protocol: "TCP" }] : undefined;
  const apart = [{ labelSelector: { matchLabels: { app: name } }, topologyKey: HOSTNAME }];
  return {
    metadata: {
      labels: { app: name, ...(undrained && UNDRAINED) },
      annotations: solo === "opted out" ? { "rota.dev/surge": "false" } : undefined,
    },
    spec: {
      containers: [{ name: "main", image: "v1", ports, resources: { requests: { cpu: "1" } } }],
      restartPolicy: kind === "Job" ? "Never" : "Always",
      nodeSelector: placement === "pinned" ? { [HOSTNAME]: home } : undefined,
      affinity:
        placement === "anti-affinity"
          ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } }
          : undefined,
    },
  };
}

/** The part of its spec that differs by kind. */
export function specOf(app: App): object {
  const { kind, replicas, minReadySeconds, maxUnavailable, ordered, solo } = app;
  if (kind === "Job") return { parallelism: replicas, completions: replicas, backoffLimit: 1_000 };
  if (kind === "Deployment") {
    const strategy = solo === "Recreate" ? { type: solo } : { type: "RollingUpdate", rollingUpdate: paceOf(app) };
    return { replicas, minReadySeconds, strategy };
  }
  if (kind !== "StatefulSet") return { replicas, minReadySeconds };
  const updateStrategy = { type: "RollingUpdate", rollingUpdate: { maxUnavailable } };
  return { replicas, minReadySeconds, updateStrategy, podManagementPolicy: ordered ? "OrderedReady" : "Parallel" };
}

export function diskOn(node: string): object {
  const matchExpressions = [{ key: HOSTNAME, operator: "In", values: [node] }];
  return { local: { path: "/mnt/disk" }, nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } };
}
