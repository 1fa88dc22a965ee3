import { EventEmitter } from "node:events";
import { Agent } from "../../../agent/agent.ts";
import type { Host, RebootAnswer, SourceReading } from "../../../agent/host/host.ts";
import { because } from "../../../shared/api/causes.ts";
import { HOSTNAME } from "./apps.ts";
import { isReady } from "./pods.ts";
import { Process, Site, type Surroundings } from "./process.ts";
import type { Update } from "./releases.ts";
import type { NodeSetup, Setup } from "./setup.ts";
import { CLUSTER } from "./store.ts";
import { isMaintenanceAsked } from "./technician.ts";
import { timestamp } from "./timeline.ts";

const DAY = 86_400_000;
export const AMPLE_CPUS = 64;
export const GPU = "example.com/gpu";

/** Ways in which a machine misbehaves until told otherwise. */
export type Ailment =
  | "refusesOnce"
  | "ignoresOnce"
  | "unclearOnce"
  | "logindSilent"
  | "inhibited"
  | "rollsBack"
  | "staysDown"
  | "notReady"
  | "hooksFail"
  | "hooksSilent"
  | "podsStuck"
  | "podsSlow";

interface Events {
  called: [Process, RebootAnswer["outcome"]];
  hookPassed: [phase: string];
  booted: [];
  /** It has booted with the update staged, and is on its old version. */
  rolledBack: [];
}

interface Home extends Surroundings {
  scenario: Setup;
  update: Update;
  updated: Machine[];
  reached: Set<Machine>;
  harmed: Set<Machine>;
}

/** A host with its logind, its update source, its kubelet's Node and its agent. */
export class Machine extends EventEmitter<Events> {
  readonly name: string;
  readonly site = new Site();
  readonly ailments = new Set<Ailment>();
  state: "Up" | "ShuttingDown" | "Down" | "Gone" = "Up";
  boots = 0;
  /** On the wall clock. */
  wentDownAt = -DAY;
  /** When it first booted the update. */
  updatedAt = Number.POSITIVE_INFINITY;
  cpus = AMPLE_CPUS;
  /** An update is staged, or the sentinel file exists. */
  isNeeded: boolean;
  agent?: Process;
  readonly #world: Home;
  readonly #setup: NodeSetup;
  #bootedAt = -DAY;
  #reportedBoot: string;
  #wake?: () => void;

  constructor(world: Home, name: string, setup: NodeSetup) {
    super();
    this.#world = world;
    this.#setup = setup;
    this.name = name;
    this.isNeeded = setup.need !== "request";
    this.#reportedBoot = this.boot;
    this.register(-DAY);
  }

  get boot(): string {
    return `${this.name}-boot-${this.boots}`;
  }

  get isRunning(): boolean {
    return this.state === "Up" || this.state === "ShuttingDown";
  }

  /** The version that the next boot would bring. */
  get staged(): string | undefined {
    return this.#setup.need === "update" && this.isNeeded ? "2" : undefined;
  }

  /** The next boot would bring the update. Where no machine has an updater, that is what the sentinel files are for. */
  get awaitsTheUpdate(): boolean {
    const bearer = this.#world.scenario.nodes.some(({ need }) => need === "update") ? "update" : "sentinel";
    return this.isNeeded && this.#setup.need === bearer;
  }

  get runsTheUpdate(): boolean {
    return this.#world.updated.includes(this);
  }

  get version(): string {
    return this.runsTheUpdate && this.#setup.need === "update" ? "2" : "1";
  }

  get kind(): string {
    return this.#setup.isLarge ? "large" : "small";
  }

  /** What the update does to it at present. */
  get harm(): Update | undefined {
    const { update, updated, scenario } = this.#world;
    const isSpared = scenario.spared === "its canary" ? updated[0] === this : scenario.spared && !this.#setup.isLarge;
    return this.runsTheUpdate && update !== "good" && update !== "rolls back" && !isSpared ? update : undefined;
  }

