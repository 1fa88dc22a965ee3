/** The parts of Kubernetes' objects that Rota uses, as they travel, so times are strings. */

export type Labels = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: Record<string, Record<string, object>>;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

export interface KubeCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

export interface NodeSelectorTerm {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean; taints?: Taint[] };
  status?: {
    conditions?: KubeCondition[];
    nodeInfo?: { bootID?: string; osImage?: string; kubeletVersion?: string };
    allocatable?: Quantities;
  };
}

/** By resource, such as `{ cpu: "100m" }`. */
export type Quantities = Record<string, string>;

export interface Container {
  name?: string;
  image?: string;
  restartPolicy?: string;
  resources?: { requests?: Quantities; limits?: Quantities };
  ports?: { hostPort?: number; hostIP?: string; protocol?: string }[];
}

export interface PodAffinityTerm {
  topologyKey: string;
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
}

export interface SpreadConstraint {
  topologyKey: string;
  maxSkew: number;
  whenUnsatisfiable: string;
  labelSelector?: LabelSelector;
  matchLabelKeys?: string[];
  minDomains?: number;
  nodeAffinityPolicy?: string;
  nodeTaintsPolicy?: string;
}

export interface ContainerStatus {
  name: string;
  containerID?: string;
  restartCount?: number;
  resources?: { requests?: Quantities };
  allocatedResources?: Quantities;
  state?: {
    waiting?: { reason?: string; message?: string };
    running?: { startedAt?: string };
    terminated?: { reason?: string; message?: string };
  };
  lastState?: { terminated?: { exitCode?: number; startedAt?: string; finishedAt?: string } };
}

export interface PodSpec {
  nodeName?: string;
  restartPolicy?: string;
  containers?: Container[];
  initContainers?: Container[];
  resources?: { requests?: Quantities; limits?: Quantities };
  overhead?: Quantities;
  priority?: number;
  preemptionPolicy?: string;
  schedulerName?: string;
  schedulingGates?: { name: string }[];
  schedulingGroup?: object;
  resourceClaims?: object[];
  topologySpreadConstraints?: SpreadConstraint[];
  nodeSelector?: Labels;
  tolerations?: Toleration[];
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: {
        nodeSelectorTerms: NodeSelectorTerm[];
      };
    };
    podAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
    podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
  };
  hostPID?: boolean;
  volumes?: {
    name: string;
    emptyDir?: object;
    ephemeral?: object;
    hostPath?: object;
    persistentVolumeClaim?: { claimName: string };
  }[];
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: {
    phase?: string;
    startTime?: string;
    nominatedNodeName?: string;
    conditions?: KubeCondition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Lease extends KubeObject {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; acquireTime?: string; renewTime?: string };
}

export interface PdbSpec {
  selector?: LabelSelector;
  minAvailable?: number | string;
  maxUnavailable?: number | string;
  unhealthyPodEvictionPolicy?: string;
}

export interface Pdb extends KubeObject {
  spec: PdbSpec;
  status?: {
    observedGeneration?: number;
    disruptionsAllowed: number;
    currentHealthy: number;
    desiredHealthy: number;
    expectedPods: number;
    conditions?: KubeCondition[];
  };
}

export interface ConfigMap extends KubeObject {
  data?: Labels;
}

export interface KubeEvent extends KubeObject {
  message?: string;
  lastTimestamp?: string;
}

export interface ReplicaSet extends KubeObject {
  spec: { replicas?: number; selector?: LabelSelector; minReadySeconds?: number };
}

export interface DaemonSet extends KubeObject {
  spec: { template: { spec: PodSpec } };
}

export interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    selector?: LabelSelector;
    minReadySeconds?: number;
    strategy?: { type?: string; rollingUpdate?: { maxSurge?: number | string; maxUnavailable?: number | string } };
    template: { metadata?: { labels?: Labels }; spec: PodSpec };
  };
  status?: { conditions?: KubeCondition[] };
}

export interface StatefulSet extends KubeObject {
  spec: {
    replicas?: number;
    selector?: LabelSelector;
    template?: { metadata?: { labels?: Labels } };
    ordinals?: { start?: number };
    podManagementPolicy?: string;
    updateStrategy?: { rollingUpdate?: { maxUnavailable?: number | string } };
  };
}

export interface Scale extends KubeObject {
  spec?: { replicas?: number };
  status?: { selector?: string };
}

export interface Claim extends KubeObject {
  spec?: { volumeName?: string; accessModes?: string[] };
}

export interface Volume extends KubeObject {
  spec?: {
    csi?: { driver: string; volumeHandle: string };
    nodeAffinity?: { required?: { nodeSelectorTerms: NodeSelectorTerm[] } };
  };
}

export interface CsiNode extends KubeObject {
  spec?: { drivers?: { name: string; allocatable?: { count?: number } }[] | null };
}

export interface VolumeAttachment extends KubeObject {
  spec: { nodeName: string; source: { persistentVolumeName?: string } };
}

/** "namespace/name", or just the name of a cluster-scoped object. */
export function keyOf({ name, namespace }: Key): string {
  return namespace ? `${namespace}/${name}` : name;
}

export interface Key {
  name: string;
  namespace?: string;
}

export function conditionOf(
  holder: { conditions?: KubeCondition[] } | undefined,
  type: string,
): KubeCondition | undefined {
  return holder?.conditions?.find((condition) => condition.type === type);
}

export function isReady({ status }: Node | Pod): boolean {
  return conditionOf(status, "Ready")?.status === "True";
}

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

/** A Lease's times need exactly six fractional digits. */
export function microTime(time: number): string {
  return new Date(time).toISOString().replace("Z", "000Z");
}
