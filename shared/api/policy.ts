import * as z from "zod";
import type { KubeObject } from "../kube/objects.ts";
import { DATE_PATTERN, DAYS_PATTERN, TIME_OF_DAY_PATTERN } from "../time/windows.ts";
import { Condition } from "./condition.ts";
import { KEY_PATTERN, RESERVED_KEY } from "./names.ts";
import { Amount, Duration, exactlyOne, Name, rule, Selector, TimeZone, text } from "./policy-fields.ts";
import { Gate, SilenceRule } from "./policy-gates.ts";
import { VERSION_PATTERN } from "./version-rules.ts";

export const PDB_CLASSES = ["Misconfigured", "CrashLoop", "Unready", "Overlapping"] as const;
export type PdbClass = (typeof PDB_CLASSES)[number];

function timeoutPolicy(description: string): z.ZodDefault<z.ZodEnum<{ Fail: "Fail"; Continue: "Continue" }>> {
  return z.enum(["Fail", "Continue"]).default("Fail").describe(description);
}

const Window = exactlyOne(
  z.strictObject({
    days: z
      .array(text(DAYS_PATTERN, "a day or a range of days, such as Sat or Mon-Fri"))
      .min(1)
      .max(14)
      .optional()
      .describe("The days on which it opens. Default: every day."),
    start: text(TIME_OF_DAY_PATTERN, "a time from 0:00 to 23:59").optional().describe("When it opens, in local time."),
    schedule: z.string().max(128).optional().describe("A five-field cron expression, in place of `days` and `start`."),
    duration: Duration.describe("How long it stays open, in elapsed time."),
    timeZone: TimeZone,
    maxUnavailable: Amount.optional().describe("Replaces the policy's while open. The strictest open window applies."),
  }),
  "start",
  "schedule",
);

const Day = text(DATE_PATTERN, "a date such as 2026-12-20");
const Freeze = z.strictObject({
  firstDay: Day.describe("The first frozen day."),
  lastDay: Day.describe("The last frozen day, included."),
  timeZone: TimeZone,
});

const Hook = exactlyOne(
  z.strictObject({
    annotation: rule(
      text(KEY_PATTERN, "an annotation key, such as example.com/ready", 317),
      "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')",
      "must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it",
      (key) => !RESERVED_KEY.test(key),
    )
      .optional()
      .describe('A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'),
    exec: text("^[A-Za-z0-9_][-A-Za-z0-9_.]*$", "the name of a file in the hooks folder, without a path", 253)
      .optional()
      .describe("The name of a file in the agent's `--hooks-dir`."),
    timeout: Duration.default("30m").describe("How long it may take."),
    timeoutPolicy: timeoutPolicy("At the timeout, `Fail` aborts before the reboot and stalls after it."),
  }),
  "annotation",
  "exec",
);

function hooks(when: string): z.ZodDefault<z.ZodArray<typeof Hook>> {
  return z.array(Hook).max(16).default([]).describe(when);
}

const Hooks = z.strictObject({
  beforeReboot: hooks("Before the cordon."),
  afterDrain: hooks("On the drained node, just before the reboot."),
  afterReboot: hooks("Once the node is Ready on its new boot, still cordoned."),
  afterUncordon: hooks("After the uncordon, before the soak."),
  onAbort: hooks("When a turn aborts, after its marks are undone."),
});

const Surge = z.strictObject({
  mode: z.enum(["Auto", "Never"]).default("Auto").describe("`Never` evicts without a replacement."),
  readyTimeout: Duration.default("10m").describe(
    "How long a surge's replacement that has a node may take to be Ready, and one step of a drain.",
  ),
  noRoomTimeout: Duration.default("3m").describe("How long a replacement may be unschedulable, or refused by a quota."),
  noRoomPolicy: z
    .enum(["Reduce", "Evict", "Abort"])
    .default("Reduce")
    .describe(
      "Whether a pod with no room elsewhere goes without a replacement. `Reduce`: if its workload's floor allows. `Evict`: always. `Abort`: never, if it needs a surge.",
    ),
});

