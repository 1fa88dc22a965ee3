import type { Notice } from "../../shared/kube/events.ts";
import { resource } from "../../shared/kube/resources.ts";
import type { Workload } from "../../shared/model/cluster/cluster.ts";
import { absencesOf, describeAbsences } from "../../shared/model/disruption/blockers.ts";
import { overrunNotice } from "../../shared/rules/workload-notices.ts";
import type { RuleSource } from "../../shared/rules/workload-rules.ts";
import type { Round } from "../round.ts";

/** One Event for a workload and the pod it lacks, however many nodes wait for it. */
export function shortageNotices({ plan }: Round): Notice[] {
  const notices = new Map<Workload, Notice>();
  for (const [node, shortages] of plan.shortages) {
    for (const { share } of shortages) {
      const { group } = share;
      if ("pdb" in group || notices.has(group)) continue;
      const { scene } = plan.ledger;
      notices.set(group, {
        ...about(group),
        type: "Warning",
        reason: "WorkloadDegraded",
        message: `Node ${node} needs a reboot, and waits because this workload cannot spare its pods there: ${describeAbsences(share, scene)}. A PDB would set another floor.`,
        occasion: `${absencesOf(share, scene)[0]?.name} ${plan.fleet.fleetNodes.get(node)?.status.need?.since}`,
      });
    }
  }
  return [...notices.values()];
}

/** For the workloads that would still be keeping a node waiting, but for `maxDelay`. */
export function appOverrunNotices({ plan }: Round): Notice[] {
  return [...plan.overruns].flatMap(([node, workloads]) => {
    const { pool, status } = plan.fleet.fleetNodes.get(node) ?? {};
    if (!pool) return [];
    return workloads
      .map(about)
      .map((on) => ({ ...overrunNotice(on.object, node, pool.policy.spec, status?.need?.since ?? ""), ...on }));
  });
}

function about({ ref, info }: Workload): Pick<Notice, "resource"> & { object: RuleSource } {
  return { resource: resource(ref.apiVersion, ref.kind, ""), object: { ...ref, uid: info?.uid ?? "" } };
}
