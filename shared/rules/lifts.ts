import type { NodeRebootStatus } from "../api/node-reboot.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Overridable, Override, State } from "../api/state.ts";
import { ensure } from "../maps.ts";
import { isOverdueTurn } from "./deadline.ts";
import { bringsVersion } from "./wanted-version.ts";

const NOTHING: readonly Overridable[] = [];
/** Only what teams set on their pods. A Node's hold is not among them. */
const BY_DEADLINE: readonly Overridable[] = ["holds", "hooks", "workloads"];

/** By node, the overrides that have not run out. */
export function overridesAt({ overrides }: State, now: number): Map<string, Override[]> {
  const byNode = new Map<string, Override[]>();
  for (const override of overrides) {
    if (Date.parse(override.until) <= now) continue;
    for (const node of override.nodes) ensure(byNode, node, () => []).push(override);
  }
  return byNode;
}

/** What a node's overrides and its deadline lift. The planner and the agent both ask here, so they agree. */
export function liftedFor(
  overrides: readonly Override[] | undefined,
  status: NodeRebootStatus,
  policy: PolicySpec,
  now: number,
): readonly Overridable[] {
  const byDeadline = isOverdueTurn(status, policy, now) ? BY_DEADLINE : NOTHING;
  if (!overrides) return byDeadline;
  const ignored = overrides.filter((override) => isInForce(override, status)).flatMap(({ ignore }) => ignore);
  return [...ignored, ...(ignored.includes("holds") ? (["nodeHold"] as const) : []), ...byDeadline];
}

/** An override for a version must not rush a node into an older one, or a patched node into the next. */
function isInForce({ osVersion }: Override, { host, need, turn }: NodeRebootStatus): boolean {
  if (osVersion === undefined) return true;
  return turn
    ? bringsVersion(turn.fromVersion, turn.targetVersion, osVersion)
    : bringsVersion(host?.version, need?.targetVersion, osVersion);
}
