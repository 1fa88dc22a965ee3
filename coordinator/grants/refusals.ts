import { because } from "../../shared/api/causes.ts";
import type { Failure } from "../../shared/api/failures.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import type { Job } from "../failure-log.ts";
import { type FleetNode, isWaiting } from "../planner/fleet/fleet.ts";
import type { Refused } from "../planner/fleet/snapshot.ts";
import type { Term } from "../round.ts";

interface Candidate {
  node: string;
  policy: string;
}

/** With this many of its nodes refused in a row, the refusal is taken to be the policy's. */
const NODES_TO_BLAME_POLICY = 3;
const BACK_OF_QUEUE_SPAN = 10 * MINUTE;

const ofNode = (node: string): Job => ({ what: `grant ${node} a slot`, node });
const ofPolicy = (policy: string): Job => ({ what: `grant the slots of policy ${policy}`, policy });

export function refusalBlocker({ message, unblockedBy }: Failure): Blocker {
  return { ...because("GrantRefused"), subject: "coordinator", message, unblockedBy };
}

/** Grants that the API server refuses. Such a node stands aside between tries, so that it uses up no budget (G10). */
export class GrantRefusals {
  readonly #term: Pick<Term, "clock" | "failures">;
  /** By node, on the monotonic clock. */
  readonly #refusedAt = new Map<string, number>();
  /** By policy, the nodes that were refused since it last made a grant. */
  readonly #streaks = new Map<string, Set<string>>();

  constructor(term: Pick<Term, "clock" | "failures">) {
    this.#term = term;
  }

  note({ node, policy }: Candidate, error: unknown): void {
    const { clock, failures } = this.#term;
    const streak = (this.#streaks.get(policy) ?? new Set()).add(node);
    this.#streaks.set(policy, streak);
    this.#refusedAt.set(node, clock.monotonic());
    failures.note(ofNode(node), error);
    if (streak.size >= NODES_TO_BLAME_POLICY) failures.note(ofPolicy(policy), error);
  }

  clear({ node, policy }: Candidate): void {
    this.#refusedAt.delete(node);
    this.#streaks.delete(policy);
    for (const job of [ofNode(node), ofPolicy(policy)]) this.#term.failures.clear(job);
  }

  /** For the planner. */
  current(): Omit<Refused, "state"> {
    const { clock, failures } = this.#term;
    for (const [node, time] of this.#refusedAt)
      if (clock.monotonic() - time > BACK_OF_QUEUE_SPAN) this.#refusedAt.delete(node);
    const backingOff = (names: Iterable<string>, jobOf: (name: string) => Job): Map<string, Blocker> => {
      const blockers = new Map<string, Blocker>();
      for (const name of names) {
        const failure = failures.isBackingOff(jobOf(name)) && failures.failureOf(jobOf(name));
        if (failure) blockers.set(name, refusalBlocker(failure));
      }
      return blockers;
    };
    return {
      nodes: backingOff(this.#refusedAt.keys(), ofNode),
      policies: backingOff(this.#streaks.keys(), ofPolicy),
      lastAt: this.#refusedAt,
    };
  }

  /** Also during the next try, so that what is stored does not change with each one. */
  notesOn(fleetNode: FleetNode): Blocker[] {
    const { failures } = this.#term;
    const { node, pool, slot } = fleetNode;
    if (!pool || !(isWaiting(fleetNode) || (slot && slot.state !== "Accepted"))) return [];
    const failure = failures.failureOf(ofPolicy(pool.policy.name)) ?? failures.failureOf(ofNode(node.name));
    return failure ? [refusalBlocker(failure)] : [];
  }
}
