import * as z from "zod";
import { Time } from "./record-fields.ts";

/** What a turn stores for its soak. */

/** What the soak compares an owner with. */
const OwnerAsItWas = z
  .object({
    generation: z.int(),
    template: z.string().describe("A digest of its pod template."),
    readyTemplates: z.array(z.string()).describe("The revisions that had a Ready pod."),
    startsIn: z.number().describe("How long its quickest pod took to get Ready, in milliseconds."),
    minSoak: z.number().describe("Its `rota.dev/min-soak`, in milliseconds."),
  })
  .partial();

const Bystanders = z.object({
  before: Time.describe("Every pod that was created before this."),
  recent: z.array(z.string()).describe("Digests of the UIDs of the others."),
});

const Workload = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  selector: z.string().optional().describe("Narrows the watch on its pods."),
  ready: z.int().describe("Its Ready pods in the whole cluster before the turn."),
  pods: z.array(z.string()).describe("Its Ready pods on this node before the turn."),
  afterUncordonHooks: z.boolean().optional(),
  unready: z.array(z.string()).optional().describe("Its members on this node that had only just stopped being Ready."),
  bystanders: Bystanders.optional().describe("Its pods before any was displaced. None of them is a successor."),
  wasReplaced: z.boolean().optional().describe("For an owner that cannot be read: a successor has been seen."),
  ...OwnerAsItWas.shape,
});

const Resident = z.object({
  namespace: z.string(),
  name: z.string(),
  daemonSet: z.object({ name: z.string(), uid: z.string() }).optional().describe("Unset for a static pod."),
  ...OwnerAsItWas.shape,
});

export const Baseline = z.object({
  workloads: z.array(Workload),
  residents: z.array(Resident).describe("DaemonSet and static pods that were Ready."),
  incarnations: z
    .array(z.string())
    .describe("Digests of the pods' containers on the old boot. These prove nothing later."),
  minSoak: z.number().describe("The longest `rota.dev/min-soak`, in milliseconds."),
  podMinSoak: z.number().optional().describe("The longest of a pod that belongs to none of these workloads."),
});

export const Excuse = z.object({
  workload: z.string().describe("As `Deployment shop/web`."),
  reason: z
    .enum(["NotWanted", "TemplateChanged", "Refused", "NodeLost", "FailsWithoutRelease", "AlreadyUnready"])
    .describe("The evidence that the turn is not the cause."),
  pods: z.array(z.string()).describe("The pods of this node whose return the turn did not wait for."),
  node: z.string().optional().describe("The node that was lost."),
  message: z.string(),
});

export const Evidence = z.object({
  workload: z.string().describe("As `Deployment shop/web`."),
  pod: z.string(),
  node: z.string(),
  template: z.string().describe("The pod's revision."),
  at: Time,
  message: z.string(),
});

export type Baseline = z.output<typeof Baseline>;
export type Workload = z.output<typeof Workload>;
export type Resident = z.output<typeof Resident>;
export type OwnerAsItWas = z.output<typeof OwnerAsItWas>;
export type Bystanders = z.output<typeof Bystanders>;
export type Excuse = z.output<typeof Excuse>;
export type Evidence = z.output<typeof Evidence>;
