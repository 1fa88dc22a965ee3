import { conditionOf, keyOf, type LabelSelector, type Pdb, type PdbSpec } from "../../kube/objects.ts";
import { hasLapsed, relaxationOf } from "../../marks/relaxed-pdb.ts";
import { type Exemption, isHandedBack, ownExemptionOf } from "./operator-pdbs.ts";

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
  /** Only what the PDB itself shows. `standingOf` also looks at its pods. */
  exemption?: Exemption;
  /** Someone has said that it is the reaper's, whatever its pods suggest. */
  handedBack: boolean;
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
    exemption: ownExemptionOf(pdb),
    handedBack: isHandedBack(pdb),
    relaxed: relaxation !== undefined,
    lapsed: hasLapsed(pdb),
  };
}

export function isClosed({ current, allowed }: PdbInfo): boolean {
  return !current || allowed <= 0;
}
