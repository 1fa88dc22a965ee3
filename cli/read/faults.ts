import type { FleetNode } from "../../coordinator/planner/index.ts";
import type { Failure } from "../../shared/api/failures.ts";
import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import type { State } from "../../shared/api/state.ts";
import { groupBy } from "../../shared/maps.ts";
import { listOf } from "../../shared/text.ts";
import type { Advisory } from "./notices.ts";

const MOST_FAILURES = 5;

/** One for each cause, in the words of the first node that has it. */
export function faultNotices(fleetNodes: readonly FleetNode[]): Advisory[] {
  const faults = fleetNodes.flatMap(({ node, faults }) => faults.map((fault) => ({ node: node.name, fault })));
  return [...groupBy(faults, ({ fault }) => fault.cause).values()].flatMap(([first, ...others]) => {
    const also = others.length > 0 ? ` (Also on ${listOf(others.map(({ node }) => node))}.)` : "";
    return first ? { ...first.fault, message: first.fault.message + also } : [];
  });
}

/** What the coordinator keeps failing to do for these nodes, for their policies or for everyone. */
export function failureNotices(failures: readonly Failure[], fleetNodes?: readonly FleetNode[]): Advisory[] {
  const concerns = ({ node, policy }: Failure): boolean =>
    !fleetNodes ||
    (node ?? policy) === undefined ||
    fleetNodes.some((fleetNode) => (node ? fleetNode.node.name === node : fleetNode.pool?.policy.name === policy));
  return failures
    .filter(concerns)
    .slice(0, MOST_FAILURES)
    .map(({ message, unblockedBy, since }) => ({ message, unblockedBy, since }));
}

export function flawNotices({ flaws = [] }: State): Advisory[] {
  return flaws.map((flaw) => ({
    message: `A field of the ConfigMap ${STATE_CONFIG_MAP} is badly written (${flaw}).`,
    unblockedBy: "Correct it. Rota's next write mends it, or drops an entry that lifts and stops nothing.",
  }));
}
