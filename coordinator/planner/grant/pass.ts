import { because } from "../../../shared/api/causes.ts";
import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { type Grant, slotName } from "../../../shared/api/slot.ts";
import type { Overridable, State } from "../../../shared/api/state.ts";
import { policyForTurn } from "../../../shared/api/stored-policy.ts";
import { isStaged, isUpdateNeed, silenceDeadline } from "../../../shared/api/turn.ts";
import { ensure } from "../../../shared/maps.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { Shortage } from "../../../shared/model/disruption/allowance.ts";
import type { Ledger, Outlook } from "../../../shared/model/disruption/ledger.ts";
import { overdueAt } from "../../../shared/rules/deadline.ts";
import { withJobHolds } from "../../../shared/rules/jobs.ts";
import { stamp } from "../../../shared/rules/schedule.ts";
import {
  delayDeadline,
  hasDelayRunOut,
  type WorkloadRules,
  workloadBlockers,
  workloadRulesOf,
} from "../../../shared/rules/workload-rules.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { CommonChecks } from "../explain/common-checks.ts";
import { DrainChecks, MOST_REASONS } from "../explain/drain-checks.ts";
import { type Aftermath, aftermathOf } from "../explain/failure-checks.ts";
import { grantSizeBlockers, refusalsOf } from "../explain/grant-checks.ts";
import { nodeBlockers } from "../explain/node-checks.ts";
import { invalidBlocker, NO_POLICY, nextChangeOf } from "../explain/pool-checks.ts";
import { rivalBlocker } from "../explain/rivals.ts";
import { ledgerOf, Settings } from "../explain/settings.ts";
import { WorkloadChecks } from "../explain/workload-checks.ts";
import { type Fleet, type FleetNode, fleetOf, type Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { HeadStart } from "../releases/head-start.ts";
import type { Passages } from "../releases/passages.ts";
import { Ramp } from "../releases/ramp.ts";
import { currentState, slotsWithUnstoredResults } from "../releases/turn-results.ts";
import { Budgets } from "./budgets.ts";
import { overtakingBlocker } from "./queue.ts";
import { RoomRequests } from "./room-requests.ts";
import { isShunned } from "./taints.ts";

/** A grant as the planner decides it. The coordinator that writes it adds who, when and an id. */
export type PlannedGrant = Omit<Grant, "id" | "by" | "at"> & { slot: string };

export interface Plan {
  grants: PlannedGrant[];
  /** Every other node that needs a reboot and holds no slot, in the order of the queue, with all its reasons. */
  waiting: Map<string, Blocker[]>;
  /** The nodes that should carry the soft taint. */
  tainted: Set<string>;
  /** The nodes that may be broken, to which the scheduler should prefer every other. */
  shunned: Set<string>;
  /** Nodes that nothing but app teams' rules keeps from a turn. */
  delayed: Set<string>;
  /** By waiting node, what app teams ask of it, and whether `maxDelay` has ended their say. */
  workloadRules: Map<string, { rules: WorkloadRules; overrun: boolean }>;
  /** By waiting node, the floors that keep it because pods are down. */
  shortages: ReadonlyMap<string, readonly Shortage[]>;
  /** By node, the workloads that would keep it, but for `maxDelay`. */
  overruns: Map<string, Workload[]>;
  /** For the next few nodes that wait for room, their pods that a new node would help. */
  wantsRoom: Map<string, PodInfo[]>;
  /** With the turns that are running and the ones granted here. */
  ledger: Ledger;
  /** With the same turns. */
  ramp: Ramp;
  fleet: Fleet;
  /** The stored state, with the halts and soaks that it has yet to take in. */
  state: State;
  /** When time alone may change the plan. */
  wakeAt: number;
}

const NO_BLOCKERS: readonly Blocker[] = [];
const AHEAD: Blocker = {
  ...because("LongerWaitFirst"),
  subject: "queue",
  message: "The nodes ahead of this one are being given their slots.",
  unblockedBy: "Wait.",
};

/** One pass over the candidates. Each grant uses up what the later ones may have. */
export class Pass {
  readonly plan: Plan;
  readonly #snapshot: Snapshot;
  readonly #now: number;
  readonly #budgets: Budgets;
  readonly #drains: DrainChecks;
  readonly #settings: Settings;
  readonly #workloads: WorkloadChecks;
  readonly #roomRequests: RoomRequests;
  readonly #takenSlots: Set<string>;
  /** By policy. No slot with a lower number is free. */
  readonly #nextSlots = new Map<string, number>();
  readonly #headStart: HeadStart;
  readonly #firstInQueue = new Map<Pool, FleetNode>();
  readonly #common: CommonChecks;
  readonly #rivals: Blocker[];
  readonly #isAnyRefused: boolean;

  constructor(
    snapshot: Snapshot,
    now: number,
    fleet = fleetOf(snapshot, now),
    ledger = ledgerOf(snapshot, fleet, now),
    passages?: Passages,
  ) {
    const state = currentState(snapshot, now);
    this.#drains = new DrainChecks(snapshot, fleet, now);
    this.#settings = new Settings(snapshot, fleet, this.#drains, state, now);
    this.#workloads = new WorkloadChecks(snapshot, fleet, this.#settings, ledger);
    this.#roomRequests = new RoomRequests(snapshot, now);
    this.plan = {
      grants: [],
      waiting: new Map(),
      tainted: new Set(),
      shunned: new Set(),
      delayed: new Set(),
      workloadRules: new Map(),
      shortages: this.#workloads.shortages,
      overruns: new Map(),
      wantsRoom: this.#roomRequests.wanted,
      ledger,
      ramp: new Ramp(snapshot, fleet, state, now, passages),
      fleet,
      state,
      wakeAt: NEVER,
    };
    this.#snapshot = snapshot;
    this.#now = now;
    this.#isAnyRefused = Boolean(snapshot.refused?.state ?? snapshot.refused?.lastAt.size);
    for (const pool of fleet.pools.values()) this.#wakeAt(nextChangeOf(pool, now));
    this.#budgets = new Budgets(fleet, snapshot.maxUnavailable, now);
    this.#common = new CommonChecks(snapshot, fleet, state, now);
    this.#headStart = new HeadStart(fleet, now);
    this.#takenSlots = new Set(fleet.heldSlots.map(({ slot }) => slot.name));
    if (snapshot.refused?.state) for (const name of slotsWithUnstoredResults(snapshot, now)) this.#takenSlots.add(name);
    this.#rivals = [...snapshot.cluster.rivalOperators].slice(0, 1).map(rivalBlocker);

    for (const heldSlot of fleet.heldSlots) {
      const { slot, fleetNode } = heldSlot;
      if (slot.state === "Accepted") this.#wakeAt(silenceDeadline(slot));
      // Until its cordon takes over, a node in a turn is the worst place for an evicted pod.
      const uncordoned = (slot.turn?.phase ?? "BeforeReboot") === "BeforeReboot";
      if (!fleetNode || fleetNode.taintPolicy === "Never") continue;
      if (uncordoned) this.plan.tainted.add(slot.holder);
      if (isShunned(heldSlot)) this.plan.shunned.add(slot.holder);
    }
    for (const { until } of state.overrides) this.#wakeAt(Date.parse(until));
  }

  consider(fleetNode: FleetNode): void {
    const { node, pool, taintPolicy } = fleetNode;
    if (!pool || pool.policy.problem) {
      this.plan.waiting.set(node.name, [
        pool ? invalidBlocker(pool.policy) : NO_POLICY,
        ...fleetNode.faults,
        ...(fleetNode.status.obstacles ?? []),
      ]);
      return;
    }
    const { policy } = pool;
    const lifted = this.#settings.liftedOn(node.name, fleetNode.status, policy.spec);
    this.#wakeAt(overdueAt(fleetNode.status, policy.spec));
    const common = this.#common.reasons(fleetNode, pool, lifted);
    this.#wakeAt(common.wakeAt);
    const load = this.#snapshot.cluster.on(node.name);
    const floors = this.#workloads.lasting(fleetNode);
    this.#wakeAt(floors?.changesAt);
    const aftermath = fleetNode.status.surgeFailures ? this.#aftermathOf(fleetNode) : undefined;
    // One array that grows: this runs for every node, and `concat` is several times slower.
    const platform = common.blockers.slice();
    const add = (blockers: readonly Blocker[]): void => {
      for (const blocker of blockers) {
        platform.push(blocker);
        if (blocker.until) this.#wakeAt(Date.parse(blocker.until));
      }
    };
    add(fleetNode.faults);
    add(nodeBlockers(fleetNode, policy, lifted, this.#now, this.#snapshot.coordinatorVersion));
    add(load.rival ? [rivalBlocker(load.rival)] : this.#rivals);
    add(this.#drains.blockers(node.name, policy.spec));
    if (floors) add(floors.blockers);
    if (aftermath) add(aftermath.retries);
    if (this.#isAnyRefused) add(refusalsOf(node.name, policy.name, this.#snapshot, this.plan.state));
    add(this.#headStart.blockers(fleetNode, policy));
    add(this.plan.ramp.blockers(fleetNode));
    add(this.#budgets.blockers(fleetNode, pool));
    if (platform.length === 0) platform.push(...grantSizeBlockers(node.name, policy.spec, this.#snapshot.cluster));
    if (platform.length === 0) platform.push(...overtakingBlocker(fleetNode, this.#firstInQueue.get(pool)));
    if (platform.length === 0 && this.plan.grants.length >= (this.#snapshot.mostGrants ?? NEVER)) platform.push(AHEAD);
    const holds = aftermath?.holds ?? NO_BLOCKERS;
    const wishes = load.hasRules ? holds.concat(this.#workloadBlockers(fleetNode, pool, lifted)) : holds;
    const tenants = wishes.length > 0 ? this.#bounded(wishes, fleetNode, pool) : wishes;

    if (!node.ignored && (taintPolicy === "Always" || (taintPolicy === "WhileRolling" && common.isRolling)))
      this.plan.tainted.add(node.name);

    const isDue = platform.length + tenants.length === 0;
    const taken = isDue ? this.#workloads.take(fleetNode) : undefined;
    if (taken?.blockers.length === 0) {
      this.#grant(fleetNode, pool, taken);
      return;
    }
    this.#wakeAt(taken?.changesAt);
    const outlook = taken ?? (floors?.blockers.length || holds.length ? undefined : this.#workloads.recheck(fleetNode));
    if (outlook) add(outlook.blockers);
    const mayWantRoom = (outlook ?? this.#snapshot.spares?.has(node.name)) && tenants.length === 0;
    if (mayWantRoom && platform.every((blocker) => blocker.code === "NoRoom" || isQueueing(blocker)))
      this.#wakeAt(this.#roomRequests.note(node.name, pool, outlook?.lacking ?? [], platform));
    if (platform.length === 0) this.plan.delayed.add(node.name);
    if (!this.#firstInQueue.has(pool) && tenants.length === 0 && platform.every(isQueueing))
      this.#firstInQueue.set(pool, fleetNode);
    this.plan.waiting.set(node.name, tenants.length === 0 ? platform : tenants.concat(platform));
  }

  #aftermathOf(fleetNode: FleetNode): Aftermath {
    const aftermath = aftermathOf(fleetNode, this.plan.ledger.scene, this.#settings.of(fleetNode));
    if (aftermath.overrun.length > 0) this.plan.overruns.set(fleetNode.node.name, aftermath.overrun);
    return aftermath;
  }

  #workloadBlockers({ node, status }: FleetNode, { policy }: Pool, lifted: readonly Overridable[]): Blocker[] {
    const { cluster } = this.#snapshot;
    const { pods } = cluster.on(node.name);
    const rules = withJobHolds(
      workloadRulesOf(pods, cluster.namespaces, policy.spec),
      pods,
      cluster,
      policy.spec,
      this.#now,
    );
    const overrun = hasDelayRunOut(status, policy.spec, this.#now);
    this.plan.workloadRules.set(node.name, { rules, overrun });
    return overrun ? [] : workloadBlockers(rules, policy.schedule.windows, lifted, this.#now);
  }

  /** The first few of app teams' reasons, each with when it stops counting. */
  #bounded(wishes: readonly Blocker[], { status }: FleetNode, { policy }: Pool): Blocker[] {
    const blockers = wishes.slice(0, MOST_REASONS);
    const deadline = delayDeadline(status, policy.spec);
    for (const { until } of blockers) if (until) this.#wakeAt(Date.parse(until));
    this.#wakeAt(deadline);
    return blockers.map((blocker) => {
      const liftedAt = blocker.cause === "WorkloadWindow" ? NEVER : overdueAt(status, policy.spec);
      const end = Math.min(liftedAt, deadline ?? NEVER);
      if (end === NEVER) return blocker;
      const field = end === deadline ? "workloadRules.maxDelay" : "deadline";
      return { ...blocker, message: `${blocker.message} It stops counting at ${stamp(end)} (${field}).` };
    });
  }

  #grant(fleetNode: FleetNode, { policy }: Pool, { terms, forgiving }: Outlook): void {
    const { node, status } = fleetNode;
    const targetVersion = status.need?.targetVersion;
    let index = this.#nextSlots.get(policy.name) ?? 0;
    while (this.#takenSlots.has(slotName(policy.name, index))) index++;
    const slot = slotName(policy.name, index);
    this.#takenSlots.add(slot);
    this.#nextSlots.set(policy.name, index + 1);
    this.#budgets.take(fleetNode);
    if (forgiving.length > 0) ensure(this.plan.overruns, node.name, () => []).push(...forgiving);
    const maintenance = status.need?.maintenance ? true : undefined;
    this.plan.ramp.take(fleetNode);
    this.plan.grants.push({
      slot,
      node: node.name,
      nodeUid: node.uid,
      coordinatorVersion: this.#snapshot.coordinatorVersion,
      policy: policy.name,
      policyRevision: policy.revision,
      policySpec: policyForTurn(policy.spec),
      os: status.host?.os,
      targetVersion,
      staged: isStaged(status.need),
      forUpdate: isUpdateNeed(status.need),
      nodeKind: node.kind,
      zone: fleetNode.zone,
      maintenance,
      controlPlane: node.controlPlane,
      surgePdbs: this.#drains.surgePdbs(node.name, policy.spec),
      pdbs: this.#drains.touchedBy(node.name),
      terms,
    });
  }

  #wakeAt(time: number | undefined): void {
    if (time !== undefined && time > this.#now) this.plan.wakeAt = Math.min(this.plan.wakeAt, time);
  }
}
