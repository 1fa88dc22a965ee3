import { keepsApart } from "./model/apps.ts";
import { AMPLE_CPUS } from "./model/machine.ts";
import { podsOf } from "./model/pods.ts";
import { POOLS } from "./model/policies.ts";
import type { World } from "./model/world.ts";

/** After this, teams give up whatever no drain can get past. */
export const TEAMS_PATIENCE = 60_000;
/** They do so sooner, once the rollout has stood still for this long. */
const STANDSTILL = 12_000;
const BETWEEN_EDITS = 5_000;

/**
 * A floor may hold a node for ever, so once the faults are over the teams mend their workloads. They take away only
 * real obstacles: a node that waits for a sound workload still keeps the rollout from ending.
 */
export class Teams {
  readonly #world: World;
  #movedAt = 0;
  #editedAt = Number.NEGATIVE_INFINITY;

  constructor(world: World) {
    this.#world = world;
  }

  attend(calmFor: number): void {
    const { timeline } = this.#world;
    if (this.#world.heldSlots().length > 0) this.#movedAt = timeline.now;
    this.#replaceLostMachines();
    this.#editNamedApps();
    if (calmFor > TEAMS_PATIENCE || Math.min(calmFor, timeline.now - this.#movedAt) > STANDSTILL) this.#giveWay();
  }

  #replaceLostMachines(): void {
    const { machines, workloads } = this.#world;
    const left = [...machines.values()].flatMap(({ name, state }) => (state === "Gone" ? [] : name));
    if (left.length === 0) return;
    for (const [tied, home] of workloads.homes) if (!left.includes(home)) workloads.rehome(tied, left[0] as string);
    for (const [name, app] of workloads.apps)
      if (keepsApart(app) && workloads.replicasOf(name) > left.length) workloads.edit(name, { replicas: left.length });
  }

  /** Rota remembers a failed surge or a refusal until the workload changes. */
  #editNamedApps(): void {
    const { machines, workloads, controllers, timeline } = this.#world;
    if (timeline.now - this.#editedAt < BETWEEN_EDITS) return;
    this.#editedAt = timeline.now;
    const reasons = [...machines.keys()].flatMap((node) => this.#world.statusOf(node).waitReasons ?? []);
    const named = new Set(reasons.map(({ subject = "" }) => subject.split("/").at(-1) ?? ""));
    for (const app of named) if (controllers.hindered.has(app) && workloads.apps.has(app)) workloads.edit(app, {});
  }

  #giveWay(): void {
    const { store, machines, workloads, workloadControllers, controllers } = this.#world;
    for (const { metadata } of store.all("poddisruptionbudgets")) this.#world.deleteBudget(metadata.name);
    for (const machine of machines.values()) if (machine.cpus < AMPLE_CPUS) machine.resize(AMPLE_CPUS);
    for (const pool of POOLS) if (this.#world.rules[pool].noRoom) this.#world.editPolicy(pool, { noRoom: undefined });
    // With a pod on every node, a rollout that may lack none has nowhere to go.
    const nodes = store.all("nodes").length;
    for (const [name, app] of workloads.apps)
      if (keepsApart(app) && workloads.replicasOf(name) >= nodes && podsOf(store, name).length > nodes)
        workloads.edit(name, { replicas: Math.max(0, nodes - 1) });
    workloadControllers.quotas.clear();
    controllers.tend(...workloads.apps.keys());
  }
}
