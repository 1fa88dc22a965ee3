import type { Machine } from "../model/machine.ts";
import { appOf, isAppPod, isDetached, isReady, podsOf } from "../model/pods.ts";
import type { World } from "../model/world.ts";

/** Longer than Rota gives a crash loop, which is half of the soak's timeout. */
const LASTING_CRASH = 10_000;
/** The reboot's timeout, which is the longest. */
const LASTING_ILLNESS = 20_000;

/** How far a bad update got before it was mended, in machines. */
export interface Spread {
  booted: number;
  /** It was unwell on the update, rolled back from it, or had a pod that crashed for it. */
  harmed: number;
  /** Rota rebooted it into the update when that had lastingly broken a pod or a node. */
  late: number;
}

/** What a bad update has really broken. One that breaks an app harms no node until a pod of that app runs there. */
export class Damage {
  readonly #world: World;
  readonly #late = new Set<Machine>();
  /** By name, since when the update has kept a pod crashing. */
  readonly #crashing = new Map<string, number>();
  /** The apps that have had a pod fail by itself, be surged, or be Ready on the update. */
  readonly #doubtful = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    const { store, timeline, kubelets, machines } = world;
    store.onChange("pods", ({ name, before, after }) => {
      if (!after || after.metadata.deletionTimestamp) return void this.#crashing.delete(name);
      if (kubelets.crashesForUpdate(after)) this.#crashing.set(name, this.#crashing.get(name) ?? timeline.now);
      else this.#crashing.delete(name);
      const runsIt = machines.get(after.spec.nodeName ?? "")?.runsTheUpdate;
      const isIll = kubelets.crashing.has(after.metadata.uid) || (isReady(before) && !isReady(after));
      if (isDetached(after) || (runsIt ? isReady(after) : isIll)) this.#doubtful.add(appOf(after));
    });
    for (const machine of machines.values()) {
      machine.on("called", () => {
        const isIll = ({ isUnwell, updatedAt }: Machine) => isUnwell && timeline.now - updatedAt > LASTING_ILLNESS;
        const hasBroken = this.#lastingCrashes().length > 0 || world.updated.some(isIll);
        if (hasBroken && machine.awaitsTheUpdate && world.update !== "good") this.#late.add(machine);
      });
    }
  }

  get spread(): Spread {
    return { booted: this.#world.reached.size, harmed: this.#world.harmed.size, late: this.#late.size };
  }

  /** Whether a pod of it lastingly crashes for the update, it has others, and nothing else could be the cause. */
  provesBroken(app: string): boolean {
    const { store, workloads } = this.#world;
    const crashes = podsOf(store, app).some((it) => isAppPod(it) && this.#lastingCrashes().includes(it.metadata.name));
    if (!crashes || this.#doubtful.has(app) || workloads.apps.get(app)?.kind === "Job") return false;
    return workloads.replicasOf(app) > 1 && workloads.objectOf(app).metadata.generation === 1;
  }

  #lastingCrashes(): string[] {
    const { now } = this.#world.timeline;
    return [...this.#crashing].flatMap(([name, since]) => (now - since > LASTING_CRASH ? name : []));
  }
}
