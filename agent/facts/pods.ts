import { type Container, keyOf, type Pdb, type Pod } from "../../shared/kube/objects.ts";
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
export function evictionVersionsOf(pod: Pod, pdbs: readonly Pdb[]): string {
  return [pod, ...pdbsOver(pod, pdbs)].map(({ metadata }) => metadata.resourceVersion).join();
}

/** Longer than any rule, record or answer that Rota accepts in an annotation. */
const LONGEST_ANNOTATION = 8192;

/** Without what makes a pod large: its containers' settings, its bookkeeping and the rest of long annotations. */
export function withoutBulk(pod: Pod): Pod {
  const { metadata, spec } = pod;
  // A slice alone would keep the whole text alive.
  const cut = (text: string): string =>
    text.length > LONGEST_ANNOTATION ? structuredClone(text.slice(0, LONGEST_ANNOTATION)) : text;
  const annotations =
    metadata.annotations &&
    Object.fromEntries(Object.entries(metadata.annotations).map(([key, text]) => [key, cut(text)]));
  const slim = ({ name, image, restartPolicy, resources, ports }: Container): Container => ({
    name,
    image,
    restartPolicy,
    resources,
    ports: ports?.filter(({ hostPort }) => hostPort),
  });
  return {
    ...pod,
    metadata: { ...metadata, annotations, managedFields: undefined },
    spec: { ...spec, containers: spec.containers?.map(slim), initContainers: spec.initContainers?.map(slim) },
  };
}