const Drain = z.strictObject({
  mode: z.enum(["Evict", "Skip"]).default("Evict").describe("`Skip` cordons, and reboots with the pods in place."),
  timeout: Duration.default("15m").describe("How long pods may take to leave and their volumes to detach."),
  timeoutPolicy: timeoutPolicy("At the timeout, `Fail` aborts the turn and `Continue` reboots anyway."),
  unmanagedPods: z
    .enum(["Block", "Evict"])
    .default("Block")
    .describe("Pods with no controller, which nothing recreates."),
  emptyDirPods: z.enum(["Evict", "Block"]).default("Evict").describe("Pods that lose an `emptyDir` when evicted."),
  skipPodSelector: Selector.optional().describe("Pods that the drain leaves alone. They go down with the node."),
  forceDeleteAfter: Duration.optional().describe(
    "Force-delete a pod still Terminating this long past its grace period. Needs `allowReaping`. Default: never.",
  ),
  excludeFromLoadBalancers: z.boolean().default(false).describe("Leave external load balancers while cordoned."),
  loadBalancerDelay: Duration.default("30s").describe(
    "With `excludeFromLoadBalancers`, the wait between the cordon and the first eviction.",
  ),
  waitForJobs: Duration.default("30m").describe(
    "How long to wait after the cordon for pods that run to completion. It does not count against `timeout`.",
  ),
  spareCapacity: z
    .enum(["Auto", "Never"])
    .default("Auto")
    .describe("With `Auto`, placeholder pods ask an autoscaler for the room that a drain lacks."),
  surge: Surge.prefault({}).describe("How a Deployment's replacement starts before its pod is evicted."),
});

const Reboot = z.strictObject({
  timeout: Duration.default("15m").describe(
    "From the reboot call until the Node is Ready again. Then the turn stalls.",
  ),
  lostNodePolicy: z
    .enum(["Stall", "Release"])
    .default("Stall")
    .describe("What happens to the slot of a Node that is deleted after it may have rebooted."),
});

const Soak = z.strictObject({
  minDuration: Duration.default("5m").describe("How long the node and its workloads must be healthy without a break."),
  timeout: Duration.default("30m").describe("Added to the minimum, this is how long the soak may take."),
  timeoutPolicy: timeoutPolicy("At the timeout, `Fail` stalls and `Continue` frees the slot."),
});

const PdbReaper = z.strictObject({
  mode: z
    .enum(["Report", "Relax", "Delete"])
    .default("Report")
    .describe("What to do about a PDB that cannot open. `Relax` and `Delete` need `allowReaping`."),
  classes: z
    .array(z.enum(PDB_CLASSES))
    .max(4)
    .default([...PDB_CLASSES])
    .describe("The kinds of PDB to act on."),
  namespaceSelector: Selector.default({}).describe("The namespaces to act in."),
  crashLoopRestarts: z.int().min(0).default(5).describe("The restarts after which a pod counts as crash-looping."),
  unreadyAfter: Duration.default("30m").describe("How long a pod must have been unready to count as `Unready`."),
});

const WorkloadRules = z.strictObject({
  namespaceSelector: Selector.default({}).describe("The namespaces whose annotations and floors count."),
  maxDelay: Duration.default("7d").describe("How long holds, windows and hooks may keep a node waiting."),
  maxSoak: Duration.default("1h").describe(
    "The most that `rota.dev/min-soak` can ask, and that pods which stop slowly add to `drain.timeout`.",
  ),
  hookTimeout: Duration.default("30m").describe("How long a pod may take to answer its hook."),
});

// YAML reads 4230.10 as the number 4230.1, so a number is refused and never turned back into text.
const Version = text(VERSION_PATTERN, 'a version in quotes, such as "4230.2.1"');

const Versions = z.strictObject({
  deny: z.array(Version).max(128).optional().describe('Versions in quotes. `"4230.2"` stands for every 4230.2.x.'),
  upTo: Version.optional().describe("The newest version that may run, in quotes."),
});

