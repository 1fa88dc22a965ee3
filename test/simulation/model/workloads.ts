import type { Deployment, KubeObject, Pod } from "../../../shared/kube/objects.ts";
import { type App, BUDGETS, diskOn, HOSTNAME, KINDS, keepsApart, specOf, templateOf } from "./apps.ts";
import { APPS_NAMESPACE, appOf, HASH_LABEL, ownerOf, podsOf } from "./pods.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER, PERSON } from "./store.ts";

const namespace = APPS_NAMESPACE;
type Kind = keyof typeof KINDS;

/** The apps' objects, and what their teams do to them. */
export class Workloads {
  readonly apps = new Map<string, App>();
  /** By pinned app, and by member with a local disk, the node that it is tied to. */
  readonly homes = new Map<string, string>();
  readonly #world: Surroundings;
  #count = 0;

  constructor(world: Surroundings, apps: readonly App[], nodes: readonly string[], isDaemonCritical = false) {
    this.#world = world;
    world.store.create("namespaces", { metadata: { name: namespace } }, CLUSTER);
    const rank = isDaemonCritical && { priorityClassName: "system-node-critical", priority: 2_000_001_000 };
    const template = { metadata: { labels: { app: "daemon" } }, spec: { containers: [{ name: "main" }], ...rank } };
    const daemon = this.#createOwner("DaemonSet", "daemon", { selector: { matchLabels: { app: "daemon" } }, template });
    for (const node of nodes) this.createPod(daemon, `daemon-${node}`, node);
    for (const [index, wish] of apps.entries()) {
      const app = keepsApart(wish) ? { ...wish, replicas: Math.min(wish.replicas, nodes.length), perNode: 1 } : wish;
      const perNode = app.placement === "pinned" ? app.replicas : (app.perNode ?? 1);
      const nodeOf = (ordinal: number) => nodes[(app.firstNode + Math.floor(ordinal / perNode)) % nodes.length];
      const homes = Array.from({ length: app.replicas }, (_, ordinal) => nodeOf(ordinal) as string);
      this.#createApp(`${app.kind.toLowerCase()}${index}`, app, homes);
    }
  }

  objectOf(app: string): Deployment {
    return this.#world.store.get(this.#pluralOf(app), app) as Deployment;
  }

  replicasOf(app: string): number {
    return this.objectOf(app).spec.replicas ?? (this.apps.get(app) as App).replicas;
  }

  /** A Deployment's, oldest first. */
  replicaSetsOf(app: string): Deployment[] {
    return this.#world.store.all("replicasets").filter((set) => ownerOf(set)?.name === app);
  }

  /** Any edit gives it a new generation. */
  edit(app: string, spec: object): void {
    const generation = (this.objectOf(app).metadata.generation ?? 0) + 1;
    this.#world.store.patch(this.#pluralOf(app), app, { metadata: { generation }, spec }, PERSON);
  }

  /** Returns the new revision's hash. */
  rollOut(app: string): string {
    const hash = this.#nextHash(app);
    const [container] = this.objectOf(app).spec.template.spec.containers ?? [];
    this.edit(app, { template: { spec: { containers: [{ ...container, image: hash }] } } });
    this.#createReplicaSet(app, hash, 0);
    return hash;
  }

  /** Moves a pin, or gives a member a new disk, once the machine that had it is gone. */
  rehome(tied: string, node: string): void {
    const { store } = this.#world;
    this.homes.set(tied, node);
    store.patch("persistentvolumes", `disk-${tied}`, { spec: diskOn(node) }, PERSON);
    if (!this.apps.has(tied)) return;
    const spec = { template: { spec: { nodeSelector: { [HOSTNAME]: node } } } };
    this.edit(tied, spec);
    for (const { metadata } of this.replicaSetsOf(tied)) store.patch("replicasets", metadata.name, { spec }, PERSON);
    for (const { metadata } of podsOf(store, tied)) store.delete("pods", metadata.name, PERSON);
  }

  createPod(owner: Deployment, name = `${owner.metadata.name}-${this.#count++}`, nodeName?: string): void {
    const { metadata, spec } = owner.spec.template;
    const claim = { name: "data", persistentVolumeClaim: { claimName: `data-${name}` } };
    const pod = {
      metadata: { ...metadata, name, namespace, ownerReferences: [referenceTo(owner)] },
      spec: { ...spec, nodeName, volumes: this.homes.has(name) ? [claim] : undefined },
      status: { phase: "Pending" },
    };
    this.#world.store.create("pods", pod, CLUSTER);
  }

  homeOf(pod: Pod): string | undefined {
    return this.homes.get(pod.metadata.name) ?? this.homes.get(appOf(pod));
  }

  #createApp(name: string, app: App, nodes: string[]): void {
    const [first = ""] = nodes;
    this.apps.set(name, app);
    if (app.placement === "pinned") this.homes.set(name, first);
    const selector = { matchLabels: { app: name } };
    const template = templateOf(name, app, first, 8000 + this.apps.size);
    const object = this.#createOwner(app.kind, name, { ...specOf(app), selector, template });
    const owner = app.kind === "Deployment" ? this.#createReplicaSet(name, this.#nextHash(name), app.replicas) : object;
    for (const [ordinal, node] of nodes.entries()) {
      const member = app.kind === "StatefulSet" ? `${name}-${ordinal}` : undefined;
      if (member && app.placement === "local disks") this.#createDisk(member, node);
      this.createPod(owner, member, node);
    }
    if (!app.pdb) return;
    const pdb = { metadata: { name, namespace }, spec: { selector, ...BUDGETS[app.pdb](app.replicas) } };
    this.#world.store.create("poddisruptionbudgets", pdb, CLUSTER);
  }

  #createDisk(member: string, node: string): void {
    const { store } = this.#world;
    const [accessModes, status] = [["ReadWriteOnce"], { phase: "Bound" }];
    const [claim, volumeName] = [{ name: `data-${member}`, namespace }, `disk-${member}`];
    const disk = { ...diskOn(node), accessModes, claimRef: claim };
    this.homes.set(member, node);
    store.create("persistentvolumes", { metadata: { name: volumeName }, spec: disk, status }, CLUSTER);
    store.create("persistentvolumeclaims", { metadata: claim, spec: { accessModes, volumeName }, status }, CLUSTER);
  }

  /** A real one is a hash of the template, labels included, so no two apps share it. */
  #nextHash(app: string): string {
    return `${"vwxyz"[[...this.apps.keys()].indexOf(app)]}${this.replicaSetsOf(app).length + 1}`;
  }

  #createReplicaSet(app: string, hash: string, replicas: number): Deployment {
    const deployment = this.objectOf(app);
    const { template, minReadySeconds } = deployment.spec;
    const labels = { ...template.metadata?.labels, [HASH_LABEL]: hash };
    const spec = {
      replicas,
      minReadySeconds,
      selector: { matchLabels: { app, [HASH_LABEL]: hash } },
      template: { ...template, metadata: { ...template.metadata, labels } },
    };
    return this.#createOwner("ReplicaSet", `${app}-${hash}`, spec, [referenceTo(deployment)]);
  }

  #createOwner(kind: Kind, name: string, spec: object, ownerReferences?: object[]): Deployment {
    const { apiVersion, plural } = KINDS[kind];
    const object = { apiVersion, kind, metadata: { name, namespace, ownerReferences }, spec };
    return this.#world.store.create(plural, object, CLUSTER) as Deployment;
  }

  #pluralOf(app: string) {
    return KINDS[(this.apps.get(app) as App).kind].plural;
  }
}

export function referenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): object {
  return { apiVersion, kind, name, uid, controller: true };
}
