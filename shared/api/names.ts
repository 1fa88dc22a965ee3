/** The names of Rota's objects, and every key that it reads or writes. keys.ts says what each key means. */

export const DEFAULT_NAMESPACE = "rota-system";
export const STATE_CONFIG_MAP = "rota-state";
/** A ServiceAccount with no rights, and its annotation. */
export const EVICTIONS_ACCOUNT = "rota-evictions";
export const EVICTABLE = "rota.dev/evictable";
export const LEADER_LEASE = "rota-coordinator";
/** A Lease for each notification sink, and its annotation. */
export const OUTBOX_LEASE_PREFIX = "rota-notifications-";
export const OUTBOX = "rota.dev/outbox";
/** The placeholders' priority class and service account, and by default their namespace. */
export const SPARE = "rota-spare";
export const DEFAULT_SPARE_IMAGE = "registry.k8s.io/pause:3.10";
export const SPARE_LEASE = "rota-spare";
export const SPARE_ASKS = "rota.dev/asks";
export const SPARE_FOR = "rota.dev/spare-for";
export const STANDS_FOR = "rota.dev/stands-for";

export const PHASE = "rota.dev/phase";
export const MARKS = "rota.dev/marks";
export const FLUO_RECORD = "rota.dev/fluo";
export const STATUS_REFUSED = "rota.dev/status-refused";
export const ASKED = "rota.dev/asked";
export const DETACHED = "rota.dev/detached";
export const DRAIN = "rota.dev/drain";
export const PENDING_TAINT = "rota.dev/reboot-pending";
/**
 * The scheduler scores by the number of such taints, against the node with the most.
 * Four outweigh its liking for an empty node, even beside nodes that have the one above.
 */
export const UNPROVEN_TAINTS: readonly string[] = [1, 2, 3, 4].map((index) => `rota.dev/unproven-${index}`);
export const RELAXED = "rota.dev/relaxed";

export const FAILURES = "rota.dev/failures";

export const SLOT_POLICY = "rota.dev/policy";
export const SLOT_GRANT = "rota.dev/grant";
export const SLOT_TURN = "rota.dev/turn";
export const SLOT_OUTCOME = "rota.dev/outcome";
export const SLOT_RELEASED_AT = "rota.dev/released-at";
export const SLOT_COMPLETED_AT = "rota.dev/completed-at";
export const SLOT_RELEASED_BY = "rota.dev/released-by";

export const REBOOT_REQUESTED = "rota.dev/reboot-requested";
/** Only this much of a request's value is stored and compared. */
export const MAX_REQUEST_LENGTH = 1024;
export const HOLD = "rota.dev/hold";
export const MAINTENANCE = "rota.dev/maintenance";
export const IGNORE = "rota.dev/ignore";
export const WINDOW = "rota.dev/window";
export const SURGE = "rota.dev/surge";
export const MIN_SOAK = "rota.dev/min-soak";
export const BEFORE_REBOOT_HOOKS = "rota.dev/before-reboot-hooks";
export const AFTER_UNCORDON_HOOKS = "rota.dev/after-uncordon-hooks";
export const REAPER_OPT_OUT = "rota.dev/no-reap";
export const REAPER_OPT_IN = "rota.dev/reap";

/** Other projects' keys, which the agent sets during a turn unless someone else has. */
export const AUTOSCALER_KEEP = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const KARPENTER_KEEP = "karpenter.sh/do-not-disrupt";
export const EXCLUDE_FROM_LOAD_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers";
export const MEDIK8S_EXCLUDE = "remediation.medik8s.io/exclude-from-remediation";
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
