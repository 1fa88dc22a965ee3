import type { Turn } from "../../shared/api/node-reboot.ts";
import { isHeldFor, slotOf } from "../../shared/api/slot.ts";
import type { Baseline } from "../../shared/api/soak-record.ts";
import { readState, type State } from "../../shared/api/state.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { KubeObject, Lease, Pod, VolumeAttachment } from "../../shared/kube/objects.ts";
import { Claims, Leases, Namespaces, Pods, VolumeAttachments } from "../../shared/kube/resources.ts";
import { type ClaimInfo, claimInfoOf } from "../../shared/model/cluster/storage.ts";
import { isBuiltIn, workloadKeyOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
import { inParallel } from "../../shared/parallel.ts";
import { type NamespaceInfo, namespaceInfoOf } from "../../shared/rules/workload-rules.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { podHealthsOf } from "../facts/pod-health.ts";
import { claimsOf, withoutBulk } from "../facts/pods.ts";
import type { Attempts } from "./attempts.ts";
import type { WatchContext } from "./context.ts";
import { Inquiries } from "./inquiries.ts";
import { NodePodPages } from "./node-pods.ts";
import { WorkloadSource } from "./workloads.ts";

type ReadFacts = "stops" | "host" | "templates" | "claims" | "attachments" | "workloads" | "answers";
type ClusterFacts = Pick<Facts, "slot" | "release" | "pods" | "namespaces" | "knowsPods" | ReadFacts>;

/** The pods come first, for the next reads are about them. What allows harm comes last, so that it is the freshest. */
const READ_ORDER: Read[][] = [
  ["Pods"],
  ["Templates", "Claims", "Attachments", "Successors"],
  ["Node", "Slot", "Stops", "Host", "Workloads", "WatchWorkloads"],
];

/** What one turn watches and has read. Nothing in it is needed to resume. */
export class TurnSources {
  readonly slot: Cache<Lease>;
  readonly pods: Cache<Pod>;
  readonly inquiries: Inquiries;
  readonly #context: WatchContext;
  readonly #attempts: Attempts;
  readonly #turnId: string;
  readonly #workloads: WorkloadSource;
  readonly #followed = new Set<object>();
  readonly #namespaces = new Map<string, NamespaceInfo | undefined>();
  readonly #claims = new Map<string, ClaimInfo | undefined>();
  #attachments?: Cache<VolumeAttachment, string>;
  #stops?: { state: State; readAt: number };
  #host: Facts["host"];
  #templates: Facts["templates"];

  constructor(context: WatchContext, attempts: Attempts, { id, slot }: Pick<Turn, "id" | "slot">) {
    const { namespace, nodeName, wake } = context;
    this.#context = context;
    this.#attempts = attempts;
    this.#turnId = id;
    this.slot = new Cache(context, { resource: Leases, scope: named(slot, namespace), project: whole, wake });
    const pages = new NodePodPages(() => context.nodes.items.get(nodeName));
    const project = (pod: Pod): Pod => {
      pages.weigh(pod);
      return withoutBulk(pod);
    };
    this.pods = new Cache(context, { resource: Pods, scope: pages.scope(nodeName), project, wake });
    this.inquiries = new Inquiries(context);
    this.#workloads = new WorkloadSource(context);
  }

  async gather(): Promise<ClusterFacts> {
    const { clock, nodeName } = this.#context;
    const [knowsSlot, knowsPods] = await Promise.all([
      this.#attempts.try("WatchSlot", () => this.#keepCurrent(this.slot)),
      this.#attempts.try("WatchPods", async () => {
        await this.#keepCurrent(this.pods);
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
      templates: this.#templates,
      claims: this.#claims,
      attachments: this.#attachments && [...this.#attachments.items.values()],
      workloads: this.#workloads.facts(),
      answers: this.inquiries.answers(),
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
      case "Successors":
        return this.#workloads.follow(baseline?.workloads ?? []);
      case "Workloads":
      case "WatchWorkloads": {
        // Whether a pod can have a twin depends on its claims, whose access modes never change.
        const unread = pods.flatMap(claimsOf).filter((claim) => !this.#claims.has(claim));
        const [lease] = this.slot.items.values();
        const { assumed } = (lease && slotOf(lease)?.grant?.terms) ?? {};
        await Promise.all([
          this.#workloads.refresh(pods, read === "WatchWorkloads", assumed),
          this.#readClaims(unread),
        ]);
        return;
      }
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
      case "Templates": {
        // A team may have given its namespace a window since the turn began.
        if (baseline) this.#namespaces.clear();
        [this.#templates] = await Promise.all([this.#readTemplates(pods), this.#readNamespaces()]);
        return;
      }
      case "Claims":
        return this.#readClaims(pods.flatMap(claimsOf));
      case "Attachments": {
        const project = ({ spec }: VolumeAttachment): string | undefined =>
          spec.nodeName === nodeName ? spec.source.persistentVolumeName : undefined;
        this.#attachments ??= await new Cache(this.#context, { resource: VolumeAttachments, project, wake }).start(
          signal,
        );
      }
    }
  }

  async #readClaims(keys: readonly string[]): Promise<void> {
    await inParallel(new Set(keys), async (key) => {
      const [namespace, name = ""] = key.split("/");
      const claim = await this.#context.api.get(Claims, { namespace, name });
      // A claim that is being deleted still has its volume attached.
      this.#claims.set(key, claim && { ...claimInfoOf(claim), volume: claim.spec?.volumeName });
    });
  }

  async #readTemplates(pods: readonly Pod[]): Promise<Facts["templates"]> {
    const refs = podHealthsOf(pods)
      .filter(({ role }) => role === "Workload" || role === "DaemonSet")
      .map(workloadRefOf)
      .filter((ref) => !isBuiltIn(ref, "Deployment") && !isBuiltIn(ref, "StatefulSet"));
    const byKey = new Map(refs.map((ref) => [workloadKeyOf(ref), ref]));
    return new Map(await inParallel(byKey, async ([key, ref]) => [key, await this.inquiries.owner(ref)] as const));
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
