import type { Turn } from "../../shared/api/node-reboot.ts";
import { isHeldFor, slotOf } from "../../shared/api/slot.ts";
import type { Baseline } from "../../shared/api/soak-record.ts";
import { readState, type State } from "../../shared/api/state.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { KubeObject, Lease, Pod, VolumeAttachment } from "../../shared/kube/objects.ts";
import { Claims, Leases, Namespaces, Pods, VolumeAttachments } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import { type NamespaceInfo, namespaceInfoOf } from "../../shared/rules/workload-rules.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { podHealthsOf } from "../facts/pod-health.ts";
import { claimsOf, withoutBulk } from "../facts/pods.ts";
import { DeploymentSource, MemberSource } from "./apps.ts";
import type { Attempts } from "./attempts.ts";
import type { WatchContext } from "./context.ts";
import { WorkloadSource } from "./workloads.ts";

type ReadFacts = "stops" | "host" | "owners" | "claims" | "attachments" | "workloads" | "members" | "deployments";
export type ClusterFacts = Pick<Facts, "slot" | "release" | "pods" | "namespaces" | "knowsPods" | ReadFacts>;

/** The pods come first, for the next reads are about them. What allows harm comes last, so that it is the freshest. */
const READ_ORDER: Read[][] = [
  ["Pods"],
  ["Owners", "Claims", "Attachments", "Workloads", "Deployments", "WatchDeployments"],
  ["Node", "Slot", "Stops", "Host", "Members"],
];

/** What one turn watches and has read. Nothing in it is needed to resume. */
export class TurnSources {
  readonly slot: Cache<Lease>;
  readonly pods: Cache<Pod>;
  readonly workloads: WorkloadSource;
  readonly #context: WatchContext;
  readonly #attempts: Attempts;
  readonly #turnId: string;
  readonly #members: MemberSource;
  readonly #deployments: DeploymentSource;
  readonly #followed = new Set<object>();
  readonly #namespaces = new Map<string, NamespaceInfo | undefined>();
  readonly #claims = new Map<string, string | undefined>();
  #attachments?: Cache<VolumeAttachment, string>;
  #stops?: { state: State; readAt: number };
  #host: Facts["host"];
  #owners: Facts["owners"];

  constructor(context: WatchContext, attempts: Attempts, { id, slot }: Pick<Turn, "id" | "slot">) {
    const { namespace, nodeName, wake } = context;
    this.#context = context;
    this.#attempts = attempts;
    this.#turnId = id;
    this.slot = new Cache(context, { resource: Leases, scope: named(slot, namespace), project: whole, wake });
    const scope = { fieldSelector: `spec.nodeName=${nodeName}` };
    // In one page: before Kubernetes 1.34, a second would have etcd go through every pod in the cluster.
    this.pods = new Cache(context, { resource: Pods, scope, project: withoutBulk, wake });
    this.workloads = new WorkloadSource(context);
    this.#members = new MemberSource(context);
    this.#deployments = new DeploymentSource(context);
  }

  async gather(): Promise<ClusterFacts> {
    const { clock, nodeName } = this.#context;
    let workloads: Facts["workloads"];
    const [knowsSlot, knowsPods] = await Promise.all([
      this.#attempts.try("WatchSlot", () => this.#keepCurrent(this.slot)),
      this.#attempts.try("WatchPods", async () => {
        await this.#keepCurrent(this.pods);
        workloads = await this.workloads.facts();
        while (await this.#readNamespaces());
      }),
    ]);
    const [lease] = this.slot.items.values();
    const slot = lease && slotOf(lease);
    const own = isHeldFor(slot, nodeName, this.#turnId) ? slot : "Lost";
    const pods = [...this.pods.items.values()];
    const namespaces = [...this.#namespaces.values()].filter((namespace) => namespace !== undefined);
    return {
      slot: knowsSlot ? own : undefined,
      release: slot?.release,
      pods,
      namespaces: new Map(namespaces.map((namespace) => [namespace.name, namespace])),
      knowsPods: knowsPods && pods.every(({ metadata }) => this.#namespaces.has(metadata.namespace ?? "")),
      stops: this.#stops && { state: this.#stops.state, age: clock.monotonic() - this.#stops.readAt },
      host: this.#host,
      owners: this.#owners,
      claims: this.#claims,
      attachments: this.#attachments && [...this.#attachments.items.values()],
      workloads,
      members: this.#members.facts,
      deployments: this.#deployments.facts,
    };
  }

  /** Resolves to whether all of them were read. */
  async read(reads: readonly Read[], baseline: Baseline | undefined): Promise<boolean> {
    for (const stage of READ_ORDER) {
      const due = stage.filter((read) => reads.includes(read));
      const results = await Promise.all(due.map((read) => this.#attempts.try(read, () => this.#read(read, baseline))));
      if (results.includes(false)) return false;
    }
    return true;
  }

  async #read(read: Read, baseline: Baseline | undefined): Promise<void> {
    const { api, clock, host, namespace, nodeName, nodes, signal, wake } = this.#context;
    const pods = [...this.pods.items.values()];
    switch (read) {
      case "Node":
        return nodes.refresh();
      case "Slot":
        return this.slot.refresh();
      case "Pods":
        return this.pods.refresh();
      case "Workloads":
        return this.workloads.follow(baseline?.workloads ?? []);
      case "Members":
        return this.#members.read(pods);
      case "Deployments":
      case "WatchDeployments":
        return this.#deployments.read(pods, read === "WatchDeployments");
      case "Stops": {
        const [state] = await Promise.all([readState(api, namespace), host.refresh()]);
        this.#stops = { state, readAt: clock.monotonic() };
        return;
      }
      case "Host": {
        const [obstacles, isShuttingDown] = await Promise.all([host.obstacles(), host.isShuttingDown()]);
        this.#host = { obstacles, isShuttingDown };
        return;
      }
      case "Owners": {
        // A team may have given its namespace a window since the turn began.
        if (baseline) this.#namespaces.clear();
        [this.#owners] = await Promise.all([this.workloads.ownersOf(podHealthsOf(pods)), this.#readNamespaces()]);
        return;
      }
      case "Claims":
        await inParallel(new Set(pods.flatMap(claimsOf)), async (claim) => {
          const [namespace, name = ""] = claim.split("/");
          this.#claims.set(claim, (await api.get(Claims, { namespace, name }))?.spec?.volumeName);
        });
        return;
      case "Attachments": {
        const project = ({ spec }: VolumeAttachment): string | undefined =>
          spec.nodeName === nodeName ? spec.source.persistentVolumeName : undefined;
        this.#attachments ??= await new Cache(this.#context, { resource: VolumeAttachments, project, wake }).start(
          signal,
        );
      }
    }
  }

  /** A cache that has lost its watch is listed afresh, so that no decision rests on stale facts. */
  async #keepCurrent<T extends KubeObject>(cache: Cache<T>): Promise<void> {
    if (cache.problem) await cache.refresh();
    if (!this.#followed.has(cache)) cache.follow(this.#context.signal);
    this.#followed.add(cache);
  }

  /** Resolves to whether any was new. */
  async #readNamespaces(): Promise<boolean> {
    const names = [...this.pods.items.values()].map(({ metadata }) => metadata.namespace ?? "");
    const unknown = new Set(names.filter((name) => !this.#namespaces.has(name)));
    await inParallel(unknown, async (name) => {
      const namespace = await this.#context.api.get(Namespaces, { name });
      this.#namespaces.set(name, namespace && namespaceInfoOf(namespace));
    });
    return unknown.size > 0;
  }
}
