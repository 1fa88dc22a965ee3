import { ATTRIBUTED_KEYS, type AttributedKey, type Attribution, attributionOf } from "../../shared/api/attribution.ts";
import type { Failure } from "../../shared/api/failures.ts";
import * as names from "../../shared/api/names.ts";
import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import type { Amount } from "../../shared/api/policy-fields.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { Slot } from "../../shared/api/slot.ts";
import type { State } from "../../shared/api/state.ts";
import { conditionOf, type Labels, type Node, type Taint } from "../../shared/kube/objects.ts";
import type { Policy } from "./policies.ts";
import type { Unreadable } from "./stand-ins.ts";
import type { Workloads } from "./workloads.ts";

/** Everything that the planner knows. */
export interface Snapshot {
  nodes: ReadonlyMap<string, NodeInfo>;
  reboots: ReadonlyMap<string, NodeReboot>;
  slots: readonly Slot[];
  policies: readonly Policy[];
  state: State;
  workloads: Workloads;
  /** By policy name. */
  gates: ReadonlyMap<string, GateVerdict>;
  /** `--max-unavailable` */
  maxUnavailable?: Amount;
  /** Whether the coordinator has been given the right to change PDBs. */
  mayReap: boolean;
  refused?: Refused;
  unreadable?: readonly Unreadable[];
}

/** Writes that the API server has refused this coordinator. */
export interface Refused {
  /** Whose grants are not to be tried again yet. */
  nodes: ReadonlyMap<string, Blocker>;
  policies: ReadonlyMap<string, Blocker>;
  /** By node, when its grant was last refused. Only the order means anything. */
  lastAt: ReadonlyMap<string, number>;
  /** Set while `rota-state` cannot be written. */
  state?: Failure;
}

export interface GateVerdict {
  policyRevision: string;
  /** When the checks began. */
  checkedAt: number;
  blockers: Blocker[];
}

export interface NodeInfo {
  name: string;
  uid: string;
  labels: Labels;
  taints: Taint[];
  createdAt: number;
  ready: boolean;
  /** As far as the Node itself shows. Its NodeReboot may know better. */
  seenReady: boolean;
  cordoned: boolean;
  /** It carries a turn's marks. */
  marked: boolean;
  controlPlane: boolean;
  ignored: boolean;
  hold?: string;
  /** Who set which of its annotations with `rota`. */
  attributions?: ReadonlyMap<AttributedKey, Attribution>;
  /** A person has asked for maintenance, whether or not its agent knows that word. */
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

/** A Node that never became Ready has had its condition since about when it registered. */
const REGISTRATION_SPAN = 60_000;
const REMOVAL_TAINTS = new Map([
  ["ToBeDeletedByClusterAutoscaler", "cluster-autoscaler"],
  ["karpenter.sh/disrupted", "Karpenter"],
]);

export function nodeInfoOf({ metadata, spec, status }: Node, previous?: NodeInfo): NodeInfo {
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
    taints,
    createdAt,
    ready,
    seenReady: ready || changedLater || (previous?.uid === uid && previous.seenReady),
    cordoned: spec?.unschedulable ?? false,
    marked: names.MARKS in annotations,
    controlPlane: CONTROL_PLANE_LABELS.some((label) => label in labels),
    ignored: names.IGNORE in labels,
    hold: annotations[names.HOLD],
    attributions: attributionsOf(annotations),
    maintenance: names.MAINTENANCE in annotations,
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
