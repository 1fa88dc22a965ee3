import { because } from "../../shared/api/causes.ts";
import { hasFeature } from "../../shared/api/features.ts";
import { MAINTENANCE } from "../../shared/api/names.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { cordonBlocker } from "../../shared/rules/cordon.ts";
import type { Member } from "./fleet.ts";
import type { Policy } from "./policies.ts";

/** What keeps a node waiting because someone may be working on it. */
export function peopleBlockers({ node, status }: Member, { spec }: Policy): Blocker[] {
  if (status.need?.maintenance !== undefined) return [];
  if (node.maintenance && !hasFeature(status, "Maintenance")) {
    const message = `The Node has ${MAINTENANCE}, which its agent is too old to obey. It would reboot the node.`;
    const unblockedBy = `Upgrade the agent, or run: rota maintain ${node.name} --done`;
    return [{ ...because("AgentOutdated"), subject: `node/${node.name}`, message, unblockedBy }];
  }
  // A cordon beside a turn's marks may be that turn's own, in a watch that lags. The agent tells them apart.
  return node.cordoned && !node.marked && spec.cordonedNodes === "Wait" ? [cordonBlocker(node.name)] : [];
}
