import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_NAMESPACE, SLOT_POLICY } from "../../shared/api/names.ts";
import { controllerOf, keyOf, type Lease, type Pod } from "../../shared/kube/objects.ts";
import { Leases, Nodes, Pods } from "../../shared/kube/resources.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { PrivateBus } from "./bus.ts";
import type { ControlPlane } from "./control-plane.ts";
import { HostRoot } from "./host-root.ts";
import { removeFolder } from "./janitor.ts";
import { Logind } from "./logind.ts";
import { markUnreachable, NodeReporter, type NodeSpec } from "./node-status.ts";
import type { PodRun } from "./pod-runtime.ts";
import { PodWorker, type Surroundings } from "./pod-worker.ts";
import { RotaProcess } from "./rota-process.ts";
import { RpmOstree } from "./rpm-ostree.ts";
import { UpdateEngine } from "./update-engine.ts";
import { until } from "./wait.ts";

export const OLD_VERSION = "4081.2.0";
export const NEW_VERSION = "4230.2.0";

export interface MachineOptions extends NodeSpec {
  version?: string;
  /** Milliseconds, at the start of the test. Default: a day. */
  uptime?: number;
  /** Milliseconds from going down to the new boot. */
  downtime?: number;
  /** Added to the agent's command line. */
  agentFlags?: string[] | ((machine: Machine) => string[]);
  /** False leaves the agent for the test to start. */
  startAgent?: boolean;
  /** It has rpm-ostree on its bus. */
  ostree?: boolean;
  /** Puts `agent.proxy` between the agent and the API server. */
  proxied?: boolean;
}

/** The cluster at the moment a machine went down. */
export interface Reboot {
  at: number;
  cordoned: boolean;
  /** "namespace/name" of the pods on it, except DaemonSets' pods. */
  pods: string[];
  slotHolders: string[];
  /** When the new boot began. */
  upAt?: number;
}

const clock = new SystemClock();

/** A simulated host with its kubelet, which runs a real agent. */
export class Machine {
  readonly name: string;
  readonly root: HostRoot;
  readonly bus: PrivateBus;
  readonly updateEngine: UpdateEngine;
  readonly logind: Logind;
  readonly reboots: Reboot[] = [];
  /** A harmless script for `--reboot-command`, which reboots this simulated machine. */
  readonly rebootCommand: string;
  /** Only on an ostree host. */
  rpmOstree: RpmOstree | undefined;
  agent!: RotaProcess;
  up = false;
  downtime: number;
  /** Milliseconds from logind's yes until the machine goes down. */
  shutdownDelay = 0;
  /** Milliseconds from a boot until the kubelet reports the Node, and its pods. Until then the old status stands. */
  nodeStatusDelay = 0;
  podStatusDelay = 0;
  /** The next boots come up on the old version, although an update is staged. */
  rollsBack = false;
  /** It stays down after a reboot, until `powerOn()`. */
  staysDown = false;
  /** A failure of the simulation itself. */
  failure: unknown;
  readonly #plane: ControlPlane;
  readonly #cluster: Surroundings;
  readonly #options: MachineOptions;
  readonly #reporter: NodeReporter;
  readonly #removed = new AbortController();
  #boot = new AbortController();
  #pods: PodWorker | undefined;
  #power: Promise<unknown> = Promise.resolve();
  #kubelet: Promise<unknown> = Promise.resolve();

  constructor(name: string, plane: ControlPlane, cluster: Surroundings, options: MachineOptions) {
    this.name = name;
    this.#plane = plane;
    this.#cluster = cluster;
    this.#options = options;
    this.downtime = options.downtime ?? 300;
    this.root = new HostRoot(options.version ?? OLD_VERSION, options.uptime ?? 86_400_000);
    this.rebootCommand = this.root.write("sbin/reboot", `#!/bin/sh\n: > '${this.#rebootFlag}'\n`, 0o755);
    this.bus = new PrivateBus(this.root.path);
    this.updateEngine = new UpdateEngine(this.bus, this.root.path);
    this.rpmOstree = options.ostree ? new RpmOstree(this.bus, this.root) : undefined;
    this.logind = new Logind(this.bus);
    this.logind.onShutdown = () => void this.reboot();
    this.#reporter = new NodeReporter(name, this.root, cluster);
  }

  get version(): string {
    return this.root.version;
  }

