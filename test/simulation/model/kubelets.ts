import type { Pod } from "../../../shared/kube/objects.ts";
import type { Machine } from "./machine.ts";
import {
  appOf,
  bootOf,
  HASH_LABEL,
  isAppPod,
  isDetached,
  isFinished,
  isReady,
  ownerOf,
  podsOf,
  serves,
} from "./pods.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER } from "./store.ts";
import { timestamp } from "./timeline.ts";
import type { Chore } from "./workload-controllers.ts";
import type { Workloads } from "./workloads.ts";

const LONG_AGO = 3_600_000;
/** From an agent's last read of its pods until it records `Rebooting`. */
const LAST_LOOK = 100;

/** `Exited` is what a shutdown leaves of a container, until the kubelet has started it again. */
type Run = "Ready" | "Unready" | "Crashing" | "Exited";

interface Home extends Surroundings {
  machines: ReadonlyMap<string, Machine>;
  harmed: Set<Machine>;
  workloads: Workloads;
  controllers: { hindered: Set<string>; tend(app: string): void };
}

/** Runs the pods that have a node, and writes their status. */
export class Kubelets {
  /** By UID, the pods that fail their probes, and those that crash, for reasons of their own. */
  readonly sick = new Set<string>();
  readonly crashing = new Set<string>();
  /** The revisions, as `app/hash`, whose pods crash wherever they run. */
  readonly badTemplates = new Set<string>();
  /** While this is above zero, no app's new pod becomes Ready. */
  brokenImages = 0;
  /** While this is above zero, a new pod crashes for as long as the one that it is to replace runs. */
  sharedLocks = 0;
  readonly #world: Home;
  /** By UID. */
  readonly #runs = new Map<string, Run>();
  readonly #crashShownAt = new Map<string, number>();
  readonly #hasBeenReady = new Set<string>();
  /** Kept from getting Ready, and not shown so since. */
  readonly #hindered = new Set<string>();

  constructor(world: Home) {
    this.#world = world;
  }

  startAll(): void {
    const { store, machines } = this.#world;
    for (const pod of store.all("pods"))
      this.#show(pod, machines.get(pod.spec.nodeName ?? "") as Machine, "Ready", -LONG_AGO);
  }

  choreFor(pod: Pod, machine: Machine): Chore {
    if (!machine.isRunning || isFinished(pod)) return undefined;
    // Until the kubelet gets to it, a pod shows Ready from before the reboot.
    if (bootOf(pod) !== machine.boot) return () => this.#show(pod, machine, bootOf(pod) ? "Exited" : "Unready");
    const run = this.#runOf(pod, machine);
    if (run !== "Ready") {
      this.#world.controllers.hindered.add(appOf(pod));
      this.#hindered.add(pod.metadata.uid);
    }
    return run === this.#runs.get(pod.metadata.uid) ? undefined : () => this.#show(pod, machine, run);
  }

  /** As the node lifecycle controller does, when a Node turns NotReady. */
  markUnready(node: string): void {
    const { store, timeline } = this.#world;
    const conditions = [{ type: "Ready", status: "False", lastTransitionTime: timestamp(timeline.wall) }];
    for (const pod of store.all("pods")) {
      if (pod.spec.nodeName !== node || !isReady(pod) || !this.#followsNodeDown(pod)) continue;
      this.#runs.set(pod.metadata.uid, "Unready");
      store.patch("pods", pod.metadata.name, { status: { conditions } }, CLUSTER);
    }
  }

  /** A set's members go on showing Ready, since for them Rota is to read the Node too. */
  #followsNodeDown(pod: Pod): boolean {
    const node = this.#world.store.get("nodes", pod.spec.nodeName ?? "");
    return !!node && !isReady(node) && isAppPod(pod) && ownerOf(pod)?.kind !== "StatefulSet";
  }

