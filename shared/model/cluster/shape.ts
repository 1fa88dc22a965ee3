import { SPARE_FOR, TEMPLATE_HASH } from "../../api/names.ts";
import {
  controllerOf,
  type LabelSelector,
  type Labels,
  type NodeSelectorTerm,
  type Pod,
  type PodAffinityTerm,
  type PodSpec,
  type SpreadConstraint,
  type Toleration,
} from "../../kube/objects.ts";
import { interned } from "./interned.ts";
import type { Amounts } from "./quantity.ts";
import { heldBy, isSidecar, requestsOf } from "./requests.ts";

/** What the scheduler looks at in a pod, apart from its labels. Like pods share one, and so do its parts. */
export interface PodShape {
  priority: number;
  /** Its `preemptionPolicy` is not Never. */
  mayPreempt: boolean;
  requests: Amounts;
  /** What it takes of its node. */
  held: Amounts;
  nodeRule?: NodeRule;
  tolerations?: Toleration[];
  hostPorts?: HostPort[];
  affinity?: PodTerm[];
  antiAffinity?: PodTerm[];
  /** Only the hard ones. */
  spreads?: Spread[];
  /** The claims that its replacement mounts too. */
  claims?: string[];
  /** The claims of its generic ephemeral volumes, which go with it. */
  ephemeralClaims?: string[];
  /** Another scheduler's name. */
  scheduler?: string;
  /** What it needs that Rota cannot judge. It completes "it ...". */
  unknownNeed?: string;
  /** The scheduling gate that holds it. */
  gate?: string;
  /** Where the scheduler is making room for it. */
  nominatedNode?: string;
  /** It is a placeholder, which keeps room for the pods of this node. */
  spareFor?: string;
}

/** A node must have all the labels, and meet one of the terms. */
export interface NodeRule {
  labels?: Labels;
  terms?: NodeSelectorTerm[];
}

export interface HostPort {
  port: number;
  protocol: string;
  /** Unset for every address. */
  address?: string;
}

/** Some pods, and the node label whose values group them into domains. */
export interface PodTerm {
  topologyKey: string;
  selector?: LabelSelector;
  namespaces: string[];
  namespaceSelector?: LabelSelector;
  /** A pod's other affinity terms. Another pod counts for one only if it matches them all. */
  alongside?: PodTerm[];
}

export interface Spread extends PodTerm {
  maxSkew: number;
  minDomains: number;
  /** A node counts only if it has the keys of all the pod's hard spreads. */
  allKeys: string[];
  /** The pod's, unless `nodeAffinityPolicy` is Ignore. */
  nodeRule?: NodeRule;
  /** The pod's, only if `nodeTaintsPolicy` is Honor. */
  tolerations?: Toleration[];
}

/** Block devices that a pod names directly, without a claim. */
const DISK_KINDS = [
  "awsElasticBlockStore",
  "azureDisk",
  "cinder",
  "gcePersistentDisk",
  "iscsi",
  "portworxVolume",
  "rbd",
  "vsphereVolume",
];

