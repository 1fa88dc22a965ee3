import * as names from "../api/names.ts";
import type { TurnPhase } from "../api/phases.ts";
import { parsedIf } from "../json.ts";
import type { Patch } from "../kube/api.ts";
import type { Pod } from "../kube/objects.ts";
import { parseHookKeys } from "../rules/workload-rules.ts";

/** As the annotation `rota.dev/asked`: what a pod has been asked, and in which stay in which phase. */
export interface Asked {
  phase: TurnPhase;
  visit: string;
  keys: string[];
}

export function askedOf({ metadata }: Pod): Asked | undefined {
  return parsedIf<Asked>(metadata.annotations?.[names.ASKED], ({ keys }) => parseHookKeys(keys.join(",")));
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
