import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { stateOf, updateState } from "../../shared/api/state.ts";
import { ConfigMaps, RebootPolicies } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import type { Session } from "../session.ts";
import { type Chore, choreFor } from "./chores.ts";

const KEPT = `The pauses and halts stay in the ConfigMap ${STATE_CONFIG_MAP}, for the policies that remain. To be rid of them, delete the policies and run this again.`;

/** Policies outlive an installation, so what stops them must too, or the next one would boot a halted version. */
export async function stateCleanup({ api, namespace }: Session): Promise<{ chores: Chore[]; notes: string[] }> {
  const stored = await api.get(ConfigMaps, { namespace, name: STATE_CONFIG_MAP });
  if (!stored) return { chores: [], notes: [] };
  const { pauses, halts, overrides, problem } = stateOf(stored);
  const hasStops = pauses.length + halts.length > 0 || problem !== undefined;
  if (!hasStops || !(await unless(api.list(RebootPolicies), 404))?.length) {
    const action = hasStops ? "delete every pause and halt, with" : "delete";
    return {
      chores: choreFor(action, "ConfigMap", [stored], ({ metadata }) => api.delete(ConfigMaps, metadata)),
      notes: [],
    };
  }
  const cancel = (): Promise<unknown> => updateState(api, namespace, (state) => ({ ...state, overrides: [] }));
  return {
    chores: choreFor("cancel the overrides in", "ConfigMap", overrides.length > 0 ? [stored] : [], cancel),
    notes: [KEPT],
  };
}