/** `detachedHash` is the `pod-template-hash` that a surge took from it. */
export function shapeOf(pod: Pod, detachedHash?: string): PodShape {
  const { metadata, spec, status } = pod;
  const { namespace = "" } = metadata;
  const { priority = 0, affinity, schedulerName } = spec;
  const labels = detachedHash ? { [TEMPLATE_HASH]: detachedHash, ...metadata.labels } : (metadata.labels ?? {});
  const termsOf = (terms: PodAffinityTerm[] = []): PodTerm[] => [
    ...new Set(terms.map((term) => podTermOf(term, namespace))),
  ];
  const requests = interned(requestsOf(spec));
  const shape = interned<PodShape>({
    priority,
    mayPreempt: spec.preemptionPolicy !== "Never",
    requests,
    held: status?.containerStatuses?.some(({ resources }) => resources) ? interned(heldBy(pod)) : requests,
    // Each pod of a DaemonSet names its node, so they would share nothing. Once bound, none is placed again.
    nodeRule: spec.nodeName && controllerOf(pod)?.kind === "DaemonSet" ? undefined : nodeRuleOf(spec),
    tolerations: shared(spec.tolerations),
    hostPorts: shared(hostPortsOf(spec)),
    affinity: shared(jointly(termsOf(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution))),
    antiAffinity: shared(termsOf(affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution)),
    spreads: shared(spreadsOf(spec, namespace, labels)),
    scheduler: schedulerName === "default-scheduler" ? undefined : schedulerName,
    unknownNeed: unknownNeedOf(spec),
    gate: spec.schedulingGates?.[0]?.name,
    nominatedNode: spec.nodeName ? undefined : status?.nominatedNodeName,
    spareFor: priority < 0 ? metadata.annotations?.[SPARE_FOR] : undefined,
  });
  const claims = spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];
  const ephemeral = spec.volumes?.flatMap(({ name, ephemeral }) => (ephemeral ? `${metadata.name}-${name}` : [])) ?? [];
  if (claims.length + ephemeral.length === 0) return shape;
  // Most claims are one pod's alone, so interning these would only cost. The copies drop the arrays' spare capacity.
  return { ...shape, claims: claims.slice(), ephemeralClaims: ephemeral.length > 0 ? ephemeral.slice() : undefined };
}

function shared<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? interned(list) : undefined;
}

function nodeRuleOf({ nodeSelector, affinity }: PodSpec): NodeRule | undefined {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return nodeSelector || terms ? interned({ labels: nodeSelector, terms }) : undefined;
}

function hostPortsOf({ containers = [], initContainers = [] }: PodSpec): HostPort[] {
  return [...initContainers.filter(isSidecar), ...containers]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort: port, protocol = "TCP", hostIP }) =>
      port ? { port, protocol, address: hostIP && hostIP !== "0.0.0.0" ? hostIP : undefined } : [],
    );
}

/** The API server has merged `matchLabelKeys` and `mismatchLabelKeys` into the selector. */
function podTermOf(term: PodAffinityTerm, namespace: string): PodTerm {
  const { topologyKey, labelSelector, namespaces = [], namespaceSelector } = term;
  return interned({
    topologyKey,
    selector: labelSelector,
    namespaces: namespaces.length > 0 || namespaceSelector ? namespaces : [namespace],
    namespaceSelector,
  });
}

function jointly(terms: PodTerm[]): PodTerm[] {
  if (terms.length < 2) return terms;
  return terms.map((term) => ({ ...term, alongside: terms.filter((other) => other !== term) }));
}

function spreadsOf(spec: PodSpec, namespace: string, labels: Labels): Spread[] {
  const hard = spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === "DoNotSchedule") ?? [];
  return hard.map((constraint) => ({
    topologyKey: constraint.topologyKey,
    selector: spreadSelectorOf(constraint, labels),
    namespaces: [namespace],
    maxSkew: constraint.maxSkew,
    minDomains: constraint.minDomains ?? 1,
    allKeys: hard.map(({ topologyKey }) => topologyKey),
    nodeRule: constraint.nodeAffinityPolicy === "Ignore" ? undefined : nodeRuleOf(spec),
    tolerations: constraint.nodeTaintsPolicy === "Honor" ? interned(spec.tolerations ?? []) : undefined,
  }));
}

function spreadSelectorOf(
  { labelSelector, matchLabelKeys }: SpreadConstraint,
  labels: Labels,
): LabelSelector | undefined {
  if (!labelSelector) return undefined;
  const { matchLabels = {}, matchExpressions = [] } = labelSelector;
  const own = Object.entries(labels).filter(([key]) => matchLabelKeys?.includes(key));
  const all = [...matchExpressions, ...own.map(([key, value]) => ({ key, operator: "In", values: [value] }))];
  return { matchLabels, matchExpressions: all };
}

function unknownNeedOf({ resourceClaims, schedulingGroup, volumes = [] }: PodSpec): string | undefined {
  if (resourceClaims?.length) return "claims devices";
  if (schedulingGroup) return "is scheduled with a group";
  if (volumes.some(({ ephemeral }) => ephemeral)) return "needs a new ephemeral volume";
  return volumes.some((volume) => DISK_KINDS.some((kind) => kind in volume)) ? "names a disk directly" : undefined;
}
