import type { Api } from "../../shared/kube/api.ts";
import type { OwnerReference } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { groupBy } from "../../shared/maps.ts";
import type { Cluster, Coverage } from "../../shared/model/cluster/cluster.ts";
import { isClosed } from "../../shared/model/cluster/pdb.ts";
import { isTerminating } from "../../shared/model/cluster/pod.ts";
import { sumOf } from "../../shared/numbers.ts";
import { needsWantedPods } from "../planner/pdb/diagnosis.ts";
import { standingOf } from "../planner/pdb/exemption.ts";

/**
 * How many pods a PDB would cover if their controllers had all they want. An owner with no scale wants what it has.
 * One that has no pod at all, such as a new ReplicaSet whose pods are refused, is known only from `cluster`.
 */
export async function readWantedPods(api: Api, { pdb, pods }: Coverage, cluster: Cluster): Promise<number> {
  const live = [...pods].filter((pod) => !isTerminating(pod));
  const selected = new Set(
    [...cluster.workloads.values()].flatMap(({ info }) =>
      info?.podLabels && info.namespace === pdb.namespace && matches(pdb.ownSelector, info.podLabels) ? info : [],
    ),
  );
  const counts = [...groupBy(live, ({ owner }) => owner?.uid).values()].map(async (siblings) => {
    const [pod] = siblings;
    const count = (pod?.owner && (await readReplicas(api, pdb.namespace, pod.owner))) ?? siblings.length;
    const app = pod && cluster.workloadOf(pod)?.info;
    return { count, isSelected: app !== undefined && selected.has(app) };
  });
  const owners = await Promise.all(counts);
  const others = owners.filter(({ isSelected }) => !isSelected);
  const byApps = sumOf([...selected].map(({ replicas = 0 }) => replicas)) + sumOf(others.map(({ count }) => count));
  // The status counts finished pods too. Only a Deployment or a StatefulSet is sure not to miss those.
  const present = others.length > 0 || selected.size === 0 ? pdb.expected : pods.size;
  return Math.max(sumOf(owners.map(({ count }) => count)), byApps, present);
}

async function readReplicas(api: Api, namespace: string, owner: OwnerReference): Promise<number | undefined> {
  const resource = await api.discover(owner.apiVersion, owner.kind);
  if (!resource?.hasScale) return undefined;
  const scale = await api.scale(resource, { name: owner.name, namespace: resource.namespaced ? namespace : undefined });
  return scale?.spec?.replicas;
}

/** The PDBs that cannot be judged without their owners' scale. */
export function doubtfulPdbs(cluster: Cluster): Coverage[] {
  return [...cluster.coverages.values()].filter(
    (coverage) =>
      isClosed(coverage.pdb) &&
      needsWantedPods(coverage.pdb, coverage.pods.size) &&
      standingOf(coverage) === "Ordinary",
  );
}
