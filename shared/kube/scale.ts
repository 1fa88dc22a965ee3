import { isBuiltIn, scaledInfoOf, type WorkloadInfo, type WorkloadRef } from "../model/cluster/workload.ts";
import type { Api } from "./api.ts";
import { ReplicaSets } from "./resources.ts";
import { selectorText } from "./selectors.ts";
import { hasCode } from "./transport.ts";

export type ScaleReader = Pick<Api, "discover" | "get" | "scale">;

/** What a workload of any kind says through its `scale`. Undefined if it is gone. */
export async function readScaled(api: ScaleReader, ref: WorkloadRef): Promise<WorkloadInfo | undefined> {
  if (isBuiltIn(ref, "ReplicaSet")) return readReplicaSet(api, ref);
  const resource = await api.discover(ref.apiVersion, ref.kind);
  const silent = scaledInfoOf(ref, { uid: "" });
  if (!resource?.hasScale) return silent;
  try {
    const scale = await api.scale(resource, {
      name: ref.name,
      namespace: resource.namespaced ? ref.namespace : undefined,
    });
    const { metadata, spec, status } = scale ?? {};
    return (
      metadata && scaledInfoOf(ref, { uid: metadata.uid, replicas: spec?.replicas ?? 0, selector: status?.selector })
    );
  } catch (error) {
    // Only the message tells a custom resource that leaves `replicas` out from a conversion webhook that is down.
    if (hasCode(error, 500) && error.message.includes("replicas field")) return silent;
    throw error;
  }
}

/** For a workload that is gone: a ReplicaSet that it has left behind still wants its pods. */
export async function readOrphaned(
  api: ScaleReader,
  ref: WorkloadRef,
  owner: Omit<WorkloadRef, "namespace">,
): Promise<WorkloadInfo> {
  const left = owner.kind === ref.kind ? undefined : await readScaled(api, { ...owner, namespace: ref.namespace });
  return left ?? scaledInfoOf(ref, { uid: "", replicas: 0 });
}

/** Its `scale` would not show `minReadySeconds`. Rota may read no custom resource whole. */
async function readReplicaSet(api: ScaleReader, ref: WorkloadRef): Promise<WorkloadInfo | undefined> {
  const set = await api.get(ReplicaSets, { namespace: ref.namespace, name: ref.name });
  if (!set) return undefined;
  const { replicas = 1, selector, minReadySeconds = 0 } = set.spec;
  const scaled = scaledInfoOf(ref, { uid: set.metadata.uid, replicas, selector: selector && selectorText(selector) });
  return { ...scaled, minReadySeconds };
}
