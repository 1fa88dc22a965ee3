import * as z from "zod";
import { WAIT_CODES } from "./reasons.ts";

/** The fields that several parts of a NodeReboot have. */

export const Time = z
  .string()
  .refine((text) => !Number.isNaN(Date.parse(text)), "not a time")
  .meta({ format: "date-time" });

/** A node, or a workload's only replica on it, that has lastingly failed with an update. */
export const Casualty = z.object({
  node: z.string().max(253),
  workload: z.string().max(1000).optional(),
  reason: z.string().max(1000),
});
export type Casualty = z.output<typeof Casualty>;

export const Reason = z.object({
  code: z.enum(WAIT_CODES).describe("Stable: alerts may match on it."),
  cause: z
    .string()
    .optional()
    .describe("Finer than the code, and as stable. The reference of wait reasons lists them."),
  subject: z.string().describe("The object behind it."),
  message: z.string(),
  unblockedBy: z.string(),
  until: Time.optional().describe("When it ends by itself, if that is known."),
});
