import type { Api } from "../../shared/kube/api.ts";
import { conditionOf, type KubeObject, type Pod } from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";
import { nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import * as storage from "../../shared/model/cluster/storage.ts";
import { Filters } from "../../shared/model/placement/filters.ts";
import { type Fit, fits } from "../../shared/model/placement/fits.ts";
import { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { Room } from "../../shared/model/placement/room.ts";
import { inParallel } from "../../shared/parallel.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { until } from "../rig/wait.ts";
import { ObservedScheduler } from "./observed-scheduler.ts";
import { CORDON, type Manifest, NAMESPACES, RandomCluster } from "./random-cluster.ts";

const PROBES = 100;
const REAL_PREEMPTIONS = 4;
/** They would add taints, and refuse a priority or an overhead that no class gives. */
const UNWANTED_ADMISSION = "StorageObjectInUseProtection,ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass";

/** Asks `fits` and the real scheduler about the same pods. */
export class Comparison {
  readonly disagreements: string[] = [];
  /** How often `fits` gave each answer, and how often each rarer check was made. */
  readonly counts: Record<string, number> = {};
  readonly plane: ControlPlane;
  readonly #api: Api;

  private constructor(plane: ControlPlane) {
    this.plane = plane;
    this.#api = plane.api;
  }

  static async start(): Promise<Comparison> {
    const flags = { apiServer: [`--disable-admission-plugins=${UNWANTED_ADMISSION}`] };
    const plane = await ControlPlane.start({ apiServerOnly: true, flags });
    for (const [name, labels] of Object.entries(NAMESPACES))
      await plane.api.create(resources.Namespaces, { metadata: { name, labels } });
    return new Comparison(plane);
  }

  async tryCluster(seed: number): Promise<void> {
    const random = new RandomCluster(seed, this.plane.minor);
    await inParallel(random.objects(), (manifest) => this.#create(manifest));
    const manifests = Array.from({ length: PROBES }, (_, at) => random.probe(`probe-${at}`));
    const probes = await inParallel(manifests, (manifest) => this.#create<Pod>(manifest));
    const scheduler = new ObservedScheduler();
    try {
      const room = await this.#readRoom();
      await scheduler.start(this.plane);
      for (const probe of probes) await this.#untilTried(probe);
      const pods = await this.#api.list(resources.Pods);
      const harmless = new Set(pods.filter(({ spec }) => (spec.priority ?? 0) < 0).map(({ metadata }) => metadata.uid));
      const harms = probes.map((probe) => this.#compare(seed, probe, room, scheduler, harmless));
      // Where some of its choices would harm and others would not, only the scheduler's own choice tells.
      const preemptors = manifests.map((manifest, at) => ({ manifest, sorts: new Set(harms[at]).size }));
      const telling = preemptors.filter(({ sorts }) => sorts > 0).sort((a, b) => b.sorts - a.sorts);
      await this.#deleteAll(resources.Pods, probes);
      for (const { manifest } of telling.slice(0, REAL_PREEMPTIONS)) await this.#preempt(seed, manifest, scheduler);
    } finally {
      await scheduler.stop();
    }
    const { Pods, Pdbs, Claims, Volumes, VolumeAttachments, CsiNodes, Nodes } = resources;
    for (const resource of [Pods, Pdbs, Claims, Volumes, VolumeAttachments, CsiNodes, Nodes] as resources.Resource[])
      await this.#deleteAll(resource, await this.#api.list(resource));
  }

  /** Returns, for each node where the scheduler would have to preempt, whether that harms. */
  #compare(seed: number, probe: Pod, room: Room, scheduler: ObservedScheduler, harmless: Set<string>): boolean[] {
    const pod = podInfoOf(probe);
    const fit = fits(pod, room);
    this.#count("placements");
    this.#count(fit.kind === "Node" && fit.victims ? "Displaces" : fit.kind);
    if (fit.kind === "Unknown") return [];
    const passing = scheduler.passing.get(pod.uid)?.sort() ?? [];
    const candidates = passing.length > 0 ? {} : (scheduler.candidates.get(pod.uid) ?? {});
    const harms = Object.values(candidates).map(({ Pods }) => Pods.some(({ UID }) => !harmless.has(UID)));
    const filters = new Filters(pod, room);
    const modelled = filters.pool.hosts.filter((host) => filters.passes(room.current(host))).map(({ name }) => name);

    let agrees = passing.length === 0 && harms.length === 0;
    if (fit.kind === "Node")
      agrees = fit.victims ? fit.node in candidates && harms.includes(false) : passing.includes(fit.node);
    if (fit.kind === "Preempts") {
      // A pod that needs more than can be judged may turn out to fit nowhere at all.
      const isUnsure = pod.shape.unknownNeed !== undefined || pod.shape.claims?.includes("unbound");
      const isWary = harms.length > 0 && !harms.includes(true) && hasGuardedFiller(room);
      if (isWary) this.#count("Preempts only if a PDB closes");
      agrees = harms.includes(true) || isWary || (!!isUnsure && passing.length === 0);
    }
    if (!agrees || String(modelled.sort()) !== String(passing))
      this.#disagree(seed, probe, fit, { modelled, passing, candidates: Object.keys(candidates), harms });
    return harms;
  }

  /** Lets the scheduler nominate a node and evict, and then takes away the pod and its victims. */
  async #preempt(seed: number, manifest: Manifest, scheduler: ObservedScheduler): Promise<void> {
    const room = await this.#readRoom();
    const name = `real-${manifest.metadata.name}`;
    scheduler.unleashed.add(name);
    const probe = await this.#create<Pod>({ ...manifest, metadata: { ...manifest.metadata, name } });
    const node = (await this.#untilTried(probe)).status?.nominatedNodeName;
    const fit = fits(podInfoOf(probe), room);
    const uids = scheduler.candidates.get(probe.metadata.uid)?.[node ?? ""]?.Pods.map(({ UID }) => UID) ?? [];
    const pods = await this.#api.list(resources.Pods);
    const victims = pods.filter(({ metadata }) => uids.includes(metadata.uid));
    // An earlier one's victims may have left it room.
    if (node && !scheduler.passing.has(probe.metadata.uid)) {
      const harmed = victims.some(({ spec }) => (spec.priority ?? 0) >= 0);
      const isWary = !harmed && fit.kind === "Preempts" && hasGuardedFiller(room);
      this.#count("nominations");
      if (isWary) this.#count("nominations that harm only if a PDB closes");
      else if (fit.kind !== (harmed ? "Preempts" : "Node")) this.#disagree(seed, probe, fit, { node, harmed });
    }
    await this.#deleteAll(resources.Pods, [probe, ...victims]);
    // The scheduler takes the nomination from those of lower priority in its own time.
    await this.#deleteAll(
      resources.Pods,
      pods.filter(({ spec }) => !spec.nodeName),
    );
  }

  /** The index is left wrong on purpose, and the room puts it right, so that the what-if is compared too. */
  async #readRoom(): Promise<Room> {
    const api = this.#api;
    const index = new PlacementIndex();
    for (const { metadata } of await api.list(resources.Namespaces)) index.setNamespace(metadata);
    for (const pdb of await api.list(resources.Pdbs)) index.setPdb(pdbInfoOf(pdb));
    for (const claim of await api.list(resources.Claims)) index.setClaim(storage.claimInfoOf(claim));
    for (const volume of await api.list(resources.Volumes)) index.setVolume(storage.volumeInfoOf(volume));
    for (const node of await api.list(resources.CsiNodes)) index.setVolumeLimits(storage.volumeLimitsOf(node));
    for (const each of await api.list(resources.VolumeAttachments)) index.setAttachment(storage.attachmentInfoOf(each));
    const nodes = (await api.list(resources.Nodes)).map((node) => nodeInfoOf(node));
    for (const node of nodes)
      index.setNode({ ...node, cordoned: false, taints: node.taints.filter(({ key }) => key !== CORDON.key) });
    const pods = (await api.list(resources.Pods)).map(podInfoOf);
    const moved = pods.filter(
      ({ node, phase, shape }, at) => at % 3 === 0 && node && phase !== "Finished" && !shape.claims,
    );
    const elsewhere = { node: nodes[0]?.name ?? "" };
    for (const pod of pods) index.setPod(moved.includes(pod) ? { ...pod, ...elsewhere } : pod);

    const room = new Room(index);
    for (const { name, cordoned } of nodes) if (cordoned) room.cordon(name);
    for (const pod of moved) {
      room.remove({ ...pod, ...elsewhere });
      room.add(pod);
    }
    return room;
  }

  async #create<T extends KubeObject>({ resource, status, isTerminating, ...object }: Manifest): Promise<T> {
    const created = await this.#api.create(resource, object);
    if (status) await this.#api.patch(resource, object.metadata, { status }, { subresource: "status" });
    if (isTerminating) await this.#api.delete(resource, object.metadata);
    return created as T;
  }

  #untilTried(probe: Pod): Promise<Pod> {
    return until(
      `the scheduler has tried ${probe.metadata.name}`,
      async () => {
        if (probe.spec.schedulerName !== "default-scheduler") return probe;
        const pod = await this.#api.get(resources.Pods, probe.metadata);
        return conditionOf(pod?.status, "PodScheduled") && pod;
      },
      { interval: 100 },
    );
  }

  async #deleteAll(resource: resources.Resource, objects: readonly KubeObject[]): Promise<void> {
    await inParallel(objects, ({ metadata }) => this.#api.delete(resource, metadata, { gracePeriodSeconds: 0 }));
  }

  #count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  #disagree(seed: number, probe: Pod, fit: Fit, scheduler: object): void {
    const said = JSON.stringify({ ...fit, victims: undefined, fix: undefined });
    const { labels, name, namespace } = probe.metadata;
    const { shape } = podInfoOf(probe);
    this.disagreements.push(
      `Seed ${seed}, ${namespace}/${name}: ${said} against ${JSON.stringify(scheduler)}, for ${JSON.stringify({ labels, shape })}`,
    );
  }
}

/** Whether a PDB covers a pod of negative priority. Then what the scheduler evicts depends on that PDB's status. */
function hasGuardedFiller({ index }: Room): boolean {
  return index.pool.hosts.flatMap(({ pods }) => pods).some((pod) => pod.shape.priority < 0 && index.hasPdb(pod));
}
