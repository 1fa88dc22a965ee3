import type * as z from "zod";
import { keyOf } from "../kube/objects.ts";
import { Turn } from "./node-reboot.ts";
import type { Baseline } from "./soak-record.ts";
import { StoredPolicy } from "./stored-policy.ts";

/** A turn as it is read back from a NodeReboot or a slot, in today's form. What a newer Rota has added to it is kept. */
export const StoredTurn: z.ZodType<Turn> = Turn.extend({ policySpec: StoredPolicy })
  .loose()
  .transform(({ residentsReady, ...turn }) => ({
    ...turn,
    ...(residentsReady === true && { well: true }),
    ...(turn.baseline && { baseline: withMinSoaks(turn.baseline) }),
  }));

/** 0.1.0 stored `rota.dev/min-soak` by owner, so one of the owner's pods stands for the one that asked. */
function withMinSoaks(baseline: Baseline): Baseline {
  const { workloads, residents, minSoaks, podMinSoak } = baseline;
  if (minSoaks || podMinSoak === undefined) return baseline;
  const asks: Record<string, number> = { "": podMinSoak };
  const askers = [...workloads.map((workload) => ({ ...workload, name: workload.pods[0] })), ...residents];
  for (const { namespace, name, minSoak } of askers) {
    const key = name === undefined ? "" : keyOf({ namespace, name });
    if (minSoak) asks[key] = Math.max(minSoak, asks[key] ?? 0);
  }
  return { ...baseline, minSoaks: asks };
}
