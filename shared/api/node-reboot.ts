import * as z from "zod";
import type { KubeObject } from "../kube/objects.ts";
import { Condition } from "./condition.ts";
import { DrainRecord, Surge, SurgeFailure } from "./drain-record.ts";
import { OUTCOMES, PHASES, TURN_PHASES } from "./phases.ts";
import type { PolicySpec } from "./policy.ts";
import type { Blocker, WaitReason } from "./reasons.ts";
import { Reason, Time } from "./record-fields.ts";
import { Baseline, Evidence, Excuse } from "./soak-record.ts";

const HostWarning = Reason.pick({ message: true, unblockedBy: true }).extend({
  cause: z.string().describe("`RivalOnHost`, `SentinelUnheard`, `ZincatiUnheard` or `VersionUnreadable`."),
});

const Partition = z.object({
  version: z.string().optional(),
  sentinelAt: z.number().optional().describe("When its staging touched the sentinel file, in Unix milliseconds."),
  unstagedAt: z.number().optional().describe("When an earlier update was unstaged, likewise."),
});

const HostRecord = z.object({
  bootId: z.string(),
  bootedAt: Time,
  os: z.string().optional(),
  version: z.string().optional(),
  versions: z.array(z.object({ version: z.string(), since: Time })).describe("The last few versions, newest first."),
  seenReady: z.boolean().describe("The Node has been Ready, so it is no longer joining."),
  hookFiles: z.array(z.string()).optional().describe("While a reboot is needed, the files that exec hooks may name."),
  agentVersion: z.string(),
  agentStartedAt: Time,
  partition: Partition.optional().describe("The update that Flatcar would boot, even after a reset of update_engine."),
  warnings: z.array(HostWarning).optional().describe("What `rota doctor` says of the machine."),
});

const Update = z.object({
  since: Time.describe("When the need for it arose."),
  changedAt: Time.describe("When it last may have become another, as by a write to the sentinel file."),
  sentinelAt: z.number().optional().describe("The sentinel file's own time, in Unix milliseconds."),
  bySentinel: z.boolean().optional().describe("Only a sentinel file tells of it, so no version names it."),
});

const Need = z.object({
  since: Time,
  rebootNeededSince: Time.optional().describe("When the node first needed this reboot, if that is not `since`."),
  sources: z.array(z.enum(["update-engine", "fleetlock", "sentinel", "request", "max-uptime", "fluo", "maintenance"])),
  targetVersion: z.string().optional().describe("The staged version, if it is known."),
  update: Update.optional().describe("Set if the reboot would boot an update, of a known version or not."),
  bootsUpdate: z.boolean().optional().describe("The reboot would boot an update, though no updater asks for it."),
  requestedBy: z.string().optional().describe("Who asked with `rota request` or `rota maintain`."),
  reason: z.string().optional().describe("Why they did."),
  maintenance: z.string().optional().describe("The reason in `rota.dev/maintenance`."),
  request: z.string().optional().describe("The value of `rota.dev/reboot-requested` that is still to serve."),
});

const ServedNeed = z.object({
  neededSince: Time,
  rebootedAt: Time,
  update: z.boolean().describe("It was for an update, and not only for a request or the uptime."),
  fromVersion: z.string().optional(),
  version: z.string().optional().describe("The version that it booted."),
  estimated: z.boolean().optional().describe("Rota 0.1.0 did not store the need, so this is its first turn's start."),
});

const LapsedUpdate = z.object({
  neededSince: Time,
  version: z.string().optional(),
  at: Time,
  rebooted: z.boolean().optional().describe("The node rebooted, and came back on its old version."),
});

const HookRecord = z.object({
  phase: z.enum(TURN_PHASES),
  name: z.string(),
  outcome: z.enum(["Passed", "Failed", "TimedOut"]),
  output: z.string().optional(),
});

const TimelineEntry = z.object({ phase: z.enum(TURN_PHASES), at: Time });

const Abort = z.object({
  cause: z
    .enum(["Failure", "Workload", "Interrupted"])
    .describe("`Workload` is an app team's hold or hook. `Interrupted` is a pause, a closed window or the like."),
  message: z.string(),
  surge: SurgeFailure.optional().describe("The surge that aborted it."),
});

export const Turn = z.object({
  id: z.string(),
  slot: z.string(),
  policy: z.string(),
  policyRevision: z.string(),
  policySpec: z
    .custom<PolicySpec>()
    .meta({ type: "object", "x-kubernetes-preserve-unknown-fields": true })
    .describe("The policy as it was when the node got its turn."),
  phase: z.enum(TURN_PHASES),
  timeline: z.array(TimelineEntry).describe("Each phase so far. The last is the present one."),
  grantedAt: Time.optional().describe("By the coordinator's clock, if that was ahead of the agent's."),
  bootId: z.string().describe("The boot that the turn began on."),
  newBootId: z.string().optional(),
  os: z.string().optional(),
  fromVersion: z.string().optional(),
  targetVersion: z.string().optional(),
  toVersion: z.string().optional().describe("The version of the new boot."),
  update: Update.optional().describe("Set if the turn is for an update."),
  staged: z.boolean().describe("The reboot is to boot an update, so the same version afterwards is a rollback."),
  request: z.string().optional().describe("The request that the reboot serves."),
  requestedBy: z.string().optional(),
  reason: z.string().optional(),
  maintenance: z.string().optional().describe("Set for a maintenance turn: its reason."),
  byZincati: z.boolean().optional().describe("Zincati reboots the node, not the agent."),
  rolledBack: z.boolean().optional(),
  baseline: Baseline.optional(),
  drain: DrainRecord.optional(),
  untimed: z
    .object({ total: z.number().describe("In milliseconds."), since: Time.optional().describe("Of the present wait.") })
    .optional()
    .describe("The waits for Jobs and for replacements, which do not count against `drain.timeout`."),
  hooksSince: Time.optional().describe("When this phase began to wait for its hooks."),
  hooks: z.array(HookRecord).describe("Exec hooks that have run."),
  waitingFor: z.string().optional(),
  detail: z.string().optional().describe("What the phase waits for, and what would unblock it."),
  stalled: z.boolean().optional(),
  abort: Abort.optional(),
  outcome: z.enum(OUTCOMES).optional().describe("Set once only the clean-up remains."),
  soaking: z.array(z.string()).optional().describe("Digests of the pods' containers on the new boot."),
  unaskedReboots: z
    .object({
      count: z.int(),
      firstAt: Time,
      soakSince: Time.optional().describe("When the soak first began. Its deadline counts from then."),
    })
    .optional()
    .describe("The reboots that came after the turn's own."),
  well: z.boolean().optional().describe("At the last look the node itself was well, whatever its workloads did."),
  residentsReady: z.boolean().optional().describe("What 0.1.0 wrote in place of `well`."),
  soaked: z.boolean().optional().describe("The soak passed, rather than timed out."),
  excused: z.array(Excuse).optional().describe("What the turn did not wait for, because it was not the cause."),
  evidence: z
    .array(Evidence)
    .optional()
    .describe("Evidence against the version: pods that failed on it and have not recovered. Unset if there is none."),
});

