import { because } from "../../../shared/api/causes.ts";
import type { SurgeFailure } from "../../../shared/api/drain-record.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import { isDrained, isHealthy } from "../../../shared/model/cluster/pod.ts";
import {
  describeSurgeFailure,
  groupSubjectOf,
  groupTitleOf,
  surgeHoldBlocker,
} from "../../../shared/model/disruption/blockers.ts";
import { showsRefusal } from "../../../shared/model/disruption/recreation.ts";
import type { Scene } from "../../../shared/model/disruption/scene.ts";
import { holdsNode, isHoldOver, type Setting, standingFailureOf } from "../../../shared/model/disruption/setting.ts";
import { soloCauseOf } from "../../../shared/model/disruption/surge.ts";
import { stamp } from "../../../shared/rules/schedule.ts";
import { hasDelayRunOut } from "../../../shared/rules/workload-rules.ts";
import type { FleetNode } from "../fleet/fleet.ts";
import { retryTimeOf } from "./settings.ts";

/** What follows a replacement that failed in one of the node's earlier turns. */
export interface Aftermath {
  /** Until the back-off ends. */
  retries: Blocker[];
  /** These count as app teams' wishes, which `maxDelay` bounds. */
  holds: Blocker[];
  /** The workloads that would hold the node, but for `maxDelay`. */
  overrun: Workload[];
}

/** Only for the failures that the next drain would meet again. */
export function aftermathOf({ node, status, pool }: FleetNode, scene: Scene, setting: Setting): Aftermath {
  const { cluster, now } = scene;
  const aftermath: Aftermath = { retries: [], holds: [], overrun: [] };
  const until = retryTimeOf(status, pool?.policy, now);
  const seen = new Set<Workload>();
  for (const pod of scene.podsOn(node.name)) {
    const workload = isHealthy(pod) && isDrained(pod, setting.policy.drain) ? cluster.workloadOf(pod) : undefined;
    const failure = standingFailureOf(status, workload?.info);
    if (!workload || !failure || seen.has(workload) || (!failure.kind && soloCauseOf(pod, cluster, setting))) continue;
    seen.add(workload);
    // A step's replacement stays, unlike a surge's, so its late recovery shows that the next step is safe.
    if (failure.kind && holdsNode(failure) && !cluster.troubled().has(workload)) continue;
    if (!holdsNode(failure)) {
      if (until && (failure.pdb || !showsRefusal(failure)))
        aftermath.retries.push(retryBlocker(failure, workload, until));
    } else if (!isHoldOver(pod, cluster, setting, now)) aftermath.holds.push(surgeHoldBlocker(failure, workload));
    else if (hasDelayRunOut(status, setting.policy, now)) aftermath.overrun.push(workload);
  }
  return aftermath;
}

function retryBlocker(failure: SurgeFailure, workload: Workload, until: string): Blocker {
  const rule = failure.pdb ? `PDB ${failure.pdb} lets the pod go only after that.` : "The pod may not go without one.";
  const remedy = failure.failure === "NoRoom" ? "Make room for one more pod" : `Mend ${groupTitleOf(workload)}`;
  return {
    ...because("SurgeFailed"),
    subject: failure.pdb ? `pdb/${failure.pdb}` : groupSubjectOf(workload),
    message: `${describeSurgeFailure(failure)} ${rule}`,
    unblockedBy: `${remedy}${failure.pdb ? ", or give the PDB room" : ""}. It is tried again at ${stamp(Date.parse(until))}.`,
    until,
  };
}
