import type { AttributedKey, Attribution } from "../../api/attribution.ts";
import { ATTRIBUTED_KEYS, attributionOf } from "../../api/attribution.ts";
import * as names from "../../api/names.ts";
import { switchedOn } from "../../api/switches.ts";
import type { Labels, Node, Taint } from "../../kube/objects.ts";
import { conditionOf } from "../../kube/objects.ts";
import { barsRemediation } from "../../marks/node.ts";
import { interned } from "./interned.ts";
import { type Amounts, amountsOf, inSchedulerUnits } from "./quantity.ts";

export interface NodeInfo {
  name: string;
  uid: string;
  labels: Labels;
  /** Its architecture and instance type. An update that suits one kind of node may break another. */
  kind: string;
  /** As its kubelet reports them. */
  bootId?: string;
  osImage?: string;
  taints: Taint[];
  allocatable: Amounts;
  createdAt: number;
  ready: boolean;
  /** As far as the Node itself shows. Its NodeReboot may know better. */
  seenReady: boolean;
  cordoned: boolean;
  /** It carries a turn's marks. */
  marked: boolean;
  /** One of them holds medik8s off. */
  barsRemediation: boolean;
  hasClusterApiMachine: boolean;
  controlPlane: boolean;
  ignored: boolean;
  hold?: string;
  /** Who set which of its annotations with `rota`. */
  attributions?: ReadonlyMap<AttributedKey, Attribution>;
  /** A person has asked for maintenance, whether or not its agent has heard. */
  maintenance: boolean;
  /** Why its agent cannot write its NodeReboot. */
  statusRefused?: string;
  /** Who is removing it. */
  removedBy?: string;
}

/** Some installers split the control plane, so that a node may run only etcd or only an API server. */
export const CONTROL_PLANE_LABELS = [
  "control-plane",
  "controlplane",
  "master",
  "etcd",
  "api-server",
  "scheduler",
  "kube-controller-manager",
].map((role) => `node-role.kubernetes.io/${role}`);

const KIND_LABELS = ["kubernetes.io/arch", "node.kubernetes.io/instance-type"];
/** A Node that never became Ready has had its condition since about when it registered. */
const REGISTRATION_SPAN = 60_000;
const CLUSTER_API_MACHINE = "cluster.x-k8s.io/machine";
const REMOVAL_TAINTS = new Map([
  ["ToBeDeletedByClusterAutoscaler", "cluster-autoscaler"],
  ["karpenter.sh/disrupted", "Karpenter"],
]);

export function nodeInfoOf(node: Node, previous?: NodeInfo): NodeInfo {
  const { metadata, spec, status } = node;
  const { name, uid, labels = {}, annotations = {} } = metadata;
  const taints = spec?.taints ?? [];
  const createdAt = Date.parse(metadata.creationTimestamp);
  const condition = conditionOf(status, "Ready");
  const ready = condition?.status === "True";
  const changedLater =
    condition?.reason !== "NodeStatusNeverUpdated" &&
    Date.parse(condition?.lastTransitionTime ?? "") > createdAt + REGISTRATION_SPAN;
  return {
    name,
    uid,
    labels,
    kind: KIND_LABELS.flatMap((key) => labels[key] ?? []).join("/") || "unlabelled",
    bootId: status?.nodeInfo?.bootID,
    osImage: status?.nodeInfo?.osImage,
    taints,
    allocatable: interned(inSchedulerUnits(amountsOf(status?.allocatable))),
    createdAt,
    ready,
    seenReady: ready || changedLater || (previous?.uid === uid && previous.seenReady),
    cordoned: spec?.unschedulable ?? false,
    marked: names.MARKS in annotations,
    barsRemediation: barsRemediation(node),
    hasClusterApiMachine: CLUSTER_API_MACHINE in annotations,
    controlPlane: CONTROL_PLANE_LABELS.some((label) => label in labels),
    ignored: switchedOn(labels, names.IGNORE) !== undefined,
    hold: annotations[names.HOLD],
    attributions: attributionsOf(annotations),
    maintenance: switchedOn(annotations, names.MAINTENANCE) !== undefined,
    statusRefused: annotations[names.STATUS_REFUSED],
    removedBy: metadata.deletionTimestamp
      ? "A deletion"
      : taints.map(({ key }) => REMOVAL_TAINTS.get(key)).find(Boolean),
  };
}

function attributionsOf(annotations: Labels): NodeInfo["attributions"] {
  const found = ATTRIBUTED_KEYS.flatMap((key) => {
    const who = key in annotations && attributionOf(annotations, key);
    return who ? [[key, who] as const] : [];
  });
  return found.length > 0 ? new Map(found) : undefined;
}
