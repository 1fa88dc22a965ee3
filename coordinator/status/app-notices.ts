import type { Notice } from "../../shared/kube/events.ts";
import { Deployments, StatefulSets } from "../../shared/kube/resources.ts";
import { describeShort } from "../../shared/rules/members.ts";
import { overrunNotice } from "../../shared/rules/workload-notices.ts";
import type { Round } from "../round.ts";

/** One Event for a set and the member it lacks, however many nodes wait for it. */
export function shortageNotices({ plan }: Round): Notice[] {
  const notices = new Map<string, Notice>();
  for (const [node, { shortages, overrun }] of plan.appDelays) {
    for (const shortage of overrun ? [] : shortages) {
      const { set, short } = shortage;
      if (notices.has(set.uid) || short.some(({ passing }) => passing)) continue;
      notices.set(set.uid, {
        resource: StatefulSets,
        object: set,
        type: "Warning",
        reason: "WorkloadDegraded",
        message: `Node ${node} needs a reboot, and waits because this set cannot spare its member there: ${describeShort(shortage)}. A PDB would set another limit.`,
        occasion: `${short[0]?.name} ${plan.fleet.members.get(node)?.status.need?.since}`,
      });
    }
  }
  return [...notices.values()];
}

/** For the workloads that would still be keeping a node waiting, but for `maxDelay`. */
export function appOverrunNotices({ plan }: Round): Notice[] {
  return [...plan.appDelays].flatMap(([node, { shortages, failures, overrun }]) => {
    const { pool, status } = plan.fleet.members.get(node) ?? {};
    if (!overrun || !pool) return [];
    const objects = [
      ...shortages.flatMap(({ set, short }) =>
        short.some(({ passing }) => passing) ? [] : { resource: StatefulSets, object: set },
      ),
      ...failures.map((object) => ({ resource: Deployments, object })),
    ];
    return objects.map((on) => ({
      ...overrunNotice(on.object, node, pool.policy.spec, status?.need?.since ?? ""),
      ...on,
    }));
  });
}
