import { hash } from "node:crypto";
import type { KubeObject, Metadata, OwnerReference } from "../../shared/kube/objects.ts";

/** Pods and Nodes with the bulk of real ones: a sidecar, probes, volumes, images and `managedFields`. */

export const LONG_AGO = "2025-01-01T00:00:00Z";

export function digestOf(text: string): string {
  return hash("sha256", text);
}

export function uidOf(text: string): string {
  return digestOf(text).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

export function metadataOf(kind: string, name: string, namespace?: string): Metadata {
  const uid = uidOf(`${kind}/${namespace}/${name}`);
  return { name, namespace, uid, resourceVersion: "1", creationTimestamp: LONG_AGO };
}

/** Nearly the same for every pod, and slow to work out. */
let podFields: object[] | undefined;

export interface PodShape {
  name: string;
  namespace: string;
  app: string;
  node: string;
  owner: OwnerReference;
  ready: boolean;
}

export function largePod({ name, namespace, app, node, owner, ready }: PodShape): KubeObject {
  const labels = {
    app,
    "app.kubernetes.io/name": app,
    "app.kubernetes.io/part-of": namespace,
    "app.kubernetes.io/version": "1.24.3",
    "pod-template-hash": digestOf(app).slice(0, 10),
  };
  const annotations = {
    "checksum/config": digestOf(app),
    "prometheus.io/port": "9090",
    "prometheus.io/scrape": "true",
  };
  const containers = [container(app, 10), container("proxy", 3)];
  const spec = {
    nodeName: node,
    containers,
    volumes: [
      { name: "config", configMap: { name: app, defaultMode: 420 } },
      { name: "scratch", emptyDir: {} },
    ],
    tolerations: ["not-ready", "unreachable"].map((state) => ({
      key: `node.kubernetes.io/${state}`,
      operator: "Exists",
      effect: "NoExecute",
      tolerationSeconds: 300,
    })),
    restartPolicy: "Always",
    serviceAccountName: app,
  };
  const status = {
    phase: "Running",
    podIP: "10.244.17.23",
    startTime: LONG_AGO,
    conditions: ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"].map(
      (type) => ({
        type,
        status: ready || !type.endsWith("Ready") ? "True" : "False",
        lastTransitionTime: LONG_AGO,
      }),
    ),
    containerStatuses: containers.map(({ name: part, image }) => ({
      name: part,
      image,
      imageID: `${image}@sha256:${digestOf(image)}`,
      containerID: `containerd://${digestOf(name + part)}`,
      ready,
      restartCount: 0,
      state: { running: { startedAt: LONG_AGO } },
    })),
  };
  podFields ??= [
    managed("kube-controller-manager", { metadata: { labels, annotations }, spec }),
    managed("kubelet", { status }),
  ];
  const managedFields = podFields;
  const metadata = {
    ...metadataOf("Pod", name, namespace),
    labels,
    annotations,
    ownerReferences: [owner],
    managedFields,
  };
  return Object.assign({ apiVersion: "v1", kind: "Pod", metadata }, { spec, status });
}

/** A Deployment or a StatefulSet. */
export function largeApp({ app, namespace }: Pick<PodShape, "app" | "namespace">, replicas: number): KubeObject {
  const template = { metadata: { labels: { app } }, spec: { containers: [container(app, 10), container("proxy", 3)] } };
  const spec = { replicas, selector: { matchLabels: { app } }, template };
  const managedFields = [managed("kubectl", { spec }, "apps/v1")];
  const metadata = { ...metadataOf("App", app, namespace), generation: 1, managedFields };
  return Object.assign({ metadata }, { spec, status: { replicas, observedGeneration: 1 } });
}

function container(name: string, variables: number): { name: string; image: string; [field: string]: unknown } {
  const probe = { httpGet: { path: "/healthz", port: 8080, scheme: "HTTP" }, periodSeconds: 10, failureThreshold: 3 };
  return {
    name,
    image: `registry.example.com/apps/${name}:1.24.3`,
    env: Array.from({ length: variables }, (_, index) => ({
      name: `SETTING_${index}`,
      value: `${name}.example.com:${8000 + index}`,
    })),
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "512Mi" } },
    volumeMounts: ["config", "scratch"].map((volume) => ({ name: volume, mountPath: `/var/run/${volume}` })),
    livenessProbe: probe,
    readinessProbe: probe,
  };
}

export function largeNode(name: string, zone: string, taints: object[]): KubeObject {
  const labels = {
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "node.kubernetes.io/instance-type": "m7i.4xlarge",
    "topology.kubernetes.io/region": "europe",
    "topology.kubernetes.io/zone": zone,
  };
  const capacity = { cpu: "16", memory: "64Gi", pods: "110" };
  const reported = {
    capacity,
    allocatable: capacity,
    conditions: ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map((type) => ({
      type,
      status: type === "Ready" ? "True" : "False",
      reason: `Kubelet${type}`,
      lastHeartbeatTime: LONG_AGO,
      lastTransitionTime: LONG_AGO,
    })),
    nodeInfo: { bootID: uidOf(name), osImage: "Flatcar Container Linux", kubeletVersion: "v1.34.0" },
  };
  const images = Array.from({ length: 25 }, (_, index) => {
    const image = `registry.example.com/apps/app-${index}`;
    return { names: [`${image}@sha256:${digestOf(image)}`, `${image}:1.24.3`], sizeBytes: 120_000_000 };
  });
  const metadata = { ...metadataOf("Node", name), labels, managedFields: [managed("kubelet", { status: reported })] };
  return Object.assign(
    { apiVersion: "v1", kind: "Node", metadata },
    { spec: { taints }, status: { ...reported, images } },
  );
}

export function managed(manager: string, fields: object, apiVersion = "v1"): object {
  return {
    manager,
    operation: "Update",
    apiVersion,
    time: LONG_AGO,
    fieldsType: "FieldsV1",
    fieldsV1: fieldSetOf(fields),
  };
}

function fieldSetOf(value: unknown): object {
  if (typeof value !== "object" || value === null) return {};
  if (!Array.isArray(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [`f:${key}`, fieldSetOf(inner)]));
  }
  const keyed = value.filter((item) => item.name ?? item.type);
  return Object.fromEntries(
    keyed.map((item) => [
      `k:${JSON.stringify({ name: item.name, type: item.name ? undefined : item.type })}`,
      fieldSetOf(item),
    ]),
  );
}
