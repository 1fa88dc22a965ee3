import { tolerates } from "../../kube/selectors.ts";
import type { PodShape } from "../cluster/shape.ts";
import type { Filters } from "./filters.ts";
import { meetsNodeRule, type SchedulerNode, scatter, shortageOn } from "./host.ts";

/** Once some node has passed, the search ends after this many nodes. The scheduler too compares only some. */
const ENOUGH = 24;

/** About the node that the scheduler would choose, if any passes. */
export function bestHost(filters: Filters): SchedulerNode | undefined {
  const { pod, room, contenders } = filters;
  const { shape } = pod;
  const hasRoom = (host: SchedulerNode): boolean =>
    !shortageOn(host, host.used, shape.requests) && filters.admits(host);
  const mayHaveRoom = room.freedSinceFull(shape)?.some((name) => {
    const host = room.host(name);
    return host && hasRoom(host) && meetsNodeRule(shape.nodeRule, host);
  });
  const hosts = mayHaveRoom === false ? [] : contenders;
  const start = scatter(pod.name);
  let isFull = mayHaveRoom === false || contenders === filters.pool.hosts;
  let best: SchedulerNode | undefined;
  let bestScore = Number.NEGATIVE_INFINITY;
  for (let step = 0; step < hosts.length && !(best && step >= ENOUGH); step++) {
    const host = room.current(hosts[(start + step) % hosts.length] as SchedulerNode);
    const score = scoreOf(shape, host);
    // The score is the cheaper test, and rules out most.
    if ((best && score <= bestScore) || !hasRoom(host)) continue;
    isFull = false;
    if (score > bestScore && filters.passes(host)) {
      best = host;
      bestScore = score;
    }
  }
  if (isFull) room.noteFull(shape);
  return best;
}

/** The share of CPU and memory that stays free. Each soft taint outweighs that. */
function scoreOf({ requests, tolerations }: PodShape, { used, allocatable, softTaints }: SchedulerNode): number {
  const cpu = ((used.cpu ?? 0) + (requests.cpu ?? 0)) / (allocatable.cpu ?? 1);
  const memory = ((used.memory ?? 0) + (requests.memory ?? 0)) / (allocatable.memory ?? 1);
  // The scheduler scores a pod without requests as a small one, so such pods do not all pile up on one node.
  const crowding = (used.pods ?? 0) / 1000;
  let shunned = 0;
  for (const taint of softTaints) if (!tolerates(tolerations, taint)) shunned += 2;
  return 1 - (cpu + memory) / 2 - crowding - shunned;
}
