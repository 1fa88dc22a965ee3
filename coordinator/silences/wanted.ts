import type { PolicySpec } from "../../shared/api/policy.ts";
import type { SilenceRule } from "../../shared/api/policy-gates.ts";
import { HOUR, MINUTE, parseDuration } from "../../shared/time/duration.ts";
import type { Round } from "../round.ts";

/** One rule's silence for one turn. */
export interface TurnSilence {
  rule: SilenceRule;
  turnId: string;
  node: string;
  policy: string;
  /** How long it outlasts its last renewal, which is what ends it if Rota dies. */
  lifetime: number;
  isWanted: boolean;
}

const SHORTEST_LIFETIME = 5 * MINUTE;
export const LONGEST_LIFETIME = HOUR;

/** The silences that should exist now, and those of ended or stalled turns that may still. */
export function silencesOf({ snapshot, plan: { fleet }, now }: Round): TurnSilence[] {
  const running = new Set(fleet.heldSlots.flatMap(({ slot, stall }) => (stall ? [] : slot)));
  return snapshot.slots.flatMap((slot) => {
    const { grant, turn, state, releasedAt = 0 } = slot;
    if (!grant || !turn || (state === "Free" && now - releasedAt > LONGEST_LIFETIME)) return [];
    return ofTurn(grant.policySpec, { turnId: grant.id, node: grant.node, policy: grant.policy }, running.has(slot));
  });
}

/** For a new leader: a slot forgets its last turn when the next is granted, perhaps before the silence was ended. */
export function leftoversOf({ plan: { fleet }, now }: Round): TurnSilence[] {
  return [...fleet.fleetNodes].flatMap(([node, { status }]) => {
    const last = status.history?.[0];
    const spec = last && fleet.pools.get(last.policy)?.policy.spec;
    if (!last || !spec || now - Date.parse(last.endedAt) > LONGEST_LIFETIME) return [];
    return ofTurn(spec, { turnId: last.id, node, policy: last.policy }, false);
  });
}

function ofTurn(
  { silences = [], reboot }: PolicySpec,
  turn: Pick<TurnSilence, "turnId" | "node" | "policy">,
  isWanted: boolean,
): TurnSilence[] {
  // The only coordinator may go down with the node, and the silence should last until that counts as a stall.
  const lifetime = (): number => Math.min(Math.max(parseDuration(reboot.timeout), SHORTEST_LIFETIME), LONGEST_LIFETIME);
  return silences.map((rule) => ({ ...turn, rule, lifetime: lifetime(), isWanted }));
}
