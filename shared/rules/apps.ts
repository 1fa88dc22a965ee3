import {
  type Claim,
  type Deployment,
  keyOf,
  type Labels,
  type Pdb,
  type PdbSpec,
  type StatefulSet,
} from "../kube/objects.ts";
import { matches } from "../kube/selectors.ts";
import type { PodInfo } from "./pods.ts";

/** What Rota needs to know of Deployments, StatefulSets and PDBs. None has a status, so a rollout changes none. */

export interface AppInfo {
  namespace: string;
  name: string;
  uid: string;
  /** 0 once it is being deleted. */
  replicas: number;
  podLabels?: Labels;
}

export interface DeploymentInfo extends AppInfo {
  generation: number;
  /** Its rolling update's limits, as counts. */
  maxUnavailable: number;
  maxSurge: number;
  minReadySeconds: number;
  /** What, in the Deployment itself, rules out a second pod. */
  soloCause?: "Recreate" | "NoMaxSurge" | "PinnedToHost";
}

export interface StatefulSetInfo extends AppInfo {
  firstOrdinal: number;
  /** How many members it may be short of. */
  mayLack: number;
}

/** A PDB, as far as these rules go. */
export interface Budget {
  key: string;
  namespace: string;
  spec: PdbSpec;
  allowed: number;
}

const DEFAULT_ROLLING_LIMIT = "25%";

/** Rounds as the Deployment controller does. */
export function deploymentInfoOf(deployment: Deployment): DeploymentInfo {
  const { strategy, template, minReadySeconds = 0 } = deployment.spec;
  const app = appInfoOf(deployment);
  const { maxSurge: surge = DEFAULT_ROLLING_LIMIT, maxUnavailable: unavailable = DEFAULT_ROLLING_LIMIT } =
    strategy?.rollingUpdate ?? {};
  const maxSurge = scaled(surge, app.replicas, Math.ceil);
  const causes = [
    strategy?.type === "Recreate" && "Recreate",
    scaled(surge, 1, Math.ceil) === 0 && "NoMaxSurge",
    !!template.spec.nodeName && "PinnedToHost",
  ] as const;
  return {
    generation: deployment.metadata.generation ?? 1,
    maxUnavailable: scaled(unavailable, app.replicas, Math.floor),
    maxSurge,
    minReadySeconds,
    soloCause: causes.find((cause) => cause !== false),
    ...app,
  };
}

export function statefulSetInfoOf(set: StatefulSet): StatefulSetInfo {
  const { ordinals, updateStrategy } = set.spec;
  const app = appInfoOf(set);
  const rolling = scaled(updateStrategy?.rollingUpdate?.maxUnavailable ?? 1, app.replicas, Math.floor);
  return { firstOrdinal: ordinals?.start ?? 0, mayLack: Math.max(1, Math.floor(app.replicas / 10), rolling), ...app };
}

function appInfoOf({ metadata, spec }: Deployment | StatefulSet): AppInfo {
  const { namespace = "", name, uid, deletionTimestamp } = metadata;
  return {
    namespace,
    name,
    uid,
    replicas: deletionTimestamp ? 0 : (spec.replicas ?? 1),
    podLabels: spec.template?.metadata?.labels,
  };
}

/** A count, or a percentage of the total. */
export function scaled(amount: number | string, total: number, round: (exact: number) => number): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}

export function budgetOf({ metadata, spec, status }: Pdb): Budget {
  return { key: keyOf(metadata), namespace: metadata.namespace ?? "", spec, allowed: status?.disruptionsAllowed ?? 0 };
}

export function budgetsOver(pod: PodInfo, budgets: readonly Budget[]): Budget[] {
  return budgets.filter(({ namespace, spec }) => namespace === pod.namespace && matches(spec.selector, pod.labels));
}

/** Whether pods on two nodes can mount it at once. */
export function isShareable({ spec }: Claim): boolean {
  const modes = spec?.accessModes ?? [];
  return modes.includes("ReadWriteMany") || (modes.length > 0 && modes.every((mode) => mode === "ReadOnlyMany"));
}
