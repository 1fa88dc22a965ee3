import type { Failure } from "../../../shared/api/failures.ts";
import type { NodeReboot } from "../../../shared/api/node-reboot.ts";
import type { Amount } from "../../../shared/api/policy-fields.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Slot } from "../../../shared/api/slot.ts";
import type { State } from "../../../shared/api/state.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import type { PlacementIndex } from "../../../shared/model/placement/placement-index.ts";
import type { Policy } from "../policy/policies.ts";

/** How many of a node's past turns a snapshot is sure to have. */
export const RECENT_TURNS = 3;

/** Everything that the planner knows. */
export interface Snapshot {
  nodes: ReadonlyMap<string, NodeInfo>;
  reboots: ReadonlyMap<string, NodeReboot>;
  slots: readonly Slot[];
  policies: readonly Policy[];
  state: State;
  cluster: Cluster;
  placement: PlacementIndex;
  /** By node, how its request for spare capacity stands. Unset where nobody would ask for any. */
  spares?: ReadonlyMap<string, SpareCapacity>;
  /** A forecast supposes so. Asking for spare capacity then costs no machine. */
  hasNoAutoscaler?: boolean;
  /** By policy name. */
  gates: ReadonlyMap<string, GateCheck>;
  /** `--max-unavailable` */
  maxUnavailable?: Amount;
  /** Whether the coordinator has been given the right to change PDBs. Unset until it has asked. */
  mayReap?: boolean;
  /** Of the coordinator that would grant. Where it is not known, every agent is taken to run it. */
  coordinatorVersion?: string;
  /** Each grant places a node's pods, so a pass makes no more than will be written at once. */
  mostGrants?: number;
  refused?: Refused;
  unreadable?: readonly Unreadable[];
}

export interface SpareCapacity {
  /** When its placeholders were first created, or first refused. */
  askedAt: number;
  isScalingUp: boolean;
  hasGivenUp: boolean;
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

export interface GateCheck {
  policyRevision: string;
  /** When the checks began. */
  checkedAt: number;
  blockers: Blocker[];
}

/** An object that a bug keeps Rota from reading. It concerns one node, or else those with pods in its namespace. */
export interface Unreadable {
  subject: string;
  problem: string;
  node?: string;
  namespace?: string;
}
