import { slotsOf } from "../../shared/api/slot.ts";
import { type Deployment, isReady, keyOf, type Pod, type StatefulSet } from "../../shared/kube/objects.ts";
import { Claims, Deployments, Leases, Nodes, StatefulSets } from "../../shared/kube/resources.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import {
  budgetsOver,
  deploymentInfoOf,
  isShareable,
  type StatefulSetInfo,
  statefulSetInfoOf,
} from "../../shared/rules/apps.ts";
import { type RunningTurn, runningTurnsOf } from "../../shared/rules/members.ts";
import { podInfoOf } from "../../shared/rules/pods.ts";
import {
  type AppDeployment,
  type AppFacts,
  type DeploymentFacts,
  judgingDeploymentOf,
  type MemberFacts,
  servedSetOf,
} from "../facts/apps.ts";
import type { WatchContext } from "./context.ts";
import { type AppKind, NamespaceApps } from "./namespace-apps.ts";
import { failedCreateOf } from "./owners.ts";

/** The owners of the node's pods, of one kind. Only namespaces that still have such a pod here cost a request. */
class Apps<T extends Deployment | StatefulSet, V> {
  readonly #context: WatchContext;
  readonly #kind: AppKind<T, V>;
  readonly #namespaces = new Map<string, NamespaceApps<T, V>>();
  #turns = new Map<string, RunningTurn>();

  constructor(context: WatchContext, kind: AppKind<T, V>) {
    this.#context = context;
    this.#kind = kind;
  }

  get namespaces(): NamespaceApps<T, V>[] {
    return [...this.#namespaces.values()];
  }

  facts(): AppFacts<V> {
    const parts = this.namespaces.map((each) => each.facts());
    return {
      owners: new Map(parts.flatMap(({ owners }) => [...owners])),
      pods: parts.flatMap(({ pods }) => pods),
      budgets: parts.flatMap(({ budgets }) => budgets),
      turns: this.#turns,
    };
  }

  async refresh(keys: readonly string[]): Promise<void> {
    const { api, clock, namespace: own } = this.#context;
    const wanted = groupBy(new Set(keys), (key) => key.slice(0, key.indexOf("/")));
    for (const [namespace, known] of this.#namespaces) {
      if (wanted.get(namespace)?.every((key) => known.keys.has(key))) continue;
      known.stop();
      this.#namespaces.delete(namespace);
    }
    await inParallel(wanted, async ([namespace, group]) => {
      const apps = this.#namespaces.get(namespace) ?? new NamespaceApps(this.#context, this.#kind, namespace, group);
      await apps.refresh();
      this.#namespaces.set(namespace, apps);
    });
    // After the pods, so that a turn which takes a pod that was seen Ready is seen too.
    if (wanted.size > 0) this.#turns = runningTurnsOf(slotsOf(await api.list(Leases, { namespace: own })), clock.now());
  }
}

/** What G8 is checked on. It is only ever read afresh. */
export class MemberSource {
  readonly #context: WatchContext;
  readonly #sets: Apps<StatefulSet, StatefulSetInfo>;
  facts?: MemberFacts;

  constructor(context: WatchContext) {
    this.#context = context;
    this.#sets = new Apps(context, { resource: StatefulSets, project: statefulSetInfoOf });
  }

  async read(own: readonly Pod[]): Promise<void> {
    const { api, nodeName } = this.#context;
    await this.#sets.refresh(own.flatMap((pod) => servedSetOf(podInfoOf(pod)) ?? []));
    const sets = this.#sets.facts();
    const unguarded = sets.pods.filter(
      (pod) => sets.owners.has(servedSetOf(pod) ?? "") && budgetsOver(pod, sets.budgets).length === 0,
    );
    const downNodes = new Set<string>();
    await inParallel(new Set(unguarded.flatMap(({ node }) => (node === nodeName ? [] : node))), async (name) => {
      const node = await api.get(Nodes, { name });
      if (!node || !isReady(node)) downNodes.add(name);
    });
    this.facts = { ...sets, downNodes };
  }
}

/** What G9 is decided on. */
export class DeploymentSource {
  readonly #context: WatchContext;
  readonly #deployments: Apps<Deployment, AppDeployment>;
  readonly #shareable = new Map<string, boolean>();
  #hasOtherNodes = false;
  #isRead = false;
  #isWatching = false;

  constructor(context: WatchContext) {
    this.#context = context;
    this.#deployments = new Apps(context, { resource: Deployments, project: appDeploymentOf });
  }

  get facts(): DeploymentFacts | undefined {
    if (!this.#isRead) return undefined;
    const watching = this.#deployments.namespaces.some(({ isBroken }) => isBroken) ? "Broken" : "Current";
    return {
      ...this.#deployments.facts(),
      hasOtherNodes: this.#hasOtherNodes,
      shareableClaims: new Set([...this.#shareable].flatMap(([claim, shareable]) => (shareable ? claim : []))),
      watch: this.#isWatching ? watching : "Off",
    };
  }

  async read(own: readonly Pod[], startsWatching: boolean): Promise<void> {
    const { api, nodeName } = this.#context;
    const pods = own.map(podInfoOf).filter(judgingDeploymentOf);
    // Half a read must not pass for a whole one.
    this.#isRead = false;
    const claims = pods.flatMap(
      ({ namespace, replica }) => replica?.claims?.map((name) => ({ namespace, name })) ?? [],
    );
    await inParallel(new Map(claims.map((claim) => [keyOf(claim), claim])), async ([key, claim]) => {
      if (this.#shareable.has(key)) return;
      const found = await api.get(Claims, claim);
      this.#shareable.set(key, found !== undefined && isShareable(found));
    });
    await this.#deployments.refresh(pods.flatMap((pod) => judgingDeploymentOf(pod) ?? []));
    this.#hasOtherNodes ||=
      this.#deployments.facts().pods.some(({ node }) => node !== "" && node !== nodeName) ||
      (await api.hasAny(Nodes, { fieldSelector: `metadata.name!=${nodeName}` }));
    this.#isWatching ||= startsWatching;
    if (this.#isWatching) for (const namespace of this.#deployments.namespaces) namespace.follow();
    this.#isRead = true;
  }
}

function appDeploymentOf(deployment: Deployment): AppDeployment {
  const failure = failedCreateOf(deployment.status);
  const refusal = failure && { refusal: failure.message, refusedSince: Date.parse(failure.lastTransitionTime ?? "") };
  return { ...deploymentInfoOf(deployment), selector: deployment.spec.selector, ...refusal };
}