  /** A crash that first showed across a reboot would not be noise: nobody could tell it from the update's doing. */
  forgetUnseenCrashes(node: string): void {
    const { store, timeline } = this.#world;
    for (const { metadata, spec } of store.all("pods")) {
      const shownFor = timeline.now - (this.#crashShownAt.get(metadata.uid) ?? timeline.now);
      if (spec.nodeName === node && shownFor < LAST_LOOK) this.crashing.delete(metadata.uid);
    }
  }

  /** Unlike a pod that is only starting, it is kept from getting Ready, or was and has yet to show otherwise. */
  isStuck(pod: Pod): boolean {
    const machine = this.#world.machines.get(pod.spec.nodeName ?? "");
    return !!machine && (this.#hindered.has(pod.metadata.uid) || this.#runOf(pod, machine) !== "Ready");
  }

  isOfBadTemplate({ metadata: { labels = {} } }: Pod): boolean {
    return this.badTemplates.has(`${labels.app}/${labels[HASH_LABEL]}`);
  }

  crashesForUpdate(pod: Pod): boolean {
    const machine = this.#world.machines.get(pod.spec.nodeName ?? "");
    return !!machine && this.#runs.get(pod.metadata.uid) === "Crashing" && this.#isBrokenBy(machine, pod);
  }

  /** Whether the update is what keeps it from running. */
  #isBrokenBy({ harm }: Machine, pod: Pod): boolean {
    if (harm === "breaks one app") return appOf(pod) === this.#world.workloads.apps.keys().next().value;
    return harm === "breaks pods" || harm === "breaks the network";
  }

  #runOf(pod: Pod, machine: Machine): Run {
    const { uid } = pod.metadata;
    const isNew = isAppPod(pod) && !this.#hasBeenReady.has(uid);
    const hasTwin = () => podsOf(this.#world.store, appOf(pod)).some((other) => isDetached(other) && serves(other));
    const crashes =
      this.#isBrokenBy(machine, pod) ||
      this.crashing.has(uid) ||
      this.isOfBadTemplate(pod) ||
      (isNew && this.sharedLocks > 0 && hasTwin());
    if (crashes) return "Crashing";
    if (this.sick.has(uid) || (isNew && this.brokenImages > 0) || this.#followsNodeDown(pod)) return "Unready";
    return machine.ailments.has("podsSlow") ? (this.#runs.get(uid) as Run) : "Ready";
  }

  #show(pod: Pod, machine: Machine, run: Run, at = this.#world.timeline.wall): void {
    const { store, timeline, workloads } = this.#world;
    const { name, uid } = pod.metadata;
    const ready = run === "Ready";
    const [was] = pod.status?.conditions ?? [];
    const isSame = was?.type === "Ready" && isReady(pod) === ready;
    const condition = { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: timestamp(at) };
    const containerStatuses = [
      { name: "main", containerID: machine.boot, ready, ...containerOf(pod, machine, run, at) },
    ];
    this.#runs.set(uid, run);
    if (run === "Crashing") this.#crashShownAt.set(uid, timeline.now);
    if (this.crashesForUpdate(pod)) this.#world.harmed.add(machine);
    const status = { phase: "Running", conditions: [isSame ? was : condition], containerStatuses };
    store.patch("pods", name, { status }, CLUSTER);
    if (!ready) return;
    this.#hasBeenReady.add(uid);
    this.#hindered.delete(uid);
    const { minReadySeconds, runsFor } = workloads.apps.get(appOf(pod)) ?? {};
    if (minReadySeconds) timeline.after(minReadySeconds * 1000, () => this.#world.controllers.tend(appOf(pod)));
    const ended = { phase: "Succeeded", conditions: [{ type: "Ready", status: "False", reason: "PodCompleted" }] };
    if (runsFor) timeline.after(runsFor, () => store.patch("pods", name, { status: ended }, CLUSTER));
  }
}

function containerOf(pod: Pod, machine: Machine, run: Run, at: number): object {
  const [earlier] = pod.status?.containerStatuses ?? [];
  const { restartCount = 0, state } = earlier ?? {};
  const exit = (exitCode: number, time: number) => ({
    terminated: { exitCode, reason: "Error", finishedAt: timestamp(time) },
  });
  if (run === "Exited") return { restartCount, state: exit(143, machine.wentDownAt) };
  if (run === "Crashing")
    return {
      restartCount: restartCount + 3,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: exit(1, at),
    };
  if (state?.running) return { ...earlier, ready: run === "Ready" };
  const lastState = state?.terminated ? state : undefined;
  return {
    restartCount: restartCount + Number(!!earlier),
    state: { running: { startedAt: timestamp(at) } },
    lastState,
  };
}
