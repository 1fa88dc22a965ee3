import {
  type Claim,
  type CsiNode,
  keyOf,
  type NodeSelectorTerm,
  type Volume,
  type VolumeAttachment,
} from "../../kube/objects.ts";
import { interned } from "./interned.ts";
import type { NodeRule } from "./shape.ts";

export interface ClaimInfo {
  key: string;
  /** Unset while it is not bound, and once it is being deleted. */
  volume?: string;
  /** ReadWriteOncePod. */
  exclusive: boolean;
  /** Two nodes can mount it at once. */
  shareable: boolean;
}

export interface VolumeInfo {
  name: string;
  nodeRule?: NodeRule;
  /** From its labels: for each zone or region label, the values that a node may have. */
  zones?: Record<string, string[]>;
  driver?: string;
  /** What its driver calls it. Two volumes with one handle take one attachment. */
  handle?: string;
}

/** How many volumes each CSI driver can attach to a node. */
export interface VolumeLimits {
  node: string;
  byDriver: Readonly<Record<string, number>>;
}

export interface AttachmentInfo {
  name: string;
  node: string;
  volume: string;
}

/** Each label, and the one that a node may have in its place. */
export const ZONE_LABELS = new Map([
  ["topology.kubernetes.io/zone", "topology.kubernetes.io/zone"],
  ["topology.kubernetes.io/region", "topology.kubernetes.io/region"],
  ["failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"],
  ["failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"],
]);
/** The built-in kinds of volume that CSI drivers have taken over, with their limits. */
const MIGRATED = Object.entries({
  awsElasticBlockStore: "ebs.csi.aws.com",
  azureDisk: "disk.csi.azure.com",
  cinder: "cinder.csi.openstack.org",
  gcePersistentDisk: "pd.csi.storage.gke.io",
  portworxVolume: "pxd.portworx.com",
});

export function claimInfoOf({ metadata, spec }: Claim): ClaimInfo {
  const modes = spec?.accessModes ?? [];
  return {
    key: keyOf(metadata),
    volume: metadata.deletionTimestamp ? undefined : spec?.volumeName || undefined,
    exclusive: modes.includes("ReadWriteOncePod"),
    shareable: modes.includes("ReadWriteMany") || (modes.length > 0 && modes.every((mode) => mode === "ReadOnlyMany")),
  };
}

export function volumeInfoOf({ metadata, spec = {} }: Volume): VolumeInfo {
  const { name, labels = {} } = metadata;
  const zones = Object.entries(labels).flatMap(([key, text]) =>
    ZONE_LABELS.has(key) ? [[key, text.split("__")]] : [],
  );
  return {
    name,
    nodeRule: nodeRuleOf(spec.nodeAffinity?.required?.nodeSelectorTerms),
    zones: zones.length > 0 ? interned(Object.fromEntries(zones)) : undefined,
    driver: spec.csi?.driver ?? MIGRATED.find(([kind]) => kind in spec)?.[1],
    handle: spec.csi?.volumeHandle,
  };
}

export function volumeLimitsOf({ metadata, spec }: CsiNode): VolumeLimits | undefined {
  const limits = (spec?.drivers ?? []).flatMap(({ name, allocatable }) =>
    allocatable?.count === undefined ? [] : [[name, allocatable.count]],
  );
  return limits.length > 0 ? { node: metadata.name, byDriver: interned(Object.fromEntries(limits)) } : undefined;
}

export function attachmentInfoOf({ metadata, spec }: VolumeAttachment): AttachmentInfo | undefined {
  const volume = spec.source.persistentVolumeName;
  return volume ? { name: metadata.name, node: spec.nodeName, volume } : undefined;
}

/** The scheduler shows a volume's terms only the node's labels, so `matchFields` always holds. */
function nodeRuleOf(terms: NodeSelectorTerm[] | undefined): NodeRule | undefined {
  if (!terms || terms.some(({ matchExpressions, matchFields }) => matchFields && !matchExpressions)) return undefined;
  return interned({ terms: terms.map(({ matchExpressions }) => ({ matchExpressions })) });
}
