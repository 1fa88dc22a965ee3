import type { NodeReboot, PastTurn, Turn } from "../../shared/api/node-reboot.ts";
import type { Slot } from "../../shared/api/slot.ts";
import { type Halt, type State, versionKey } from "../../shared/api/state.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Snapshot } from "./snapshot.ts";

const SOAKED_VERSIONS_KEPT = 200;

/**
 * The state with what turns have shown since it was stored: rollbacks become halts, and soaks end canaries.
 * It is the same object if there is nothing new. The planner obeys this, so a halt needs no write to take effect.
 */
export function withTurnResults(
  stored: State,
  slots: readonly Slot[],
  reboots: Iterable<NodeReboot>,
  now: number,
): State {
  let state = stored;
  if (state.problem) return state;
  for (const { metadata, status } of reboots) {
    // A slot that a person released no longer hears from its turn.
    if (status?.turn?.rolledBack) state = withRollback(state, metadata.name, status.turn, now);
    const last = status?.history?.[0];
    if (last?.outcome === "RolledBack") state = withRollback(state, metadata.name, last, now);
  }
  for (const { turn, grant } of slots) {
    if (!turn || !grant || turn.maintenance) continue;
    if (turn.rolledBack) state = withRollback(state, grant.node, turn, now);
    if (turn.outcome !== "Completed" || !turn.soaked || !grant.targetVersion) continue;
    const version = versionKey(grant.os, grant.targetVersion);
    if (!state.soaked.includes(version))
      state = { ...state, soaked: [...state.soaked, version].slice(-SOAKED_VERSIONS_KEPT) };
  }
  const overrides = state.overrides.filter(({ until }) => Date.parse(until) > now);
  return overrides.length === state.overrides.length ? state : { ...state, overrides };
}

export function currentState({ state, slots, reboots }: Snapshot, now: number): State {
  return withTurnResults(state, slots, reboots.values(), now);
}

/** The slots that are the only record of a halt or a soak, for as long as the state cannot be stored. */
export function slotsWithUnstoredResults({ state: stored, slots }: Snapshot, now: number): string[] {
  let state = withTurnResults(stored, [], [], now);
  return slots.flatMap((slot) => {
    const before = state;
    state = withTurnResults(before, [slot], [], now);
    return state === before ? [] : slot.name;
  });
}

function withRollback(state: State, node: string, turn: Turn | PastTurn, now: number): State {
  const began = String(turn.timeline[0]?.at);
  if (Object.hasOwn(state.rollbacks, node) && began <= (state.rollbacks[node] ?? "")) return state;
  const scope = turn.targetVersion ? { os: turn.os, version: turn.targetVersion } : { policy: turn.policy };
  const halt: Halt = { ...scope, node, since: iso(now) };
  const isKnown = state.halts.some(
    ({ os, version, policy }) => os === halt.os && version === halt.version && policy === halt.policy,
  );
  return {
    ...state,
    halts: isKnown ? state.halts : [...state.halts, halt],
    rollbacks: { ...state.rollbacks, [node]: began },
  };
}
