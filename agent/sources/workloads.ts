import type { Resident, Workload } from "../../shared/api/node-reboot.ts";
import { slotOf } from "../../shared/api/slot.ts";
import { messageOf } from "../../shared/errors.ts";
import { Cache } from "../../shared/kube/cache.ts";
import type { DaemonSet, Lease } from "../../shared/kube/objects.ts";
import { DaemonSets, Leases } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { OtherTurn, OwnerFacts, WorkloadFacts } from "../facts/facts.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import type { WatchContext } from "./context.ts";
import { type Owner, Owners } from "./owners.ts";
import { WorkloadPods } from "./workload-pods.ts";

/** A selector only narrows a watch, so one that would bloat the record is left out. */
const MAX_SELECTOR_LENGTH = 512;

/** The workloads of the node's pods: before the turn for the record, and after it for the verdict. */
export class WorkloadSource {
  readonly #context: WatchContext;
  readonly #owners: Owners;
  readonly #otherTurns: Cache<Lease, OtherTurn>;
  readonly #desired = new Map<string, number>();
  readonly #daemonSets = new Map<string, DaemonSet | null>();
  readonly #lookedUpAt = new Map<string, number>();
  #followsOtherTurns = false;
  #watched?: WorkloadPods;

  constructor(context: WatchContext) {
    const { api, namespace, nodeName, wake } = context;
    const project = (lease: Lease): OtherTurn | undefined => {
      const { holder, turn } = slotOf(lease) ?? {};
      if (!holder || holder === nodeName || !turn?.drain) return undefined;
      const workloads = turn.baseline?.workloads.map(({ uid, ready, pods }) => ({ uid, ready, pods })) ?? [];
      return { node: holder, workloads };
    };
    this.#context = context;
    this.#owners = new Owners(api);
    this.#otherTurns = new Cache(context, { resource: Leases, scope: { namespace }, project, wake });
  }

  async ownersOf(pods: readonly PodHealth[]): Promise<OwnerFacts[]> {
    if (pods.length === 0) return [];
    const rooted = await inParallel(pods, async (pod) => ({
      pod,
      root: await this.#owners.rootOf(pod.namespace, pod.owner as Owner),
    }));
    const owners = await inParallel(groupBy(rooted, ({ root }) => root.uid).values(), async (group) => {
      const { root } = group[0] as { root: Owner };
      // A custom resource without `replicas` answers 500.
      const { selector = "" } = (await unless(this.#owners.scaleOf(root), 403, 500))?.status ?? {};
      const isUseful = selector !== "" && selector.length <= MAX_SELECTOR_LENGTH;
      return { ...root, selector: isUseful ? selector : undefined, pods: group.map(({ pod }) => pod) };
    });
    const named = owners.map((owner) => ({ ...owner, pods: owner.pods.map(({ name }) => name) }));
    const podsOf = await (await new WorkloadPods(this.#context, this.#owners, named).refresh()).grouped();
    // What another turn has displaced was not broken before this one, so its earlier count is the one to get back to.
    await this.#otherTurns.refresh();
    const theirs = [...this.#otherTurns.items.values()].flatMap((other) => other.workloads);
    return owners.map((owner) => {
      const ready = podsOf.get(owner.uid)?.filter((pod) => pod.ready).length ?? 0;
      const earlier = theirs.filter(({ uid }) => uid === owner.uid).map((each) => each.ready);
      return { ...owner, ready: Math.max(ready, ...earlier) };
    });
  }

  /** Starts to watch their pods or, once it does, catches up. */
  async follow(workloads: readonly Workload[]): Promise<void> {
    if (!this.#watched) this.#watched = await new WorkloadPods(this.#context, this.#owners, workloads).follow();
    else await Promise.all([this.#watched.refresh(), this.#followsOtherTurns && this.#otherTurns.refresh()]);
  }

  async facts(): Promise<WorkloadFacts | undefined> {
    if (!this.#watched) return undefined;
    const now = this.#context.clock.monotonic();
    return {
      podsOf: await this.#watched.grouped(),
      problem: this.#watched.problem ?? (this.#followsOtherTurns ? this.#otherTurns.problem : undefined),
      lookUpAges: new Map([...this.#lookedUpAt].map(([uid, at]) => [uid, now - at])),
      desired: this.#desired,
      daemonSets: this.#daemonSets,
      otherTurns: this.#followsOtherTurns ? [...this.#otherTurns.items.values()] : [],
    };
  }

  async lookUp(workloads: readonly Workload[], residents: readonly Resident[]): Promise<void> {
    if (!this.#followsOtherTurns && workloads.length > 0) {
      await this.#otherTurns.start(this.#context.signal);
      this.#followsOtherTurns = true;
    }
    await inParallel(workloads, (workload) =>
      this.#lookUp(workload, this.#desired, async () => {
        const scale = await this.#owners.scaleOf(workload);
        return scale === undefined ? undefined : (scale?.spec?.replicas ?? 0);
      }),
    );
    await inParallel(residents, async ({ namespace, daemonSet: owner }) => {
      if (!owner) return;
      await this.#lookUp(owner, this.#daemonSets, async () => {
        const daemonSet = await this.#context.api.get(DaemonSets, { namespace, name: owner.name });
        return daemonSet?.metadata.uid === owner.uid ? daemonSet : null;
      });
    });
  }

  /** What cannot be read excuses nothing. */
  async #lookUp<T>(
    { name, uid }: { name: string; uid: string },
    known: Map<string, T>,
    read: () => Promise<T | undefined>,
  ): Promise<void> {
    const { clock, log } = this.#context;
    const value = await read().catch((error) =>
      log.warn({ owner: name, error: messageOf(error) }, "Could not read a pod's owner"),
    );
    this.#lookedUpAt.set(uid, clock.monotonic());
    if (value === undefined) known.delete(uid);
    else known.set(uid, value);
  }
}
