import type { Pod } from "../../../shared/kube/objects.ts";
import { isReady } from "./api-server.ts";
import type { Machine } from "./machine.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER } from "./store.ts";
import { timestamp } from "./timeline.ts";

export const PHASE_LABEL = "rota.dev/phase";
export const HOOK_KEYS: Record<string, string | undefined> = {
  BeforeReboot: "example.com/before-reboot",
  AfterDrain: "example.com/after-drain",
  AfterReboot: "example.com/after-reboot",
};
const namespace = "apps";

export function appOf(pod: Pod): string {
  return pod.metadata.labels?.app ?? "";
}

/** The boot on which the pod's container was last started. */
export function bootOf(pod: Pod): string | undefined {
  return pod.status?.containerStatuses?.[0]?.containerID;
}

/**
 * The rest of the cluster: garbage collector, scheduler, kubelets and whoever answers annotation hooks.
 * Each node starts with the pod of a DaemonSet and the only pod of a ReplicaSet.
 */
export class Controllers {
  readonly #world: Surroundings;
  readonly #machines: ReadonlyMap<string, Machine>;
  readonly #answersHooks: boolean;
  readonly #pending = new Set<string>();
  #count = 0;

  constructor(world: Surroundings, machines: ReadonlyMap<string, Machine>, answersHooks: boolean) {
    this.#world = world;
    this.#machines = machines;
    this.#answersHooks = answersHooks;
    const { store } = world;
    const template = { spec: {} };
    store.create("namespaces", { metadata: { name: namespace } }, CLUSTER);
    store.create(
      "daemonsets",
      { metadata: { name: "daemon", namespace } as Pod["metadata"], spec: { template } },
      CLUSTER,
    );
    for (const [name, machine] of machines) {
      store.create("replicasets", { metadata: { name: `app-${name}`, namespace } as Pod["metadata"] }, CLUSTER);
      for (const app of [`app-${name}`, "daemon"]) this.#setStatus(this.#createPod(app, name), machine, true);
      machine.on("booted", () => this.reconcile());
    }
    for (const plural of ["nodes", "pods"] as const) store.onChange(plural, () => this.reconcile());
    store.onChange("nodereboots", ({ before }) => before || this.reconcile());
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
    if (!machine) {
      const open = store.all("nodes").filter((node) => isReady(node) && !node.spec?.unschedulable);
      const nodeName = open[this.#count % open.length]?.metadata.name;
      return nodeName ? () => store.patch("pods", name, { spec: { nodeName } }, CLUSTER) : undefined;
    }
    const isLost = !store.get("nodes", machine.name);
    if (isLost || (deletionTimestamp && machine.isRunning && !machine.ailments.has("podsStuck"))) {
      return () => {
        store.delete("pods", name, CLUSTER);
        if (appOf(pod) !== "daemon") this.#createPod(appOf(pod));
      };
    }
    if (!machine.isRunning || deletionTimestamp) return undefined;
    // Until the kubelet gets to it, a pod shows Ready from before the reboot.
    if (bootOf(pod) !== machine.boot) return () => this.#setStatus(pod, machine, false);
    return isReady(pod) || machine.ailments.has("podsSlow") ? undefined : () => this.#setStatus(pod, machine, true);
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

  #createPod(app: string, nodeName?: string): Pod {
    const { store } = this.#world;
    const [plural, kind] =
      app === "daemon" ? (["daemonsets", "DaemonSet"] as const) : (["replicasets", "ReplicaSet"] as const);
    const owner = {
      apiVersion: "apps/v1",
      kind,
      name: app,
      uid: store.get(plural, app)?.metadata.uid,
      controller: true,
    };
    const metadata = { name: `${app}-${this.#count++}`, namespace, labels: { app }, ownerReferences: [owner] };
    return store.create("pods", { metadata, spec: { nodeName }, status: { phase: "Pending" } }, CLUSTER) as Pod;
  }

  #setStatus({ metadata }: Pod, { boot }: Machine, ready: boolean): void {
    const { store, timeline } = this.#world;
    const conditions = [
      { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: timestamp(timeline.now) },
    ];
    const status = { phase: "Running", conditions, containerStatuses: [{ name: "main", containerID: boot }] };
    store.patch("pods", metadata.name, { status }, CLUSTER);
  }
}