  /** The harm is to the node, whatever apps run there. */
  get isUnwell(): boolean {
    return this.harm !== undefined && this.harm !== "breaks one app";
  }

  get awaitsItsTurn(): boolean {
    const { annotations = {} } = this.#world.store.get("nodes", this.name)?.metadata ?? {};
    const isRequested = "rota.dev/reboot-requested" in annotations && this.boots === 0;
    return this.state !== "Gone" && (this.isNeeded || isRequested || isMaintenanceAsked(this.#world, this.name));
  }

  register(createdAt = this.#world.timeline.wall): void {
    const { store } = this.#world;
    if (this.state === "Gone" || store.get("nodes", this.name)) return;
    const { pool, zone, controlPlane, need } = this.#setup;
    const labels = {
      pool,
      zone,
      [HOSTNAME]: this.name,
      "kubernetes.io/arch": "amd64",
      "node.kubernetes.io/instance-type": this.kind,
      ...(controlPlane && { "node-role.kubernetes.io/control-plane": "" }),
    };
    const annotations = need === "request" && createdAt < 0 ? { "rota.dev/reboot-requested": "once" } : {};
    const metadata = { name: this.name, creationTimestamp: timestamp(createdAt), labels, annotations };
    store.create("nodes", { metadata, spec: {} }, CLUSTER);
    this.report();
  }

  /** Brings the Node's status up to date. */
  report(): void {
    const { store, timeline } = this.#world;
    const node = store.get("nodes", this.name);
    const ready = this.isRunning && this.#reportedBoot === this.boot && !this.ailments.has("notReady");
    const condition = { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: timestamp(timeline.wall) };
    const conditions = node?.status && isReady(node) === ready ? undefined : [condition];
    const gpus = this.#reportedBoot === this.boot && this.harm === "loses its GPU" ? "0" : "1";
    const allocatable = { cpu: String(this.cpus), memory: "64Gi", pods: "110", [GPU]: gpus };
    const nodeInfo = this.#reportedBoot === this.boot ? { bootID: this.boot, osImage: `os ${this.version}` } : {};
    store.patch("nodes", this.name, { status: { conditions, allocatable, nodeInfo } }, CLUSTER);
  }

  /** The update has been mended. */
  recover(): void {
    this.report();
    this.startAgent();
  }

  resize(cpus: number): void {
    this.cpus = cpus;
    this.#world.store.patch("nodes", this.name, { status: { allocatable: { cpu: String(cpus) } } }, CLUSTER);
  }

  startAgent(): void {
    if (this.agent || this.state !== "Up" || this.harm === "breaks the network") return;
    const actor = { name: `agent ${this.name}`, role: "agent", node: this.name, boot: this.boot } as const;
    const process = new Process(this.#world, this.site, actor);
    const options = { nodeName: this.name, version: "0.0.0", fluoCompat: false };
    const agent = new Agent(process.runtime, this.#hostFor(process), options);
    this.agent = process;
    this.#wake = () => process.after(1, () => agent.wake());
    void agent.run(process.signal);
  }

  killAgent(): void {
    this.agent?.kill();
    this.agent = undefined;
  }

  setNeeded(isNeeded: boolean): void {
    this.isNeeded = isNeeded;
    this.#wake?.();
  }

  powerCycle(): void {
    if (!this.isRunning) return;
    const { timeline } = this.#world;
    timeline.note(this.name, "goes down");
    this.state = "Down";
    this.wentDownAt = timeline.wall;
    this.killAgent();
    // After a quick reboot the Node has been Ready throughout.
    timeline.after(timeline.between(0, 5_000), () => this.report());
    timeline.after(timeline.between(500, 3_000), () => this.#start());
  }

  #start(): void {
    const { timeline } = this.#world;
    if (this.state !== "Down") return;
    const retry = () => timeline.after(1_000, () => this.#start());
    if (this.ailments.has("staysDown")) return void retry();
    const rollsBack = this.staged && (this.ailments.delete("rollsBack") || this.#world.update === "rolls back");
    if (this.awaitsTheUpdate && !rollsBack) {
      this.#world.updated.push(this);
      this.updatedAt = timeline.now;
    }
    // With no updater there is nothing to roll back from.
    const isBad = this.#world.update === "rolls back" ? rollsBack : this.#world.update !== "good";
    if (this.awaitsTheUpdate && isBad) this.#world.reached.add(this);
    if (rollsBack || this.isUnwell) this.#world.harmed.add(this);
    this.isNeeded &&= Boolean(rollsBack);
    if (this.harm === "kills the machine") return void retry();
    this.state = "Up";
    this.boots++;
    this.#bootedAt = timeline.now;
    if (rollsBack) this.emit("rolledBack");
    const { boot } = this;
    if (this.harm === "panics")
      timeline.after(timeline.between(1_500, 2_900), () => this.harm && boot === this.boot && this.powerCycle());
    timeline.note(this.name, `is up on ${this.boot}, version ${this.version}`);
    this.emit("booted");
    timeline.after(timeline.between(0, 1_500), () => this.startAgent());
    timeline.after(timeline.between(0, 1_500), () => {
      if (this.isRunning) this.#reportedBoot = this.boot;
      this.report();
    });
  }

  #reboot(caller: Process): RebootAnswer {
    const { timeline } = this.#world;
    const isRefused = this.state === "Up" && this.ailments.delete("refusesOnce");
    const outcome = isRefused ? "Refused" : this.ailments.delete("unclearOnce") ? "Unknown" : "Accepted";
    timeline.note(caller.actor.name, `calls reboot: ${outcome}`);
    this.emit("called", caller, outcome);
    if (!isRefused && this.state === "Up" && !this.ailments.delete("ignoresOnce")) {
      const { boot } = this;
      this.state = "ShuttingDown";
      timeline.after(timeline.between(1, 4_000), () => boot === this.boot && this.powerCycle());
    }
    return outcome === "Accepted" ? { outcome } : { outcome, error: "logind is unwell" };
  }

  #readings(): SourceReading[] {
    const state = this.isNeeded ? "Needed" : "NotNeeded";
    if (this.#setup.need !== "update") return [{ source: "sentinel", state }];
    return [{ source: "update-engine", state, version: this.#world.scenario.unknownVersion ? undefined : this.staged }];
  }

  /** Each answer takes a moment, in which anything may happen. */
  #hostFor(process: Process): Host {
    const { timeline } = this.#world;
    const answer = <T>(value: T, delay = 1) => new Promise<T>((resolve) => process.after(delay, () => resolve(value)));
    const inhibitor = {
      ...because("Inhibitor"),
      subject: "backup",
      message: "A backup runs.",
      unblockedBy: "Wait.",
    } as const;
    return {
      boot: () => answer({ id: this.boot, uptime: timeline.now - this.#bootedAt, os: "os", version: this.version }),
      readings: () => this.#readings(),
      refresh: () => answer(undefined),
      obstacles: async () => (this.ailments.has("inhibited") ? [inhibitor] : []),
      isShuttingDown: () => answer(this.ailments.has("logindSilent") ? undefined : this.state === "ShuttingDown"),
      reboot: () => answer(this.#reboot(process)),
      hookFiles: async () => ["check"],
      runHook: async ({ env, timeout }) => {
        if (this.ailments.has("hooksSilent")) return answer({ outcome: "TimedOut", output: "" } as const, timeout);
        await answer(undefined, timeline.between(1, 1_000));
        if (this.ailments.has("hooksFail")) return { outcome: "Failed", output: "no" };
        this.emit("hookPassed", env.ROTA_PHASE ?? "");
        return { outcome: "Passed", output: "" };
      },
    };
  }
}
