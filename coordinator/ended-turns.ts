import type { PastTurn } from "../shared/api/node-reboot.ts";
import { iso } from "../shared/time/clock.ts";
import type { FleetNode } from "./planner/fleet/fleet.ts";
import type { Round } from "./round.ts";

export interface EndedTurn {
  fleetNode: FleetNode;
  turn: PastTurn;
}

/** Yields each turn that ends, once. What its first round shows was the previous leader's to tell. */
export class EndedTurns {
  #firstRound?: string;
  /** By node. */
  #lastTold = new Map<string, PastTurn>();

  take({ plan, now }: Round): EndedTurn[] {
    const ended: EndedTurn[] = [];
    const lastTold = new Map<string, PastTurn>();
    for (const [name, fleetNode] of plan.fleet.fleetNodes) {
      const history = fleetNode.status.history ?? [];
      const known = this.#lastTold.get(name);
      if (history[0] !== known) for (const turn of this.#after(known, history)) ended.push({ fleetNode, turn });
      // A NodeReboot that is deleted comes back with its history.
      const latest = history[0] ?? known;
      if (latest) lastTold.set(name, latest);
    }
    this.#firstRound ??= iso(now);
    this.#lastTold = lastTold;
    return ended;
  }

  /** Oldest first. By their places where that can be told, for a node's clock may have stepped back between two turns. */
  #after(known: PastTurn | undefined, history: readonly PastTurn[]): PastTurn[] {
    const place = history.findIndex(({ id, endedAt }) => id === known?.id && endedAt === known.endedAt);
    const since = known?.endedAt ?? this.#firstRound;
    return history.filter(({ endedAt }, index) => (place < 0 ? since && endedAt > since : index < place)).reverse();
  }
}
