import { randomUUID } from "node:crypto";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { conditionOf, controllerOf, type Pod } from "../../shared/kube/objects.ts";
import { Events } from "../../shared/kube/resources.ts";
import { Alarm, NEVER } from "../../shared/time/alarm.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import type { ClusterView } from "./cluster-view.ts";
import type { MachineOptions } from "./machine.ts";
import { inSeconds } from "./pod-runtime.ts";

export interface AutoscalerOptions {
  /** How many machines it may add. Default 3. */
  most?: number;
  /** Milliseconds from its decision until the machine joins. Default 500. */
  startsAfter?: number;
  machine?: MachineOptions;
}

type Cluster = ClusterView & { addMachine(name: string, options?: MachineOptions): Promise<unknown> };

/** cluster-autoscaler adds nothing for a pod of a lower priority. */
const EXPENDABLE_BELOW = -10;
/** The scheduler gets this long to fill a new machine. */
const FILL_TIME = 15_000;

/**
 * Stands in for cluster-autoscaler with one node group: it adds machines "new-1", "new-2" and so on, one at a time, for
 * pods that cannot be scheduled. It does not simulate whether they will fit, so each pod gets at most one machine.
 */
export class Autoscaler {
  /** The machines that have joined. */
  readonly added: string[] = [];
  failure: unknown;
  readonly #cluster: Cluster;
  readonly #options: AutoscalerOptions;
  readonly #answered = new Set<string>();

  constructor(cluster: Cluster, options: AutoscalerOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /** It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const { most = 3, startsAfter = 500, machine } = this.#options;
    const clock = new SystemClock();
    const alarm = new Alarm(clock);
    this.#cluster.mirror.onChange(alarm.ring);
    try {
      while (!signal.aborted) {
        const [first] = this.#unschedulable().filter(({ metadata }) => !this.#answered.has(metadata.uid));
        if (!first) {
          await alarm.wait(NEVER, signal);
          continue;
        }
        this.#answered.add(first.metadata.uid);
        if (this.added.length >= most) {
          await this.#report(first, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached");
          continue;
        }
        for (const pod of this.#unschedulable()) await this.#report(pod, "TriggeredScaleUp", "pod triggered scale-up");
        await clock.sleep(startsAfter, signal);
        if (signal.aborted) return;
        const name = `new-${this.added.length + 1}`;
        await this.#cluster.addMachine(name, machine);
        this.added.push(name);
        const end = Date.now() + FILL_TIME;
        const isWaiting = (): boolean => this.#unschedulable().some((pod) => pod.metadata.uid === first.metadata.uid);
        while (isWaiting() && Date.now() < end && !signal.aborted) await alarm.wait(end, signal);
        await clock.sleep(startsAfter, signal);
      }
    } catch (error) {
      if (!signal.aborted) this.failure = error;
    }
  }

  #unschedulable(): Pod[] {
    return [...this.#cluster.mirror.pods.items.values()].filter(
      (pod) =>
        conditionOf(pod.status, "PodScheduled")?.reason === "Unschedulable" &&
        !(pod.status as { nominatedNodeName?: string }).nominatedNodeName &&
        !pod.metadata.deletionTimestamp &&
        (pod.spec.priority ?? 0) >= EXPENDABLE_BELOW &&
        // A coordinator's pod may still bear the verdict from before the first machine, where it would now fit.
        pod.metadata.namespace !== DEFAULT_NAMESPACE &&
        controllerOf(pod)?.kind !== "DaemonSet",
    );
  }

  async #report({ metadata: { name, namespace, uid } }: Pod, reason: string, message: string): Promise<void> {
    await this.#cluster.api.create(Events, {
      metadata: { name: randomUUID(), namespace },
      involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid },
      type: "Normal",
      reason,
      message,
      source: { component: "cluster-autoscaler" },
      lastTimestamp: inSeconds(Date.now()),
    });
  }
}
