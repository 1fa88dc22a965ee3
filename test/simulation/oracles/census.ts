import type { Pod } from "../../../shared/kube/objects.ts";
import type { App } from "../model/apps.ts";
import { appOf, bootOf, budgetStatusOf, changedAt, isAppPod, isDetached, isReady, serves } from "../model/pods.ts";
import type { World } from "../model/world.ts";
import type { Turn, Turns } from "./turns.ts";

/** One unbroken time in which a pod served. */
export interface Stint {
  pod: Pod;
  from: number;
  /** Infinite while it lasts. */
  until: number;
  /** The turn that ended it, by an eviction or a reboot. */
  takenBy?: Turn;
}

/** How an app stood from one change to the next. */
export interface Standing {
  at: number;
  wall: number;
  wanted: number;
  serving: number;
  /** How many of the pods that it wants do not serve, detached ones aside. */
  lacking: number;
  /** What its PDB wants Ready, if it has one. */
  guarded?: number;
}

const NEVER = Number.POSITIVE_INFINITY;

/**
 * Who serves, as an application would see it: a pod that is Ready and not terminating, on a Node that is Ready.
 * Once Rota has called for a reboot or opened a maintenance, that node's pods are gone, whatever they still show.
 */
export class Census {
  readonly #world: World;
  readonly #turns: Turns;
  readonly #stints = new Map<string, Stint[]>();
  readonly #standings = new Map<string, Standing[]>();
  /** By turn, the boot that it has given up. */
  readonly #doomed = new Map<Turn, string>();

  constructor(world: World, turns: Turns) {
    this.#world = world;
    this.#turns = turns;
    const { store, workloads } = world;
    for (const app of workloads.apps.keys()) {
      this.#stints.set(app, []);
      this.#standings.set(app, []);
    }
    this.#countAll();
    store.onChange("pods", ({ before, after }) => {
      const pod = (after ?? before) as Pod;
      if (isAppPod(pod)) this.#count(appOf(pod));
    });
    store.onChange("nodes", ({ before, after }) => isReady(before) === isReady(after) || this.#countAll());
    for (const plural of ["deployments", "statefulsets", "widgets", "poddisruptionbudgets"] as const)
      store.onChange(plural, ({ name }) => this.#count(name));
    const spare = (turn: Turn) => this.#doomed.delete(turn) && this.#countAll();
    turns.listeners.lost.push(spare);
    // A maintenance may end with no reboot.
    turns.listeners.entered.push(
      (turn) => turn.recorded === "AfterReboot" && world.machines.get(turn.node)?.boot === turn.boot && spare(turn),
    );
  }

  /** By pod name, its latest stint, if that lasted into the time from `since`. */
  servedSince(app: string, since: number): Stint[] {
    const latest = new Map(this.#stints.get(app)?.map((stint) => [stint.pod.metadata.name, stint]));
    return [...latest.values()].filter(({ until }) => until >= since);
  }

  serving(app: string): Stint[] {
    return this.servedSince(app, NEVER);
  }

  takenBy(app: string, turn: Turn): Stint[] {
    return this.#stints.get(app)?.filter(({ takenBy }) => takenBy === turn) ?? [];
  }

  standingsSince(app: string, since: number, clock: "at" | "wall" = "at"): Standing[] {
    const all = this.#standings.get(app) ?? [];
    return all.slice(
      Math.max(
        0,
        all.findLastIndex((standing) => standing[clock] < since),
      ),
    );
  }

  /** How many of the pods that it wants have been unready or missing ever since that time on the wall clock. */
  deadSince(app: string, wall: number): number {
    const unready = this.#world.store.all("pods").filter((pod) => appOf(pod) === app && !isReady(pod));
    const lacking = Math.min(...this.standingsSince(app, wall, "wall").map((standing) => standing.lacking));
    return Math.max(lacking, unready.filter((pod) => changedAt(pod) <= wall).length - this.#addedByRollout(app));
  }

  /** The pods that its ReplicaSets ask for beyond its replicas. It lacks nothing for their being down. */
  #addedByRollout(app: string): number {
    const { workloads } = this.#world;
    const asked = workloads.replicaSetsOf(app).reduce((sum, { spec }) => sum + (spec.replicas ?? 0), 0);
    return Math.max(0, asked - workloads.replicasOf(app));
  }

  evict(stint: Stint, turn: Turn): void {
    stint.takenBy = turn;
  }

  doom(turn: Turn, boot: string): void {
    // A person may take the slot just before the call, and not only after it.
    if (turn.lostAt) return;
    this.#doomed.set(turn, boot);
    for (const app of this.#stints.keys())
      for (const stint of this.serving(app)) if (stint.pod.spec.nodeName === turn.node) stint.takenBy = turn;
    this.#countAll();
  }

  #countAll(): void {
    for (const app of this.#stints.keys()) this.#count(app);
  }

  #count(app: string): void {
    const { store, workloads, timeline } = this.#world;
    if ((workloads.apps.get(app) as App).kind === "Job") return;
    const pods = store.all("pods").filter((pod) => appOf(pod) === app && this.#serves(pod));
    const fresh = new Map(pods.map((pod) => [pod.metadata.uid, pod]));
    for (const stint of this.serving(app)) {
      const pod = fresh.get(stint.pod.metadata.uid);
      if (pod) stint.pod = pod;
      else stint.until = timeline.now;
      fresh.delete(stint.pod.metadata.uid);
    }
    for (const pod of fresh.values()) this.#stints.get(app)?.push({ pod, from: timeline.now, until: NEVER });
    const wanted = workloads.replicasOf(app);
    this.#standings.get(app)?.push({
      at: timeline.now,
      wall: timeline.wall,
      wanted,
      serving: pods.length,
      lacking: Math.max(0, wanted - pods.filter((pod) => !isDetached(pod)).length),
      guarded: budgetStatusOf(store, app)?.desiredHealthy,
    });
  }

  #serves(pod: Pod): boolean {
    const node = pod.spec.nodeName ?? "";
    if (!serves(pod) || !isReady(this.#world.store.get("nodes", node))) return false;
    return this.#doomed.get(this.#turns.latest.get(node) as Turn) !== bootOf(pod);
  }
}
