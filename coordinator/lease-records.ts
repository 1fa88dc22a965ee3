import type { Api } from "../shared/kube/api.ts";
import { Leases } from "../shared/kube/resources.ts";
import { unless } from "../shared/kube/transport.ts";

/** Leaves a record for the next leader, on a Lease that nobody holds. The Lease is created if it is not there. */
export async function annotateLease(
  api: Api,
  key: { namespace: string; name: string },
  annotations: Record<string, string>,
): Promise<void> {
  if (await unless(api.patch(Leases, key, { metadata: { annotations } }), 404)) return;
  await api.create(Leases, { metadata: { ...key, annotations } });
}
