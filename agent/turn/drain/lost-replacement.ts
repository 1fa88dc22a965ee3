import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import { isLive } from "../../../shared/model/cluster/pod.ts";
import type { Situation } from "./floor.ts";

/** A replacement whose node has gone down shows nothing against its workload, so the next turn tries again. */
export function abortForLostReplacement(workload: Workload | undefined, { scene, own }: Situation): Abort | undefined {
  const lost = [...(workload?.pods ?? [])].find(
    (pod) => isLive(pod) && scene.isDown(pod.node) && (pod.unreadySince ?? -1) >= own.startedAt,
  );
  if (!lost) return undefined;
  const message = `Pod ${keyOf(lost)} did not get Ready, because its node ${lost.node} is down. The working pods stay.`;
  return { cause: "Failure", message };
}
