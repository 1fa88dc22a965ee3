import { CAUSES } from "../../../shared/api/causes.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

/** Of each kind. Every placeholder may cost a machine. */
const MOST_NODES = 5;

/** Picks the nodes for which to ask for spare capacity, as a pass goes down the queue. */
export class RoomRequests {
  /** By node, its pods that lack a place. With none, it keeps the placeholders that it has. */
  readonly wanted = new Map<string, PodInfo[]>();
  readonly #spares: Snapshot["spares"];
  /** Nodes that go after `noRoomTimeout` have places of their own, or nodes that never go would starve them. */
  readonly #taken = { awaiting: 0, stuck: 0 };

  constructor({ spares }: Snapshot) {
    this.#spares = spares;
  }

  /** For a node that nothing but room and the queue keeps waiting. */
  note(node: string, { drain }: PolicySpec, lacking: PodInfo[], blockers: readonly Blocker[]): void {
    const spare = this.#spares?.get(node);
    if (drain.spareCapacity === "Never" || (lacking.length === 0 && !spare)) return;
    const kind = blockers.some(({ code, cause }) => code === "NoRoom" && CAUSES[cause].passes === "Never")
      ? "stuck"
      : "awaiting";
    const hasPlace = spare?.hasGivenUp || this.#taken[kind]++ < MOST_NODES;
    if (hasPlace || spare) this.wanted.set(node, lacking);
  }
}
