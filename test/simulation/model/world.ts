import type { Scenario } from "../scenario.ts";
import { ApiServer } from "./api-server.ts";
import { Controllers } from "./controllers.ts";
import { Machine } from "./machine.ts";
import { applyPolicy, POOLS, type Pool, type Rules } from "./policies.ts";
import { NAMESPACE } from "./process.ts";
import { Replica } from "./replica.ts";
import { PERSON, Store } from "./store.ts";
import { Timeline } from "./timeline.ts";

export interface SharedState {
  pauses?: object[];
  halts?: object[];
}

/** One simulated cluster, with the real agents and coordinators in it. */
export class World {
  readonly scenario: Scenario;
  readonly timeline: Timeline;
  readonly store: Store;
  readonly server: ApiServer;
  readonly machines = new Map<string, Machine>();
  readonly replicas: Replica[];
  readonly controllers: Controllers;
  /** What the stored policies say, in the scenario's terms. The oracles read these, and never Rota's parse of them. */
  rules: Readonly<Record<Pool, Rules>>;

  constructor(scenario: Scenario, traced: boolean) {
    this.scenario = scenario;
    this.timeline = new Timeline(scenario.jitter, traced);
    this.store = new Store(this.timeline);
    this.server = new ApiServer(this.store, this.timeline);
    this.rules = { main: scenario.rules, edge: scenario.rules };
    for (const pool of POOLS) this.editPolicy(pool, {});
    for (const [index, setup] of scenario.nodes.entries())
      this.machines.set(`n${index}`, new Machine(this, `n${index}`, setup));
    this.controllers = new Controllers(this, this.machines, scenario.hooks === "annotation");
    const names = scenario.coordinators === "one" ? ["coordinator A"] : ["coordinator A", "coordinator B"];
    this.replicas = names.map((name) => new Replica(this, name, scenario));
  }

  start(): void {
    for (const machine of this.machines.values())
      this.timeline.after(this.timeline.between(0, 100), () => machine.startAgent());
    for (const replica of this.replicas) this.timeline.after(this.timeline.between(0, 100), () => replica.start());
  }

  editPolicy(pool: Pool, change: Partial<Rules>): void {
    this.rules = { ...this.rules, [pool]: { ...this.rules[pool], ...change } };
    applyPolicy(this.store, pool, this.rules[pool], this.scenario.hooks);
  }

  get state(): SharedState {
    return JSON.parse(this.store.get("configmaps", "rota-state")?.data?.["state.json"] ?? "{}");
  }

  /** As `rota pause` and `rota resume` do. */
  editState(change: SharedState): void {
    const metadata = { name: "rota-state", namespace: NAMESPACE };
    const data = { "state.json": JSON.stringify({ ...this.state, ...change }) };
    if (this.store.get("configmaps", metadata.name)) this.store.patch("configmaps", metadata.name, { data }, PERSON);
    else this.store.create("configmaps", { metadata, data }, PERSON);
  }

  heldSlots() {
    return this.store.all("leases").filter((lease) => isSlot(lease.metadata.name) && lease.spec?.holderIdentity);
  }

  /** As `rota release` does. */
  release(slot: string): void {
    const metadata = { labels: { "rota.dev/phase": null }, annotations: { "rota.dev/outcome": "Released" } };
    this.store.patch("leases", slot, { metadata, spec: { holderIdentity: "" } }, PERSON);
  }
}

export function isSlot(lease: string): boolean {
  return lease.startsWith("reboot-");
}
