import { REAPER_OPT_IN, REAPER_OPT_OUT } from "../../api/names.ts";
import { switchedOn } from "../../api/switches.ts";
import { controllerOf, keyOf, type OwnerReference, type Pdb, type Pod } from "../../kube/objects.ts";

/**
 * Database and storage operators keep a PDB closed until they have moved a pod's work, which they start only after a
 * cordon or an eviction. Such a PDB looks hopeless, but the drain has to try it, and relaxing it loses data.
 */

/** Why the reaper leaves a PDB alone and the drain tries it. */
export type Exemption =
  | "opted out"
  | "owned by a controller"
  | "owned by another object"
  | "over a custom resource's pods"
  | "selects a label that its pods' template lacks";

export function isHandedBack({ metadata }: Pdb): boolean {
  return metadata.annotations?.[REAPER_OPT_IN] === "true";
}

/** As far as the PDB itself shows. Opting out wins over handing back. */
export function ownExemptionOf(pdb: Pdb): Exemption | undefined {
  if (switchedOn(pdb.metadata.annotations, REAPER_OPT_OUT) !== undefined) return "opted out";
  if (isHandedBack(pdb) || !pdb.metadata.ownerReferences?.length) return undefined;
  return controllerOf(pdb) ? "owned by a controller" : "owned by another object";
}

/** A custom resource's API group must have a dot, and those of Kubernetes' own workloads have none. */
export function isCustomResource(owner: OwnerReference | undefined): boolean {
  return owner?.apiVersion.includes(".") ?? false;
}

/** Whether the refusal to evict a pod under these PDBs, or a webhook's if there is none, looks like an operator's. */
export function isKeptByOperator(pod: Pod, pdbs: readonly Pdb[]): boolean {
  if (pdbs.some(ownExemptionOf)) return true;
  return isCustomResource(controllerOf(pod)) && !(pdbs.length > 0 && pdbs.every(isHandedBack));
}

/** For a drain that has timed out behind this PDB. Empty if someone has handed it back already. */
export function handBackAdvice(pdb: Pdb, pod: Pod): string {
  const key = keyOf(pdb.metadata);
  const exemption = ownExemptionOf(pdb);
  if (exemption === "opted out") return `The reaper leaves PDB ${key} alone, because it has ${REAPER_OPT_OUT}.`;
  if (isHandedBack(pdb)) return "";
  const annotation = `${REAPER_OPT_IN}: "true"`;
  // The third sign is in the pod's template, which is not at hand.
  return exemption || isCustomResource(controllerOf(pod))
    ? `An operator manages PDB ${key}, so see why it has not opened it. If it never will, ${annotation} on the PDB hands it to the reaper.`
    : `If PDB ${key} selects a label that an operator sets, the reaper leaves it alone unless it has ${annotation}.`;
}
