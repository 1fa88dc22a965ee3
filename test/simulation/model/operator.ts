import { NO_EXTRAS, readFleet } from "../../../cli/read/cluster.ts";
import type { Session } from "../../../cli/session.ts";
import { freeSlot } from "../../../cli/write/release.ts";
import { verdictOnRelease } from "../../../coordinator/planner/index.ts";
import { ClusterView } from "../../../coordinator/view/index.ts";
import { Process, Site, type Surroundings } from "./process.ts";
import { PERSON } from "./store.ts";
import { timestamp } from "./timeline.ts";

/** A person who runs `rota release`, one command at a time. It reads the cluster, and stores its verdict on the slot. */
export class Operator {
  readonly #world: Surroundings;
  #isBusy = false;

  constructor(world: Surroundings) {
    this.#world = world;
  }

  release(slot: string): void {
    if (this.#isBusy) return;
    this.#isBusy = true;
    void this.#release(slot).finally(() => {
      this.#isBusy = false;
    });
  }

  async #release(name: string): Promise<void> {
    const { runtime } = new Process(this.#world, new Site(), PERSON);
    const view = new ClusterView(runtime);
    await view.slots.refresh();
    const slot = [...view.slots.items.values()].find((each) => each.name === name && each.holder);
    if (!slot) return;
    await readFleet(view, true);
    const { verdict = { halts: false } } = verdictOnRelease(slot, view.snapshot(NO_EXTRAS), runtime.clock.now()) ?? {};
    await freeSlot(runtime as Session, slot, { by: PERSON.name, at: timestamp(this.#world.timeline.wall), verdict });
  }
}
