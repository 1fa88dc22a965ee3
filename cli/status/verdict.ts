import {
  currentState,
  describeStall,
  fleetOf,
  invalidBlocker,
  isUpToDate,
  isWaiting,
  type Member,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { MAX_REQUEST_LENGTH } from "../../shared/api/names.ts";
import { type Blocker, sentenceOf } from "../../shared/api/reasons.ts";
import type { State } from "../../shared/api/state.ts";
import { haltBlocker, haltBlockers } from "../../shared/rules/stops.ts";
import { isGivenUp } from "../read/turns.ts";

export type Verdict = { state: "Done" } | { state: "Rolling"; nodes: string[] } | { state: "Failed"; message: string };

/**
 * For `--wait`. `requests` has the nodes to judge, each with its value of `rota.dev/reboot-requested` or "".
 * A node that no policy selects, that is ignored or whose turn was released, is in no rollout.
 */
export function verdictOf(
  snapshot: Snapshot,
  requests: ReadonlyMap<string, string>,
  isWhole: boolean,
  now: number,
): Verdict {
  const fleet = fleetOf(snapshot, now);
  const state = currentState(snapshot, now);
  const members = [...fleet.members.values()].filter(
    ({ node, pool }) => requests.has(node.name) && pool && !node.ignored,
  );
  const pending = members.filter((member) => {
    const { node, status } = member;
    // The command just before this one may have made a request that the agent has yet to see.
    const asked = requests.get(node.name);
    const isUnseen = asked && asked.slice(0, MAX_REQUEST_LENGTH) !== status.servedRequest;
    // A node whose source cannot be read, or that has no agent, may well need a reboot.
    return (!isUpToDate(member) || isUnseen) && !isGivenUp(member);
  });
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
  const [stop] = members.flatMap((member) => stopsOf(member, state));
  if (stop) return { state: "Failed", message: sentenceOf(stop) };
  return pending.length === 0 ? { state: "Done" } : { state: "Rolling", nodes: pending.map(({ node }) => node.name) };
}

/** What only a person can end, and nobody chose. A pause or a hold is someone's choice, so the wait goes on. */
function stopsOf(member: Member, state: State): Blocker[] {
  const { node, status, pool } = member;
  const hasRolledBack = status.history?.[0]?.outcome === "RolledBack";
  const caused = hasRolledBack ? state.halts.filter((halt) => halt.node === node.name).map(haltBlocker) : [];
  if (!pool || !isWaiting(member)) return status.turn ? [] : caused;
  return [
    ...(pool.policy.problem ? [invalidBlocker(pool.policy)] : []),
    ...haltBlockers(state, pool.policy.name, status.host?.os, status.need),
    ...(status.obstacles ?? []).filter(({ code }) => code === "Halted"),
  ];
}
