import { planningFault } from "../explain/grant-checks.ts";
import { type FleetNode, isWaiting } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { Pass, type Plan } from "./pass.ts";
import { queueOf } from "./queue.ts";

/** Decides whose turn it is. It reads only its arguments. With `only`, those nodes in that order are the queue. */
export function plan(snapshot: Snapshot, now: number, only?: ReadonlySet<string>): Plan {
  const pass = new Pass(snapshot, now);
  const { fleetNodes } = pass.plan.fleet;
  const named = only && [...only].flatMap((name) => fleetNodes.get(name) ?? []).filter(isWaiting);
  for (const fleetNode of named ?? orderIn(pass.plan, snapshot, now)) considerAlone(pass, fleetNode);
  return pass.plan;
}

/**
 * As `plan`, but it ends at the first node that has to wait behind a grant. Granting needs only the head of the queue,
 * so a plan that has grants may lack the other nodes' reasons and taints.
 */
export function planFirstGrants(snapshot: Snapshot, now: number): Plan {
  const pass = new Pass(snapshot, now);
  const { grants, waiting } = pass.plan;
  for (const fleetNode of orderIn(pass.plan, snapshot, now)) {
    considerAlone(pass, fleetNode);
    if (grants.length > 0 && waiting.has(fleetNode.node.name)) break;
  }
  return pass.plan;
}

function orderIn({ fleet, ramp }: Plan, snapshot: Snapshot, now: number): FleetNode[] {
  const queue = queueOf([...fleet.fleetNodes.values()].filter(isWaiting), snapshot.cluster, now);
  // Otherwise a few nodes that are always refused could use up every try that their policy gets.
  const { lastAt } = snapshot.refused ?? {};
  if (lastAt?.size) queue.sort((a, b) => (lastAt.get(a.node.name) ?? -1) - (lastAt.get(b.node.name) ?? -1));
  return ramp.canariesFirst(queue);
}

/** A fault in planning one node stops no other (G10). */
function considerAlone(pass: Pass, fleetNode: FleetNode): void {
  try {
    pass.consider(fleetNode);
  } catch (error) {
    pass.plan.waiting.set(fleetNode.node.name, [planningFault(fleetNode.node.name, error)]);
  }
}
