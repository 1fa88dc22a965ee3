import type { Cause } from "../../../shared/api/causes.ts";
import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import type { FleetNode, Pool } from "../fleet/fleet.ts";
import type { Pass } from "../grant/pass.ts";

/** Once one of a policy's nodes is told this, so would all the rest be. */
const SHUTS_POOL = new Set<Cause>(["BudgetInUse", "ClusterBudgetInUse", "MinInterval"]);
/** Of the nodes that wait for more than the queue, up to so many are asked in every pass. More take turns, a few at a time. */
const ASKED_ALWAYS = 50;
const RETRIES_A_PASS = 5;

interface Entry {
  fleetNode: FleetNode;
  /** As it was last told. */
  reasons: readonly Blocker[];
  /** While set, it is asked again only at this pass or at `until`. */
  asideUntilPass: number;
  until: number;
}

/** The nodes that have yet to go. Asking each of them in every pass would cost the square of their number. */
export class WaitingRoom {
  #entries: Entry[];
  readonly #byName: Map<string, Entry>;
  #passes = 0;
  #aside = 0;

  constructor(queue: readonly FleetNode[]) {
    this.#entries = queue.map((fleetNode) => ({ fleetNode, reasons: [], asideUntilPass: 0, until: NEVER }));
    this.#byName = new Map(this.#entries.map((entry) => [entry.fleetNode.node.name, entry]));
  }

  get size(): number {
    return this.#byName.size;
  }

  /** By node, in the order of the queue. */
  reasons(): Map<string, readonly Blocker[]> {
    return new Map(this.#entries.map(({ fleetNode, reasons }) => [fleetNode.node.name, reasons]));
  }

  reasonsOf(node: string): readonly Blocker[] {
    return this.#byName.get(node)?.reasons ?? [];
  }

  reorder(order: (candidates: FleetNode[]) => FleetNode[]): void {
    const queue = order(this.#entries.map(({ fleetNode }) => fleetNode));
    this.#entries = queue.map(({ node }) => this.#byName.get(node.name) as Entry);
  }

  /** Puts to the pass the nodes that may have a chance. With no turn running and none granted, that is all of them. */
  offer(pass: Pass, isIdle: boolean, now: number): void {
    const shut = new Map<Pool | undefined, Blocker[]>();
    const skipped: Entry[] = [];
    this.#passes++;
    for (const entry of this.#entries) {
      const { pool, node } = entry.fleetNode;
      const isAside = entry.asideUntilPass > this.#passes && entry.until > now;
      // A node that is away already costs no budget.
      const told = node.ready && !node.cordoned ? shut.get(pool) : undefined;
      if (isAside || told) {
        if (told && entry.asideUntilPass === 0) entry.reasons = told;
        if (isIdle && pass.plan.grants.length === 0) skipped.push(entry);
        continue;
      }
      const shutting = this.#ask(entry, pass).filter(({ cause }) => SHUTS_POOL.has(cause));
      if (shutting.length > 0) shut.set(pool, shutting);
    }
    const isPausing = [...pass.plan.waiting.values()].some((all) => all.every(({ cause }) => cause === "MinInterval"));
    if (pass.plan.grants.length === 0 && !isPausing) for (const entry of skipped) this.#ask(entry, pass);
  }

  /** Its clock has begun, and it is worth asking again when that runs out. */
  remind(node: string, time: number): void {
    const entry = this.#byName.get(node);
    if (entry) entry.until = Math.min(entry.until, time);
  }

  dismiss(nodes: readonly string[]): void {
    for (const node of nodes) {
      const entry = this.#byName.get(node) as Entry;
      this.#byName.delete(node);
      this.#entries.splice(this.#entries.indexOf(entry), 1);
    }
  }

  #ask(entry: Entry, pass: Pass): readonly Blocker[] {
    pass.consider(entry.fleetNode);
    const reasons = pass.plan.waiting.get(entry.fleetNode.node.name);
    const own = reasons?.filter((reason) => !isQueueing(reason) && reason.code !== "Canary") ?? [];
    this.#aside += Number(own.length > 0) - Number(entry.asideUntilPass > 0);
    const rest = this.#aside > ASKED_ALWAYS ? this.#aside / RETRIES_A_PASS : 0;
    entry.asideUntilPass = own.length > 0 ? this.#passes + rest : 0;
    entry.until = Math.min(...own.map(({ until }) => (until ? Date.parse(until) : NEVER)));
    entry.reasons = reasons ?? entry.reasons;
    return reasons ?? [];
  }
}
