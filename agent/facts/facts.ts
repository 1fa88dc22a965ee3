import type { HookRecord, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { Release, Slot } from "../../shared/api/slot.ts";
import type { State } from "../../shared/api/state.ts";
import type { Node, Pdb, Pod } from "../../shared/kube/objects.ts";
import type { ClaimInfo } from "../../shared/model/cluster/storage.ts";
import type { NamespaceInfo } from "../../shared/rules/workload-rules.ts";
import type { Boot, RebootAnswer } from "../host/host.ts";
import type { ClockSteps } from "./clock-steps.ts";
import type { Answer, OwnerNow } from "./inquiries.ts";
import type { WorkloadFacts } from "./workloads.ts";

/** Everything that a turn is decided on, as plain data. Ages and durations are elapsed milliseconds. */
export interface Facts {
  node: Node;
  boot: Boot;
  /** With the need as the sources now tell it. */
  status: NodeRebootStatus;
  rotaNamespace: string;
  fluoCompat: boolean;
  /** Zincati is waiting for the answer to a `pre-reboot` call. */
  zincatiAsks: boolean;
  clockSteps: ClockSteps;

  /** What was read consistently just before this decision. The rest comes from watches, which may be behind. */
  fresh: ReadonlySet<Read>;
  /** By read or effect, what keeps failing in this phase. */
  failures: ReadonlyMap<string, FailedEffect>;
  /** Set while the NodeReboot lags behind the turn, because it cannot be written. */
  statusFailure?: FailedEffect;

  /** Unset while it cannot be read. */
  slot?: Slot | "Lost";
  /** The last `rota release` of that slot, of this turn or another. */
  release?: Release;
  /** The node's pods. They and their namespaces count only if `knowsPods`. */
  pods: readonly Pod[];
  namespaces: ReadonlyMap<string, NamespaceInfo>;
  knowsPods: boolean;

  /** Each of these is unset until the read of that name. */
  stops?: { state: State; age: number };
  host?: { obstacles: Blocker[]; isShuttingDown?: boolean };
  /** By key, the DaemonSets and other owners of the node's pods that `workloads` has no template of. */
  templates?: ReadonlyMap<string, OwnerNow>;
  /** By "namespace/name", and undefined for one that does not exist. */
  claims: ReadonlyMap<string, ClaimInfo | undefined>;
  /** The PersistentVolumes that are attached to the node. */
  attachments?: string[];
  workloads: WorkloadFacts;
  /** What the soak has looked up, by `inquiryKey`. */
  answers: ReadonlyMap<string, Answer>;

  /** What came of earlier effects. Evictions are by pod UID, and PDBs are watched once one has refused. */
  evictions: ReadonlyMap<string, EvictionAttempt>;
  pdbs: readonly Pdb[];
  /** By pod UID, this process's last try to detach it. */
  detachments: ReadonlyMap<string, { refusal?: string }>;
  /** The pods whose surge was undone a moment ago, whether or not the API server took that. */
  justUndone: ReadonlySet<string>;
  /** By pod UID, the question that was put to it a moment ago, whether or not the API server took it. */
  justAsked: ReadonlyMap<string, string | undefined>;
  hookRun?: { phaseEntry: string; name: string; result?: { record: HookRecord; age: number } };
  rebootAnswer?: RebootAnswer;
}

/**
 * `Stops` is `rota-state` and the reboot sources. `Host` is what on the machine forbids a reboot.
 * `Workloads` is all that the floors rest on. `Successors` is the pods of the baseline's workloads, which it then watches.
 * `Excuses` is what the soak has asked, and only the effect `LookUpOwners` reads it.
 */
export type Read =
  | "Node"
  | "Slot"
  | "Pods"
  | "Stops"
  | "Host"
  | "Templates"
  | "Claims"
  | "Attachments"
  | "Workloads"
  | "WatchWorkloads"
  | "Successors"
  | "Excuses";

export interface FailedEffect {
  message: string;
  /** From the first failure in a row to the latest. */
  duration: number;
  /** Unless it is `Unknown`, a write has certainly not landed. */
  kind: "Refused" | "WebhookDown" | "Unknown";
}

/** Without a refusal, the pod is on its way out. */
export interface EvictionAttempt {
  refusal?: {
    kind: "Pdb" | "SeveralPdbs" | "NamespaceTerminating" | "Forbidden" | "Other";
    message: string;
    age: number;
    /** Since the first refusal. */
    duration: number;
    /** The versions of the pod and its PDBs that were refused. */
    versions: string;
  };
}
