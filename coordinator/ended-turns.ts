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
  /** By node, and so by that node's own clock. */
  #toldUntil = new Map<string, string>();

  take({ plan, now }: Round): EndedTurn[] {
    const ended: EndedTurn[] = [];
    const toldUntil = new Map<string, string>();
    for (const [name, fleetNode] of plan.fleet.fleetNodes) {
      const history = fleetNode.status.history ?? [];
      const known = this.#toldUntil.get(name);
      const since = known ?? this.#firstRound;
      for (const turn of history.toReversed()) if (since && turn.endedAt > since) ended.push({ fleetNode, turn });
      // A NodeReboot that is deleted comes back with its history.
      const latest = history[0]?.endedAt ?? known;
      if (latest) toldUntil.set(name, latest);
    }
    this.#firstRound ??= iso(now);
    this.#toldUntil = toldUntil;
    return ended;
  }
}
