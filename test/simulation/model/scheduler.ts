import type { Node, Pod } from "../../../shared/kube/objects.ts";
import { keepsApart } from "./apps.ts";
import type { Machine } from "./machine.ts";
import { appOf, isAppPod, isFinished, isPlaceholder, isReady } from "./pods.ts";
import type { Surroundings } from "./process.ts";
import { CLUSTER } from "./store.ts";
import { timestamp } from "./timeline.ts";
import type { Chore } from "./workload-controllers.ts";
import type { Workloads } from "./workloads.ts";

export const LACK_OF_ROOM = "Insufficient cpu";

interface Home extends Surroundings {
  machines: ReadonlyMap<string, Machine>;
  workloads: Workloads;
}

/** Takes the nodes that fit in turn, so pods come to stack. A real pod displaces a placeholder. */
export class Scheduler {
  /** While this is above zero no node has room, for a reason that no object shows. */
  crowding = 0;
  readonly #world: Home;
  #count = 0;

  constructor(world: Home) {
    this.#world = world;
  }

  #placesFor(pod: Pod): string[] {
    if (this.crowding > 0) return [];
    const fitting = this.#world.store.all("nodes").filter((node) => this.#fits(pod, node));
    return fitting.map(({ metadata }) => metadata.name);
  }

  choreFor(pod: Pod): Chore {
    const { store } = this.#world;
    const patch = (change: object) => store.patch("pods", pod.metadata.name, change, CLUSTER);
    const places = this.#placesFor(pod);
    if (places.length > 0) {
      return () => {
        const nodeName = places[this.#count++ % places.length] as string;
        const placeholder = this.#podsOn(nodeName).find(isPlaceholder);
        if (placeholder && this.#podsOn(nodeName).length >= (this.#world.machines.get(nodeName)?.cpus ?? 0))
          store.delete("pods", placeholder.metadata.name, CLUSTER);
        const bound = {
          type: "PodScheduled",
          status: "True",
          lastTransitionTime: timestamp(this.#world.timeline.wall),
        };
        patch({ spec: { nodeName }, status: { conditions: [bound] } });
      };
    }
    const isFull = this.crowding === 0 && store.all("nodes").some((node) => this.#suits(pod, node));
    const message = isFull ? `No node fits: ${LACK_OF_ROOM}.` : "No node fits.";
    const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
    return pod.status?.conditions?.[0]?.message === message ? undefined : () => patch({ status: { conditions } });
  }

  /** A terminating pod still takes up its room, and still repels. */
  #podsOn(node: string): Pod[] {
    const takesRoom = (pod: Pod) => appOf(pod) !== "daemon" && !isFinished(pod);
    return this.#world.store.all("pods").filter((pod) => pod.spec.nodeName === node && takesRoom(pod));
  }

  #fits(pod: Pod, node: Node): boolean {
    const { name } = node.metadata;
    const there = this.#podsOn(name).filter((it) => isPlaceholder(pod) || isAppPod(it));
    return there.length < (this.#world.machines.get(name)?.cpus ?? 0) && this.#suits(pod, node);
  }

  /** Whatever the room. */
  #suits(pod: Pod, node: Node): boolean {
    const { name } = node.metadata;
    if (!isReady(node) || node.spec?.unschedulable || (this.#world.workloads.homeOf(pod) ?? name) !== name)
      return false;
    const app = this.#world.workloads.apps.get(appOf(pod));
    const repellent = pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.[0];
    const apartFrom = app && keepsApart(app) ? appOf(pod) : repellent?.labelSelector?.matchLabels?.app;
    return !apartFrom || !this.#podsOn(name).some((it) => appOf(it) === apartFrom);
  }
}
