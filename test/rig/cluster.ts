import { execa } from "execa";
import { COORDINATOR_LABELS, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { isReady, type Pod } from "../../shared/kube/objects.ts";
import { Nodes, RebootPolicies, ServiceAccounts } from "../../shared/kube/resources.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { unless } from "../../shared/kube/transport.ts";
import { Autoscaler, type AutoscalerOptions } from "./autoscaler.ts";
import { bundle } from "./bundle.ts";
import { ClusterView } from "./cluster-view.ts";
import type { ControlPlane } from "./control-plane.ts";
import { isolatedEnv } from "./daemon.ts";
import { Machine, type MachineOptions, NEW_VERSION } from "./machine.ts";
import type { PodBehaviour } from "./pod-runtime.ts";
import { RotaProcess } from "./rota-process.ts";
import * as build from "./workloads.ts";

export interface CoordinatorOptions {
  flags?: string[];
  env?: Record<string, string>;
  /** Puts `proxy` between it and the API server. */
  proxied?: boolean;
}

export interface CommandResult {
  exitCode: number | undefined;
  stdout: string;
  stderr: string;
}

/** Runs the `rota` command. It never rejects, and sees no kubeconfig unless the arguments or `env` name one. */
export async function runRota(args: string[], env: Record<string, string> = {}): Promise<CommandResult> {
  const options = { env: { ...isolatedEnv(), ...env }, extendEnv: false, input: "", reject: false, timeout: 120_000 };
  const { exitCode, stdout, stderr } = await execa(process.execPath, [await bundle(), ...args], options);
  return { exitCode, stdout, stderr };
}

/** Simulated machines and real Rota processes on a real control plane, and what a test can do to them. */
export class Cluster extends ClusterView {
  readonly plane: ControlPlane;
  readonly coordinators: RotaProcess[] = [];
  readonly #behaviours: { target: string; behaviour: PodBehaviour }[] = [];
  readonly #closed = new AbortController();
  readonly #launches: Promise<unknown>[] = [];
  readonly #autoscalers: Autoscaler[] = [];

  private constructor(plane: ControlPlane) {
    super(plane.api);
    this.plane = plane;
  }

  /** The control plane must have Rota installed. */
  static async on(plane: ControlPlane): Promise<Cluster> {
    const cluster = new Cluster(plane);
    await cluster.mirror.start(cluster.#closed.signal);
    return cluster;
  }

  /** The one started last. */
  get coordinator(): RotaProcess {
    const coordinator = this.coordinators.at(-1);
    if (!coordinator) throw new Error("No coordinator has been started.");
    return coordinator;
  }

  get processes(): RotaProcess[] {
    return [...this.coordinators, ...this.hosts.flatMap(({ agent }) => agent ?? [])];
  }

  async addMachine(name: string, options: MachineOptions = {}): Promise<Machine> {
    const surroundings = { api: this.api, mirror: this.mirror, behaviourOf: (pod: Pod) => this.#behaviourOf(pod) };
    const machine = new Machine(name, this.plane, surroundings, options);
    this.machines.set(name, machine);
    await machine.join();
    // Until the node controller has lifted this, pods would crowd onto whichever node joined first.
    const isJoining = (): boolean | undefined =>
      this.node(name)?.spec?.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready");
    await this.until(`${name} takes pods`, () => !isJoining());
    if (machine.agent.running) await this.until(`the agent on ${name} reports`, () => this.phase(name));
    return machine;
  }

  /** From now on, machines are added for pods that cannot be scheduled. */
  autoscale(options: AutoscalerOptions = {}): Autoscaler {
    const autoscaler = new Autoscaler(this, options);
    this.#autoscalers.push(autoscaler);
    this.#launches.push(autoscaler.run(this.#closed.signal));
    return autoscaler;
  }

  /** A coordinator that runs off the cluster, so that no drain or reboot touches it. */
  async startCoordinator(options: CoordinatorOptions = {}): Promise<RotaProcess> {
    return (await this.#createCoordinator(options)).start();
  }

  /** From now on a coordinator runs for each pod of the shipped Deployment, and ends when its pod or machine does. */
  runCoordinatorsInPods(options: CoordinatorOptions = {}): void {
    const started = new Map<string, Promise<RotaProcess | undefined>>();
    const sync = (): void => {
      const runs = this.hosts.flatMap(({ runs }) => runs);
      const wanted = runs.filter(({ pod }) => isCoordinator(pod) && !pod.metadata.deletionTimestamp);
      for (const [id, starting] of started) {
        if (wanted.some((run) => run.id === id)) continue;
        const isEvicted = runs.some((run) => run.id === id);
        started.delete(id);
        void starting.then((coordinator) => (isEvicted ? coordinator?.stop() : coordinator?.kill()));
      }
      for (const { id, pod } of wanted.filter((run) => !started.has(run.id))) {
        // Its token is refused if the pod has gone meanwhile.
        const starting = this.#createCoordinator(options, pod).then(
          (coordinator) => coordinator.start(),
          () => undefined,
        );
        started.set(id, starting);
        this.#launches.push(starting);
      }
    };
    // A pod's token dies with it, so its process gets a moment to give up the lead.
    this.behave("rota-coordinator", { stopsAfter: 500 });
    this.mirror.onChange(sync);
    sync();
  }

  /** Stages an update on these machines (default: all), and waits until their agents have noticed. */
  async stageUpdate(names: string | string[] = [...this.machines.keys()], version = NEW_VERSION): Promise<void> {
    const noticing = [names].flat().map((name) => {
      const needs = this.record(() => this.status(name).need?.sources.includes("update-engine"));
      this.host(name).updateEngine.stage(version);
      return this.until(`the agent on ${name} has noticed the update`, () => needs.includes(true));
    });
    await Promise.all(noticing);
  }

  requestReboot(name: string, value = String(Date.now())): Promise<void> {
    return this.annotate(name, { [REBOOT_REQUESTED]: value });
  }

  /** On a Node. `null` removes a key. */
  async annotate(name: string, annotations: Record<string, string | null>): Promise<void> {
    this.mirror.nodes.observe(await this.api.patch(Nodes, { name }, { metadata: { annotations } }));
  }

  /** Creates the policy or replaces its spec. Unless the spec says otherwise, the soak is 0s. */
  async setPolicy(spec: { soak?: object; [field: string]: unknown }, name = "default"): Promise<void> {
    const full = { ...spec, soak: { minDuration: "0s", ...spec.soak } };
    for (;;) {
      const existing = await this.api.get(RebootPolicies, { name });
      if (!existing) return void (await this.api.create(RebootPolicies, build.rebootPolicy(name, full)));
      // The coordinator's writes to the status can conflict.
      if (await unless(this.api.replace(RebootPolicies, { ...existing, spec: full }), 409)) return;
    }
  }

  /** Sets how pods behave, now and later. The target is a workload's name or a pod's. Later calls add to earlier ones. */
  behave(target: string, behaviour: PodBehaviour): void {
    this.#behaviours.push({ target, behaviour });
    this.mirror.changed();
  }

  /** Each of these four creates the workload and waits until its pods are Ready. Use `behave` to break them. */
  deployment(name: string, options: build.WorkloadOptions = {}): Promise<void> {
    return this.#deploy(name, options.replicas ?? 1, [build.deployment(name, options)]);
  }

  statefulSet(name: string, options: build.StatefulSetOptions = {}): Promise<void> {
    return this.#deploy(name, options.replicas ?? options.localDisks?.length ?? 1, build.statefulSet(name, options));
  }

  daemonSet(name: string, options: build.WorkloadOptions = {}): Promise<void> {
    const count = options.on ? [options.on].flat().length : this.machines.size;
    return this.#deploy(name, count, [build.daemonSet(name, options)]);
  }

  barePod(name: string, options: build.WorkloadOptions = {}): Promise<void> {
    return this.#deploy(name, 1, [build.barePod(name, options)]);
  }

  /** Waits until the disruption controller has judged it. */
  async pdb(name: string, options: build.PdbOptions): Promise<void> {
    await this.create(build.pdb(name, options));
    const key = `${options.namespace ?? "default"}/${name}`;
    await this.until(`the PDB ${name} has a status`, () => this.mirror.pdbs.items.get(key)?.status?.observedGeneration);
  }

  /** Waits until it admits pods. */
  async namespace(name: string, metadata: { labels?: object; annotations?: object } = {}): Promise<void> {
    await this.create({ apiVersion: "v1", kind: "Namespace", metadata: { name, ...metadata } });
    const account = { name: "default", namespace: name };
    await this.until(`${name} has its service account`, () => this.api.get(ServiceAccounts, account));
  }

  /** Creates any objects, in order. */
  async create(...manifests: build.Manifest[]): Promise<void> {
    for (const manifest of manifests) {
      const kind = await this.api.discover(manifest.apiVersion, manifest.kind);
      if (!kind) throw new Error(`The cluster has no ${manifest.apiVersion} ${manifest.kind}.`);
      await this.api.create(kind, manifest);
    }
  }

  /** As the administrator. Returns the output, and rejects if kubectl fails. */
  kubectl(...args: string[]): Promise<string> {
    return this.plane.kubectl(args);
  }

  /** As the administrator. */
  rota(...args: string[]): Promise<CommandResult> {
    return runRota(args, { KUBECONFIG: this.plane.kubeconfig });
  }

  assertSound(): void {
    if (this.#closed.signal.aborted) throw new Error("The cluster has been closed.");
    for (const { failure } of [...this.hosts, ...this.#autoscalers]) if (failure) throw failure;
    for (const daemon of [...this.processes, ...this.plane.daemons]) daemon.assertAlive();
  }

  /** Stops the machines and Rota's processes, and leaves the control plane running. */
  async close(): Promise<void> {
    this.#closed.abort();
    // First, because the autoscaler may be adding a machine.
    await Promise.all(this.#launches);
    await Promise.all(this.hosts.map((machine) => machine.dispose()));
    await Promise.all(this.coordinators.map((coordinator) => coordinator.dispose()));
  }

  async #createCoordinator({ flags = [], env, proxied = false }: CoordinatorOptions, pod?: Pod): Promise<RotaProcess> {
    const name = pod?.metadata.name ?? `coordinator ${this.coordinators.length + 1}`;
    const coordinator = await RotaProcess.create(this.plane, { name, role: "coordinator", flags, proxied }, pod);
    coordinator.env = { ...env };
    this.coordinators.push(coordinator);
    return coordinator;
  }

  async #deploy(name: string, count: number, manifests: build.Manifest[]): Promise<void> {
    await this.create(...manifests);
    await this.until(`${name} has ${count} Ready pods`, () => this.pods(name).filter(isReady).length >= count);
  }

  #behaviourOf(pod: Pod): PodBehaviour {
    const targets = [pod.metadata.name, isCoordinator(pod) ? "rota-coordinator" : pod.metadata.labels?.app];
    const rules = this.#behaviours.filter(({ target }) => targets.includes(target));
    return Object.assign({}, ...rules.map(({ behaviour }) => behaviour));
  }
}

function isCoordinator({ metadata }: Pod): boolean {
  return matches({ matchLabels: COORDINATOR_LABELS }, metadata.labels);
}
