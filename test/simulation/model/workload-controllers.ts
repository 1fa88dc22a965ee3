import { EventEmitter } from "node:events";
import type { Deployment, Pod } from "../../../shared/kube/objects.ts";
import { type App, KINDS, paceOf } from "./apps.ts";
import {
  APPS_NAMESPACE,
  appOf,
  budgetStatusOf,
  HASH_LABEL,
  isAvailable,
  isFinished,
  isReady,
  ownerOf,
  podsOf,
} from "./pods.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER } from "./store.ts";
import { timestamp } from "./timeline.ts";
import { referenceTo, type Workloads } from "./workloads.ts";

export type Chore = (() => unknown) | undefined;

const VIOLATION = 'violates PodSecurity "restricted:latest": runAsNonRoot != true';
const OVER_QUOTA = "exceeded quota: pods, requested: pods=1";

interface Home extends Surroundings {
  workloads: Workloads;
  controllers: { tend(app: string): void };
}

/** The controllers of Deployments, ReplicaSets, StatefulSets, Widgets, Jobs and PDBs, and the admission of their pods. */
export class WorkloadControllers extends EventEmitter<{ refused: [app: string] }> {
  /** While this is above zero, admission refuses every app's new pods. */
  strictness = 0;
  /** Counts the times that it has become so. */
  spell = 0;
  /** The apps that a quota allows no pod beyond their replicas. */
  readonly quotas: Set<string>;
  /** By owner that lacks a pod, why it was refused one. */
  readonly #refusals = new Map<string, string>();
  readonly #world: Home;

  constructor(world: Home) {
    super();
    this.#world = world;
    this.quotas = new Set([...world.workloads.apps].flatMap(([name, { quota }]) => (quota ? name : [])));
  }

  /** Whether a controller of the app lacks a pod, and has said that it is refused one. */
  isRefused(app: string): boolean {
    return this.#refusalsOf(app).length > 0;
  }

  /** The same, for a reason that no eviction would take away. */
  showsRefusal(app: string): boolean {
    return this.#refusalsOf(app).includes(VIOLATION);
  }

  #refusalsOf(app: string): string[] {
    return [...this.#refusals].flatMap(([owner, why]) => (owner.split("-")[0] === app ? why : []));
  }

  /** The next thing that the app's controllers would do. */
  choreFor(app: string): Chore {
    return this.#podChore(app) ?? this.#budgetChore(app);
  }

  #podChore(app: string): Chore {
    const { workloads } = this.#world;
    const { kind } = workloads.apps.get(app) as App;
    if (kind === "StatefulSet") return this.#memberChore(app);
    if (kind !== "Deployment") return this.#replicaChore(app, workloads.objectOf(app));
    const sets = workloads.replicaSetsOf(app);
    return sets.map((set) => this.#replicaChore(app, set)).find(Boolean) ?? this.#rolloutChore(app, sets);
  }

