import type { Scope } from "../../shared/kube/api.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";
import { POD_PAGE_SIZE } from "../../shared/kube/resources.ts";
import { sumOf } from "../../shared/numbers.ts";

/** A page is held at once as bytes, as text and as objects. */
const PAGE_BYTES = 2_000_000;
/** Before this minor, a second page has etcd go through every pod in the cluster. */
const FIRST_MINOR_WITH_CHEAP_PAGES = 34;

/** How one node's pods are listed: light ones in one request, and heavy ones in pages that keep the agent small. */
export class NodePodPages {
  readonly #node: () => Node | undefined;
  readonly #sizes = new Map<string, number>();

  constructor(node: () => Node | undefined) {
    this.#node = node;
  }

  /** Its page size is worked out afresh for each list. */
  scope(nodeName: string): Scope {
    const size = (): number | undefined => this.#size();
    return {
      fieldSelector: `spec.nodeName=${nodeName}`,
      get pageSize(): number | undefined {
        return size();
      },
    };
  }

  weigh(pod: Pod): void {
    if (!this.#sizes.has(pod.metadata.uid)) this.#sizes.set(pod.metadata.uid, JSON.stringify(pod).length);
  }

  #size(): number | undefined {
    // A kubelet is never newer than its API server.
    const minor = Number(this.#node()?.status?.nodeInfo?.kubeletVersion?.split(".")[1]);
    if (!(minor >= FIRST_MINOR_WITH_CHEAP_PAGES)) return undefined;
    if (this.#sizes.size === 0) return POD_PAGE_SIZE;
    return Math.ceil((PAGE_BYTES * this.#sizes.size) / sumOf(this.#sizes.values()));
  }
}
