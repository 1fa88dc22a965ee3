import { type FleetNode, finishOf, forecast, type Snapshot } from "../../coordinator/planner/index.ts";
import { groupBy } from "../../shared/maps.ts";

/** Status is redrawn twice a second, so it plays about this many passes times nodes, and takes the rest to keep pace. */
const MOST_WORK = 500_000;

/** By policy, when its running turns and those of its `queued` nodes will be done. None while no turn has been timed. */
export function finishesOf(snapshot: Snapshot, queued: ReadonlySet<string>, now: number): Map<string, number> {
  if (![...snapshot.reboots.values()].some(({ status }) => status?.history?.length)) return new Map();
  const policyOf = new Map<string, string | undefined>();
  const includes = ({ node, pool }: FleetNode): boolean =>
    queued.has(node.name) && policyOf.set(node.name, pool?.policy.name) !== undefined;
  const mostPasses = Math.ceil(MOST_WORK / Math.max(1, snapshot.nodes.size));
  const { waves, later, never, turnLengths } = forecast(snapshot, now, { includes, mostPasses });
  const left = groupBy(later, (node) => policyOf.get(node));
  const stuck = new Set(never.map(({ node }) => policyOf.get(node)));
  const finishes = new Map<string, number>();
  for (const [policy, own] of groupBy(waves, (wave) => wave.policy)) {
    if (stuck.has(policy) || turnLengths.find((each) => each.policy === policy)?.basis !== "Measured") continue;
    const [start, end] = [Math.max(now, Date.parse(own[0]?.start ?? "")), finishOf(own)];
    const played = own.flatMap(({ nodes }) => nodes).length;
    finishes.set(policy, end + Math.round(((end - start) * (left.get(policy)?.length ?? 0)) / played));
  }
  return finishes;
}
