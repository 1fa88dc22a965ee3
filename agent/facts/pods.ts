import { keyOf, type Pdb, type Pod } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";

/** As "namespace/name". */
export function claimsOf({ metadata, spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap(({ name: volume, persistentVolumeClaim, ephemeral }) => {
    const name = persistentVolumeClaim?.claimName ?? (ephemeral && `${metadata.name}-${volume}`);
    return name ? keyOf({ namespace: metadata.namespace, name }) : [];
  });
}

export function pdbsOver({ metadata: { namespace, labels } }: Pod, pdbs: readonly Pdb[]): Pdb[] {
  return pdbs.filter(({ metadata, spec }) => metadata.namespace === namespace && matches(spec.selector, labels));
}

/** Changes whenever the answer to an eviction may have. */
export function versionsOf(pod: Pod, pdbs: readonly Pdb[]): string {
  return [pod, ...pdbsOver(pod, pdbs)].map(({ metadata }) => metadata.resourceVersion).join();
}
