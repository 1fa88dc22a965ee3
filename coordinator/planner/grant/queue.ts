import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import { overdueAt } from "../../../shared/rules/deadline.ts";
import { DAY } from "../../../shared/time/duration.ts";
import type { FleetNode } from "../fleet/fleet.ts";
import { type Chains, chainsOf } from "./chains.ts";

/** Needs that one command raises arrive about this far apart, in an order that means nothing. */
const SAME_MOMENT = 1_000;
/** An update reaches a fleet within about this long. */
const SAME_ROUND = DAY;
const NO_CHAINS: Chains = { longest: 0, weight: 0 };

interface Place {
  fleetNode: FleetNode;
  since: number;
  round: number;
  chains: Chains;
  /** Counted only for the nodes that began to wait at the same moment as the first. */
  pods: number;
}

/**
 * Maintenance first, then overdue nodes, and then round by round. Within a round the longest chain goes first, and then
 * the longest wait. Of those that began at the same moment as the first, the emptiest node goes first: while no node is
 * done, whatever a drain evicts lands on one that will evict it again.
 */
export function queueOf(candidates: readonly FleetNode[], cluster: Cluster, now: number): FleetNode[] {
  const chains = chainsOf(candidates, cluster, now);
  const places = candidates
    .map<Place>((fleetNode) => {
      const since = Date.parse(fleetNode.status.need?.since ?? "");
      return { fleetNode, since, round: 0, chains: chains.get(fleetNode) ?? NO_CHAINS, pods: Number.MAX_SAFE_INTEGER };
    })
    .sort((a, b) => a.since - b.since || (a.fleetNode.node.name < b.fleetNode.node.name ? -1 : 1));
  const first = places[0]?.since ?? 0;
  let round = first;
  for (const place of places) {
    const { fleetNode, since } = place;
    if (since - first < SAME_MOMENT) place.pods = cluster.on(fleetNode.node.name).appPods;
    // A node that is back for another turn begins a new round, so none is passed twice by it, and none starves.
    if (chains.size > 0 && (since - round > SAME_ROUND || lastRebootOf(fleetNode) > round)) round = since;
    place.round = round;
  }
  places.sort(
    (a, b) =>
      a.round - b.round || b.chains.longest - a.chains.longest || b.chains.weight - a.chains.weight || a.pods - b.pods,
  );
  const ordered = places.map(({ fleetNode }) => fleetNode);
  // Someone is standing beside the machine.
  const urgent = new Set(ordered.filter(({ status }) => status.need?.maintenance));
  for (const each of ordered) if (overdueAt(each.status, each.pool?.policy.spec) <= now) urgent.add(each);
  return urgent.size === 0 ? ordered : [...urgent, ...ordered.filter((each) => !urgent.has(each))];
}

function lastRebootOf({ status: { history } }: FleetNode): number {
  // An aborted turn leaves the need as it was.
  const endedAt = history?.find(({ outcome }) => outcome !== "Aborted")?.endedAt;
  return endedAt ? Date.parse(endedAt) : 0;
}

/**
 * A node may pass one that has waited longer for its zone or its PDB, but only once.
 * Otherwise nodes that keep needing reboots could keep their zone busy for ever.
 */
export function overtakingBlocker({ status }: FleetNode, first: FleetNode | undefined): Blocker[] {
  const lastTurn = status.history?.[0]?.endedAt;
  if (status.need?.maintenance || !first?.status.need || !lastTurn || lastTurn <= first.status.need.since) return [];
  const message = "A node that has waited since before this one's last turn goes first.";
  return [{ ...because("LongerWaitFirst"), subject: "queue", message, unblockedBy: "Wait for a turn to end." }];
}
