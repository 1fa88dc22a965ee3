import type { NodeInfo } from "../../coordinator/planner/index.ts";
import {
  type Claim,
  controllerOf,
  type KubeObject,
  keyOf,
  type LabelSelector,
  type NodeSelectorTerm,
  type Pod,
  type PodSpec,
} from "../../shared/kube/objects.ts";
import { matches, matchesNodeTerms, tolerates } from "../../shared/kube/selectors.ts";
import type { PodInfo } from "../../shared/rules/pods.ts";

type PodTerm = { labelSelector?: LabelSelector; topologyKey: string };
type Wishes = Pick<PodSpec, "nodeSelector" | "tolerations"> & { nodeTerms?: NodeSelectorTerm[]; podTerms: PodTerm[] };

export interface Volume extends KubeObject {
  spec?: { nodeAffinity?: { required?: { nodeSelectorTerms: NodeSelectorTerm[] } } };
}

/** Where the scheduler's hard rules let pods run. It knows nothing of free capacity or quotas. */
export class Placement {
  /** By controller, whose pods are alike. */
  readonly #wishes = new Map<string, Wishes>();
  readonly #claimsByPod = new Map<string, string[]>();
  readonly #volumeByClaim = new Map<string, string>();
  readonly #termsByVolume = new Map<string, NodeSelectorTerm[]>();

  addPod(pod: Pod): void {
    const { metadata, spec } = pod;
    const affinity: PodSpec["affinity"] & { podAntiAffinity?: Record<string, PodTerm[]> } = spec.affinity ?? {};
    this.#wishes.set(controllerOf(pod)?.uid ?? metadata.uid, {
      nodeSelector: spec.nodeSelector,
      tolerations: spec.tolerations,
      nodeTerms: affinity.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
      podTerms: affinity.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    });
    const claims = spec.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];
    if (claims.length > 0) this.#claimsByPod.set(metadata.uid, claims);
  }

  addClaim({ metadata, spec }: Claim): void {
    if (spec?.volumeName) this.#volumeByClaim.set(keyOf(metadata), spec.volumeName);
  }

  addVolume({ metadata, spec }: Volume): void {
    const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
    if (terms) this.#termsByVolume.set(metadata.name, terms);
  }

  /** Whether another node would take a pod like this one, beside the pods of its workload that stay. */
  hasRoom(pod: PodInfo, staying: readonly PodInfo[], nodes: ReadonlyMap<string, NodeInfo>): boolean {
    const { nodeSelector, tolerations, nodeTerms, podTerms = [] } = this.#wishes.get(pod.owner?.uid ?? pod.uid) ?? {};
    const volumeTerms = (this.#claimsByPod.get(pod.uid) ?? []).map((name) =>
      this.#termsByVolume.get(this.#volumeByClaim.get(keyOf({ name, namespace: pod.namespace })) ?? ""),
    );
    const taken = podTerms.map(({ labelSelector, topologyKey }) => {
      const repelling = staying.filter(({ labels }) => matches(labelSelector, labels));
      return {
        topologyKey,
        values: new Set(repelling.flatMap(({ node }) => nodes.get(node)?.labels[topologyKey] ?? [])),
      };
    });
    const takes = (node: NodeInfo): boolean =>
      matches({ matchLabels: nodeSelector }, node.labels) &&
      [nodeTerms, ...volumeTerms].every((terms) => matchesNodeTerms(terms, node)) &&
      !taken.some(({ topologyKey, values }) => values.has(node.labels[topologyKey] as string)) &&
      // A node that is in its turn will be back.
      (node.marked ||
        node.taints.every((taint) => taint.effect === "PreferNoSchedule" || tolerates(tolerations, taint)));
    for (const node of nodes.values()) if (node.name !== pod.node && takes(node)) return true;
    return false;
  }
}
