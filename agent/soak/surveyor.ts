import { AFTER_UNCORDON_HOOKS } from "../../shared/api/names.ts";
import type { Baseline, Turn, Workload } from "../../shared/api/node-reboot.ts";
import { slotOf } from "../../shared/api/slot.ts";
import { messageOf } from "../../shared/errors.ts";
import { Cache } from "../../shared/kube/cache.ts";
import type { DaemonSet, Lease, Node, Pod } from "../../shared/kube/objects.ts";
import { DaemonSets, Leases, Namespaces } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import { podInfoOf } from "../../shared/rules/pods.ts";
import { soakCutNotice } from "../../shared/rules/workload-notices.ts";
import { isObeyed, type NamespaceInfo, namespaceInfoOf } from "../../shared/rules/workload-rules.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { hookKeysOf } from "../hooks/pod-hooks.ts";
import type { TurnContext } from "../turn/context.ts";
import { merged, minSoakOf, residentOf } from "./baseline.ts";
import type { Judge, OtherTurn, Trouble } from "./health.ts";
import { type Owner, Owners, remembered } from "./owners.ts";
import { type PodHealth, podHealthsOf } from "./pod-health.ts";
import { WorkloadPods } from "./workload-pods.ts";

/** Scales and DaemonSets are not watched, so while one might excuse a shortfall it is read this often. */
export const LOOK_UP_INTERVAL = 3_000;

/** Gathers the facts about the node's workloads: before the turn for the record, and after it for the verdict. */
export class Surveyor {
  readonly #context: TurnContext;
  readonly #owners: Owners;
  readonly #namespaces = new Map<string, Promise<NamespaceInfo | undefined>>();
  readonly #otherTurns: Cache<Lease, OtherTurn>;
  readonly #desired = new Map<string, number>();
  readonly #daemonSets = new Map<string, DaemonSet | null>();
  readonly #lookedUpAt = new Map<string, number>();
  #followsOtherTurns = false;
  #watched?: WorkloadPods;

  constructor(context: TurnContext) {
    const { api, namespace, nodeName, wake } = context;
    const project = (lease: Lease): OtherTurn | undefined => {
      const { holder, turn } = slotOf(lease) ?? {};
      if (!holder || holder === nodeName || !turn?.drain) return undefined;
      return {
        node: holder,
        workloads: turn.baseline?.workloads.map(({ uid, ready, pods }) => ({ uid, ready, pods })) ?? [],
      };
    };
    this.#context = context;
    this.#owners = new Owners(api);
    this.#otherTurns = new Cache(context, { resource: Leases, scope: { namespace }, project, wake });
  }

