/** Every key that Rota reads or writes on other objects, with its writer. */

export const DEFAULT_NAMESPACE = "rota-system";
export const STATE_CONFIG_MAP = "rota-state";
/** A ServiceAccount with no rights, and its annotation: the pods of draining nodes, for admission to read. Coordinator. */
export const EVICTIONS_ACCOUNT = "rota-evictions";
export const EVICTABLE = "rota.dev/evictable";
export const LEADER_LEASE = "rota-coordinator";
/** A Lease for each notification sink, and its annotation: what has been told, and what is still to send. Coordinator. */
export const OUTBOX_LEASE_PREFIX = "rota-notifications-";
export const OUTBOX = "rota.dev/outbox";

/** Label on a Node and its slot, and annotation on a pod that is being asked. Agent. */
export const PHASE = "rota.dev/phase";
/** Node annotation: which of the Node's marks are Rota's. Agent. */
export const MARKS = "rota.dev/marks";
/** Node annotation: that Rota keeps FLUO's keys on this Node, and what it last wrote. Agent. */
export const FLUO_RECORD = "rota.dev/fluo";
/** Node annotation: the API server's refusal, while the agent cannot write its NodeReboot. Agent. */
export const STATUS_REFUSED = "rota.dev/status-refused";
/** Pod annotation: which question `rota.dev/phase` belongs to, so that an old answer never counts. Agent. */
export const ASKED = "rota.dev/asked";
/** Pod annotation: what a surge took from the pod, as JSON. Agent. */
export const DETACHED = "rota.dev/detached";
/** Label on Rota's Evictions, which the admission policies select on. Agent, or whoever settles a stray pod. */
export const DRAIN = "rota.dev/drain";
/** Node taint. Coordinator. */
export const PENDING_TAINT = "rota.dev/reboot-pending";
/**
 * Node taints, while the node may be broken. Coordinator. The scheduler scores by their number, against the node with
 * the most. Four outweigh its liking for an empty node, even beside nodes that have the one above.
 */
export const UNPROVEN_TAINTS: readonly string[] = [1, 2, 3, 4].map((index) => `rota.dev/unproven-${index}`);
/** PDB annotation: the spec before it was relaxed. Coordinator. */
export const RELAXED = "rota.dev/relaxed";

/** Annotation on the leader's Lease: what the coordinator keeps failing to do, as JSON. Coordinator. */
export const FAILURES = "rota.dev/failures";

/** Slot label: the policy that the slot belongs to. Coordinator. */
export const SLOT_POLICY = "rota.dev/policy";
/** Slot annotation: the grant, as JSON. Coordinator. */
export const SLOT_GRANT = "rota.dev/grant";
/** Slot annotation: a copy of the turn's record, as JSON. Agent. */
export const SLOT_TURN = "rota.dev/turn";
/** Slot annotations: how and when it was last freed, and when its last turn completed. Whoever frees it. */
export const SLOT_OUTCOME = "rota.dev/outcome";
export const SLOT_RELEASED_AT = "rota.dev/released-at";
export const SLOT_COMPLETED_AT = "rota.dev/completed-at";
/** Slot annotation: who last released a turn on it, and why, as JSON. The command line. */
export const SLOT_RELEASED_BY = "rota.dev/released-by";

/** Written by people. */
export const REBOOT_REQUESTED = "rota.dev/reboot-requested";
/** Only this much of a request's value is stored and compared. */
export const MAX_REQUEST_LENGTH = 1024;
export const HOLD = "rota.dev/hold";
export const MAINTENANCE = "rota.dev/maintenance";
export const IGNORE = "rota.dev/ignore";
export const WINDOW = "rota.dev/window";
/** Pod annotation: "false" has it evicted without a replacement beside it. */
export const SURGE = "rota.dev/surge";
export const MIN_SOAK = "rota.dev/min-soak";
export const BEFORE_REBOOT_HOOKS = "rota.dev/before-reboot-hooks";
export const AFTER_UNCORDON_HOOKS = "rota.dev/after-uncordon-hooks";
/** PDB annotation: any value but "false" keeps the reaper away, and has the drain try. */
export const REAPER_OPT_OUT = "rota.dev/no-reap";
/** PDB annotation: "true" hands the reaper a PDB that looks like an operator's. */
export const REAPER_OPT_IN = "rota.dev/reap";

/** Other projects' keys, which the agent sets during a turn unless someone else has. */
export const AUTOSCALER_KEEP = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const KARPENTER_KEEP = "karpenter.sh/do-not-disrupt";
export const EXCLUDE_FROM_LOAD_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers";
export const FLUO_PREFIX = "flatcar-linux-update.v1.flatcar-linux.net/";

/** The labels of the coordinator's pods, which a drain evicts last. */
export const COORDINATOR_LABELS = { "app.kubernetes.io/name": "rota", "app.kubernetes.io/component": "coordinator" };

export const AGENT_LABELS = { ...COORDINATOR_LABELS, "app.kubernetes.io/component": "agent" };

/** The pod label by which a Deployment's ReplicaSets tell their pods apart. A surge removes it. */
export const TEMPLATE_HASH = "pod-template-hash";
/** The pod annotation by which cluster-autoscaler is asked not to interrupt it. */
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/** The key of a label or an annotation. */
export const KEY_PATTERN = "^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
/** Keys that no hook may use, because Rota clears a hook's key. */
export const RESERVED_KEY = /^(([^/]*\.)?(kubernetes|k8s)\.io|rota\.dev)\//;
