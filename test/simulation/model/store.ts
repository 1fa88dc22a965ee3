import type { NodeReboot } from "../../../shared/api/node-reboot.ts";
import type { RebootPolicy } from "../../../shared/api/policy.ts";
import type {
  ConfigMap,
  Deployment,
  KubeObject,
  Lease,
  Node,
  Pdb,
  Pod,
  StatefulSet,
} from "../../../shared/kube/objects.ts";
import { ensure } from "../../../shared/maps.ts";
import { mergePatch, replaced } from "./merge-patch.ts";
import { type Timeline, timestamp } from "./timeline.ts";

interface Kinds {
  nodes: Node;
  pods: Pod;
  leases: Lease;
  nodereboots: NodeReboot;
  rebootpolicies: RebootPolicy;
  configmaps: ConfigMap;
  namespaces: KubeObject;
  poddisruptionbudgets: Pdb;
  deployments: Deployment;
  replicasets: Deployment;
  statefulsets: StatefulSet;
  daemonsets: KubeObject;
  widgets: Deployment;
  jobs: KubeObject;
  persistentvolumes: KubeObject;
  persistentvolumeclaims: KubeObject;
  events: KubeObject;
}
export type Plural = keyof Kinds;

export interface Actor {
  name: string;
  role: "agent" | "coordinator" | "other";
  /** An agent's node, and the boot that it runs on. */
  node?: string;
  boot?: string;
  /** The request arrives long after it was sent, and nobody can take one back. */
  isLate?: boolean;
}
export const PERSON: Actor = { name: "person", role: "other" };
export const CLUSTER: Actor = { name: "cluster", role: "other" };

export interface Change<T = KubeObject> {
  name: string;
  version: number;
  before?: T;
  after?: T;
  by: Actor;
}

interface Table {
  objects: Map<string, KubeObject>;
  /** The same objects, kept until the next change. */
  list?: KubeObject[];
  log: Change[];
  listeners: Set<(change: Change) => void>;
}

/** etcd: one revision counter, objects that are never changed in place, and a log to watch. Names are unique by kind. */
export class Store {
  version = 1;
  /** A watch cannot start from before this. */
  compactedAt = 0;
  readonly #timeline: Timeline;
  readonly #tables = new Map<Plural, Table>();

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  get<P extends Plural>(plural: P, name: string): Kinds[P] | undefined {
    return this.#table(plural).objects.get(name) as Kinds[P] | undefined;
  }

  all<P extends Plural>(plural: P): readonly Kinds[P][] {
    const table = this.#table(plural);
    table.list ??= [...table.objects.values()];
    return table.list as Kinds[P][];
  }

  changesSince(plural: Plural, version: number): Change[] {
    const { log } = this.#table(plural);
    return log.slice(log.findLastIndex((change) => change.version <= version) + 1);
  }

  /** Returns the function that stops it. */
  onChange<P extends Plural>(plural: P, listener: (change: Change<Kinds[P]>) => void): () => void {
    const { listeners } = this.#table(plural);
    listeners.add(listener as (change: Change) => void);
    return () => listeners.delete(listener as (change: Change) => void);
  }

  create(plural: Plural, body: { metadata: { name: string } } & Record<string, unknown>, by: Actor): KubeObject {
    const identity = { uid: `uid-${this.version}`, generation: 1, creationTimestamp: timestamp(this.#timeline.wall) };
    const object = { ...body, metadata: { ...identity, ...body.metadata } };
    return this.put(plural, replaced<KubeObject | undefined>(undefined, object) as KubeObject, by);
  }

  patch(plural: Plural, name: string, patch: object, by: Actor): void {
    const current = this.get(plural, name);
    if (current) this.put(plural, mergePatch(current, patch), by);
  }

  /** A write that changes nothing gets no new resourceVersion, so it fences nothing. */
  put(plural: Plural, object: KubeObject, by: Actor): KubeObject {
    const { name } = object.metadata;
    const before = this.get(plural, name);
    if (object === before) return object;
    const after = { ...object, metadata: { ...object.metadata, resourceVersion: String(++this.version) } };
    this.#table(plural).objects.set(name, after);
    this.#announce(plural, { name, version: this.version, before, after, by });
    return after;
  }

  delete(plural: Plural, name: string, by: Actor): void {
    const before = this.get(plural, name);
    if (!before) return;
    this.#table(plural).objects.delete(name);
    this.#announce(plural, { name, version: ++this.version, before, by });
  }

  #announce(plural: Plural, change: Change): void {
    const table = this.#table(plural);
    table.list = undefined;
    table.log.push(change);
    for (const listener of table.listeners) listener(change);
  }

  #table(plural: Plural): Table {
    return ensure(this.#tables, plural, () => ({ objects: new Map(), log: [], listeners: new Set() }));
  }
}
