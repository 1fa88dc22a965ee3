import { ATTRIBUTED_KEYS, attributionKeyOf } from "./attribution.ts";
import * as names from "./names.ts";

/** What each annotation, label and taint is. `rota doctor` and the reference are made from this. */

export interface KeyTraits {
  form: "annotation" | "label" | "taint";
  /** The kinds of object that it counts on. */
  on: string[];
  writer: "People" | "Agent" | "Coordinator" | "`rota`" | "Any part";
  /** Unset for a record that only Rota reads. */
  isPublic?: boolean;
  meaning: string;
}

type OwnKey = Extract<(typeof names)[keyof typeof names], `rota.dev/${string}`>;
type Row = (form: KeyTraits["form"], on: string[], meaning: string) => KeyTraits;

const by =
  (writer: KeyTraits["writer"], isPublic?: boolean): Row =>
  (form, on, meaning) => ({ form, on, writer, isPublic, meaning });
const people = by("People", true);
const agentMark = by("Agent", true);
const coordinatorMark = by("Coordinator", true);
const record = (writer: KeyTraits["writer"], on: string, meaning: string): KeyTraits =>
  by(writer)("annotation", [on], meaning);
const each = (keys: readonly string[], traits: KeyTraits): Record<string, KeyTraits> =>
  Object.fromEntries(keys.map((key) => [key, traits]));

const PDB = "PodDisruptionBudget";

/** A name in Rota's domain that has no row here does not compile. */
// biome-ignore format: a table
export const KEYS: Record<OwnKey, KeyTraits> & Record<string, KeyTraits> = {
  [names.HOLD]: people("annotation", ["Pod", "Node"], "The node starts no turn. Any value holds, and is the reason. `rota hold` sets it on a Node"),
  [names.WINDOW]: people("annotation", ["Pod", "Namespace"], "[Narrows the hours](../app-teams.md#choose-the-hours) of the nodes that run it"),
  [names.MIN_SOAK]: people("annotation", ["Pod"], "A duration. Lengthens the soak of the node that ran the pod"),
  [names.SURGE]: people("annotation", ["Pod"], '`"false"` has it evicted with no replacement beside it'),
  [names.BEFORE_REBOOT_HOOKS]: people("annotation", ["Pod"], "The keys that the pod answers before the cordon"),
  [names.AFTER_UNCORDON_HOOKS]: people("annotation", ["Pod"], "The keys that it answers, if it is on the node after the uncordon"),
  [names.REBOOT_REQUESTED]: people("annotation", ["Node"], "Each new value asks for one reboot. `rota request` sets it"),
  [names.MAINTENANCE]: people("annotation", ["Node"], "Drains the node in its turn, and keeps it drained. The value is the reason. `rota maintain` sets it"),
  [names.IGNORE]: people("label", ["Node"], "It gets no turn, and being down uses none of the budget"),
  [names.REAPER_OPT_OUT]: people("annotation", [PDB], "It is treated as an operator's, and never reaped. This wins over `rota.dev/reap`"),
  [names.REAPER_OPT_IN]: people("annotation", [PDB], '`"true"` lets the reaper act on one that looks like an operator\'s'),

  [names.PHASE]: agentMark("label", ["Node", "slot"], "The turn's phase. As an annotation on a pod, it asks for the answer to a hook"),
  [names.PENDING_TAINT]: coordinatorMark("taint", ["Node"], "It waits for a reboot"),
  ...each(names.UNPROVEN_TAINTS, coordinatorMark("taint", ["Node"], "It may be broken: from the cordon until it is healthy on the new boot, and while stalled. The scheduler counts such taints, so four put it last")),
  ...each([names.AUTOSCALER_KEEP, names.KARPENTER_KEEP], agentMark("annotation", ["Node"], "During a turn, so that the drained node is not removed as empty")),
  [names.MEDIK8S_EXCLUDE]: agentMark("label", ["Node"], "Until the turn ends or stalls. A node that reboots is not fenced, but one that stays down is"),
  [names.EXCLUDE_FROM_LOAD_BALANCERS]: agentMark("label", ["Node"], "While cordoned, with `drain.excludeFromLoadBalancers`"),

  [names.MARKS]: record("Agent", "Node", "Which of its marks are Rota's"),
  [names.FLUO_RECORD]: record("Agent", "Node", "What `--fluo-compat` last wrote"),
  [names.STATUS_REFUSED]: record("Agent", "Node", "Why the agent cannot write its NodeReboot"),
  ...each(ATTRIBUTED_KEYS.map(attributionKeyOf), record("`rota`", "Node", "Who, when and why")),
  [names.ASKED]: record("Agent", "Pod", "Which question its answers belong to"),
  [names.DETACHED]: record("Agent", "Pod", "What a surge took from it"),
  [names.DRAIN]: by("Any part")("label", ["Eviction"], "Selects the admission policies"),
  [names.RELAXED]: record("Coordinator", PDB, "Its spec before it was relaxed"),
  [names.SLOT_POLICY]: by("Coordinator")("label", ["slot"], "Its policy"),
  [names.SLOT_GRANT]: record("Coordinator", "slot", "The terms of the turn"),
  [names.SLOT_TURN]: record("Agent", "slot", "A copy of the turn"),
  [names.SLOT_OUTCOME]: record("Any part", "slot", "How its last turn ended"),
  [names.SLOT_RELEASED_AT]: record("Any part", "slot", "When it was last freed"),
  [names.SLOT_COMPLETED_AT]: record("Any part", "slot", "When a turn last completed"),
  [names.SLOT_RELEASED_BY]: record("`rota`", "slot", "Who last ran `rota release`, and why"),
  [names.SPARE_FOR]: record("Coordinator", "placeholder", "The node that it keeps room for"),
  [names.STANDS_FOR]: by("Coordinator")("label", ["placeholder"], "The UID of the pod that it stands for"),
  [names.SPARE_ASKS]: record("Coordinator", "Lease", "The requests for spare capacity"),
  [names.OUTBOX]: record("Coordinator", "Lease", "Notifications sent and still to send"),
  [names.FAILURES]: record("Coordinator", "Lease", "What the leader keeps failing to do"),
  [names.EVICTABLE]: record("Coordinator", "ServiceAccount", "The pods of draining nodes, for admission"),
};
