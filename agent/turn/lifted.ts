import type { Overridable } from "../../shared/api/state.ts";
import { liftedFor, overridesAt } from "../../shared/rules/lifts.ts";
import type { Facts } from "../facts/facts.ts";
import type { Decision } from "./decision.ts";
import type { Running } from "./record/state.ts";

const OVERRIDES_INTERVAL = 5_000;

/** What overrides and the policy's deadline lift for this turn. */
export function liftedIn({ policySpec }: Running, { node, status, stops }: Facts, now: number): readonly Overridable[] {
  return liftedFor(stops && overridesAt(stops.state, now).get(node.metadata.name), status, policySpec, now);
}

/** After the reboot nothing else reads `rota-state`, and a wait that a team has asked for must still hear of an override. */
export function watchingOverrides(decision: Decision, { stops, fresh }: Facts, now: number): Decision {
  if (decision.effects.some(({ kind }) => kind === "Read")) return decision;
  const dueIn = OVERRIDES_INTERVAL - (stops?.age ?? OVERRIDES_INTERVAL);
  if (dueIn > 0 || fresh.size > 0) return { ...decision, wakeAt: Math.min(decision.wakeAt, now + Math.max(dueIn, 1)) };
  return { ...decision, effects: [...decision.effects, { kind: "Read", reads: ["Stops"] }] };
}
