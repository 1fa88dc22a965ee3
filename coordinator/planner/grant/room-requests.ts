import { CAUSES } from "../../../shared/api/causes.ts";
import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { ensure } from "../../../shared/maps.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { MINUTE } from "../../../shared/time/duration.ts";
import type { Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { limitOf } from "./budgets.ts";

/** Of each kind. */
const MOST_NODES = 5;
/** An autoscaler that will add a node has said so by then. */
const ANSWER_WITHIN = MINUTE;

/** Nodes that go after `noRoomTimeout` have places of their own, or nodes that never go would starve them. */
type Kind = "awaiting" | "stuck";

/**
 * Picks the nodes for which to ask for spare capacity, as a pass goes down the queue. Each may cost a machine, and a node
 * that has rebooted is room for the next. So only as many ask as could go at once, and others when those get no answer.
 */
export class RoomRequests {
  /** By node, its pods that lack a place. With none, it keeps the placeholders that it has. */
  readonly wanted = new Map<string, PodInfo[]>();
  readonly #snapshot: Snapshot;
  readonly #now: number;
  readonly #taken: Record<Kind, number> = { awaiting: 0, stuck: 0 };
  /** How many more of a pool's nodes may have a request that an autoscaler may yet answer, or has. */
  readonly #left = new Map<Pool, Record<Kind, number>>();

  constructor(snapshot: Snapshot, now: number) {
    this.#snapshot = snapshot;
    this.#now = now;
  }

  /** For a node that nothing but room and the queue keeps waiting. Returns when time alone may let another ask. */
  note(node: string, pool: Pool, pods: PodInfo[], blockers: readonly Blocker[]): number {
    const spare = this.#snapshot.spares?.get(node);
    // It could not go now anyway, and the turns that it waits for will give it room.
    const lacking = blockers.every(isQueueing) && blockers.some(({ code }) => code !== "NoRoom") ? [] : pods;
    if (pool.policy.spec.drain.spareCapacity === "Never" || (lacking.length === 0 && !spare)) return NEVER;
    if (spare) this.wanted.set(node, lacking);
    if (spare?.hasGivenUp) return NEVER;

    const isStuck = blockers.some(({ code, cause }) => code === "NoRoom" && CAUSES[cause].passes === "Never");
    const kind = isStuck ? "stuck" : "awaiting";
    const left = ensure(this.#left, pool, () => {
      const limit = limitOf(pool, this.#now);
      return { awaiting: limit, stuck: limit };
    });
    if (!spare && (left[kind] <= 0 || this.#taken[kind] >= MOST_NODES)) return NEVER;
    this.wanted.set(node, lacking);
    this.#taken[kind]++;
    if (this.#snapshot.hasNoAutoscaler) return NEVER;
    const unansweredAt = spare && !spare.isScalingUp && lacking.length > 0 ? spare.askedAt + ANSWER_WITHIN : NEVER;
    if (this.#now < unansweredAt) left[kind]--;
    return unansweredAt;
  }
}
