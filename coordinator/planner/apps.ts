import { keyOf, type LabelSelector } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { ensure } from "../../shared/maps.ts";
import type { AppInfo, DeploymentInfo, StatefulSetInfo } from "../../shared/rules/apps.ts";
import { isStatefulSetPod, membersOf } from "../../shared/rules/members.ts";
import { isHealthy, type PodInfo } from "../../shared/rules/pods.ts";

/** A StatefulSet and its pods. Either may arrive first. */
export interface Roster {
  set?: StatefulSetInfo;
  pods: Set<PodInfo>;
}

/** Deployments and StatefulSets, indexed as they change, so that a pass looks only at sets that lack a member. */
export class Apps {
  /** By "namespace/name". */
  readonly deployments = new Map<string, DeploymentInfo>();
  /** By the set's UID. */
  readonly rosters = new Map<string, Roster>();
  /** The few claims that two nodes can mount. No other is kept. */
  readonly shareableClaims = new Set<string>();
  /** The pods that carry a surge's record. */
  readonly detached = new Set<PodInfo>();
  readonly #short = new Set<Roster>();
  readonly #changed = new Set<Roster>();

  readonly setDeployment = (next: DeploymentInfo | undefined, previous?: DeploymentInfo): void => {
    if (previous) this.deployments.delete(keyOf(previous));
    if (next) this.deployments.set(keyOf(next), next);
  };

  readonly setStatefulSet = (next: StatefulSetInfo | undefined, previous?: StatefulSetInfo): void => {
    if (previous) this.#edit(previous.uid, (roster) => Object.assign(roster, { set: undefined }));
    if (next) this.#edit(next.uid, (roster) => Object.assign(roster, { set: next }));
  };

  readonly setShareableClaim = (next: string | undefined, previous?: string): void => {
    if (previous) this.shareableClaims.delete(previous);
    if (next) this.shareableClaims.add(next);
  };

  indexPod(pod: PodInfo, action: "add" | "delete"): void {
    if (pod.detachment) this.detached[action](pod);
    if (pod.owner && isStatefulSetPod(pod)) this.#edit(pod.owner.uid, ({ pods }) => pods[action](pod));
  }

  deploymentOf({ namespace, replica }: PodInfo): DeploymentInfo | undefined {
    return replica && this.deployments.get(`${namespace}/${replica.deployment}`);
  }

  appOf(pod: PodInfo): AppInfo | undefined {
    return this.deploymentOf(pod) ?? this.rosters.get(pod.owner?.uid ?? "")?.set;
  }

  /** Those whose new pods the selector would match. It walks them all, so it is not for a pass. */
  selectedBy(namespace: string, selector: LabelSelector | undefined): AppInfo[] {
    const selected: AppInfo[] = [];
    const consider = (app: AppInfo | undefined): void => {
      if (app?.namespace === namespace && matches(selector, app.podLabels)) selected.push(app);
    };
    for (const deployment of this.deployments.values()) consider(deployment);
    for (const { set } of this.rosters.values()) consider(set);
    return selected;
  }

  rostersOf(pods: readonly PodInfo[]): Roster[] {
    return [...new Set(pods.flatMap(({ owner }) => this.rosters.get(owner?.uid ?? "") ?? []))];
  }

  /** The sets that lack a Ready member. */
  short(): ReadonlySet<Roster> {
    for (const roster of this.#changed) {
      const { set, pods } = roster;
      const isShort = set && [...membersOf(set, pods).values()].filter(isHealthy).length < set.replicas;
      this.#short[isShort ? "add" : "delete"](roster);
    }
    this.#changed.clear();
    return this.#short;
  }

  #edit(uid: string, change: (roster: Roster) => unknown): void {
    const roster = ensure(this.rosters, uid, (): Roster => ({ pods: new Set() }));
    change(roster);
    this.#changed.add(roster);
    if (!roster.set && roster.pods.size === 0) this.rosters.delete(uid);
  }
}
