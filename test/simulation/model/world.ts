import { EventEmitter } from "node:events";
import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import { ApiServer } from "./api-server.ts";
import type { App } from "./apps.ts";
import { Controllers } from "./controllers.ts";
import { Kubelets } from "./kubelets.ts";
import { Machine } from "./machine.ts";
import { Operator } from "./operator.ts";
import { isAppPod } from "./pods.ts";
import { applyPolicy, POOLS, type Pool, type Rules } from "./policies.ts";
import { NAMESPACE } from "./process.ts";
import type { Update } from "./releases.ts";
import { Replica } from "./replica.ts";
import { Scheduler } from "./scheduler.ts";
import type { Setup } from "./setup.ts";
import { PERSON, Store } from "./store.ts";
import { employTechnician } from "./technician.ts";
import { Timeline } from "./timeline.ts";
import { WorkloadControllers } from "./workload-controllers.ts";
import { Workloads } from "./workloads.ts";

interface Halt {
  os?: string;
  version?: string;
  node: string;
  reason?: string;
  since: string;
}

export interface SharedState {
  pauses?: object[];
  halts?: Halt[];
}

/** One simulated cluster, with the real agents and coordinators in it. */
export class World extends EventEmitter<{ resumed: [] }> {
  readonly scenario: Setup;
  readonly timeline: Timeline;
  readonly store: Store;
  readonly server: ApiServer;
  readonly machines = new Map<string, Machine>();
  readonly replicas: Replica[];
  readonly workloads: Workloads;
  readonly workloadControllers: WorkloadControllers;
  readonly scheduler = new Scheduler(this);
  readonly kubelets = new Kubelets(this);
  readonly operator = new Operator(this);
  readonly controllers: Controllers;
  /** The most that any process's clock has been ahead. */
  furthestAhead = 0;
  /** What the staged update does to a node that boots it. */
  update: Update;
  /** The machines that have booted it, in order. */
  readonly updated: Machine[] = [];
  /** Those that rebooted for it while it was bad. */
  readonly reached = new Set<Machine>();
  /** Those that it has made unwell, that have rolled back from it, or on which it has broken a pod. */
  readonly harmed = new Set<Machine>();
  /** Since when a halt or a broken release has been there for a person to see. */
  troubleSince?: number;
  /** As `rota-state` has it. */
  state: SharedState = {};
  /** What the stored policies say, in the scenario's terms. The oracles read these, and never Rota's parse of them. */
  rules: Readonly<Record<Pool, Rules>>;

  constructor(scenario: Setup, traced: boolean) {
    super();
    this.scenario = scenario;
    this.update = scenario.update ?? "good";
    this.timeline = new Timeline(scenario.jitter, traced);
    this.store = new Store(this.timeline);
    this.server = new ApiServer(this.store, this.timeline);
    this.rules = { main: scenario.rules, edge: scenario.rules };
    for (const pool of POOLS) this.editPolicy(pool, {});
    for (const [index, setup] of scenario.nodes.entries())
      this.machines.set(`n${index}`, new Machine(this, `n${index}`, setup));
    const oneEach = scenario.nodes.map((_, firstNode): App => ({ kind: "ReplicaSet", replicas: 1, firstNode }));
    this.workloads = new Workloads(this, scenario.apps ?? oneEach, [...this.machines.keys()], scenario.criticalDaemon);
    for (const machine of scenario.spareCpus === undefined ? [] : this.machines.values()) {
      const pods = this.store.all("pods").filter((pod) => isAppPod(pod) && pod.spec.nodeName === machine.name);
      machine.resize(Math.max(1, pods.length + (scenario.spareCpus ?? 0)));
    }
    this.workloadControllers = new WorkloadControllers(this);
    this.controllers = new Controllers(this);
    this.store.onChange("configmaps", ({ after }) => {
      this.state = JSON.parse(after?.data?.["state.json"] ?? "{}");
    });
    // A leader lists its failures there, also where the scenario has no election.
    const leader = { metadata: { name: "rota-coordinator", namespace: NAMESPACE } };
    if (scenario.coordinators !== "elected") this.store.create("leases", leader, PERSON);
    const names = scenario.coordinators === "one" ? ["coordinator A"] : ["coordinator A", "coordinator B"];
    this.replicas = names.map((name) => new Replica(this, name, scenario));
  }

  start(): void {
    employTechnician(this);
    for (const machine of this.machines.values())
      this.timeline.after(this.timeline.between(0, 100), () => machine.startAgent());
    for (const replica of this.replicas) this.timeline.after(this.timeline.between(0, 100), () => replica.start());
  }

  editPolicy(pool: Pool, change: Partial<Rules>): void {
    this.rules = { ...this.rules, [pool]: { ...this.rules[pool], ...change } };
    applyPolicy(this.store, pool, this.rules[pool], this.scenario.hooks);
  }

  /** Every replica runs and is sound, and has been for long enough to have held an election. */
  get hasSoundLeader(): boolean {
    return this.replicas.every(({ process }) => process?.isSound);
  }

  statusOf(node: string): NodeRebootStatus {
    return this.store.get("nodereboots", node)?.status ?? {};
  }

  /** As `rota resume` does to halts. */
  resume(lifts: (halt: Halt) => boolean): void {
    this.emit("resumed");
    this.editState({ halts: this.state.halts?.filter((halt) => !lifts(halt)) });
  }

  mendUpdate(): void {
    this.update = "good";
    for (const machine of this.updated) machine.recover();
    this.controllers.reconcile();
  }

  deleteBudget(app: string): void {
    this.store.delete("poddisruptionbudgets", app, PERSON);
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

  /** By hand, and so with no verdict. */
  release(slot: string): void {
    const metadata = { labels: { "rota.dev/phase": null }, annotations: { "rota.dev/outcome": "Released" } };
    this.store.patch("leases", slot, { metadata, spec: { holderIdentity: "" } }, PERSON);
  }
}

export function isSlot(lease: string): boolean {
  return lease.startsWith("reboot-");
}
