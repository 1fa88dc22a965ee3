import { conditionOf, keyOf, type LabelSelector, type Pod } from "../../shared/kube/objects.ts";
import type { Budget, DeploymentInfo, StatefulSetInfo } from "../../shared/rules/apps.ts";
import { isStatefulSetPod, type RunningTurn } from "../../shared/rules/members.ts";
import { isDetached, isHealthy, isTerminating, type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";

/** The Deployments and StatefulSets that have pods on this node, wherever their other pods are. */

export interface AppFacts<T> {
  /** By "namespace/name", and null for one that is gone. One that has not been read is missing. */
  owners: ReadonlyMap<string, T | null>;
  /** It may have other owners' pods too. */
  pods: readonly AppPod[];
  budgets: readonly Budget[];
  /** By node. */
  turns: ReadonlyMap<string, RunningTurn>;
}

export interface MemberFacts extends AppFacts<StatefulSetInfo> {
  /** Of the members' nodes, those that are gone or not Ready. */
  downNodes: ReadonlySet<string>;
}

export interface DeploymentFacts extends AppFacts<AppDeployment> {
  hasOtherNodes: boolean;
  shareableClaims: ReadonlySet<string>;
  /** They are watched only once a drain has to wait for them. */
  watch: "Off" | "Current" | "Broken";
}

export interface AppDeployment extends DeploymentInfo {
  selector?: LabelSelector;
  /** Why its ReplicaSet cannot create pods. */
  refusal?: string;
  refusedSince?: number;
}

export interface AppPod extends PodInfo {
  /** What the scheduler says, if it has found no node. */
  unschedulable?: string;
  /** Why a container is not running, such as `ImagePullBackOff`. */
  waitingReason?: string;
}

export function appPodOf(pod: Pod): AppPod {
  const { status: scheduled, reason, message = "" } = conditionOf(pod.status, "PodScheduled") ?? {};
  const containers = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  return {
    ...podInfoOf(pod),
    unschedulable: scheduled === "False" && reason === "Unschedulable" ? message : undefined,
    waitingReason: containers.map(({ state }) => state?.waiting?.reason).find(Boolean),
  };
}

export function deploymentKeyOf({ namespace, replica }: PodInfo): string | undefined {
  return replica && keyOf({ namespace, name: replica.deployment });
}

/** Its Deployment, if that has a say in how it leaves. The rest are evicted with no look at anything else. */
export function judgingDeploymentOf(pod: PodInfo): string | undefined {
  const isJudged = isDetached(pod) ? !isTerminating(pod) : isHealthy(pod) && !pod.replica?.soloCause;
  return isJudged ? deploymentKeyOf(pod) : undefined;
}

/** Its StatefulSet, if it is a Ready member. */
export function servedSetOf(pod: PodInfo): string | undefined {
  const { namespace, owner } = pod;
  return owner && isStatefulSetPod(pod) && isHealthy(pod) ? keyOf({ namespace, name: owner.name }) : undefined;
}
