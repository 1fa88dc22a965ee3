import type { Pod } from "../../../shared/kube/objects.ts";
import { APPS_NAMESPACE, budgetStatusOf, HASH_LABEL, isOwned, isReady, podsOf } from "./pods.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER, PERSON, type Plural } from "./store.ts";

export interface App {
  kind: "Deployment" | "StatefulSet" | "ReplicaSet";
  replicas: number;
  /** The node of its first pod. The others follow in turn. */
  firstNode: number;
  /** Of a Deployment's rolling update. */
  maxUnavailable?: number;
  /** A PDB, which spares one pod or none. */
  pdb?: "one may go" | "all must stay";
  /** A member can run only where it began, for as long as that machine exists. */
  localDisks?: boolean;
}

const HASH = "v1";
const namespace = APPS_NAMESPACE;

/** The ReplicaSet, StatefulSet and disruption controllers. Each app's objects and its label `app` have its name. */
export class Workloads {
  readonly apps = new Map<string, App>();
  /** By member with a local disk, the node that has it. */
  readonly homes = new Map<string, string>();
  readonly #world: Surroundings;
  #count = 0;

  constructor(world: Surroundings, apps: readonly App[], nodes: readonly string[]) {
    this.#world = world;
    const { store } = world;
    store.create("namespaces", { metadata: { name: namespace } }, CLUSTER);
    const daemon = this.#createOwner("daemonsets", "daemon", "daemon", {});
    for (const node of nodes) this.#createPod(`daemon-${node}`, { app: "daemon" }, ["DaemonSet", daemon], node);
    for (const [index, app] of apps.entries()) {
      const name = `${app.kind.toLowerCase()}${index}`;
      this.apps.set(name, app);
      this.#createApp(name, app);
      for (let ordinal = 0; ordinal < app.replicas; ordinal++) {
        const node = nodes[(app.firstNode + ordinal) % nodes.length] as string;
        const pod = this.#createReplica(name, ordinal, node);
        if (app.localDisks && !app.pdb) this.homes.set(pod.metadata.name, node);
      }
    }
  }

  replicasOf(app: string): number {
    const { store } = this.#world;
    return (store.get("statefulsets", app) ?? store.get("replicasets", this.#setOf(app)))?.spec.replicas ?? 0;
  }

  /** As any edit does, it gives the Deployment a new generation. */
  scale(app: string, replicas: number): void {
    const { store } = this.#world;
    const generation = (store.get("deployments", app)?.metadata.generation ?? 0) + 1;
    store.patch("deployments", app, { metadata: { generation }, spec: { replicas } }, PERSON);
    store.patch("replicasets", this.#setOf(app), { spec: { replicas } }, CLUSTER);
  }

  /** The next thing that the app's controllers would do. */
  choreFor(app: string): (() => unknown) | undefined {
    const { store } = this.#world;
    const chore = this.apps.get(app)?.kind === "StatefulSet" ? this.#memberChore(app) : this.#replicaChore(app);
    const status = budgetStatusOf(store, app);
    const isCurrent = JSON.stringify(status) === JSON.stringify(store.get("poddisruptionbudgets", app)?.status);
    return chore ?? (isCurrent ? undefined : () => store.patch("poddisruptionbudgets", app, { status }, CLUSTER));
  }

  #memberChore(app: string): (() => unknown) | undefined {
    for (let ordinal = 0; ordinal < this.replicasOf(app); ordinal++)
      if (!this.#world.store.get("pods", `${app}-${ordinal}`)) return () => this.#createReplica(app, ordinal);
    return undefined;
  }

  /** It lets go of a pod that has lost the hash, adopts one that has it again, and then makes up the number. */
  #replicaChore(app: string): (() => unknown) | undefined {
    const { store, server } = this.#world;
    const pods = podsOf(store, app);
    const misfit = pods.find((pod) => isOwned(pod) !== (pod.metadata.labels?.[HASH_LABEL] === HASH));
    if (misfit) {
      const ownerReferences = isOwned(misfit) ? null : [this.#referenceTo("ReplicaSet", this.#setOf(app))];
      return () => store.patch("pods", misfit.metadata.name, { metadata: { ownerReferences } }, CLUSTER);
    }
    const owned = pods.filter(isOwned);
    const excess = owned.length - this.replicasOf(app);
    if (excess <= 0) return excess < 0 ? () => this.#createReplica(app) : undefined;
    const youngestFirst = owned.toReversed();
    const spare = youngestFirst.find(({ spec }) => !spec.nodeName) ?? youngestFirst.find((pod) => !isReady(pod));
    return () => server.terminate(spare ?? (youngestFirst[0] as Pod), CLUSTER);
  }

  #createApp(name: string, { kind, replicas, maxUnavailable = 0, pdb }: App): void {
    const { store } = this.#world;
    if (kind === "StatefulSet") this.#createOwner("statefulsets", name, name, { replicas });
    if (kind === "Deployment") {
      const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable } };
      this.#createOwner("deployments", name, name, { replicas, strategy });
    }
    if (kind !== "StatefulSet") {
      const above = kind === "Deployment" ? [this.#referenceTo(kind, name)] : undefined;
      this.#createOwner("replicasets", this.#setOf(name), name, { replicas }, above);
    }
    if (!pdb) return;
    const limit = pdb === "one may go" ? { maxUnavailable: 1 } : { minAvailable: replicas };
    const spec = { selector: { matchLabels: { app: name } }, ...limit };
    store.create("poddisruptionbudgets", { metadata: { name, namespace } as Pod["metadata"], spec }, CLUSTER);
  }

  #createOwner(plural: Plural, name: string, app: string, own: object, ownerReferences?: object[]): string {
    const metadata = { name, namespace, ownerReferences };
    const spec = { ...own, selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec: {} } };
    return this.#world.store.create(plural, { metadata, spec }, CLUSTER).metadata.name;
  }

  #createReplica(app: string, ordinal?: number, node?: string): Pod {
    return this.apps.get(app)?.kind === "StatefulSet"
      ? this.#createPod(`${app}-${ordinal}`, { app }, ["StatefulSet", app], node)
      : this.#createPod(`${app}-${this.#count++}`, { app, [HASH_LABEL]: HASH }, ["ReplicaSet", this.#setOf(app)], node);
  }

  #createPod(name: string, labels: object, [kind, owner]: [string, string], nodeName?: string): Pod {
    const metadata = { name, namespace, labels, ownerReferences: [this.#referenceTo(kind, owner)] };
    const pod = { metadata, spec: { nodeName }, status: { phase: "Pending" } };
    return this.#world.store.create("pods", pod, CLUSTER) as Pod;
  }

  #referenceTo(kind: string, name: string): object {
    const { uid } = this.#world.store.get(`${kind.toLowerCase()}s` as Plural, name)?.metadata ?? {};
    return { apiVersion: "apps/v1", kind, name, uid, controller: true };
  }

  #setOf(app: string): string {
    return this.apps.get(app)?.kind === "Deployment" ? `${app}-${HASH}` : app;
  }
}
