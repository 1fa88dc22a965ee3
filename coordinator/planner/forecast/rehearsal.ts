import type { Slot } from "../../../shared/api/slot.ts";
import { Fork } from "../../../shared/model/disruption/fork.ts";
import type { Ledger, TurnWatcher } from "../../../shared/model/disruption/ledger.ts";
import { runningTurnOf } from "../../../shared/model/disruption/running-turn.ts";
import { isExpectedToFinish } from "../../../shared/rules/jobs.ts";
import { delayDeadline } from "../../../shared/rules/workload-rules.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { downIn, type Fleet, type FleetNode, fleetOf, type HeldSlot, isWaiting, JOINING_SPAN } from "../fleet/fleet.ts";
import type { GateCheck, Snapshot, SpareCapacity } from "../fleet/snapshot.ts";
import type { Plan, PlannedGrant } from "../grant/pass.ts";
import { healthyTurnOf, Passages } from "../releases/passages.ts";
import { currentState } from "../releases/turn-results.ts";

interface Playing {
  heldSlot: HeldSlot;
  endsAt: number;
}

/** Plays a fleet's turns on a fork of the ledger: every turn goes well, every gate passes, and no node is added. */
export class Rehearsal {
  /** Kept current, so that a step costs what it changes. */
  readonly fleet: Fleet;
  readonly passages: Passages;
  readonly #fork: Fork;
  readonly #slots: Map<string, Slot>;
  readonly #spares = new Map<string, SpareCapacity>();
  readonly #playing = new Map<string, Playing>();
  readonly #joining: FleetNode[];
  readonly #base: Snapshot;

  constructor(start: Snapshot, now: number) {
    this.fleet = fleetOf(start, now);
    this.#fork = new Fork(start.cluster, start.placement, start.nodes);
    this.#slots = new Map(start.slots.map((slot) => [slot.name, { ...slot, turn: undefined }]));
    this.#joining = [...this.fleet.fleetNodes.values()].filter(({ joining }) => joining);
    const passed = start.policies.map<[string, GateCheck]>(({ name, revision }) => [
      name,
      { policyRevision: revision, checkedAt: NEVER, blockers: [] },
    ]);
    this.#base = {
      ...start,
      nodes: this.#fork.nodes,
      // What they show is in the fleet, the passages and the state.
      reboots: new Map(),
      state: currentState(start, now),
      gates: new Map(passed),
      spares: this.#spares,
      hasNoAutoscaler: true,
    };
    this.passages = new Passages(start, this.#base.state);
    for (const fleetNode of this.fleet.fleetNodes.values()) {
      const { node, pool } = fleetNode;
      if (!pool || !isWaiting(fleetNode)) continue;
      if (fleetNode.taintPolicy !== "Never") this.#fork.taint(node);
      for (const pod of start.cluster.on(node.name).pods)
        if (isExpectedToFinish(pod, pool.policy.spec, now)) this.#fork.finish(pod);
    }
  }

  get nextEnd(): number {
    let next = NEVER;
    for (const { endsAt } of this.#playing.values()) next = Math.min(next, endsAt);
    return next;
  }

  /** Leaves the snapshot that it began with as it was. */
  close(): void {
    this.#fork.close();
  }

  snapshot(): Snapshot {
    return { ...this.#base, slots: [...this.#slots.values()] };
  }

  ledger(now: number, onTurn?: TurnWatcher): Ledger {
    return this.#fork.ledger(downIn(this.fleet), now, onTurn);
  }

  /** Takes over a turn that is really running. */
  adopt(heldSlot: HeldSlot, endsAt: number): void {
    const { name, holder, grant, turn } = heldSlot.slot;
    this.#fork.adopt({ ...runningTurnOf(holder, grant, turn), isStuck: endsAt === NEVER }, grant?.pdbs ?? []);
    this.#playing.set(name, { heldSlot, endsAt });
  }

  /** The granted turns begin, and their pods move at once. */
  begin({ grants, ledger }: Plan, endOf: (grant: PlannedGrant) => number, now: number): void {
    const taken = grants.map((grant) => ({ node: grant.node, terms: grant.terms, isStuck: endOf(grant) === NEVER }));
    this.#fork.carryOut(ledger, taken);
    for (const grant of grants) {
      const { slot: name, node, policy } = grant;
      const held = { name, holder: node, policy, resourceVersion: "", state: "Accepted", renewedAt: NEVER } as const;
      const slot = { ...this.#slots.get(name), ...held, grant: { ...grant, id: "", by: "", at: iso(now) } };
      const fleetNode = Object.assign(this.fleet.fleetNodes.get(node) as FleetNode, { slot });
      this.#slots.set(name, slot);
      this.#spares.delete(node);
      const heldSlot = { slot, fleetNode, pool: fleetNode.pool };
      this.fleet.heldSlots.push(heldSlot);
      fleetNode.pool?.heldSlots.push(heldSlot);
      this.#playing.set(name, { heldSlot, endsAt: endOf(grant) });
    }
  }

  /** Starts the clocks that a coordinator would. Gives, by node, when they run out. */
  startClocks({ delayed, wantsRoom }: Plan, now: number): Map<string, number> {
    const deadlines = new Map<string, number>();
    for (const name of new Set([...delayed, ...wantsRoom.keys()])) {
      const fleetNode = this.fleet.fleetNodes.get(name);
      if (!fleetNode?.pool) continue;
      const { spec } = fleetNode.pool.policy;
      if (delayed.has(name) && !fleetNode.status.delayedSince) {
        fleetNode.status = { ...fleetNode.status, delayedSince: iso(now) };
        deadlines.set(name, delayDeadline(fleetNode.status, spec) ?? NEVER);
      } else if (wantsRoom.has(name) && !this.#spares.has(name)) {
        this.#spares.set(name, { askedAt: now, isScalingUp: false, hasGivenUp: false });
        deadlines.set(name, now + parseDuration(spec.drain.surge.noRoomTimeout));
      }
    }
    return deadlines;
  }

  advanceTo(now: number): void {
    for (const fleetNode of this.#joining) fleetNode.joining &&= now - fleetNode.node.createdAt < JOINING_SPAN;
    for (const [name, { heldSlot, endsAt }] of this.#playing) {
      if (endsAt > now) continue;
      this.#playing.delete(name);
      const freed = { state: "Free", holder: "", turn: undefined, releasedAt: endsAt, completedAt: endsAt } as const;
      this.#slots.set(name, { ...heldSlot.slot, ...freed });
      if (heldSlot.fleetNode) this.#bringBack(heldSlot.fleetNode, heldSlot.slot, endsAt);
    }
    for (const holder of [this.fleet, ...this.fleet.pools.values()])
      holder.heldSlots = holder.heldSlots.filter(({ slot }) => this.#playing.has(slot.name));
  }

  #bringBack(fleetNode: FleetNode, { grant }: Slot, now: number): void {
    const { node, status } = fleetNode;
    const [since, version] = [iso(now), grant?.targetVersion];
    const blank = { bootId: "", versions: [], seenReady: true, agentVersion: "", agentStartedAt: since };
    const before = { ...blank, ...status.host, bootedAt: since };
    const host = version ? { ...before, version, versions: [{ version, since }, ...before.versions] } : before;
    const turn = healthyTurnOf(status, now);
    const history = [turn, ...(status.history ?? [])];
    Object.assign(fleetNode, { node: this.#fork.release(node.name), status: { host, history }, slot: undefined });
    this.fleet.down.delete(node.name);
    if (!fleetNode.node.cordoned) this.fleet.away.delete(fleetNode);
    this.passages.suppose(node, turn);
  }
}
