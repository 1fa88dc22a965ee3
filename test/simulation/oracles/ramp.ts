import type { Machine } from "../model/machine.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/** Which machines have come through an update in health. G4 judges whether a turn that says so is right. */
export class Survivors {
  readonly #machines = new Set<Machine>();

  constructor(world: World, turns: Turns) {
    turns.listeners.soaked.push((turn) => {
      const machine = world.machines.get(turn.node) as Machine;
      if (turn.update && !turn.isMaintenance && !machine.isNeeded) this.#machines.add(machine);
    });
  }

  /** An update with no known version may be any. */
  of(update: Turn["update"], kind?: string): Machine[] {
    return [...this.#machines].filter(
      (it) => (update === "unknown" || it.version === "2") && (kind ?? it.kind) === it.kind,
    );
  }
}

/**
 * G12, judged at every write to a slot. Over the cluster, and within each kind of node, at most one more node is in a
 * turn for an update than have come through it. Nothing is excused.
 */
export function checkRamp(world: World, turns: Turns, report: Report): void {
  const survivors = new Survivors(world, turns);
  const kindOf = ({ node }: Turn) => (world.machines.get(node) as Machine).kind;
  world.store.onChange("leases", () => {
    const running = [...turns.held.values()].filter((turn) => turn.update && !turn.isMaintenance);
    for (const turn of running.length > 1 ? running : []) {
      for (const kind of [undefined, kindOf(turn)]) {
        const inTurn = running.filter((it) => it.update === turn.update && (kind ?? kindOf(it)) === kindOf(it));
        const through = survivors.of(turn.update, kind).length;
        if (inTurn.length <= through + 1) continue;
        const what = `${kind ?? "all"} nodes, ${through} had come through the ${turn.update} update`;
        report("G12", `of ${what}, and ${inTurn.map(({ node }) => node)} were in a turn for it`);
      }
    }
  });
}
