import type { Pod } from "../../../shared/kube/objects.ts";
import type { Machine } from "./machine.ts";
import { appOf, bootOf, isReady } from "./pods.ts";
import { CLUSTER } from "./store.ts";
import { timestamp } from "./timeline.ts";
import type { World } from "./world.ts";

export const PHASE_LABEL = "rota.dev/phase";
export const HOOK_KEYS: Record<string, string | undefined> = {
  BeforeReboot: "example.com/before-reboot",
  AfterDrain: "example.com/after-drain",
  AfterReboot: "example.com/after-reboot",
};

/** The rest of the cluster: garbage collector, scheduler, kubelets and whoever answers annotation hooks. */
export class Controllers {
  /** The pods that are not Ready for reasons of their own. */
  readonly sick = new Set<string>();
  /** While this is above zero, no node has room for another pod. */
  crowding = 0;
  readonly #world: World;
  readonly #machines: ReadonlyMap<string, Machine>;
  readonly #answersHooks: boolean;
  readonly #pending = new Set<string>();
  #count = 0;

  constructor(world: World) {
    const { store, machines, scenario, workloads } = world;
    this.#world = world;
    this.#machines = machines;
    this.#answersHooks = scenario.hooks === "annotation";
    for (const pod of store.all("pods")) this.#setStatus(pod, machines.get(pod.spec.nodeName ?? "") as Machine, true);
    for (const app of workloads.apps.keys()) workloads.choreFor(app)?.();
    for (const machine of machines.values()) machine.on("booted", () => this.reconcile());
    store.onChange("nodes", () => this.reconcile());
    store.onChange("nodereboots", ({ before }) => before || this.reconcile());
    store.onChange("pods", ({ before, after }) => {
      this.reconcile();
      this.#tend(appOf((after ?? before) as Pod));
    });
    store.onChange("replicasets", ({ after }) => this.#tend(after?.spec.selector?.matchLabels?.app ?? ""));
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
      if (this.#choreFor(pod)) this.#soon(name, 1_000, () => this.#choreFor(store.get("pods", name))?.());
    }
    for (const name of this.#answersHooks ? this.#machines.keys() : []) {
      if (this.#answerFor(name)) this.#soon(name, 1_500, () => this.#answerFor(name)?.());
    }
  }

  #tend(app: string): void {
    const { workloads } = this.#world;
    if (workloads.apps.has(app) && workloads.choreFor(app)) this.#soon(app, 100, () => workloads.choreFor(app)?.());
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

  #choreFor(pod: Pod | undefined): (() => void) | undefined {
    if (!pod) return undefined;
    const { store } = this.#world;
    const { name, deletionTimestamp } = pod.metadata;
    const machine = this.#machines.get(pod.spec.nodeName ?? "");
    if (!machine) return deletionTimestamp ? () => store.delete("pods", name, CLUSTER) : this.#placing(pod);
    const isLost = !store.get("nodes", machine.name);
    if (isLost || (deletionTimestamp && machine.isRunning && !machine.ailments.has("podsStuck")))
      return () => store.delete("pods", name, CLUSTER);
    if (!machine.isRunning || deletionTimestamp) return undefined;
    // Until the kubelet gets to it, a pod shows Ready from before the reboot.
    if (bootOf(pod) !== machine.boot) return () => this.#setStatus(pod, machine, false);
    if (isReady(pod)) return this.sick.has(name) ? () => this.#setStatus(pod, machine, false) : undefined;
    const isBroken = machine.runsTheUpdate && this.#world.update === "breaks pods";
    const canStart = !isBroken && !this.sick.has(name) && !machine.ailments.has("podsSlow");
    return canStart ? () => this.#setStatus(pod, machine, true) : undefined;
  }

  #placing({ metadata: { name }, status }: Pod): (() => void) | undefined {
    const { store, workloads } = this.#world;
    const home = this.#machines.get(workloads.homes.get(name) ?? "");
    const fits = (node: string) => this.crowding === 0 && (!home || home.state === "Gone" || home.name === node);
    const open = store.all("nodes").filter((it) => isReady(it) && !it.spec?.unschedulable && fits(it.metadata.name));
    if (open.length > 0) {
      return () => {
        const nodeName = open[this.#count++ % open.length]?.metadata.name;
        store.patch("pods", name, { spec: { nodeName }, status: { conditions: null } }, CLUSTER);
      };
    }
    const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "No node fits." }];
    return status?.conditions ? undefined : () => store.patch("pods", name, { status: { conditions } }, CLUSTER);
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

  #setStatus({ metadata }: Pod, { boot }: Machine, ready: boolean): void {
    const { store, timeline } = this.#world;
    const conditions = [
      { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: timestamp(timeline.wall) },
    ];
    const status = { phase: "Running", conditions, containerStatuses: [{ name: "main", containerID: boot }] };
    store.patch("pods", metadata.name, { status }, CLUSTER);
  }
}
