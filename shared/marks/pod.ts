import * as z from "zod";
import * as names from "../api/names.ts";
import { TURN_PHASES, type TurnPhase } from "../api/phases.ts";
import { readAnnotation } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Pod } from "../kube/objects.ts";
import { parseHookKeys } from "../rules/workload-rules.ts";

/** As the annotation `rota.dev/asked`: what a pod has been asked, and in which stay in which phase. */
export interface Asked {
  phase: TurnPhase;
  visit: string;
  keys: string[];
}

/** The pod's owner can edit the record, and Rota clears the keys that it lists. */
const StoredAsked: z.ZodType<Asked> = z.object({
  phase: z.enum(TURN_PHASES),
  visit: z.string(),
  keys: z.array(z.string()).refine(areHookKeys),
});

function areHookKeys(keys: string[]): boolean {
  try {
    return parseHookKeys(keys.join(",")) !== undefined;
  } catch {
    return false;
  }
}

export function askedOf({ metadata }: Pod): Asked | undefined {
  return readAnnotation(StoredAsked, metadata.annotations?.[names.ASKED]).value;
}

/** Asks, and clears the answers of the phase that ends and the one that starts, in one patch. Without `wanted`, tidies up. */
export function askPatch(pod: Pod, wanted?: Asked): Patch | undefined {
  const { annotations = {} } = pod.metadata;
  const record = wanted && JSON.stringify(wanted);
  if (annotations[names.ASKED] === record && (!wanted || annotations[names.PHASE] === wanted.phase)) return undefined;
  const answers = [...(askedOf(pod)?.keys ?? []), ...(wanted?.keys ?? [])].map((key) => [key, null]);
  return {
    metadata: {
      annotations: {
        ...Object.fromEntries(answers),
        [names.PHASE]: wanted?.phase ?? null,
        [names.ASKED]: record ?? null,
      },
    },
  };
}
