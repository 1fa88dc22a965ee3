export const WAIT_CODES = [
  "NoPolicy",
  "InvalidPolicy",
  "Paused",
  "Halted",
  "Stalled",
  "Frozen",
  "OutsideWindow",
  "Held",
  "NoBudget",
  "OtherTopology",
  "MinInterval",
  "Canary",
  "After",
  "Version",
  "Gate",
  "DrainBlocked",
  "WorkloadDegraded",
  "NoRoom",
  "Inhibited",
  "RivalActive",
  "BackOff",
] as const;
export type WaitCode = (typeof WAIT_CODES)[number];

export interface CauseTraits {
  code: WaitCode;
  /**
   * What ends it with no help: other nodes' turns, time or the cluster's own recovery, or `workloadRules.maxDelay`.
   * `Queue` reasons come and go each time a node moves.
   */
  passes: "Queue" | "Time" | "MaxDelay" | "Never";
  /** It cannot be judged without the cluster's pods, PDBs and namespaces. */
  needsWorkloads?: true;
  meaning: string;
  fix: string;
}

type Row = [code: WaitCode, passes: CauseTraits["passes"], meaning: string, fix: string];

const platform = (...[code, passes, meaning, fix]: Row): CauseTraits => ({ code, passes, meaning, fix });
const workloads = (...row: Row): CauseTraits => ({ ...platform(...row), needsWorkloads: true });

