import {
  currentState,
  describeStall,
  type FleetNode,
  fleetOf,
  invalidBlocker,
  isUnreportedBoot,
  isUpToDate,
  isWaiting,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { IGNORE } from "../../shared/api/names.ts";
import { type Blocker, sentenceOf } from "../../shared/api/reasons.ts";
import { requestedVersionOf, unservedRequestOf } from "../../shared/api/request-value.ts";
import type { State } from "../../shared/api/state.ts";
import { haltBlocker, haltBlockers } from "../../shared/rules/stops.ts";
import { isAtMost } from "../../shared/rules/version-order.ts";
import { isAtLeast } from "../../shared/rules/wanted-version.ts";
import { listOf } from "../../shared/text.ts";
import { isGivenUp } from "../read/turns.ts";

export type RolloutEnding =
  { state: "Done" } | { state: "Rolling"; nodes: string[] } | { state: "Failed"; message: string };

/** What `--wait` waits for. */
export interface RolloutGoal {
  /** The nodes to judge, each with its value of `rota.dev/reboot-requested` or "". */
  requests: ReadonlyMap<string, string>;
  /** They are all the nodes, so the stalled turn of a deleted one counts too. */
  isWhole: boolean;
  /** Every one of them is to run this or a later version, whatever else it needs. */
  osVersion?: string;
}

export function endingOf(
  snapshot: Snapshot,
  { requests, isWhole, osVersion }: RolloutGoal,
  now: number,
): RolloutEnding {
  const fleet = fleetOf(snapshot, now);
  const state = currentState(snapshot, now);
  const chosen = [...fleet.fleetNodes.values()].filter(({ node }) => requests.has(node.name));
  const pending = chosen.filter((fleetNode) =>
    osVersion ? lacksVersion(fleetNode, osVersion) : isInRollout(fleetNode, requests.get(fleetNode.node.name)),
  );
  const pools = new Set(pending.map(({ pool }) => pool));
  for (const { slot, stall, pool } of fleet.heldSlots) {
    const isInTheWay = pools.has(pool) && pool?.policy.spec.maxStalled === 0;
    if (stall && (isWhole || requests.has(slot.holder) || isInTheWay)) {
      return {
        state: "Failed",
        message: `The turn of ${slot.holder} has stalled. ${describeStall(stall, slot.holder)}`,
      };
    }
  }
  const governed = (osVersion ? pending : chosen).filter(({ node, pool }) => pool && !node.ignored);
  const [stop] = governed.flatMap((fleetNode) => stopsOf(fleetNode, state));
  const message = stop ? sentenceOf(stop) : outOfReach(pending, osVersion);
  if (message) return { state: "Failed", message };
  if (pending.length > 0) return { state: "Rolling", nodes: pending.map(({ node }) => node.name) };
  const lost = chosen.filter(isLost).map(({ node }) => node.name);
  if (lost.length === 0 || osVersion) return { state: "Done" };
  const advice = "Repair or delete each, or leave them out with -l.";
  return {
    state: "Failed",
    message: `All other nodes are done, but Rota has not seen a new boot of ${listOf(lost)}. ${advice}`,
  };
}

/** The rollout goes on without it, but nobody may take it for patched. */
function isLost(fleetNode: FleetNode): boolean {
  return !fleetNode.node.ignored && isGivenUp(fleetNode) && fleetNode.status.turn?.newBootId === undefined;
}

function isInRollout(fleetNode: FleetNode, request: string | undefined): boolean {
  const { node, status, pool } = fleetNode;
  if (node.ignored) return false;
  // A person has given that turn up. A need on the new boot is another.
  if (isGivenUp(fleetNode)) return status.turn?.newBootId !== undefined && status.need !== undefined;
  // The command just before this one may have made a request that the agent has yet to see.
  const asked = unservedRequestOf(request, status);
  const wanted = asked && requestedVersionOf(asked);
  if (asked && !(wanted && isAtLeast(status.host?.version, wanted))) return true;
  // A node whose source cannot be read, or that has no agent, may well need a reboot.
  return pool ? !isUpToDate(fleetNode) || isUnreportedBoot(fleetNode) : (status.need ?? status.turn) !== undefined;
}

/** The turn that brought the version has to end too, since its soak may yet blame it. */
function lacksVersion(fleetNode: FleetNode, wanted: string): boolean {
  const { host, turn } = fleetNode.status;
  if (!isAtLeast(host?.version, wanted) || isUnreportedBoot(fleetNode)) return true;
  return turn !== undefined && !isAtLeast(turn.fromVersion, wanted) && !isGivenUp(fleetNode);
}

/** Names the nodes that no amount of waiting would bring there. */
function outOfReach(pending: readonly FleetNode[], wanted: string | undefined): string | undefined {
  const idle = pending.filter(({ status }) => !status.turn);
  const named = (isOne: (fleetNode: FleetNode) => boolean): string =>
    listOf(idle.filter(isOne).map(({ node }) => node.name));
  const ignored = named(({ node }) => node.ignored);
  if (ignored)
    return `Rota will not bring ${wanted} to what is labelled ${IGNORE}: ${ignored}. Remove the label, or leave those nodes out with -l.`;
  const stray = named(({ pool }) => !pool);
  if (stray)
    return `No RebootPolicy selects ${stray}, so the reboot will not come. Apply one, or leave those nodes out with -l.`;
  const foreign = named(({ status: { host } }) =>
    Boolean(wanted && host?.version && isAtMost(host.version, wanted) === undefined),
  );
  return foreign
    ? `The OS of ${foreign} does not number its versions like ${wanted}. Leave those nodes out with -l.`
    : undefined;
}

/** What only a person can end, and nobody chose. A pause or a hold is someone's choice, so the wait goes on. */
function stopsOf(fleetNode: FleetNode, state: State): Blocker[] {
  const { node, status, pool } = fleetNode;
  const hasRolledBack = status.history?.[0]?.outcome === "RolledBack";
  const caused = hasRolledBack ? state.halts.filter((halt) => halt.node === node.name).map(haltBlocker) : [];
  if (!pool || !isWaiting(fleetNode)) return status.turn ? [] : caused;
  return [
    ...(pool.policy.problem ? [invalidBlocker(pool.policy)] : []),
    ...haltBlockers(state, pool.policy.name, status.host?.os, status.need),
    ...(status.obstacles ?? []).filter(({ code }) => code === "Halted"),
  ];
}