export const PolicySpec = z.strictObject({
  nodeSelector: Selector.default({}).describe("The nodes it applies to. Default: every node."),
  priority: z.int32().default(0).describe("The highest that selects a node wins. Ties go by name."),
  maxUnavailable: Amount.default(1).describe(
    "Nodes that may be in a turn, NotReady or cordoned at once. A percentage rounds down, to at least 1. With 0, no turn starts.",
  ),
  maxStalled: z.int32().min(0).default(0).describe("With more stalled turns than this, the policy starts no turn."),
  topologyKey: text(KEY_PATTERN, "a label key", 317)
    .optional()
    .describe("A Node label. Only one of its values reboots at a time."),
  minInterval: Duration.default("0s").describe("No turn starts this soon after the policy's last completed turn."),
  maxUptime: Duration.optional().describe("A node that has been up for longer needs a reboot."),
  deadline: Duration.optional().describe(
    "A node that has needed a reboot this long goes first, as if under `--ignore holds,hooks,workloads`.",
  ),
  windows: z.array(Window).max(32).default([]).describe("When turns may run. With none, always."),
  windowOverrunPolicy: z
    .enum(["Abort", "Finish"])
    .default("Abort")
    .describe("What happens to a turn that has not rebooted when its window closes or a freeze begins."),
  freezes: z.array(Freeze).max(64).default([]).describe("Days on which no turn starts, whatever the windows say."),
  after: z
    .strictObject({
      policy: Name.describe("The policy that goes first."),
      delay: Duration.default("0s").describe("How long all its nodes must have run the version, or a later one."),
    })
    .optional()
    .describe("A version waits until it has run elsewhere."),
  cordonedNodes: z
    .enum(["Reboot", "Wait"])
    .default("Wait")
    .describe("With `Wait`, a node that someone else has cordoned gets no turn. Maintenance ignores this."),
  versions: Versions.optional().describe("A node whose staged version these rule out does not reboot at all."),
  taintPolicy: z
    .enum(["WhileRolling", "Always", "Never"])
    .default("WhileRolling")
    .describe(
      "When waiting nodes get the soft taint. `WhileRolling`: unless paused, halted, stalled, frozen or outside a window, and never on Karpenter's nodes.",
    ),
  hooks: Hooks.prefault({}).describe("What must answer at each point of a turn."),
  drain: Drain.prefault({}).describe("How pods leave."),
  reboot: Reboot.prefault({}).describe("How long a node may be away."),
  soak: Soak.prefault({}).describe("How a node proves itself before the next one goes."),
  pdbReaper: PdbReaper.prefault({}).describe("PDBs that would block a drain for ever."),
  workloadRules: WorkloadRules.prefault({}).describe("The bounds on app teams' annotations."),
  gates: z
    .array(Gate)
    .max(16)
    .default([])
    .describe("All must pass before a turn starts. An error or an empty match fails."),
  silences: z.array(SilenceRule).max(8).optional().describe("Silences a node's alerts in Alertmanager for its turn."),
});

export const PolicyStatus = z.object({
  observedGeneration: z.int(),
  selected: z.int().describe("Nodes that this policy governs."),
  upToDate: z.int().describe("Nodes known to need no reboot."),
  waiting: z.int().describe("Nodes that need a reboot and have no turn."),
  inTurn: z.int().describe("Nodes that hold a slot."),
  stalled: z.int().describe("Of those, the ones that need a person."),
  nextWindow: z.string().optional().describe("When turns may next start, while they may not."),
  rollingSince: z.string().optional().describe("When the present rollout's first turn began."),
  conditions: z
    .array(Condition)
    .describe("`Valid` is false, with the field and the fix, while the policy blocks its nodes."),
});

/** A spec with every default filled in. Durations stay as written. */
export type PolicySpec = z.output<typeof PolicySpec>;
export type PolicyStatus = z.output<typeof PolicyStatus>;
export type Hook = z.output<typeof Hook>;

export interface RebootPolicy extends KubeObject {
  spec?: unknown;
  status?: PolicyStatus;
}