  #budgetChore(app: string): Chore {
    const { store } = this.#world;
    const status = budgetStatusOf(store, app);
    const isCurrent = JSON.stringify(status) === JSON.stringify(store.get("poddisruptionbudgets", app)?.status);
    return isCurrent ? undefined : () => store.patch("poddisruptionbudgets", app, { status }, CLUSTER);
  }

  #memberChore(app: string): Chore {
    const { store, server, workloads, timeline } = this.#world;
    const { ordered, minReadySeconds } = workloads.apps.get(app) as App;
    const [set, replicas] = [workloads.objectOf(app), workloads.replicasOf(app)];
    const spare = podsOf(store, app).find(({ metadata }) => Number(metadata.name.split("-")[1]) >= replicas);
    if (spare) return () => server.terminate(spare, CLUSTER);
    for (let ordinal = 0; ordinal < replicas; ordinal++) {
      const member = store.get("pods", `${app}-${ordinal}`);
      if (!member) return this.#creating(app, set, `${app}-${ordinal}`);
      // While it waits for a lower member it tries nothing, so its last word on a missing one stands.
      const isWaiting = ordered && !isAvailable(member, minReadySeconds, timeline.wall);
      if (isWaiting && podsOf(store, app).length < replicas) return undefined;
    }
    return this.#showing(app, set, undefined);
  }

  /** It lets go of a pod that has lost the hash, adopts one that has it again, and then makes up the number. */
  #replicaChore(app: string, owner: Deployment): Chore {
    const { store, server, workloads } = this.#world;
    const pods = store.all("pods").filter((pod) => appOf(pod) === app && !pod.metadata.deletionTimestamp);
    const owns = (pod: Pod) => ownerOf(pod)?.uid === owner.metadata.uid;
    const hash = owner.spec.selector?.matchLabels?.[HASH_LABEL];
    const misfit = pods.find((pod) => owns(pod) !== (pod.metadata.labels?.[HASH_LABEL] === hash));
    if (misfit) {
      const ownerReferences = owns(misfit) ? null : [referenceTo(owner)];
      return () => store.patch("pods", misfit.metadata.name, { metadata: { ownerReferences } }, CLUSTER);
    }
    const youngestFirst = pods.filter(owns).reverse();
    const excess = youngestFirst.length - (owner.spec.replicas ?? workloads.replicasOf(app));
    if (excess <= 0) return excess < 0 ? this.#creating(app, owner) : this.#showing(app, owner, undefined);
    const spare = youngestFirst.find(({ spec }) => !spec.nodeName) ?? youngestFirst.find((pod) => !isReady(pod));
    return () => server.terminate(spare ?? (youngestFirst[0] as Pod), CLUSTER);
  }

  /** It counts only the pods that its ReplicaSets own. */
  #rolloutChore(app: string, sets: Deployment[]): Chore {
    const { store, workloads, timeline } = this.#world;
    const [wish, wanted] = [workloads.apps.get(app) as App, workloads.replicasOf(app)];
    const sizeOf = (set: Deployment) => set.spec.replicas ?? 0;
    const resize = (set: Deployment, replicas: number) => () =>
      store.patch("replicasets", set.metadata.name, { spec: { replicas } }, CLUSTER);
    const newest = sets.at(-1) as Deployment;
    const old = sets.filter((set) => set !== newest && sizeOf(set) > 0);
    const ownedBy = ({ metadata }: Deployment) => store.all("pods").filter((pod) => ownerOf(pod)?.uid === metadata.uid);
    if (wish.solo === "Recreate" && sets.some((set) => set !== newest && sizeOf(set) + ownedBy(set).length > 0))
      return old[0] && resize(old[0], 0);
    if (old.length === 0 || sizeOf(newest) > wanted)
      return sizeOf(newest) === wanted ? undefined : resize(newest, wanted);

    const { maxSurge, maxUnavailable } = paceOf(wish);
    const oldSize = old.reduce((sum, set) => sum + sizeOf(set), 0);
    const room = Math.min(wanted, wanted + maxSurge - oldSize);
    if (room > sizeOf(newest)) return resize(newest, room);
    const availableIn = (set: Deployment) =>
      ownedBy(set).filter((pod) => isAvailable(pod, wish.minReadySeconds, timeline.wall)).length;
    if (oldSize + availableIn(newest) <= Math.max(0, wanted - maxUnavailable)) return undefined;
    const next = old.find((set) => availableIn(set) < sizeOf(set)) ?? (old[0] as Deployment);
    return resize(next, sizeOf(next) - 1);
  }

  /** A quota counts a pod until it has gone. */
  #creating(app: string, owner: Deployment, name?: string): Chore {
    const { store, workloads } = this.#world;
    const used = () => store.all("pods").filter((pod) => appOf(pod) === app && !isFinished(pod)).length;
    const isFull = this.quotas.has(app) && used() >= workloads.replicasOf(app);
    const why = this.strictness > 0 ? VIOLATION : isFull ? OVER_QUOTA : undefined;
    return why ? this.#showing(app, owner, why) : () => workloads.createPod(owner, name);
  }

  /** A ReplicaSet and its Deployment have a condition for a refusal. Every controller records an Event. */
  #showing(app: string, { apiVersion, kind, metadata }: Deployment, why: string | undefined): Chore {
    const { store, workloads, timeline } = this.#world;
    const { name, uid, namespace = APPS_NAMESPACE } = metadata;
    if (this.#refusals.get(name) === why) return undefined;
    return () => {
      const [at, told] = [timestamp(timeline.wall), { reason: "FailedCreate", message: `pods is forbidden: ${why}` }];
      if (why) this.#refusals.set(name, why);
      else this.#refusals.delete(name);
      timeline.note(CLUSTER.name, `${name} is ${why ? `refused a pod: ${why}` : "no longer refused"}`);
      if (kind === "ReplicaSet") {
        const conditions = why ? [{ type: "ReplicaFailure", status: "True", lastTransitionTime: at, ...told }] : null;
        store.patch("replicasets", name, { status: { conditions } }, CLUSTER);
        store.patch(KINDS[(workloads.apps.get(app) as App).kind].plural, app, { status: { conditions } }, CLUSTER);
      }
      if (why) {
        const involvedObject = { apiVersion, kind, name, namespace, uid };
        const event = { metadata: { name: `${name}.${store.version}`, namespace }, involvedObject, type: "Warning" };
        store.create("events", { ...event, ...told, firstTimestamp: at, lastTimestamp: at }, CLUSTER);
        this.emit("refused", app);
      }
      this.#world.controllers.tend(app);
    };
  }
}
