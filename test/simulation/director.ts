import { FAULTS } from "./faults.ts";
import type { Machine } from "./model/machine.ts";
import { DETACHED } from "./model/pods.ts";
import { PHASE_LABEL } from "./model/policies.ts";
import type { Replica } from "./model/replica.ts";
import { isSlot, type World } from "./model/world.ts";
import type { Burst, Strike } from "./scenario.ts";

/** A burst whose cue has not come by then never strikes. */
const LAST_CUE = 90_000;

/** Lets each of the scenario's faults loose on its cue, and ends it again. */
export class Director {
  /** When the last fault so far ends. */
  calmAt = 0;
  readonly struck: string[] = [];
  readonly #world: World;
  readonly #waiting: Burst[];

  constructor(world: World) {
    this.#world = world;
    this.#waiting = world.scenario.bursts.map((burst) => ({ ...burst }));
    world.store.onChange("leases", ({ name, before, after }) => {
      const [was, is] = [before, after].map((lease) => lease?.metadata.labels?.[PHASE_LABEL] ?? "Free");
      const holder = after?.spec?.holderIdentity || before?.spec?.holderIdentity;
      if (isSlot(name) && was !== is && holder) this.#cue(`slot ${is}`, holder);
    });
    world.store.onChange("nodereboots", ({ name, before, after }) => {
      const [was, is] = [before?.status?.turn, after?.status?.turn];
      if (is && is.phase !== was?.phase) this.#cue(is.phase, name);
      if (is?.outcome && !was?.outcome) this.#cue("outcome", name);
    });
    world.store.onChange("pods", ({ before, after, by }) => {
      if (by.node && after?.metadata.annotations?.[DETACHED] && !before?.metadata.annotations?.[DETACHED])
        this.#cue("detached", by.node);
    });
    for (const machine of world.machines.values()) machine.on("called", () => this.#cue("called", machine.name));
    this.#cue("start", "n0");
  }

  #cue(cue: string, node: string): void {
    const { timeline } = this.#world;
    for (const burst of timeline.now < LAST_CUE ? this.#waiting : []) {
      if (burst.cue !== cue || (cue !== "start" && burst.skip-- !== 0)) continue;
      for (const strike of burst.strikes) {
        this.calmAt = Math.max(this.calmAt, timeline.now + strike.delay + strike.duration + 1_000);
        timeline.after(strike.delay, () => this.#strike(strike, Number(node.slice(1))));
      }
    }
  }

  #strike({ fault, duration, offset }: Strike, index: number): void {
    const world = this.#world;
    const machine = world.machines.get(`n${(index + offset) % world.machines.size}`) as Machine;
    const replica = world.replicas[offset % world.replicas.length] as Replica;
    const whom = fault.includes("coordinator") ? "AB"[world.replicas.indexOf(replica)] : machine.name;
    world.timeline.note("FAULT", `${fault} (${whom}, ${duration} ms)`);
    this.struck.push(fault);
    const undo = FAULTS[fault]({ world, machine, replica, duration });
    if (!undo) return;
    world.timeline.after(duration, () => {
      world.timeline.note("OVER", `${fault} (${whom})`);
      undo();
    });
  }
}
