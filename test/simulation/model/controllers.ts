import type { Pod } from "../../../shared/kube/objects.ts";
import type { Kubelets } from "./kubelets.ts";
import type { Machine } from "./machine.ts";
import { appOf, isReady } from "./pods.ts";
import { HOOK_KEYS, PHASE_LABEL } from "./policies.ts";
import type { Surroundings } from "./process.ts";
import type { Scheduler } from "./scheduler.ts";
import type { Setup } from "./setup.ts";
import { CLUSTER } from "./store.ts";
import type { Chore, WorkloadControllers } from "./workload-controllers.ts";
import type { Workloads } from "./workloads.ts";

interface Home extends Surroundings {
  scenario: Setup;
  machines: ReadonlyMap<string, Machine>;
  workloads: Workloads;
  workloadControllers: WorkloadControllers;
  scheduler: Scheduler;
  kubelets: Kubelets;
}

/** The rest of the cluster: garbage collector, whoever answers annotation hooks, and when each controller acts. */
export class Controllers {
  /** The apps that have been refused a pod, or have had one that found no node or could not start. */
  readonly hindered = new Set<string>();
  readonly #world: Home;
  readonly #machines: ReadonlyMap<string, Machine>;
  readonly #answersHooks: boolean;
  readonly #pending = new Set<string>();

  constructor(world: Home) {
    const { store, machines, scenario, workloads, workloadControllers } = world;
    this.#world = world;
    this.#machines = machines;
    this.#answersHooks = scenario.hooks === "annotation";
    world.kubelets.startAll();
    for (const app of workloads.apps.keys()) workloadControllers.choreFor(app)?.();
    workloadControllers.on("refused", (app) => this.hindered.add(app));
    for (const machine of machines.values()) machine.on("booted", () => this.reconcile());
    for (const plural of ["nodes", "persistentvolumes"] as const) store.onChange(plural, () => this.reconcile());
    store.onChange("nodes", ({ name, before, after }) => {
      if (isReady(before) && !isReady(after)) world.timeline.after(1, () => world.kubelets.markUnready(name));
    });
    store.onChange("nodereboots", ({ name, before, after }) => {
      if (!before) this.reconcile();
      const [was, is] = [before, after].map((record) => record?.status?.turn?.phase === "Rebooting");
      if (is && !was) world.kubelets.forgetUnseenCrashes(name);
    });
    store.onChange("pods", ({ before, after }) => {
      this.reconcile();
      const app = appOf((after ?? before) as Pod);
      if (after?.status?.conditions?.[0]?.reason === "Unschedulable") this.hindered.add(app);
      this.tend(app);
    });
    store.onChange("replicasets", ({ after }) => this.tend(after?.spec.selector?.matchLabels?.app ?? ""));
    for (const plural of ["deployments", "statefulsets", "widgets", "poddisruptionbudgets"] as const)
      store.onChange(plural, ({ name }) => this.tend(name));
  }

  /** Also to be called when a machine recovers. */
  reconcile(): void {
    const { store } = this.#world;
    for (const { metadata } of store.all("nodereboots")) {
      const isOrphan = () => {
        const owner = store.get("nodereboots", metadata.name)?.metadata.ownerReferences?.[0];
        return owner !== undefined && owner.uid !== store.get("nodes", metadata.name)?.metadata.uid;
      };
      if (isOrphan())
        this.#soon(metadata.uid, 2_000, () => isOrphan() && store.delete("nodereboots", metadata.name, CLUSTER));
    }
    for (const pod of store.all("pods")) {
      const { name } = pod.metadata;
      if (!this.#pending.has(name) && this.#choreFor(pod))
        this.#soon(name, 1_000, () => this.#choreFor(store.get("pods", name))?.());
    }
    for (const name of this.#answersHooks ? this.#machines.keys() : []) {
      if (this.#answerFor(name)) this.#soon(name, 1_500, () => this.#answerFor(name)?.());
    }
  }

  /** Has these apps' controllers look again. */
  tend(...apps: string[]): void {
    const { workloads, workloadControllers } = this.#world;
    for (const app of apps)
      if (workloads.apps.has(app) && !this.#pending.has(app) && workloadControllers.choreFor(app))
        this.#soon(app, 100, () => workloadControllers.choreFor(app)?.());
  }

  #soon(key: string, longest: number, action: () => unknown): void {
    const { timeline } = this.#world;
    if (this.#pending.has(key)) return;
    this.#pending.add(key);
    timeline.after(timeline.between(1, longest), () => {
      this.#pending.delete(key);
      action();
    });
  }

  #choreFor(pod: Pod | undefined): Chore {
    if (!pod) return undefined;
    const { store, scheduler, kubelets } = this.#world;
    const { name, deletionTimestamp } = pod.metadata;
    const machine = this.#machines.get(pod.spec.nodeName ?? "");
    if (!machine) return deletionTimestamp ? () => store.delete("pods", name, CLUSTER) : scheduler.choreFor(pod);
    const isLost = !store.get("nodes", machine.name);
    if (isLost || (deletionTimestamp && machine.isRunning && !machine.ailments.has("podsStuck")))
      return () => store.delete("pods", name, CLUSTER);
    return deletionTimestamp ? undefined : kubelets.choreFor(pod, machine);
  }

  #answerFor(name: string): (() => void) | undefined {
    const { store } = this.#world;
    const { labels, annotations } = store.get("nodes", name)?.metadata ?? {};
    const { ailments } = this.#machines.get(name) as Machine;
    const key = HOOK_KEYS[labels?.[PHASE_LABEL] ?? ""];
    const answer = ailments.has("hooksFail") ? "failed: no" : "true";
    if (!key || ailments.has("hooksSilent") || [answer, "true"].includes(annotations?.[key] ?? "")) return undefined;
    return () => store.patch("nodes", name, { metadata: { annotations: { [key]: answer } } }, CLUSTER);
  }
}
