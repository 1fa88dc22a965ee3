import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import type { Api } from "../../shared/kube/api.ts";
import { Cache, whole } from "../../shared/kube/cache.ts";
import type { KubeObject, Lease, Node, Pdb, Pod } from "../../shared/kube/objects.ts";
import { Leases, NodeReboots, Nodes, Pdbs, Pods, type Resource } from "../../shared/kube/resources.ts";
import { SystemClock } from "../../shared/time/clock.ts";

/** One set of watches, which the simulated kubelets act on and tests read. */
export class Mirror {
  readonly nodes: Cache<Node>;
  readonly pods: Cache<Pod>;
  readonly pdbs: Cache<Pdb>;
  readonly leases: Cache<Lease>;
  readonly nodeReboots: Cache<NodeReboot>;
  readonly #listeners = new Set<() => void>();

  constructor(api: Api, namespace: string) {
    const runtime = { api, clock: new SystemClock() };
    const cacheOf = <T extends KubeObject>(resource: Resource<T>, scope = {}): Cache<T> =>
      new Cache(runtime, { resource, scope, project: whole, wake: this.changed });
    this.nodes = cacheOf(Nodes);
    this.pods = cacheOf(Pods);
    this.pdbs = cacheOf(Pdbs);
    this.leases = cacheOf(Leases, { namespace });
    this.nodeReboots = cacheOf(NodeReboots);
  }

  async start(signal: AbortSignal): Promise<void> {
    const caches = [this.nodes, this.pods, this.pdbs, this.leases, this.nodeReboots];
    await Promise.all(caches.map((cache) => cache.start(signal)));
  }

  /** Machines call this too, because what is true on them changes before the API server hears of it. */
  readonly changed = (): void => {
    for (const listener of this.#listeners) listener();
  };

  /** Returns the function that stops listening. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  podsOn(node: string): Pod[] {
    return [...this.pods.items.values()].filter((pod) => pod.spec.nodeName === node);
  }
}
