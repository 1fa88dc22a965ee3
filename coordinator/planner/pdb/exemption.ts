import type { KubeObject, Labels } from "../../../shared/kube/objects.ts";
import { type Resource, resource } from "../../../shared/kube/resources.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import type { Cluster, Coverage } from "../../../shared/model/cluster/cluster.ts";
import { type Exemption, isCustomResource } from "../../../shared/model/cluster/operator-pdbs.ts";
import { isClosed } from "../../../shared/model/cluster/pdb.ts";
import { isResident, type PodInfo } from "../../../shared/model/cluster/pod.ts";

/** Whose business a PDB is. `Unknown` until its pods' templates have been read, which means wait and never reap. */
export type Standing = Exemption | "Ordinary" | "Unknown";

type Templated = KubeObject & { spec: { template?: { metadata?: { labels?: Labels } } } };

const TEMPLATED_KINDS: Resource<Templated>[] = [
  resource("apps/v1", "ReplicaSet", "replicasets"),
  resource("apps/v1", "StatefulSet", "statefulsets"),
  resource("batch/v1", "Job", "jobs"),
  resource("v1", "ReplicationController", "replicationcontrollers"),
];

/** What Kubernetes adds to a pod. Its own domains are reserved for that, apart from the recommended `app.` labels. */
const KUBERNETES_LABEL = /^(pod-template-hash$|controller-revision-hash$|(?!app\.)([^/]*\.)?(kubernetes|k8s)\.io\/)/;

export function isExempt(standing: Standing): standing is Exemption {
  return standing !== "Ordinary" && standing !== "Unknown";
}

export function standingOf({ pdb, pods, templates }: Coverage): Standing {
  if (pdb.exemption) return pdb.exemption;
  if (pdb.handedBack) return "Ordinary";
  let standing: Standing = "Ordinary";
  for (const pod of pods) {
    if (isCustomResource(pod.owner)) return "over a custom resource's pods";
    const template = pod.owner && templatedKindOf(pod) ? templates?.get(pod.owner.uid) : null;
    if (template === undefined) standing = "Unknown";
    else if (template && !matches(pdb.ownSelector, template) && !matches(pdb.ownSelector, labelsAtBirth(pod, template)))
      return "selects a label that its pods' template lacks";
  }
  return standing;
}

function labelsAtBirth({ labels }: PodInfo, template: Labels): Labels {
  return { ...template, ...Object.fromEntries(Object.entries(labels).filter(([key]) => KUBERNETES_LABEL.test(key))) };
}

export function templatedKindOf({ owner }: PodInfo): Resource<Templated> | undefined {
  return TEMPLATED_KINDS.find(({ apiVersion, kind }) => owner?.kind === kind && owner.apiVersion === apiVersion);
}

/** The few PDBs whose standing matters and rests on templates: closed, relaxed or overlapping, and with no other sign. */
export function pdbsNeedingTemplates(cluster: Cluster): Coverage[] {
  const found = new Set([...cluster.coverages.values()].filter(({ pdb }) => isClosed(pdb) || pdb.relaxed));
  for (const node of cluster.nodeNames()) {
    const { hasOverlap, pods } = cluster.on(node);
    for (const pod of hasOverlap ? pods : []) {
      const coverages = isResident(pod) ? [] : cluster.over(pod);
      if (coverages.length > 1) for (const coverage of coverages) found.add(coverage);
    }
  }
  return [...found].filter(
    ({ pdb, pods }) => !pdb.exemption && !pdb.handedBack && ![...pods].some(({ owner }) => isCustomResource(owner)),
  );
}