  /** The pods that are running on it in truth. None while it is down. */
  get runs(): PodRun[] {
    return [...(this.#pods?.runs.values() ?? [])];
  }

  /** Its pod of the shipped DaemonSet, which the agent's token is bound to. */
  get agentPod(): Pod | undefined {
    const isAgent = (pod: Pod): boolean => controllerOf(pod)?.name === "rota-agent" && !pod.metadata.deletionTimestamp;
    return this.#cluster.mirror.podsOn(this.name).find(isAgent);
  }

  async join(): Promise<void> {
    const { agentFlags = [], startAgent = true, proxied = false } = this.#options;
    await Promise.all([this.#reporter.register(this.#options), this.bus.start()]);
    this.#startKubelet();
    const pod = await until(`the DaemonSet has a pod on ${this.name}`, () => this.agentPod);
    const flags = [
      ...["--node-name", this.name, "--host-root", this.root.path],
      ...["--boot-id-file", this.root.bootIdFile, "--uptime-file", this.root.uptimeFile],
      ...(typeof agentFlags === "function" ? agentFlags(this) : agentFlags),
    ];
    const name = `agent on ${this.name}`;
    this.agent = await RotaProcess.create(this.#plane, { name, role: "agent", flags, proxied }, pod);
    if (startAgent) this.agent.start();
  }

  /** What the kubelet says of the node while the machine is up. */
  setReady(ready: boolean): void {
    this.#reporter.ready = ready;
    this.#cluster.mirror.changed();
  }

  /** Spares a test the 50 s that Kubernetes takes to notice a machine that is down. */
  markUnreachable(): Promise<void> {
    return markUnreachable(this.#cluster.api, this.name);
  }

  /** Also for a reboot that Rota did not ask for. Resolves when the machine is back, or is staying down. */
  reboot(): Promise<void> {
    return this.#inOrder(async () => {
      await clock.sleep(this.shutdownDelay, this.#removed.signal);
      if (this.#removed.signal.aborted) return;
      const record = await this.#observe();
      await this.#goDown();
      this.reboots.push(record);
      this.#cluster.mirror.changed();
      if (this.staysDown) return;
      await clock.sleep(this.downtime, this.#removed.signal);
      await this.#comeUp();
    });
  }

  powerOff(): Promise<void> {
    return this.#inOrder(() => this.#goDown());
  }

  powerOn(): Promise<void> {
    return this.#inOrder(() => this.#comeUp());
  }

  async dispose(): Promise<void> {
    this.#removed.abort();
    await this.powerOff();
    await this.agent?.dispose();
    await removeFolder(this.root.path);
  }

  get #rebootFlag(): string {
    return join(this.root.path, "run/reboot-now");
  }

  #inOrder(step: () => Promise<void>): Promise<void> {
    const done = this.#power.then(step).catch((error) => {
      this.failure ??= error;
    });
    this.#power = done;
    return done;
  }

  /** By consistent reads, because a watch may lag. The watches serve only while the API server is away. */
  async #observe(): Promise<Reboot> {
    const { api, mirror } = this.#cluster;
    const at = Date.now();
    const [node, pods, leases] = await Promise.all([
      api.get(Nodes, { name: this.name }).catch(() => mirror.nodes.items.get(this.name)),
      api.list(Pods, { fieldSelector: `spec.nodeName=${this.name}` }).catch(() => mirror.podsOn(this.name)),
      api.list(Leases, { namespace: DEFAULT_NAMESPACE }).catch(() => mirror.leases.items.values()),
    ]);
    return {
      at,
      cordoned: node?.spec?.unschedulable === true,
      pods: pods.filter((pod) => controllerOf(pod)?.kind !== "DaemonSet").map(({ metadata }) => keyOf(metadata)),
      slotHolders: holdersOf(leases),
    };
  }

  async #goDown(): Promise<void> {
    this.up = false;
    this.#boot.abort();
    this.#pods = undefined;
    this.#cluster.mirror.changed();
    await Promise.all([this.agent?.kill(), this.#kubelet]);
    await this.bus.stop();
  }

  async #comeUp(): Promise<void> {
    if (this.up || this.#removed.signal.aborted) return;
    const staged = this.rpmOstree?.nextBoot ?? this.updateEngine.nextBoot;
    this.root.boot((this.rollsBack ? undefined : staged) ?? this.version);
    this.updateEngine.reset();
    this.rpmOstree?.reset();
    this.logind.reset();
    const last = this.reboots.at(-1);
    if (last) last.upAt ??= Date.now();
    await this.bus.start();
    this.#startKubelet();
    this.agent.start();
  }

  #startKubelet(): void {
    this.#boot = new AbortController();
    const { signal } = this.#boot;
    const pods = new PodWorker(this.name, this.#cluster);
    const ticker = setInterval(() => this.#tick(), 250);
    signal.addEventListener("abort", () => clearInterval(ticker));
    this.#pods = pods;
    this.up = true;
    this.#kubelet = Promise.all([
      clock.sleep(this.nodeStatusDelay, signal).then(() => this.#reporter.run(signal)),
      clock.sleep(this.podStatusDelay, signal).then(() => pods.run(signal)),
    ]);
    this.#cluster.mirror.changed();
  }

  #tick(): void {
    this.root.tick();
    if (!existsSync(this.#rebootFlag)) return;
    rmSync(this.#rebootFlag);
    void this.reboot();
  }
}

export function holdersOf(leases: Iterable<Lease>): string[] {
  const slots = [...leases].filter(({ metadata }) => metadata.labels?.[SLOT_POLICY] !== undefined);
  return slots.flatMap(({ spec }) => spec?.holderIdentity || []).sort();
}
