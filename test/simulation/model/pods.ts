import type { Node, Pod } from "../../../shared/kube/objects.ts";
import type { Store } from "./store.ts";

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

export function appOf(pod: Pod): string {
  return pod.metadata.labels?.app ?? "";
}

/** The boot on which the pod's container was last started. */
export function bootOf(pod: Pod): string | undefined {
  return pod.status?.containerStatuses?.[0]?.containerID;
}

export function isOwned(pod: Pod): boolean {
  return !!pod.metadata.ownerReferences?.length;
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
  const scale = (store.get("deployments", app) ?? store.get("statefulsets", app))?.spec.replicas ?? 0;
  const expectedPods = spec.minAvailable === undefined ? scale : pods.length;
  const desiredHealthy = Number(spec.minAvailable ?? scale - Number(spec.maxUnavailable));
  const currentHealthy = pods.filter(isReady).length;
  const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
  return { observedGeneration: 1, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed };
}
