import type { Slot } from "../../../shared/api/slot.ts";
import { ensure } from "../../../shared/maps.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import { Ledger, type LedgerSetting, type Outlook } from "../../../shared/model/disruption/ledger.ts";
import { type RunningTurn, runningTurnOf } from "../../../shared/model/disruption/running-turn.ts";
import { Scene } from "../../../shared/model/disruption/scene.ts";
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
import { WhatIf } from "./what-if.ts";

/** Told of each turn that begins, while its pods are still where they were. */
export type TurnWatcher = (node: string, outlook: Outlook, setting: LedgerSetting) => void;

interface Playing {
  heldSlot: HeldSlot;
  turn: RunningTurn;
  endsAt: number;
}

class WatchedLedger extends Ledger {
  onTurn?: TurnWatcher;

  override take(node: string, setting: LedgerSetting): Outlook {
    const outlook = super.take(node, setting);
    if (outlook.blockers.length === 0) this.onTurn?.(node, outlook, setting);
    return outlook;
  }
}

/** Plays the agents' and the scheduler's part: every turn goes well, every gate passes, and no node is added. */
export class Rehearsal {
  /** Kept current, so that a step costs what it changes. */
  readonly fleet: Fleet;
  readonly passages: Passages;
  readonly #whatIf: WhatIf;
  readonly #slots: Map<string, Slot>;
  readonly #spares = new Map<string, SpareCapacity>();
  readonly #playing = new Map<string, Playing>();
  readonly #joining: FleetNode[];
  readonly #base: Snapshot;

  constructor(start: Snapshot, now: number) {
    this.fleet = fleetOf(start, now);
    this.#whatIf = new WhatIf(start);
    this.#slots = new Map(start.slots.map((slot) => [slot.name, { ...slot, turn: undefined }]));
    this.#joining = [...this.fleet.fleetNodes.values()].filter(({ joining }) => joining);
    const passed = start.policies.map<[string, GateCheck]>(({ name, revision }) => [
      name,
      { policyRevision: revision, checkedAt: NEVER, blockers: [] },
    ]);
    this.#base = {
      ...start,
      nodes: this.#whatIf.nodes,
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
      if (fleetNode.taintPolicy !== "Never") this.#whatIf.taint(node);
      for (const pod of start.cluster.on(node.name).pods)
        if (isExpectedToFinish(pod, pool.policy.spec, now)) this.#whatIf.setPod(undefined, pod);
    }
  }

  get nextEnd(): number {
    let next = NEVER;
    for (const { endsAt } of this.#playing.values()) next = Math.min(next, endsAt);
    return next;
  }

  /** Leaves the snapshot that it began with as it was. */
  close(): void {
    this.#whatIf.undo();
  }

  snapshot(): Snapshot {
    return { ...this.#base, slots: [...this.#slots.values()] };
  }

  ledger(now: number, onTurn?: TurnWatcher): Ledger {
    const { cluster, placement } = this.#base;
    const turns = [...this.#playing.values()].map(({ turn }) => turn);
    const scene = new Scene(cluster, turns, downIn(this.fleet), now);
    return Object.assign(new WatchedLedger(scene, placement), { onTurn });
  }

  /** Takes over a turn that is really running. */
  adopt(heldSlot: HeldSlot, endsAt: number): void {
    const { name, holder, grant, turn: record } = heldSlot.slot;
    const turn = runningTurnOf(holder, grant, record, endsAt === NEVER);
    if (endsAt !== NEVER) this.#whatIf.settle(turn, grant?.pdbs ?? []);
    const stage = endsAt !== NEVER && turn.stage === "Leaving" ? "Away" : turn.stage;
    this.#playing.set(name, { heldSlot, turn: { ...turn, stage }, endsAt });
  }

  /** The granted turns begin, and their pods move at once. */
  begin({ grants, ledger }: Plan, endOf: (grant: PlannedGrant) => number, now: number): void {
    const { cluster } = this.#base;
    // All before any pod moves: the ledger is good only until the cluster changes.
    const drains = grants.map((grant) => ({
      grant,
      endsAt: endOf(grant),
      before: cluster.on(grant.node).pods,
      landed: ledger.landingsOf(grant.node),
    }));
    for (const { grant, endsAt, before, landed } of drains) {
      const drained = new Map<string, { pods: Map<string, string>; readyBefore: number }>();
      for (const pod of landed) {
        const old = before.find(({ uid }) => uid === pod.uid) as PodInfo;
        this.#whatIf.setPod({ ...pod, uid: `${pod.uid}+` }, old);
        // Other pods count again as soon as they are Ready.
        const { key, info } = cluster.workloadOf(pod) ?? {};
        if (key && info?.members)
          ensure(drained, key, () => ({ pods: new Map(), readyBefore: 0 })).pods.set(old.name, old.uid);
      }
      const { slot: name, node, policy, terms } = grant;
      const turn = { node, stage: "Away", isStuck: endsAt === NEVER, startedAt: now, backSince: 0, terms } as const;
      const held = { name, holder: node, policy, resourceVersion: "", state: "Accepted", renewedAt: NEVER } as const;
      const slot = { ...this.#slots.get(name), ...held, grant: { ...grant, id: "", by: "", at: iso(now) } };
      const fleetNode = Object.assign(this.fleet.fleetNodes.get(node) as FleetNode, { slot });
      this.#slots.set(name, slot);
      this.#spares.delete(node);
      const heldSlot = { slot, fleetNode, pool: fleetNode.pool };
      this.fleet.heldSlots.push(heldSlot);
      fleetNode.pool?.heldSlots.push(heldSlot);
      this.#playing.set(name, { heldSlot, turn: { ...turn, drained }, endsAt });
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
    Object.assign(fleetNode, { node: this.#whatIf.bringBack(node.name), status: { host, history }, slot: undefined });
    this.fleet.down.delete(node.name);
    if (!fleetNode.node.cordoned) this.fleet.away.delete(fleetNode);
    this.passages.suppose(node, turn);
  }
}
