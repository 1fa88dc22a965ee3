import * as z from "zod";
import { Time } from "./record-fields.ts";

/** What a turn stores for its soak. */

/** What the soak compares an owner with. */
const OwnerAsItWas = z
  .object({
    generation: z.int(),
    template: z.string().describe("A digest of its pod template."),
    readyTemplates: z.array(z.string()).describe("The revisions that had a Ready pod."),
    failingTemplates: z.array(z.string()).describe("The revisions that were already failing."),
    startsIn: z.number().describe("How long its quickest pod took to get Ready, in milliseconds."),
    minSoak: z.number().describe("Its `rota.dev/min-soak`. Only 0.1.0 wrote it."),
  })
  .partial();

const Bystanders = z.object({
  before: Time.describe("Every pod that was created before this."),
  recent: z.array(z.string()).describe("Digests of the UIDs of the others."),
});

const RecordedWorkload = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  selector: z.string().optional().describe("Narrows the watch on its pods."),
  ready: z.int().describe("Its Ready pods in the whole cluster before the turn."),
  pods: z.array(z.string()).describe("Its Ready pods on this node before the turn."),
  afterUncordonHooks: z.boolean().optional(),
  unready: z.array(z.string()).optional().describe("Its pods on this node that had only just stopped being Ready."),
  bystanders: Bystanders.optional().describe("Its pods before any was displaced. None of them is a successor."),
  wasReplaced: z.boolean().optional().describe("For an owner that cannot be read: a successor has been seen."),
  ...OwnerAsItWas.shape,
});

const Resident = z.object({
  namespace: z.string(),
  name: z.string(),
  daemonSet: z.object({ name: z.string(), uid: z.string() }).optional().describe("Unset for a static pod."),
  critical: z.boolean().optional().describe("The uncordon waits for it."),
  ...OwnerAsItWas.shape,
});

export const Baseline = z.object({
  workloads: z.array(RecordedWorkload),
  residents: z.array(Resident).describe("DaemonSet and static pods that were Ready."),
  incarnations: z
    .array(z.string())
    .describe("Digests of the pods' containers on the old boot. These prove nothing later."),
  allocatable: z
    .record(z.string(), z.number())
    .optional()
    .describe("The node's devices, millicores and bytes of memory."),
  minSoak: z.number().describe("The longest `rota.dev/min-soak`, in milliseconds."),
  minSoaks: z.record(z.string(), z.number()).optional().describe("That of each pod that has one."),
  podMinSoak: z.number().optional().describe("The longest of a pod with no recorded owner. Only 0.1.0 wrote it."),
});

const EARLIER_EXCUSES = [
  "NotWanted",
  "TemplateChanged",
  "Refused",
  "NodeLost",
  "FailsWithoutRelease",
  "AlreadyUnready",
] as const;

export const Excuse = z.object({
  workload: z.string().describe("As `Deployment shop/web`."),
  reason: z
    .enum(["BrokenBefore", "BrokenElsewhere", "NoRoom", ...EARLIER_EXCUSES])
    .describe("Only 0.1.0 wrote any but the first three."),
  pods: z.array(z.string()).describe("The pods of this node whose return the turn did not wait for."),
  node: z.string().optional().describe("A lost node. Only earlier versions of Rota wrote it."),
  message: z.string(),
});

export const Evidence = z.object({
  workload: z.string().describe("As `Deployment shop/web`."),
  pod: z.string(),
  node: z.string(),
  template: z.string().describe("The pod's revision."),
  single: z.boolean().optional().describe("The workload wants only this one replica."),
  at: Time,
  message: z.string(),
});

export type Baseline = z.output<typeof Baseline>;
export type RecordedWorkload = z.output<typeof RecordedWorkload>;
export type Resident = z.output<typeof Resident>;
export type OwnerAsItWas = z.output<typeof OwnerAsItWas>;
export type Bystanders = z.output<typeof Bystanders>;
export type Excuse = z.output<typeof Excuse>;
export type Evidence = z.output<typeof Evidence>;
