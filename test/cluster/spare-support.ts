import { expect } from "vitest";
import { DEFAULT_NAMESPACE, SPARE, SPARE_LEASE } from "../../shared/api/names.ts";
import type { Lease, Pod } from "../../shared/kube/objects.ts";
import type { Cluster } from "../rig/cluster.ts";

export function placeholders({ mirror }: Cluster): Pod[] {
  return [...mirror.pods.items.values()].filter(({ metadata }) => metadata.namespace === SPARE);
}

export function recordOfAsks({ mirror }: Cluster): Lease | undefined {
  return mirror.leases.items.get(`${DEFAULT_NAMESPACE}/${SPARE_LEASE}`);
}

export async function expectNothingLeft(cluster: Cluster): Promise<void> {
  await expect.poll(() => [...cluster.leftoverMarks(), ...placeholders(cluster)]).toEqual([]);
  await expect.poll(() => recordOfAsks(cluster)).toBeUndefined();
}
