import type { SurgeFailure } from "../../../shared/api/drain-record.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { holdsNode } from "../../../shared/model/disruption/setting.ts";
import type { Situation } from "./floor.ts";

/** A replacement whose node has gone down shows nothing against its workload, so the next turn tries again. */
export function abortForLostReplacement(
  record: SurgeFailure,
  workload: string | undefined,
  { lostPods, own }: Situation,
): Abort | undefined {
  if (!holdsNode(record)) return undefined;
  const lost = lostPods.find((pod) => pod.workload === workload && pod.createdAt >= own.startedAt);
  if (!lost) return undefined;
  const message = `The replacement ${keyOf(lost)} went down with its node ${lost.node}. The working pods stay.`;
  return { cause: "Failure", message };
}
