import { Coordinator } from "../../../coordinator/coordinator.ts";
import { Leadership } from "../../../coordinator/leadership.ts";
import { ClusterView } from "../../../coordinator/view/cluster-view.ts";
import { Process, Site, type Surroundings } from "./process.ts";
import type { Setup } from "./setup.ts";

/** One of the coordinator's replicas. Unless the scenario has an election, it leads whenever it runs. */
export class Replica {
  readonly site = new Site();
  process?: Process;
  readonly #world: Surroundings;
  readonly #name: string;
  readonly #scenario: Setup;
  #lives = 0;

  constructor(world: Surroundings, name: string, scenario: Setup) {
    this.#world = world;
    this.#name = name;
    this.#scenario = scenario;
    this.site.batching = scenario.batching ?? 0;
  }

  start(): void {
    if (this.process) return;
    // It may have to wait for its predecessor's Lease to run out.
    if (this.#lives > 0) this.site.troubleUntil(this.#world.timeline.now + 10_000);
    this.process = new Process(this.#world, this.site, { name: this.#name, role: "coordinator" });
    const { runtime, signal } = this.process;
    const options = {
      identity: `${this.#name}.${this.#lives++}`,
      version: "0.0.0",
      maxUnavailable: this.#scenario.clusterLimit,
    };
    if (this.#scenario.coordinators === "elected") void new Coordinator(runtime, options).run(signal);
    else {
      const view = new ClusterView(runtime);
      view.follow(signal);
      void new Leadership(runtime, view, options, signal).run();
    }
  }

  kill(): void {
    this.process?.kill();
    this.process = undefined;
  }
}
