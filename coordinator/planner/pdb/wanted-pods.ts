import type { Api } from "../../../shared/kube/api.ts";
import type { OwnerReference } from "../../../shared/kube/objects.ts";
import { groupBy } from "../../../shared/maps.ts";
import { isTerminating } from "../../../shared/rules/pods.ts";
import type { Coverage, Workloads } from "../workloads.ts";
import { needsWantedPods } from "./diagnosis.ts";
import { standingOf } from "./exemption.ts";
import { isClosed } from "./pdb-info.ts";

/** How many pods a PDB would cover if their controllers had all they want. An owner with no scale wants what it has. */
export async function readWantedPods(api: Api, { pdb, pods }: Coverage): Promise<number> {
  const live = [...pods].filter((pod) => !isTerminating(pod));
  const counts = [...groupBy(live, ({ owner }) => owner?.uid).values()].map(async (siblings) => {
    const owner = siblings[0]?.owner;
    return (owner && (await readReplicas(api, pdb.namespace, owner))) ?? siblings.length;
  });
  const wanted = (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
  return Math.max(wanted, pdb.expected);
}

async function readReplicas(api: Api, namespace: string, owner: OwnerReference): Promise<number | undefined> {
  const resource = await api.discover(owner.apiVersion, owner.kind);
  if (!resource?.hasScale) return undefined;
  const scale = await api.scale(resource, { name: owner.name, namespace: resource.namespaced ? namespace : undefined });
  return scale?.spec?.replicas;
}

/** The PDBs that cannot be judged without their owners' scale. */
export function doubtfulPdbs(workloads: Workloads): Coverage[] {
  return [...workloads.coverages.values()].filter(
    (coverage) => isClosed(coverage.pdb) && needsWantedPods(coverage.pdb) && standingOf(coverage) === "Ordinary",
  );
}
