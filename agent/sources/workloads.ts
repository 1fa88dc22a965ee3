import { slotsOf } from "../../shared/api/slot.ts";
import type { Workload } from "../../shared/api/soak-record.ts";
import { Leases } from "../../shared/kube/resources.ts";
import { groupBy } from "../../shared/maps.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { OwnerFacts, WorkloadFacts } from "../facts/facts.ts";
import type { Inquiry, Owner } from "../facts/inquiries.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import type { WatchContext } from "./context.ts";
import { Inquiries } from "./inquiries.ts";
import { Owners } from "./owners.ts";
import { WorkloadPods } from "./workload-pods.ts";

/** A selector only narrows a watch, so one that would bloat the record is left out. */
const MAX_SELECTOR_LENGTH = 512;

/** The workloads of the node's pods: before the turn for the record, and after it for the verdict. */
export class WorkloadSource {
  readonly #context: WatchContext;
  readonly #owners: Owners;
  readonly #inquiries: Inquiries;
  #watched?: WorkloadPods;

  constructor(context: WatchContext) {
    this.#context = context;
    this.#owners = new Owners(context.api);
    this.#inquiries = new Inquiries(context, this.#owners);
  }

  async ownersOf(pods: readonly PodHealth[]): Promise<OwnerFacts[]> {
    const owned = pods.filter(({ role }) => role === "Workload" || role === "DaemonSet");
    const rooted = await inParallel(owned, async (pod) => ({
      pod,
      root: await this.#owners.rootOf(pod.namespace, pod.owner as Owner),
    }));
    const owners = await inParallel(groupBy(rooted, ({ root }) => root.uid).values(), async (group) => {
      const { root } = group[0] as { root: Owner };
      const { selector = "", generation, template } = await this.#owners.read(root);
      const isUseful = selector !== "" && selector.length <= MAX_SELECTOR_LENGTH;
      const own = group.map(({ pod }) => pod);
      return { ...root, selector: isUseful ? selector : undefined, generation, template, pods: own };
    });
    const movable = owners
      .filter((owner) => owner.pods.some(({ role }) => role === "Workload"))
      .map((owner) => ({ ...owner, pods: owner.pods.map(({ name }) => name) }));
    const podsOf = await (await new WorkloadPods(this.#context, this.#owners, movable).refresh()).grouped();
    const theirs = movable.length > 0 ? await this.#displacedByOthers() : [];
    return owners.map((owner) => {
      const everyPod = podsOf.get(owner.uid) ?? [];
      const earlier = theirs.filter(({ uid }) => uid === owner.uid).map((each) => each.ready);
      return { ...owner, everyPod, ready: Math.max(everyPod.filter((pod) => pod.ready).length, ...earlier) };
    });
  }

  /** Starts to watch their pods or, once it does, catches up. */
  async follow(workloads: readonly Workload[]): Promise<void> {
    if (this.#watched) await this.#watched.refresh();
    else this.#watched = await new WorkloadPods(this.#context, this.#owners, workloads).follow();
  }

  async facts(): Promise<WorkloadFacts | undefined> {
    if (!this.#watched) return undefined;
    const podsOf = await this.#watched.grouped();
    return { podsOf, problem: this.#watched.problem, answers: this.#inquiries.answers() };
  }

  lookUp(inquiries: readonly Inquiry[]): Promise<void> {
    return this.#inquiries.lookUp(inquiries);
  }

  /** Agents that count pods take a recorded `ready` for the count to get back to, so it includes what other turns took. */
  async #displacedByOthers(): Promise<Workload[]> {
    const { api, namespace, nodeName } = this.#context;
    return slotsOf(await api.list(Leases, { namespace })).flatMap(
      ({ holder, turn }) => (holder && holder !== nodeName && turn?.drain && turn.baseline?.workloads) || [],
    );
  }
}
