import * as z from "zod";
import { Reason, Time } from "./record-fields.ts";

/** What a turn stores of its drain. */

const SurgeFailureKind = z.enum(["NotReady", "NoRoom", "Refused"]).describe("What became of the replacement.");

export const Surge = z.object({
  uid: z.string().describe("The pod's."),
  pod: z.string(),
  deployment: z.string().describe("namespace/name"),
  at: Time,
  placedAt: Time.optional().describe("When a replacement first had a node."),
  unready: z.array(z.string()).optional().describe("The ends of the UIDs of the pods that were unavailable already."),
  failure: SurgeFailureKind.optional(),
  message: z.string().optional().describe("Why it failed."),
  isDetachRefused: z.boolean().optional(),
});

const StepWait = z.object({
  group: z.string().describe("A digest of the workload's or the PDB's name."),
  pods: z.int().describe("How many of its pods were on the node."),
  since: Time,
});

export const DrainRecord = z.object({
  targets: z.array(
    z.object({
      uid: z.string(),
      name: z.string().describe("namespace/name"),
      owner: z.string().optional(),
      late: z.boolean().optional().describe("It arrived after the drain began."),
    }),
  ),
  volumes: z.array(z.string()).describe("The PersistentVolumes that must detach."),
  windows: z.array(Reason.pick({ subject: true }).extend({ text: z.string() })).describe("App teams' windows."),
  surges: z.array(Surge).optional().describe("The pods whose replacement was to start before they were evicted."),
  waits: z.array(StepWait).optional().describe("The pods that go once the last ones have been replaced."),
  slowUntil: Time.optional().describe(
    "When the grace periods end of the pods that were still stopping at the timeout.",
  ),
});

export const SurgeFailure = z.object({
  namespace: z.string(),
  name: z.string().describe("The workload's."),
  kind: z.string().optional().describe("Set if it was a step's replacement that failed, and not a surge's."),
  uid: z.string(),
  generation: z.int().describe("The failure counts until the workload has another."),
  failure: SurgeFailureKind,
  isDetachRefused: z.boolean().optional().describe("What was refused was the removal of the label, and not a new pod."),
  pdb: z.string().optional().describe("The PDB that required the surge, as namespace/name."),
  message: z.string().describe("What the replacement, the scheduler or the API server said."),
  since: Time,
});

export type DrainRecord = z.output<typeof DrainRecord>;
export type StepWait = z.output<typeof StepWait>;
export type Surge = z.output<typeof Surge>;
export type SurgeFailure = z.output<typeof SurgeFailure>;
