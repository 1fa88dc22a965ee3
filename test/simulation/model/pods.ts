import type { KubeObject, Node, OwnerReference, Pod } from "../../../shared/kube/objects.ts";
import type { Store } from "./store.ts";
import { EPOCH } from "./timeline.ts";

export const APPS_NAMESPACE = "apps";
export const HASH_LABEL = "pod-template-hash";
export const DETACHED = "rota.dev/detached";

export function isReady(object: Node | Pod | undefined): boolean {
  const [condition] = object?.status?.conditions ?? [];
  return condition?.type === "Ready" && condition.status === "True";
}

export function serves(pod: Pod | undefined): boolean {
  return isReady(pod) && !pod?.metadata.deletionTimestamp;
}

/** When it last became Ready or unready, on the timeline's wall clock. */
export function changedAt({ status, metadata }: Pod): number {
  return Date.parse(status?.conditions?.[0]?.lastTransitionTime ?? metadata.creationTimestamp) - EPOCH;
}

export function isAvailable(pod: Pod, minReadySeconds: number | undefined, wall: number): boolean {
  return serves(pod) && (!minReadySeconds || changedAt(pod) + minReadySeconds * 1000 <= wall);
}

export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded";
}

export function isDetached(pod: Pod | undefined): boolean {
  return pod?.metadata.annotations?.[DETACHED] !== undefined;
}

export function appOf(pod: Pod): string {
  return pod.metadata.labels?.app ?? "";
}

/** Neither the DaemonSet's nor one of Rota's placeholders. */
export function isAppPod(pod: Pod): boolean {
  return pod.metadata.namespace === APPS_NAMESPACE && appOf(pod) !== "daemon";
}

export function isPlaceholder(pod: Pod): boolean {
  return pod.metadata.namespace === "rota-spare";
}

/** The boot on which the pod's container was last started. */
export function bootOf(pod: Pod): string | undefined {
  return pod.status?.containerStatuses?.[0]?.containerID;
}

export function ownerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.[0];
}

/** Those that are not on their way out. */
export function podsOf(store: Store, app: string): Pod[] {
  return store.all("pods").filter((pod) => appOf(pod) === app && !pod.metadata.deletionTimestamp);
}

/** What the disruption controller makes of the app's PDB. It counts a pod with no owner too. */
export function budgetStatusOf(store: Store, app: string) {
  const { spec } = store.get("poddisruptionbudgets", app) ?? {};
  if (!spec) return undefined;
  const pods = podsOf(store, app);
  const owner = store.get("deployments", app) ?? store.get("statefulsets", app) ?? store.get("widgets", app);
  const scale = owner?.spec.replicas ?? 0;
  const expectedPods = spec.minAvailable === undefined ? scale : pods.length;
  const desiredHealthy = Math.max(0, Number(spec.minAvailable ?? scale - Number(spec.maxUnavailable)));
  const currentHealthy = pods.filter(isReady).length;
  const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
  return { observedGeneration: 1, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed };
}
