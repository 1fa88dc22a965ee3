import type { NodeReboot, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { isSameJson } from "../../shared/json.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { hasCode } from "../../shared/kube/transport.ts";
import type { Runtime } from "../../shared/runtime.ts";

const SAVE_ATTEMPTS = 5;

/** The agent's own fields. `conditions` is left out because it is derived, and the coordinator may set `Stalled`. */
function ownPart(status: NodeRebootStatus = {}): NodeRebootStatus {
  const { phase, host, need, servedRequest, obstacles, unclearedReboots, backOff, turn, history } = status;
  return { phase, host, need, servedRequest, obstacles, unclearedReboots, backOff, turn, history };
}

/** The node's NodeReboot: the agent's only memory that outlives it. */
export class NodeRecord {
  readonly cache: Cache<NodeReboot>;
  readonly #runtime: Runtime;
  readonly #name: string;
  #current?: NodeReboot;
  /** What was last stored, and for which Node, in case someone deletes the NodeReboot. */
  #remembered?: { nodeUid: string; status: NodeRebootStatus };

  constructor(runtime: Runtime, name: string, wake: () => void) {
    this.#runtime = runtime;
    this.#name = name;
    this.cache = new Cache(runtime, { resource: NodeReboots, scope: named(name), project: whole, wake });
  }

  /** Creates the NodeReboot if need be. Undefined while one that belongs to an earlier Node awaits collection. */
  async open({ metadata: { name, uid } }: Node): Promise<NodeRebootStatus | undefined> {
    if (!this.cache.items.has(name)) {
      const ownerReferences = [{ apiVersion: Nodes.apiVersion, kind: Nodes.kind, name, uid }];
      this.cache.observe(await this.#runtime.api.create(NodeReboots, { metadata: { name, ownerReferences } }));
    }
    this.#current = this.cache.items.get(name);
    if (this.#current?.metadata.ownerReferences?.[0]?.uid !== uid) return undefined;
    const { status } = this.#current;
    if (status?.host) this.#remembered = { nodeUid: uid, status };
    return status?.host || this.#remembered?.nodeUid !== uid
      ? (status ?? {})
      : { ...status, ...ownPart(this.#remembered.status) };
  }

  /** Compare-and-swap against what `open` returned, so that a late or repeated write cannot turn the record back. */
  async save(next: NodeRebootStatus): Promise<void> {
    const { api } = this.#runtime;
    const base = this.#current as NodeReboot;
    for (let current = base, attempt = 1; ; attempt++) {
      const status = { ...current.status, ...ownPart(next), conditions: next.conditions };
      if (isSameJson(status, current.status)) return;
      try {
        this.#current = await api.replace(NodeReboots, { ...current, status }, { subresource: "status" });
        if (this.#remembered) this.#remembered.status = status;
        return this.cache.observe(this.#current);
      } catch (error) {
        const fresh =
          hasCode(error, 409) && attempt < SAVE_ATTEMPTS ? await api.get(NodeReboots, { name: this.#name }) : undefined;
        if (!fresh || !isSameJson(ownPart(fresh.status), ownPart(base.status))) throw error;
        current = fresh;
      }
    }
  }
}
