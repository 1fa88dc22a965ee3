import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import { type Blocker, isSameReason, type WaitReason } from "../../shared/api/reasons.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { CONCURRENT_CALLS, inParallel } from "../../shared/parallel.ts";
import type { Job } from "../failure-log.ts";
import type { FleetNode } from "../planner/fleet/fleet.ts";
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

const publishing = (node: string): Job => ({ what: `write the status of the NodeReboot ${node}`, node });

/** Writes the coordinator's part of each NodeReboot. */
export class NodePublisher implements Task {
  readonly name = "node status";
  readonly pause = 50;
  readonly #term: Term;
  /** Reasons that only carrying the plan out has shown. */
  readonly #notesOn: (fleetNode: FleetNode) => Blocker[];
  /** On the monotonic clock. */
  #differentSince = new Map<string, number>();

  constructor(term: Term, notesOn: (fleetNode: FleetNode) => Blocker[]) {
    this.#term = term;
    this.#notesOn = notesOn;
  }

  async run({ plan }: Round): Promise<number | undefined> {
    const { clock, failures } = this.#term;
    const [now, elapsed] = [clock.now(), clock.monotonic()];
    const granted = new Set(plan.grants.map(({ node }) => node));
    const places = new Map([...plan.waiting.keys()].map((name, place) => [name, place]));
    const differentSince = new Map<string, number>();
    const changeOf = (name: string, fleetNode: FleetNode, stored: readonly WaitReason[]): StatusChange => {
      const notes = this.#notesOn(fleetNode);
      if (granted.has(name) && notes.length === 0) return {};
      const reasons = reasonsToStore(withNotes(plan.waiting.get(name) ?? fleetNode.faults, notes), stored, now);
      const change = fleetNode.reboot ? bookkeepingOf(fleetNode, plan, now) : {};
      if (!reasons) return change;
      const since = this.#differentSince.get(name) ?? elapsed;
      differentSince.set(name, since);
      const isSettled = elapsed - since >= settleTimeOf(reasons, stored, places.get(name) ?? 0);
      return isSettled ? { ...change, ...reasonsChange(reasons) } : change;
    };
    const writes: [NodeReboot, StatusChange][] = [];
    for (const [name, fleetNode] of plan.fleet.fleetNodes) {
      const reboot = fleetNode.reboot ?? fleetNode.outdatedReboot;
      if (!reboot) continue;
      try {
        const change = changeOf(name, fleetNode, reboot.status?.waitReasons ?? []);
        if (Object.keys(change).length === 0) {
          if (!failures.isEmpty) failures.clear(publishing(name));
        } else if (!failures.isBackingOff(publishing(name))) {
          // A turn's stall must not wait behind the queue's reasons.
          writes[fleetNode.slot ? "unshift" : "push"]([reboot, change]);
        }
      } catch (error) {
        if (!failures.isBackingOff(publishing(name))) failures.note(publishing(name), error);
      }
    }
    this.#differentSince = differentSince;
    const lanes = Math.min(Math.ceil(writes.length / BACKLOG_PER_LANE), CONCURRENT_CALLS);
    await inParallel(writes.slice(0, lanes * WRITES_PER_LANE), (write) => this.#write(...write), lanes);
    return differentSince.size + writes.length > 0 ? now + SETTLE_TIME : undefined;
  }

  /** A conflict means a newer NodeReboot, and so a newer plan. */
  async #write({ metadata }: NodeReboot, status: StatusChange): Promise<void> {
    const { api, failures, view } = this.#term;
    if (view.reboots.versionOf(metadata.name) !== metadata.resourceVersion) return;
    await failures.attempt(publishing(metadata.name), async () =>
      view.reboots.observe(
        await unless(api.swap(NodeReboots, metadata, { status }, { subresource: "status" }), 404, 409),
      ),
    );
  }
}

function withNotes(blockers: readonly Blocker[], notes: readonly Blocker[]): readonly Blocker[] {
  if (notes.length === 0) return blockers;
  return [...notes, ...blockers.filter((blocker) => !notes.some((note) => isSameReason(note, blocker)))];
}
