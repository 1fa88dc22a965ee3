import { because, CAUSES } from "../../../shared/api/causes.ts";
import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { groupBy } from "../../../shared/maps.ts";
import type { TurnWatcher } from "../../../shared/model/disruption/ledger.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { DAY, SECOND } from "../../../shared/time/duration.ts";
import { isOpen } from "../../../shared/time/windows.ts";
import { type FleetNode, isWaiting, type Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { Pass, type Plan, type PlannedGrant } from "../grant/pass.ts";
import { queueOf } from "../grant/queue.ts";
import { Rehearsal } from "./rehearsal.ts";
import { expectedEndOf, lengthWith, minSoakOn, type TurnLength, turnLengthOf } from "./turn-length.ts";
import { WaitingRoom } from "./waiting-room.ts";

/** Nodes of one policy that start together. Wave 0 is the turns that are running already. */
export interface Wave {
  wave: number;
  policy: string;
  nodes: string[];
  start: string;
  end: string;
  window?: { start: string; end: string };
  /** What last kept them waiting, beyond the queue. */
  waitedFor: Blocker[];
}

export interface Forecast {
  time: string;
  waves: Wave[];
  /** Nodes that will not reboot unless someone acts. */
  never: { node: string; reasons: Blocker[] }[];
  /** Nodes that were still waiting after `mostPasses`. */
  later: string[];
  turnLengths: TurnLength[];
  /** The most turns at once under one policy. */
  width: number;
  /** For how long each reason kept some node waiting that went in the end, longest first. */
  delays: { reason: Blocker; span: number }[];
}

export interface ForecastOptions {
  /** No turn begins before this time. */
  from?: number;
  /** In milliseconds, for every turn. */
  turnLength?: number;
  /** Of the nodes that wait, those to play. Default: all. */
  includes?(fleetNode: FleetNode): boolean;
  /** It stops when no turn would begin for this long. */
  patience?: number;
  mostPasses?: number;
  onTurn?: TurnWatcher;
  /** Sees the cluster as the rollout leaves it. */
  onEnd?(rehearsal: Rehearsal, now: number): void;
}

/** Longer than any window or freeze that comes every year. */
const PATIENCE = 400 * DAY;
/** The queue is put in order again once this share of it has gone. */
const REORDER_SHARE = 0.02;

/**
 * Runs the coordinator's own pass forward on a virtual clock, from one turn's end or deadline to the next, with pods
 * that move. The snapshot is as it was afterwards.
 */
export function forecast(start: Snapshot, began: number, options: ForecastOptions = {}): Forecast {
  const rehearsal = new Rehearsal(start, began);
  try {
    return new Rollout(rehearsal, began, options).play();
  } finally {
    rehearsal.close();
  }
}

export function finishOf(waves: readonly Wave[]): number {
  return waves.reduce((latest, { end }) => Math.max(latest, Date.parse(end)), 0);
}

class Rollout {
  readonly #rehearsal: Rehearsal;
  readonly #options: ForecastOptions;
  readonly #room: WaitingRoom;
  readonly #lengths: Map<string, TurnLength>;
  readonly #result: Forecast;
  readonly #delays = new Map<string, Forecast["delays"][number]>();
  #now: number;
  #wave = 0;
  /** Of nodes that a pass may not ask. */
  #deadlines = new Set<number>();

  constructor(rehearsal: Rehearsal, now: number, options: ForecastOptions) {
    const { fleetNodes, pools } = rehearsal.fleet;
    this.#rehearsal = rehearsal;
    this.#options = options;
    this.#now = now;
    this.#room = new WaitingRoom([...fleetNodes.values()].filter(isWaiting).filter(options.includes ?? (() => true)));
    this.#lengths = new Map([...pools].map(([name, pool]) => [name, turnLengthOf(pool, options.turnLength)]));
    this.#result = { time: iso(now), waves: [], never: [], later: [], turnLengths: [], width: 0, delays: [] };
  }

  play(): Forecast {
    const { from = 0, patience = PATIENCE, mostPasses = NEVER, onTurn, onEnd } = this.#options;
    const [rehearsal, room] = [this.#rehearsal, this.#room];
    this.#adoptRunningTurns();
    this.#now = Math.max(this.#now, from);
    this.#result.time = iso(this.#now);
    rehearsal.advanceTo(this.#now);
    let [orderedAt, lastBusy, passes] = [NEVER, this.#now, 0];
    for (; room.size > 0 && passes < mostPasses; passes++) {
      const [now, snapshot] = [this.#now, rehearsal.snapshot()];
      const pass = new Pass(snapshot, now, rehearsal.fleet, rehearsal.ledger(now, onTurn), rehearsal.passages);
      if (room.size < orderedAt * (1 - REORDER_SHARE)) {
        room.reorder((candidates) => pass.plan.ramp.canariesFirst(queueOf(candidates, snapshot.cluster, now)));
        orderedAt = room.size;
      }
      room.offer(pass, rehearsal.nextEnd === NEVER, now);
      this.#begin(pass.plan, snapshot);

      const { nextEnd } = rehearsal;
      const next = Math.min(nextEnd, this.#nextDeadline(pass.plan));
      if (nextEnd !== NEVER) lastBusy = nextEnd;
      else if (next > lastBusy + patience || this.#isStuck()) break;
      this.#noteDelays(pass.plan, next - now);
      this.#now = next;
      rehearsal.advanceTo(next);
    }
    this.#sumUp(passes >= mostPasses);
    for (; onEnd && rehearsal.nextEnd !== NEVER; rehearsal.advanceTo(this.#now)) this.#now = rehearsal.nextEnd;
    onEnd?.(rehearsal, this.#now);
    return this.#result;
  }

  #adoptRunningTurns(): void {
    for (const heldSlot of this.#rehearsal.fleet.heldSlots) {
      const { slot, fleetNode, pool, stall } = heldSlot;
      const { holder, policy } = slot;
      const usual = this.#lengths.get(pool?.policy.name ?? "");
      // Nobody knows when a person will have finished.
      const isOpenEnded = slot.turn?.maintenance && fleetNode?.status.need?.maintenance;
      if (stall) this.#result.never.push({ node: holder, reasons: [stalledTurn(holder, stall.message)] });
      if (stall || !fleetNode || isOpenEnded) {
        this.#rehearsal.adopt(heldSlot, NEVER);
        continue;
      }
      const turn = fleetNode.status.turn ?? slot.turn;
      const expected = turn && usual ? expectedEndOf(turn, usual) : this.#now + (usual?.length ?? 0);
      const [start, end] = [turn?.timeline[0]?.at ?? iso(this.#now), Math.max(expected, this.#now + SECOND)];
      this.#rehearsal.adopt(heldSlot, end);
      this.#result.waves.push({ wave: 0, policy, nodes: [holder], start, end: iso(end), waitedFor: [] });
    }
  }

  #begin(plan: Plan, { cluster }: Snapshot): void {
    const [now, { pools }] = [this.#now, this.#rehearsal.fleet];
    const ends = new Map<PlannedGrant, number>();
    if (plan.grants.length > 0) this.#wave++;
    for (const [policy, grants] of groupBy(plan.grants, (grant) => grant.policy)) {
      const [pool, usual] = [pools.get(policy) as Pool, this.#lengths.get(policy) as TurnLength];
      let end = now;
      for (const grant of grants) {
        const own = now + lengthWith(usual, minSoakOn(grant.node, cluster, pool.policy.spec));
        ends.set(grant, grant.maintenance ? NEVER : own);
        end = Math.max(end, own);
      }
      const nodes = grants.map(({ node }) => node);
      const reasons = nodes.flatMap((node) => this.#room.reasonsOf(node)).filter((reason) => !isQueueing(reason));
      const waitedFor = [...new Map(reasons.map((reason) => [reason.code, reason])).values()];
      const times = { start: iso(now), end: iso(end), window: windowAt(pool, now) };
      this.#result.waves.push({ wave: this.#wave, policy, nodes, ...times, waitedFor });
      this.#result.width = Math.max(this.#result.width, pool.heldSlots.length + grants.length);
      this.#room.dismiss(nodes);
    }
    this.#rehearsal.begin(plan, (grant) => ends.get(grant) as number, now);
  }

  #nextDeadline(plan: Plan): number {
    for (const [node, time] of this.#rehearsal.startClocks(plan, this.#now)) {
      this.#room.remind(node, time);
      this.#deadlines.add(time);
    }
    this.#deadlines = new Set([...this.#deadlines, plan.wakeAt].filter((time) => time > this.#now));
    return Math.min(...this.#deadlines);
  }

  #noteDelays({ waiting }: Plan, span: number): void {
    const reasons = new Map<string, Blocker>();
    const distinct = new Set<Blocker>();
    for (const blockers of waiting.values()) for (const blocker of blockers) distinct.add(blocker);
    for (const blocker of distinct) reasons.set(keyOfReason(blocker), blocker);
    for (const [key, reason] of reasons) {
      // Its first wording stays, which names the next window and not the last.
      const before = this.#delays.get(key) ?? { reason, span: 0 };
      this.#delays.delete(key);
      this.#delays.set(key, { reason: before.reason, span: before.span + span });
    }
  }

  #isStuck(): boolean {
    for (const [node, reasons] of this.#room.reasons()) if (this.#lasting(node, reasons).length === 0) return false;
    return true;
  }

  #sumUp(isCutShort: boolean): void {
    const result = this.#result;
    for (const [node, all] of this.#room.reasons()) {
      const reasons = this.#lasting(node, all);
      if (isCutShort) result.later.push(node);
      else result.never.push({ node, reasons: reasons.length > 0 ? reasons : [...all] });
      for (const reason of reasons) this.#delays.delete(keyOfReason(reason));
    }
    // Of two that lasted as long, the one that was still there at the end comes first.
    result.delays = [...this.#delays.values()].reverse().sort((a, b) => b.span - a.span);
    const used = new Set(result.waves.map(({ policy }) => policy));
    result.turnLengths = [...this.#lengths.values()].filter(({ policy }) => used.has(policy));
  }

  /** The node's reasons that time alone will not end. */
  #lasting(node: string, all: readonly Blocker[]): Blocker[] {
    const { budgets = [] } = this.#rehearsal.fleet.fleetNodes.get(node)?.pool?.policy.schedule ?? {};
    const reasons = all.filter(({ code, cause, until }) => {
      if (code === "NoBudget" && budgets.some((each) => each !== undefined)) return false;
      return !until && CAUSES[cause].passes !== "MaxDelay" && cause !== "AwaitingCapacity";
    });
    return reasons.every(isQueueing) ? reasons : reasons.filter((reason) => !isQueueing(reason));
  }
}

function keyOfReason({ cause, subject }: Blocker): string {
  return `${cause} ${subject}`;
}

function stalledTurn(node: string, message: string): Blocker {
  return { ...because("TurnStalled"), subject: `slot/${node}`, message, unblockedBy: `See: rota why ${node}` };
}

function windowAt({ policy }: Pool, now: number): Wave["window"] {
  const open = policy.schedule.windows.find((window) => isOpen(window, now))?.occurrenceFrom(now);
  return open && { start: iso(open.start), end: iso(open.end) };
}
