import { slotsOf, type Terms } from "../../shared/api/slot.ts";
import type { RecordedWorkload } from "../../shared/api/soak-record.ts";
import type { Scope } from "../../shared/kube/api.ts";
import { named } from "../../shared/kube/cache.ts";
import { type Deployment, isReady, type Pdb, type Pod, type StatefulSet } from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";
import { readOrphaned, readScaled } from "../../shared/kube/scale.ts";
import { matches, selectorText } from "../../shared/kube/selectors.ts";
import { groupBy } from "../../shared/maps.ts";
import { type PdbInfo, pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { isHealthy, isLive } from "../../shared/model/cluster/pod.ts";
import {
  deploymentInfoOf,
  isBuiltIn,
  scaledInfoOf,
  statefulSetInfoOf,
  type WorkloadInfo,
  type WorkloadRef,
  workloadKeyOf,
  workloadRefOf,
} from "../../shared/model/cluster/workload.ts";
import { runningTurnsOf, tagOf } from "../../shared/model/disruption/running-turn.ts";
import { inParallel } from "../../shared/parallel.ts";
import { refusalStands } from "../facts/inquiries.ts";
import { digestOf, type PodHealth, podHealthOf } from "../facts/pod-health.ts";
import { exposedPodsOf, type KnownWorkload, NO_WORKLOADS, type WorkloadFacts } from "../facts/workloads.ts";
import type { WatchContext } from "./context.ts";
import { readFailedCreate } from "./inquiries.ts";
import { readJob } from "./jobs.ts";
import { ScopedCaches, type Selected, scopesOf } from "./scoped-caches.ts";

/** Kubernetes soon marks a lost node's pods unready, so only small sets, where one member counts most, are worth a GET. */
const MOST_MEMBERS_NODES = 16;
/** A replacement may be late only because its node has died. */
const MOST_NEWCOMERS_NODES = 8;

/** The agent's one reader of workloads. A namespace costs at most four lists, however many of them it has. */
export class WorkloadSource {
  readonly #context: WatchContext;
  readonly #deployments: ScopedCaches<Deployment, KnownWorkload>;
  readonly #sets: ScopedCaches<StatefulSet, KnownWorkload>;
  readonly #pdbs: ScopedCaches<Pdb, PdbInfo>;
  readonly #pods: ScopedCaches<Pod, PodHealth>;
  /** By key. These two only grow, so that no list or watch changes its scope as pods leave. */
  readonly #refs = new Map<string, WorkloadRef>();
  readonly #selected = new Map<string, Selected>();
  readonly #lookedUp = new Map<string, KnownWorkload>();
  readonly #namespaces = new Set<string>();
  readonly #watches = new Set<"WatchWorkloads" | "Successors">();
  #refusals = new Map<string, WorkloadInfo["refusal"]>();
  #around: Pick<WorkloadFacts, "turns" | "downNodes" | "hasOtherNodes"> = NO_WORKLOADS;
  #jobs = NO_WORKLOADS.jobs;
  #readAt = 0;

  constructor(context: WatchContext) {
    const ifWanted = (info: WorkloadInfo, { spec }: Deployment | StatefulSet): KnownWorkload | undefined =>
      this.#refs.has(workloadKeyOf(info)) ? { ...info, template: digestOf(spec.template ?? {}) } : undefined;
    this.#context = context;
    this.#deployments = new ScopedCaches(context, resources.Deployments, (it) => ifWanted(deploymentInfoOf(it), it));
    this.#sets = new ScopedCaches(context, resources.StatefulSets, (it) => ifWanted(statefulSetInfoOf(it), it));
    this.#pdbs = new ScopedCaches(context, resources.Pdbs, pdbInfoOf);
    this.#pods = new ScopedCaches(context, resources.Pods, (pod) =>
      [podHealthOf(pod)].find(({ phase }) => phase !== "Finished"),
    );
  }

  facts(): WorkloadFacts {
    const pdbs = groupBy(this.#pdbs.values, ({ namespace }) => namespace);
    const [infos, pods] = [this.#infos(), this.#pods.values];
    for (const [key, info] of infos) infos.set(key, { ...info, refusal: info.refusal ?? this.#refusals.get(key) });
    return {
      ...this.#around,
      infos,
      jobs: this.#jobs,
      pods: pods.filter(isLive),
      lostPods: pods.filter(({ node }) => this.#around.downNodes.has(node)),
      pdbs: new Map([...this.#namespaces].map((namespace) => [namespace, pdbs.get(namespace) ?? []])),
      age: this.#context.clock.monotonic() - this.#readAt,
      watches: this.#watches,
      problem: [this.#pods, this.#deployments, this.#sets, this.#pdbs].find(({ problem }) => problem)?.problem,
    };
  }

  /** All that the floors of these pods rest on. Only namespaces that still have a pod here cost a request. */
  async refresh(own: Iterable<Pod>, startsWatching: boolean, assumed: Terms["assumed"]): Promise<void> {
    const here = exposedPodsOf(own);
    const follows = startsWatching || this.#watches.has("WatchWorkloads");
    const namespaces = new Set(here.map(({ namespace }) => namespace));
    const samples = new Map(here.flatMap((pod) => (pod.workload ? [[pod.workload, pod] as const] : [])));
    // Half a read must not pass for a whole one.
    for (const namespace of namespaces) this.#namespaces.delete(namespace);
    for (const [key, pod] of samples) this.#refs.set(key, workloadRefOf(pod));
    const pdbScopes = [...namespaces].map((namespace) => ({ namespace }));
    await Promise.all([
      this.#deployments.refresh(this.#scopesFor("Deployment", samples), follows),
      this.#sets.refresh(this.#scopesFor("StatefulSet", samples), follows),
      this.#pdbs.refresh(pdbScopes, follows),
      this.#readJobs(here),
    ]);
    await this.#lookUp(samples, assumed);
    this.#select(here);
    await this.#refreshPods(namespaces, follows || this.#watches.has("Successors"));
    if (here.length > 0) await this.#readAround(new Set(samples.keys()));
    for (const namespace of namespaces) this.#namespaces.add(namespace);
    if (follows) this.#watches.add("WatchWorkloads");
    this.#readAt = this.#context.clock.monotonic();
  }

  /** Starts to watch the recorded workloads' pods or, once it does, catches up. */
  async follow(recorded: readonly RecordedWorkload[]): Promise<void> {
    for (const workload of recorded) {
      if (!this.#selected.has(workloadKeyOf(workload))) this.#selected.set(workloadKeyOf(workload), workload);
    }
    await this.#refreshPods(new Set(recorded.map(({ namespace }) => namespace)), true);
    this.#watches.add("Successors");
  }

  #infos(): Map<string, KnownWorkload> {
    const listed = [...this.#deployments.values, ...this.#sets.values];
    return new Map([...this.#lookedUp, ...listed.map((info) => [workloadKeyOf(info), info] as const)]);
  }

  #scopesFor(kind: "Deployment" | "StatefulSet", samples: ReadonlyMap<string, PodHealth>): Scope[] {
    const refs = [...this.#refs.values()].filter((ref) => isBuiltIn(ref, kind));
    return [...groupBy(refs, ({ namespace }) => namespace)].flatMap(([namespace, group]) => {
      if (!group.some((ref) => samples.has(workloadKeyOf(ref)))) return [];
      return group.length === 1 ? group.map(({ name }) => named(name, namespace)) : { namespace };
    });
  }

  /** Those of other kinds, and those that are gone. A kind with no `scale` is asked once. */
  async #lookUp(samples: ReadonlyMap<string, PodHealth>, assumed: Terms["assumed"]): Promise<void> {
    const { api } = this.#context;
    const infos = this.#infos();
    await inParallel(samples, async ([key, pod]) => {
      const [ref, known] = [workloadRefOf(pod), infos.get(key)];
      if (known && !known.isLookedUp) return this.#lookedUp.delete(key);
      if (known && known.replicas === undefined) return undefined;
      const isListed = isBuiltIn(ref, "Deployment") || isBuiltIn(ref, "StatefulSet");
      const replicas = assumed?.[tagOf(key)];
      const given = replicas === undefined ? undefined : scaledInfoOf(ref, { uid: "", replicas });
      const found = isListed ? undefined : (given ?? (await readScaled(api, ref)));
      const info = found ?? (await readOrphaned(api, ref, pod.owner ?? ref));
      return this.#lookedUp.set(key, { ...info, isLookedUp: true });
    });
  }

  async #readJobs(here: readonly PodHealth[]): Promise<void> {
    const { Jobs } = resources;
    const keys = here.flatMap(({ namespace, owner }) =>
      owner?.apiVersion === Jobs.apiVersion && owner.kind === Jobs.kind
        ? [[owner.uid, { namespace, name: owner.name }] as const]
        : [],
    );
    const jobs = await inParallel(new Map(keys).values(), (key) => readJob(this.#context, key));
    this.#jobs = new Map(jobs.flatMap((job) => (job ? [[job.uid, job] as const] : [])));
  }

  #select(here: readonly PodHealth[]): void {
    const [infos, pdbs] = [this.#infos(), this.#pdbs.values];
    for (const { namespace, labels, workload = "" } of here) {
      const { selector, replicas } = infos.get(workload) ?? {};
      if (workload && (selector || replicas !== 0)) this.#selected.set(workload, { namespace, selector });
      for (const { key, ownSelector, ...pdb } of pdbs) {
        if (pdb.namespace === namespace && ownSelector && matches(ownSelector, labels))
          this.#selected.set(`PDB ${key}`, { namespace, selector: selectorText(ownSelector) });
      }
    }
  }

  #refreshPods(namespaces: ReadonlySet<string>, follows: boolean): Promise<void> {
    const selected = [...this.#selected.values()].filter(({ namespace }) => namespaces.has(namespace));
    const scopes = scopesOf(selected).map((scope) => ({ ...scope, pageSize: resources.POD_PAGE_SIZE }));
    return this.#pods.refresh(scopes, follows);
  }

  /** After the pods, so that a turn which takes a pod that was seen Ready is seen too. */
  async #readAround(keys: ReadonlySet<string>): Promise<void> {
    const { api, clock, namespace, nodeName } = this.#context;
    const podsOf = groupBy(this.#pods.values.filter(isLive), ({ workload }) => workload);
    const own = [...this.#infos()].flatMap(([key, info]) =>
      keys.has(key) ? { key, info, pods: podsOf.get(key) ?? [] } : [],
    );
    const members = own.filter(({ info }) => info.members).sort((a, b) => a.pods.length - b.pods.length);
    const nodesOf = (pods: readonly PodHealth[], most: number): string[] =>
      [...new Set(pods.map(({ node }) => node))].filter((node) => node && node !== nodeName).slice(0, most);
    const newcomers = this.#pods.values
      .filter((pod) => keys.has(pod.workload ?? "") && !isHealthy(pod))
      .sort((a, b) => b.createdAt - a.createdAt);
    const readyMembers = members.flatMap(({ pods }) => pods.filter(({ ready }) => ready));
    const nodes = new Set([...nodesOf(readyMembers, MOST_MEMBERS_NODES), ...nodesOf(newcomers, MOST_NEWCOMERS_NODES)]);
    // A Deployment tells of a refusal in its status. Other controllers do so only in an Event.
    const short = own.filter(({ info, pods }) => !isBuiltIn(info, "Deployment") && pods.length < (info.replicas ?? 0));
    const [leases, down, refusals, hasOtherNodes] = await Promise.all([
      api.list(resources.Leases, { namespace }),
      inParallel(nodes, async (name) => {
        const node = await api.get(resources.Nodes, { name });
        return node && isReady(node) ? [] : [name];
      }),
      inParallel(short, async ({ key, info, pods }) => {
        const event = await readFailedCreate(api, info);
        const stands = event && refusalStands(event, pods);
        return [key, stands ? { message: event.message, since: event.at } : undefined] as const;
      }),
      this.#around.hasOtherNodes || api.hasAny(resources.Nodes, { fieldSelector: `metadata.name!=${nodeName}` }),
    ]);
    const turns = runningTurnsOf(slotsOf(leases), clock.now()).filter(({ node }) => node !== nodeName);
    this.#around = { turns, downNodes: new Set(down.flat()), hasOtherNodes };
    this.#refusals = new Map(refusals);
  }
}