/** Every reason for which a node can wait. The names are stable, and the manual's table is generated from this one. */
// biome-ignore format: one row a line
export const CAUSES = {
  NoPolicy: platform("NoPolicy", "Never", "No RebootPolicy selects the node", "Apply one"),
  InvalidPolicy: platform("InvalidPolicy", "Never", "Its policy has a bad field, which the message names", "`kubectl edit rebootpolicy NAME`"),

  Paused: platform("Paused", "Never", "Someone ran `rota pause`", "`rota resume`"),
  StateUnreadable: platform("Paused", "Never", "`rota-state` cannot be read", "Correct or delete it"),

  VersionHalted: platform("Halted", "Never", "The staged version is halted", "See [a halt](../operating.md#a-halt)"),
  PolicyHalted: platform("Halted", "Never", "An update of unknown version failed under this policy", "`rota resume POLICY`"),
  NeedNotCleared: platform("Halted", "Never", "Three reboots in a row did not clear this node's need", "Find what keeps asking. `rota request` allows one more"),

  TurnStalled: platform("Stalled", "Never", "More turns have stalled than `maxStalled` allows", "See [a stalled turn](../operating.md#a-stalled-turn)"),

  Freeze: platform("Frozen", "Time", "One of the policy's freezes is on", "`rota request --ignore freezes`"),
  PolicyWindow: platform("OutsideWindow", "Time", "None of the policy's windows is open", "`rota request --ignore windows`"),
  WorkloadWindow: workloads("OutsideWindow", "MaxDelay", "An app team's `rota.dev/window` is closed", "Change it, or `rota request --ignore windows`"),

  NodeHold: platform("Held", "Never", "The Node has `rota.dev/hold`", "`rota unhold NODE`"),
  PodHold: workloads("Held", "MaxDelay", "A pod has `rota.dev/hold`, or its [Job](../workloads.md#jobs) must finish", "Let it finish, or `rota request --ignore holds`"),
  MalformedAnnotation: workloads("Held", "MaxDelay", "A pod or its namespace has an annotation that Rota cannot read", "Correct or remove it"),
  ReplacementNotReady: workloads("Held", "MaxDelay", "A replacement did not get Ready in its last turn", "Mend the workload, or give its pods `rota.dev/surge: \"false\"`"),
  AgentOutdated: platform("Held", "Never", "Its agent and the coordinator differ in version", "Finish the upgrade"),
  FluoPaused: platform("Held", "Never", "The Node has FLUO's `reboot-paused`", "Remove the annotation"),
  NodeCordoned: platform("Held", "Never", "Someone else has cordoned the Node", "`kubectl uncordon NODE`"),
  NodeIgnored: platform("Held", "Never", "The Node is labelled `rota.dev/ignore`", "Remove the label"),
  NodeJoining: platform("Held", "Time", "The Node is new, and has not been Ready yet", "Check its kubelet"),
  NodeLeaving: platform("Held", "Never", "An autoscaler or a deletion is removing the Node", "None: it needs no reboot"),
  SourceUnreadable: platform("Held", "Never", "The source that asked for the reboot cannot be read", "Make it readable"),
  HookMissing: platform("Held", "Never", "An `exec` hook of its policy is not in the agent's hooks folder", "Add the file, or correct the policy"),
  GrantRefused: platform("Held", "Never", "The API server refuses the write that starts its turn", "`rota doctor`. Check quotas and webhooks on Leases"),
  StateRefused: platform("Held", "Never", "The failure of its last turn cannot be stored in `rota-state`", "Mend the right or the admission rule"),
  StatusRefused: platform("Held", "Never", "The API server refuses the agent's writes of its NodeReboot", "Mend the right or the admission rule"),
  ObjectUnreadable: platform("Held", "Never", "An object that the message names cannot be read", "Correct or delete that object"),
  RecordOutdated: platform("Held", "Time", "The Node has registered again, and its NodeReboot is the earlier Node's", "`kubectl delete nodereboot NODE`"),
  PlanningFailed: workloads("Held", "Never", "A bug in Rota keeps this node from being planned", "Report it"),

  BudgetInUse: platform("NoBudget", "Queue", "Other nodes' turns use the policy's budget", "Raise `maxUnavailable`"),
  ClusterBudgetInUse: platform("NoBudget", "Queue", "Other nodes' turns use the coordinator's `--max-unavailable`", "Raise it"),
  ControlPlaneInTurn: platform("NoBudget", "Queue", "Another control-plane node is in its turn", "None"),
  PdbInUse: workloads("NoBudget", "Queue", "Running turns use all that one of its pods' PDBs allows", "Let the PDB allow more"),
  LongerWaitFirst: platform("NoBudget", "Queue", "A node that has waited since before this one's last turn goes first", "None"),
  ZeroBudget: platform("NoBudget", "Never", "The budget is 0", "Raise it"),
  NodesDown: platform("NoBudget", "Never", "Nodes that are NotReady or cordoned use the whole budget", "Bring them back, or see [the budget](../policies.md#the-budget)"),

  OtherZoneInTurn: platform("OtherTopology", "Queue", "A node with another value of `topologyKey` is in its turn", "None"),
  OtherZoneDown: platform("OtherTopology", "Never", "A node with another value of `topologyKey` is NotReady or cordoned", "Bring it back, delete it, or label it `rota.dev/ignore`"),
  TopologyLabelMissing: platform("OtherTopology", "Never", "The Node lacks the policy's `topologyKey`", "Label it"),

  MinInterval: platform("MinInterval", "Queue", "The policy's last turn ended too recently", "Shorten `minInterval`"),
  CanaryRunning: platform("Canary", "Time", "This version's canary, or its kind's, has not finished its soak", "None"),
  CanaryUnknown: platform("Canary", "Time", "The update's version is unknown, and another node that may be a canary is in its turn", "None"),
  RampFull: platform("Canary", "Queue", "[The ramp](../concepts.md#the-ramp) allows no more turns yet", "None"),
  ReleaseSuspect: platform("Canary", "Time", "A pod or a node keeps failing with this update in another turn", "Mend it. If that turn ends first, the version is halted"),
  AfterPolicy: platform("After", "Time", "The version has not run long enough under the policy that goes first", "See that policy's rollout"),

  VersionDenied: platform("Version", "Never", "The staged version is in `versions.deny`", "[Unstage it](../hosts.md#unstaging-an-update), or edit the policy"),
  VersionTooNew: platform("Version", "Never", "The staged version is above `versions.upTo`", "Raise it, or unstage the update"),
  VersionIncomparable: platform("Version", "Never", "The staged version is numbered in another way than `versions.upTo`", "Give each OS its own policy"),
  VersionUnknown: platform("Version", "Never", "The staged version is unknown, and the policy sets `versions`", "`rota doctor`, or unstage the update"),

  GateShut: platform("Gate", "Never", "A gate is shut, or cannot be asked", "Mend what the gate watches"),
  GatesPending: platform("Gate", "Queue", "The gates are being checked", "None"),

  PdbCannotOpen: workloads("DrainBlocked", "Never", "A PDB over one of its pods will not open by waiting", "`rota pdbs`, and [Drains and PDBs](../pdbs.md)"),
  PdbClosed: workloads("DrainBlocked", "Time", "A PDB over one of its pods is closed for the moment", "Make its pods Ready"),
  SurgeFailed: workloads("DrainBlocked", "Time", "A surge that the drain cannot do without has failed", "Make room for one more pod, or mend the Deployment"),
  UnmanagedPod: workloads("DrainBlocked", "Never", "A pod has no controller", "Remove it, or set `drain.unmanagedPods: Evict`"),
  EmptyDirPod: workloads("DrainBlocked", "Never", "A pod would lose its `emptyDir`", "Remove it, or set `drain.emptyDirPods: Evict`"),
  TooManyPdbs: workloads("DrainBlocked", "Never", "The names of its pods' PDBs take more than 24 KiB", "Remove some of them"),
  ReapingRefused: workloads("DrainBlocked", "Never", "The API server refuses the reaper's write", "Set the chart's `allowReaping`, or mend the admission rule"),
  ReapingReverted: workloads("DrainBlocked", "Never", "Something keeps undoing the reaper's change to a PDB", "Correct the PDB at its source"),

  MemberDown: workloads("WorkloadDegraded", "Never", "A StatefulSet with a pod here is at its floor, because another pod is down", "Mend the other pod, give the set a PDB, or `rota request --ignore workloads`"),
  MemberInTurn: workloads("WorkloadDegraded", "Queue", "Other turns have all that a StatefulSet with a pod here can spare", "None"),
  MutualWait: workloads("WorkloadDegraded", "Never", "Two nodes each run the pod that the other waits for", "Mend either pod, or `rota request --ignore workloads`"),
  PodsDown: workloads("WorkloadDegraded", "Never", "A workload that is no StatefulSet, or a PDB, is at its floor because pods are down", "Mend those pods, or `rota request --ignore workloads`"),
  PodsInTurn: workloads("WorkloadDegraded", "Queue", "Other turns have all that such a workload can spare", "None"),
  CannotRecreate: workloads("WorkloadDegraded", "Never", "A pod here [would not be made again](../workloads.md#the-floor)", "Mend the workload"),
  WorkloadUnread: workloads("WorkloadDegraded", "Time", "Rota has not yet read how many pods a workload wants", "If it stays, mend what the reason names, or `rota request --ignore workloads`"),
  NoRoom: workloads("NoRoom", "Never", "A pod has no other node, and its floor does not let it be gone", "What the reason says, or `rota request --ignore workloads`"),
  WouldPreempt: workloads("NoRoom", "Never", "A pod fits on another node only by preempting others", "Add capacity, or `rota request --ignore workloads`"),
  NoRoomOnReturn: workloads("NoRoom", "Never", "A pod has no other node, and Pending pods would take its room here", "Find room for those pods"),
  AwaitingCapacity: workloads("NoRoom", "Time", "A pod lacks resources, and Rota is asking for spare capacity", "None: the node goes after `drain.surge.noRoomTimeout`"),
  RoomInUse: workloads("NoRoom", "Queue", "Running turns use the room that its pods need", "None"),
  Inhibitor: platform("Inhibited", "Never", "A logind inhibitor on the host blocks shutdown", "Let it finish, or stop it"),
  LogindUnreachable: platform("Inhibited", "Never", "logind cannot be asked", "See [Hosts](../hosts.md#logind)"),
  DeploymentUnreadable: platform("Inhibited", "Never", "rpm-ostree hangs or fails, so nobody knows what a reboot would boot", "Repair or mask `rpm-ostreed.service`"),
  UpdateInProgress: platform("Inhibited", "Time", "update_engine is downloading or installing an update", "None"),
  BootNotMarkedGood: platform("Inhibited", "Time", "Flatcar has not yet marked this boot good", "None, if update_engine is running"),

  RivalPod: workloads("RivalActive", "Never", "Another rebooter's pod is running", "See [Migration](../migration.md)"),
  RivalOnHost: platform("RivalActive", "Never", "Another rebooter is active on the host", "See [Hosts](../hosts.md)"),

  TurnAborted: platform("BackOff", "Time", "Its last turn aborted", "Edit the policy, or `rota request NODE`"),
  OfferMissed: platform("BackOff", "Time", "Its agent did not accept its slot", "Check the agent's pod"),
} as const satisfies Record<string, CauseTraits>;
export type Cause = keyof typeof CAUSES;

/**
 * The two fields that say what kind of reason a Blocker is. For a reason that is worded for each node, spread them last:
 * V8 builds an object that begins with a spread many times more slowly.
 */
export function because(cause: Cause): { code: WaitCode; cause: Cause } {
  return { code: CAUSES[cause].code, cause };
}
