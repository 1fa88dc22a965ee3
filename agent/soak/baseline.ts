/** The parts of the record of a node's Ready pods that need no lookup. */
import { MIN_SOAK } from "../../shared/api/names.ts";
import type { Baseline, Resident } from "../../shared/api/node-reboot.ts";
import { keyOf, type Pod } from "../../shared/kube/objects.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { PodHealth } from "./pod-health.ts";

/** A hook may take a pod out of service before the cordon, so what was Ready at either time counts. */
export function merged(earlier: Baseline | undefined, later: Baseline): Baseline {
  if (!earlier) return later;
  const workloads = new Map(earlier.workloads.map((workload) => [workload.uid, workload]));
  for (const workload of later.workloads) {
    const { ready = 0, pods = [] } = workloads.get(workload.uid) ?? {};
    workloads.set(workload.uid, {
      ...workload,
      ready: Math.max(ready, workload.ready),
      pods: [...new Set([...pods, ...workload.pods])],
    });
  }
  const residents = new Map(
    [...earlier.residents, ...later.residents].map((resident) => [
      resident.daemonSet?.uid ?? keyOf(resident),
      resident,
    ]),
  );
  return {
    ...later,
    workloads: [...workloads.values()],
    residents: [...residents.values()],
    minSoak: Math.max(earlier.minSoak, later.minSoak),
  };
}

export function residentOf({ role, namespace, name, owner }: PodHealth): Resident | undefined {
  if (role === "Mirror") return { namespace, name };
  return role === "DaemonSet" && owner
    ? { namespace, name, daemonSet: { name: owner.name, uid: owner.uid } }
    : undefined;
}

/** A malformed value holds the node and gets an Event from the coordinator. Here it lengthens nothing. */
export function minSoakOf({ metadata }: Pod): number {
  try {
    return parseDuration(metadata.annotations?.[MIN_SOAK]?.trim() ?? "0s");
  } catch {
    return 0;
  }
}
