import { REAPER_OPT_OUT } from "../../../shared/api/names.ts";
import {
  conditionOf,
  controllerOf,
  keyOf,
  type LabelSelector,
  type Pdb,
  type PdbSpec,
} from "../../../shared/kube/objects.ts";
import { hasLapsed, relaxationOf } from "./relaxation.ts";

export interface PdbInfo {
  key: string;
  namespace: string;
  name: string;
  uid: string;
  generation: number;
  spec: PdbSpec;
  /** The owner's selector, also while Rota has narrowed it. */
  ownSelector?: LabelSelector;
  /** Whether the status describes this spec. The API refuses evictions until it does. */
  current: boolean;
  /** The disruption controller cannot count its pods, so it never opens. */
  uncountable: boolean;
  allowed: number;
  healthy: number;
  desiredHealthy: number;
  expected: number;
  /** Why Rota leaves it alone and lets the drain try. */
  exemption?: "owned by a controller" | "opted out";
  /** It carries Rota's record of a change that is still to be undone. */
  relaxed: boolean;
  /** That change is no longer in place, because the owner has overwritten it or it is half undone. */
  lapsed: boolean;
}

export function pdbInfoOf(pdb: Pdb): PdbInfo {
  const { metadata, spec, status } = pdb;
  const { name, namespace = "", uid, generation = 1 } = metadata;
  const relaxation = relaxationOf(pdb);
  const uncountable = conditionOf(status, "DisruptionAllowed")?.reason === "SyncFailed";
  return {
    key: keyOf(metadata),
    namespace,
    name,
    uid,
    generation,
    spec,
    ownSelector: relaxation?.original.selector ?? spec.selector,
    current: uncountable || (status?.observedGeneration ?? 0) >= generation,
    uncountable,
    allowed: status?.disruptionsAllowed ?? 0,
    healthy: status?.currentHealthy ?? 0,
    desiredHealthy: status?.desiredHealthy ?? 0,
    expected: status?.expectedPods ?? 0,
    exemption: exemptionOf(pdb),
    relaxed: relaxation !== undefined,
    lapsed: hasLapsed(pdb),
  };
}

function exemptionOf(pdb: Pdb): PdbInfo["exemption"] {
  if (controllerOf(pdb)) return "owned by a controller";
  const optOut = pdb.metadata.annotations?.[REAPER_OPT_OUT];
  return optOut !== undefined && optOut !== "false" ? "opted out" : undefined;
}

export function isClosed({ current, allowed }: PdbInfo): boolean {
  return !current || allowed <= 0;
}
