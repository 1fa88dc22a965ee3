import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { CONCURRENT_CALLS, inParallel } from "../../shared/parallel.ts";
import type { Round, Task, Term } from "../round.ts";
import {
  bookkeepingOf,
  reasonsChange,
  reasonsToStore,
  SETTLE_TIME,
  type StatusChange,
  settleTimeOf,
} from "./node-status.ts";

/** The rest wait for the next plan, so that none is written from an old one. */
const WRITES_PER_LANE = 25;
/** A burst of writes would slow a grant that is under way, so only a backlog this long gets another lane. */
const BACKLOG_PER_LANE = 100;

/** Writes the coordinator's part of each NodeReboot. */
export class NodePublisher implements Task {
  readonly name = "node status";
  readonly pause = 50;
  readonly #term: Term;
  /** Reasons that only carrying the plan out has shown. */
  readonly #notesOn: (node: string) => Blocker[] | undefined;
  #differentSince = new Map<string, number>();

  constructor(term: Term, notesOn: (node: string) => Blocker[] | undefined) {
    this.#term = term;
    this.#notesOn = notesOn;
  }

  async run({ plan }: Round): Promise<number | undefined> {
    const now = this.#term.clock.now();
    const granted = new Set(plan.grants.map(({ node }) => node));
    const places = new Map([...plan.waiting.keys()].map((name, place) => [name, place]));
    const differentSince = new Map<string, number>();
    const writes: [NodeReboot, StatusChange][] = [];
    for (const [name, member] of plan.fleet.members) {
      const notes = this.#notesOn(name);
      if (!member.reboot || (granted.has(name) && !notes)) continue;
      const stored = member.status.waitReasons ?? [];
      const reasons = reasonsToStore(plan.waiting.get(name) ?? notes ?? [], stored, now);
      const change = bookkeepingOf(member, plan, now);
      if (reasons) {
        const since = this.#differentSince.get(name) ?? now;
        differentSince.set(name, since);
        if (now - since >= settleTimeOf(reasons, stored, places.get(name) ?? 0))
          Object.assign(change, reasonsChange(reasons));
      }
      // A turn's stall must not wait behind the queue's reasons.
      if (Object.keys(change).length > 0) writes[member.slot ? "unshift" : "push"]([member.reboot, change]);
    }
    this.#differentSince = differentSince;
    const lanes = Math.min(Math.ceil(writes.length / BACKLOG_PER_LANE), CONCURRENT_CALLS);
    await inParallel(writes.slice(0, lanes * WRITES_PER_LANE), (write) => this.#write(...write), lanes);
    return differentSince.size + writes.length > 0 ? now + SETTLE_TIME : undefined;
  }

  /** A conflict means a newer NodeReboot, and so a newer plan. */
  async #write({ metadata }: NodeReboot, status: StatusChange): Promise<void> {
    const { api, view } = this.#term;
    if (view.reboots.versionOf(metadata.name) !== metadata.resourceVersion) return;
    view.reboots.observe(
      await unless(api.swap(NodeReboots, metadata, { status }, { subresource: "status" }), 404, 409),
    );
  }
}