  async namespacesOf(pods: readonly Pod[]): Promise<Map<string, NamespaceInfo>> {
    const read = async (name: string): Promise<NamespaceInfo | undefined> => {
      const namespace = await this.#context.api.get(Namespaces, { name });
      return namespace && namespaceInfoOf(namespace);
    };
    const names = new Set(pods.map(({ metadata }) => metadata.namespace ?? ""));
    const found = await inParallel(names, (name) => remembered(this.#namespaces, name, () => read(name)));
    return new Map(found.flatMap((namespace) => (namespace ? [[namespace.name, namespace]] : [])));
  }

  /** The pods whose annotations the policy obeys. */
  async obeyed(pods: readonly Pod[], { policySpec }: Turn): Promise<Pod[]> {
    const namespaces = await this.namespacesOf(pods);
    return pods.filter((pod) => isObeyed(podInfoOf(pod), namespaces.get(pod.metadata.namespace ?? ""), policySpec));
  }

  /** The record of the node's Ready pods, added to any that the turn already has. */
  async baseline(turn: Turn): Promise<Baseline> {
    this.#namespaces.clear();
    const pods = [...this.#context.pods.items.values()];
    const annotated = pods.filter((pod) => podInfoOf(pod).rules);
    const obeyed = await this.obeyed(annotated, turn);
    // After a reboot that came before any record was made, every pod here is taken to have been Ready.
    const isLate = turn.newBootId !== undefined;
    const ready = podHealthsOf(pods).filter((pod) => pod.ready || isLate);
    const hooked = new Set(
      obeyed.filter((pod) => hookKeysOf(pod, AFTER_UNCORDON_HOOKS).length > 0).map(({ metadata }) => metadata.uid),
    );
    const maxDelay = parseDuration(turn.policySpec.workloadRules.maxDelay);
    for (const { metadata } of obeyed.filter((pod) => minSoakOf(pod) > maxDelay))
      this.#context.recorder.record(soakCutNotice(metadata, this.#context.nodeName, turn.policySpec, turn.id));
    const movable = ready.filter(({ role }) => role === "Workload");
    return merged(turn.baseline, {
      workloads: await this.#workloadsOf(movable, hooked),
      residents: ready.flatMap((pod) => residentOf(pod) ?? []),
      incarnations: isLate ? [] : this.incarnations(),
      minSoak: Math.min(Math.max(0, ...obeyed.map(minSoakOf)), maxDelay),
    });
  }

  incarnations(): string[] {
    return podHealthsOf(this.#context.pods.items.values()).map(({ incarnation }) => incarnation);
  }

  /** Why the facts cannot be trusted at the moment. */
  get problem(): string | undefined {
    return this.#watched?.problem ?? (this.#followsOtherTurns ? this.#otherTurns.problem : undefined);
  }

  /** Makes sure, before a slot is freed, that no lagging watch has hidden anything. */
  async catchUp(): Promise<void> {
    const { nodes, pods } = this.#context;
    await Promise.all([
      nodes.refresh(),
      pods.refresh(),
      this.#watched?.refresh(),
      this.#followsOtherTurns && this.#otherTurns.refresh(),
    ]);
  }

  /** Judges, looks up what might excuse the troubles, and judges again. */
  async troubles(turn: Turn, node: Node, judge: Judge): Promise<Trouble[]> {
    this.#watched ??= await new WorkloadPods(this.#context, this.#owners, turn.baseline?.workloads ?? []).follow();
    const seen = {
      node,
      podsOf: await this.#watched.grouped(),
      ownPods: podHealthsOf(this.#context.pods.items.values()),
    };
    const troubles = judge(turn, { ...seen, desired: new Map(), daemonSets: new Map(), otherTurns: [] });
    if (!this.#followsOtherTurns && troubles.some(({ workload }) => workload)) {
      await this.#otherTurns.start(this.#context.signal);
      this.#followsOtherTurns = true;
    }
    await inParallel(troubles, (trouble) => this.#lookUp(trouble));
    const excuses = {
      desired: this.#desired,
      daemonSets: this.#daemonSets,
      otherTurns: [...this.#otherTurns.items.values()],
    };
    return troubles.length === 0 ? troubles : judge(turn, { ...seen, ...excuses });
  }

  /** What cannot be read excuses nothing. */
  async #lookUp({ workload, resident }: Trouble): Promise<void> {
    const { api, clock, log } = this.#context;
    const uid = workload?.uid ?? resident?.daemonSet?.uid;
    if (!uid || clock.monotonic() - (this.#lookedUpAt.get(uid) ?? Number.NEGATIVE_INFINITY) < LOOK_UP_INTERVAL - 100)
      return;
    this.#lookedUpAt.set(uid, clock.monotonic());
    this.#desired.delete(uid);
    this.#daemonSets.delete(uid);
    try {
      const scale = workload && (await this.#owners.scaleOf(workload));
      if (scale !== undefined) this.#desired.set(uid, scale?.spec?.replicas ?? 0);
      if (!resident?.daemonSet) return;
      const daemonSet = await api.get(DaemonSets, { namespace: resident.namespace, name: resident.daemonSet.name });
      this.#daemonSets.set(uid, daemonSet?.metadata.uid === uid ? daemonSet : null);
    } catch (error) {
      log.warn(
        { owner: workload?.name ?? resident?.daemonSet?.name, error: messageOf(error) },
        "Could not read a pod's owner",
      );
    }
  }

  async #workloadsOf(pods: readonly PodHealth[], hooked: ReadonlySet<string>): Promise<Workload[]> {
    if (pods.length === 0) return [];
    const rooted = await inParallel(pods, async (pod) => ({
      pod,
      root: await this.#owners.rootOf(pod.namespace, pod.owner as Owner),
    }));
    const workloads = await inParallel(groupBy(rooted, ({ root }) => root.uid).values(), async (group) => {
      const { root } = group[0] as { root: Owner };
      return {
        ...root,
        // It only narrows a watch, and a custom resource without `replicas` answers 500.
        selector: (await unless(this.#owners.scaleOf(root), 403, 500))?.status?.selector,
        pods: group.map(({ pod }) => pod.name),
        afterUncordonHooks: group.some(({ pod }) => hooked.has(pod.uid)) || undefined,
      };
    });
    const podsOf = await (await new WorkloadPods(this.#context, this.#owners, workloads).refresh()).grouped();
    // What another turn has displaced was not broken before this one, so its earlier count is the one to get back to.
    await this.#otherTurns.refresh();
    const theirs = [...this.#otherTurns.items.values()].flatMap((other) => other.workloads);
    return workloads.map((workload) => {
      const ready = podsOf.get(workload.uid)?.filter((pod) => pod.ready).length ?? 0;
      const earlier = theirs.filter(({ uid }) => uid === workload.uid).map((each) => each.ready);
      return { ...workload, ready: Math.max(ready, workload.pods.length, ...earlier) };
    });
  }
}
