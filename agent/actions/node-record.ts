import type { NodeReboot, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { isSameJson } from "../../shared/json.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import type { Runtime } from "../../shared/runtime.ts";

const SAVE_ATTEMPTS = 5;

/** `conditions` is left out because it is derived, and the coordinator may set `Stalled`. */
const OWN_FIELDS = [
  "phase",
  "host",
  "need",
  "servedNeeds",
  "lapsedUpdate",
  "servedRequest",
  "obstacles",
  "unclearedReboots",
  "backOff",
  "surgeFailures",
  "turn",
  "history",
] as const;

function ownPart(status: NodeRebootStatus = {}): NodeRebootStatus {
  return Object.fromEntries(OWN_FIELDS.map((field) => [field, status[field]]));
}

/** The node's NodeReboot: the agent's only memory that outlives it. */
export class NodeRecord {
  readonly cache: Cache<NodeReboot>;
  readonly #runtime: Runtime;
  readonly #name: string;
  #current?: NodeReboot;
  #hasWriteInDoubt = false;
  /**
   * The latest status, and whose. It stands in for a NodeReboot that someone has deleted, and for one whose write
   * seemed to fail: that write may still land, so what it decided must not be decided otherwise (G4).
   */
  #latest?: { nodeUid: string; status: NodeRebootStatus; isStored: boolean };

  constructor(runtime: Runtime, name: string, wake: () => void) {
    this.#runtime = runtime;
    this.#name = name;
    this.cache = new Cache(runtime, { resource: NodeReboots, scope: named(name), project: whole, wake });
  }

  /** As the API server has it. */
  get stored(): NodeRebootStatus | undefined {
    return this.#current?.status;
  }

  async create({ metadata: { name, uid } }: Node): Promise<void> {
    const ownerReferences = [{ apiVersion: Nodes.apiVersion, kind: Nodes.kind, name, uid }];
    const created = await unless(this.#runtime.api.create(NodeReboots, { metadata: { name, ownerReferences } }), 409);
    if (created) this.cache.observe(created);
    else await this.cache.refresh();
  }

  /** Undefined while there is no NodeReboot, or one that belongs to an earlier Node awaits collection. */
  open({ metadata: { name, uid } }: Node): NodeRebootStatus | undefined {
    this.#current = this.cache.items.get(name);
    if (this.#current?.metadata.ownerReferences?.[0]?.uid !== uid) return undefined;
    const { status: raw = {} } = this.#current;
    const latest = this.#latest?.nodeUid === uid ? this.#latest : undefined;
    const isAhead = latest && (!latest.isStored || !raw.host);
    if (latest && (isAhead || isSameJson(ownPart(raw), ownPart(latest.status))))
      return { ...raw, ...ownPart(latest.status) };
    // Another process wrote it, perhaps of another release. A turn that cannot be read is rebuilt from its slot.
    const { status = {} } = nodeRebootOf(this.#current);
    this.#latest = { nodeUid: uid, status, isStored: true };
    return status;
  }

  /** From now on `open` gives this, whether or not `store` succeeds. */
  set(status: NodeRebootStatus): void {
    if (this.#latest) this.#latest = { ...this.#latest, status, isStored: false };
  }

  /** Compare-and-swap, so that a late or repeated write cannot turn the record back. */
  async store(): Promise<void> {
    const { api } = this.#runtime;
    const [base, latest] = [this.#current, this.#latest];
    if (!base || !latest) return;
    const isRetry = this.#hasWriteInDoubt;
    this.#hasWriteInDoubt = true;
    for (let current = base, attempt = 1; ; attempt++) {
      const status = { ...current.status, ...ownPart(latest.status), conditions: latest.status.conditions };
      // The watch may not show yet that a write in doubt has landed.
      if (isSameJson(status, current.status) && !isRetry) break;
      try {
        this.#current = await api.replace(NodeReboots, { ...current, status }, { subresource: "status" });
        this.cache.observe(this.#current);
        break;
      } catch (error) {
        if (!hasCode(error, 404, 409) || attempt === SAVE_ATTEMPTS) throw error;
        const fresh = await api.get(NodeReboots, { name: this.#name });
        // Unless this process has a write in doubt, a change to its own fields is an earlier process's last word.
        const isOvertaken = !isRetry && !isSameJson(ownPart(fresh?.status), ownPart(base.status));
        if (fresh?.metadata.uid !== base.metadata.uid || isOvertaken) {
          latest.isStored = isOvertaken && fresh?.metadata.uid === base.metadata.uid;
          this.#hasWriteInDoubt = !latest.isStored;
          await this.cache.refresh();
          throw error;
        }
        current = fresh;
      }
    }
    latest.isStored = true;
    this.#hasWriteInDoubt = false;
  }
}