const PastTurn = Turn.pick({
  id: true,
  policy: true,
  timeline: true,
  os: true,
  fromVersion: true,
  targetVersion: true,
  maintenance: true,
  requestedBy: true,
  reason: true,
  excused: true,
  update: true,
  well: true,
  evidence: true,
}).extend({
  outcome: z.enum(OUTCOMES),
  endedAt: Time,
  toVersion: z.string().optional(),
  soaked: z.boolean().optional().describe("Whether the soak passed. Unset if the turn says nothing of a version."),
  release: z
    .object({ by: z.string(), reason: z.string().optional() })
    .optional()
    .describe("Who ran `rota release`, and why."),
  surged: z
    .array(Surge.pick({ pod: true, deployment: true, failure: true }))
    .optional()
    .describe("The first 20 pods that were surged, those whose surge failed first."),
  message: z.string().optional(),
});

export const NodeRebootStatus = z
  .object({
    phase: z.enum(PHASES).describe("Agent."),
    conditions: z.array(Condition).describe("Agent. The coordinator sets `Stalled` for an agent that is down."),
    host: HostRecord.describe("Agent. The machine, as of its present boot."),
    need: Need.describe("Agent. Why the node needs a reboot."),
    servedNeeds: z
      .array(ServedNeed)
      .describe("Agent. The last need that got its reboot, and the last update that did."),
    lapsedUpdate: LapsedUpdate.describe("Agent. An update that is no longer staged, and was never booted."),
    servedRequest: z.string().describe("Agent. The last value of `rota.dev/reboot-requested` that got its reboot."),
    obstacles: z.array(Reason).describe("Agent. Reasons to wait that only the node can see."),
    unclearedReboots: z.int().describe("Agent. Reboots in a row that did not clear the need."),
    backOff: z
      .object({
        attempts: z.int(),
        interruptions: z.int().optional().describe("Of those, the ones that a pause, a window or the like ended."),
        until: Time,
        message: z.string(),
        policyRevision: z.string(),
        workloadSince: Time.optional().describe("When an app team's rule first aborted a turn."),
      })
      .describe("Agent. Set by an aborted turn. Editing the policy or a new request ends it."),
    surgeFailures: z.array(SurgeFailure).describe("Agent. The surges that aborted its turns, one for each Deployment."),
    turn: Turn.describe("Agent. The turn in progress."),
    history: z.array(PastTurn).describe("Agent. The last ten turns, newest first."),
    assignment: z
      .object({
        policy: z.string(),
        maxUptime: z.string().optional(),
        refusal: z.string().optional().describe("In a turn, why the staged version may no longer boot."),
      })
      .describe("Coordinator. The policy that governs the node."),
    offer: z.object({ slot: z.string(), id: z.string() }).describe("Coordinator. The slot that is this node's."),
    missedOffer: z.object({ at: Time, count: z.int() }).describe("Coordinator. Offers that the agent did not accept."),
    delayedSince: Time.describe("Coordinator. When app teams' rules first kept the node from a turn."),
    shortSince: z
      .array(z.object({ key: z.string(), since: Time }))
      .describe("Coordinator. The workloads that have kept the node waiting with a pod missing, and since when."),
    waitReasons: z.array(Reason.extend({ since: Time })).describe("Coordinator. Why it is not yet this node's turn."),
    waitingFor: z.string().describe("Coordinator. The codes of those reasons."),
  })
  .partial();

export type NodeRebootStatus = Omit<z.output<typeof NodeRebootStatus>, "obstacles" | "waitReasons"> & {
  obstacles?: Blocker[];
  waitReasons?: WaitReason[];
};
export type HostRecord = z.output<typeof HostRecord>;
export type HostWarning = z.output<typeof HostWarning>;
export type Update = z.output<typeof Update>;
export type Need = z.output<typeof Need>;
export type ServedNeed = z.output<typeof ServedNeed>;
export type Turn = z.output<typeof Turn>;
export type PastTurn = z.output<typeof PastTurn>;
export type Abort = z.output<typeof Abort>;
export type HookRecord = z.output<typeof HookRecord>;

export interface NodeReboot extends KubeObject {
  status?: NodeRebootStatus;
  /** Never stored. Names a field of the status that is left out, because it cannot be read. */
  unreadable?: string;
}
