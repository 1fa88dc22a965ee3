/** Every reason that an Event of Rota's can have: on what object, and when. The reference is made from this. */

type Occasion = readonly [on: string, when: string];

const NODE = "Node";
const POD = "Pod";
const PDB = "PDB";
const WORKLOAD = "Workload";
const WORKLOAD_OR_POD = "Workload, or else pod";
const RULE_SOURCE = "Pod or Namespace";

// biome-ignore format: a table
export const EVENT_REASONS = {
  "For app teams": {
    MoveAhead: [WORKLOAD_OR_POD, "Its node is among the next 20. Once early, and once when the turn is near"],
    DeadlineAhead: [WORKLOAD, "A node that it delays, or may delay, is overdue within a day"],
    Displaced: [WORKLOAD_OR_POD, "A drain moves its pods. Once a turn"],
    DelaysReboot: [WORKLOAD_OR_POD, "Its hold, window, PDB or pod is all that keeps a node waiting, apart from the queue"],
    WorkloadDegraded: [WORKLOAD, "A node waits, because the workload is at its floor"],
    SurgeFailed: ["Deployment", "A replacement had no room, was refused, or did not get Ready"],
    SoakExcused: [WORKLOAD, "A turn does not wait for its pods. The history says why: `BrokenBefore`, `BrokenElsewhere` or `NoRoom`"],
    FailsOnRelease: [WORKLOAD, "Its pod fails on the new OS version, which is evidence against that version"],
    HookAbortedTurn: [POD, "Its hook aborted a turn"],
    HookOverruled: [POD, "An override or a deadline passed its hook by"],
    MaxDelayExceeded: ["Pod, Namespace or workload", "It has used up `workloadRules.maxDelay`, or asks for more than `maxSoak`"],
    MalformedAnnotation: [RULE_SOURCE, "Rota cannot read one of its annotations"],
    MisleadingAnnotation: [POD, "Its `rota.dev/hold` reads as \"no\", and holds all the same"],
    StillDetached: [POD, "Rota cannot undo a surge, so nothing owns the pod"],
    ForceDeleted: [POD, "It outlasted `drain.forceDeleteAfter`"],
  },
  "A node's turn": {
    SpareCapacityAsked: [NODE, "Its pods lack room, and placeholders ask for a new node"],
    SpareCapacityGivenUp: [NODE, "That request is withdrawn"],
    TurnStarted: [NODE, "It took a slot"],
    Draining: [NODE, "The cordon and the drain begin"],
    Rebooting: [NODE, "The reboot is next"],
    Maintenance: [NODE, "It is drained for `rota maintain`"],
    Soaking: [NODE, "It is back, and the soak begins"],
    TurnCompleted: [NODE, "The turn is complete"],
    TurnAborted: [NODE, "The turn aborted before its reboot"],
    TurnStalled: [NODE, "The turn keeps its slot, and needs a person"],
    RolledBack: [NODE, "It rebooted for an update, and came back on its old version"],
  },
  "What people did": {
    Paused: ["RebootPolicy", "`rota pause`"],
    Halted: ["RebootPolicy or Node", "`rota halt`. On a Node, its turn caused a halt"],
    Held: [NODE, "`rota hold`"],
    RebootRequested: [NODE, "`rota request`"],
    RebootOverride: [NODE, "`rota request --ignore`"],
    MaintenanceRequested: [NODE, "`rota maintain`"],
    Released: [NODE, "`rota release`"],
  },
  PDBs: {
    Misconfigured: [PDB, "It would block a drain even with every pod healthy"],
    CrashLoop: [PDB, "It blocks a drain, and a pod keeps crashing"],
    Unready: [PDB, "It blocks a drain, and a pod has long been unready"],
    Overlapping: [PDB, "It shares a pod with another PDB"],
    Relaxed: [PDB, "The reaper changed it for a drain"],
    Deleted: [PDB, "The reaper deleted it"],
    ReapingAbandoned: [PDB, "Something keeps undoing the reaper's change"],
    RestoreRefused: [PDB, "The API server refuses to have it changed back"],
  },
} satisfies Record<string, Record<string, Occasion>>;

type Groups = typeof EVENT_REASONS;
export type EventReason = { [Group in keyof Groups]: keyof Groups[Group] }[keyof Groups];
