import type { Blocker } from "../../shared/api/reasons.ts";
import { isQueueing } from "../../shared/api/reasons.ts";
import { type Grant, slotName } from "../../shared/api/slot.ts";
import { liftedAt, type Overridable, type State } from "../../shared/api/state.ts";
import { policyForTurn } from "../../shared/api/stored-policy.ts";
import { isStaged, silenceDeadline } from "../../shared/api/turn.ts";
import { isExpectedToFinish, withoutHoldsOf } from "../../shared/rules/jobs.ts";
import { stamp } from "../../shared/rules/schedule.ts";
import {
  delayDeadline,
  hasDelayRunOut,
  type WorkloadRules,
  workloadBlockers,
  workloadRulesOf,
} from "../../shared/rules/workload-rules.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { AppChecks, type AppDelay } from "./app-checks.ts";
import { CommonChecks } from "./common-checks.ts";
import { DrainChecks } from "./drain-checks.ts";
import { grantSizeBlockers, planningFault, refusalsOf } from "./faults.ts";
import { type Fleet, fleetOf, isWaiting, type Member, type Pool } from "./fleet.ts";
import { Ledger, zoneOf } from "./ledger.ts";
import { nodeBlockers } from "./node-checks.ts";
import { invalidBlocker, NO_POLICY, nextChangeOf } from "./pool-checks.ts";
import { overtakingBlocker, queueOf } from "./queue.ts";
import { rivalBlocker } from "./rivals.ts";
import type { Snapshot } from "./snapshot.ts";
import { isShunned } from "./taints.ts";
import { Trials } from "./trials.ts";
import { currentState, slotsWithUnstoredResults } from "./turn-results.ts";

/** A grant as the planner decides it. The coordinator that writes it adds who, when and an id. */
export type PlannedGrant = Omit<Grant, "id" | "by" | "at"> & { slot: string };

export interface Plan {
  grants: PlannedGrant[];
  /** Every other node that needs a reboot and holds no slot, longest wait first, with all its reasons. */
  waiting: Map<string, Blocker[]>;
  /** The nodes that should carry the soft taint. */
  tainted: Set<string>;
  /** The nodes that may be broken, to which the scheduler should prefer every other. */
  shunned: Set<string>;
  /** Nodes that nothing but app teams' rules keeps from a turn. */
  delayed: Set<string>;
  /** By waiting node, what app teams ask of it, and whether `maxDelay` has ended their say. */
  workloadRules: Map<string, { rules: WorkloadRules; overrun: boolean }>;
  /** By waiting node, the StatefulSets and Deployments that keep it. */
  appDelays: ReadonlyMap<string, AppDelay>;
  fleet: Fleet;
  /** The stored state, with the halts and soaks that it has yet to take in. */
  state: State;
  /** When time alone may change the plan. */
  wakeAt: number;
}

const NOTHING_LIFTED: Overridable[] = [];

/** Decides whose turn it is. It reads only its arguments. With `only`, no other node is a candidate. */
export function plan(snapshot: Snapshot, now: number, only?: ReadonlySet<string>): Plan {
  const pass = new Pass(snapshot, now);
  const candidates = [...pass.plan.fleet.members.values()].filter(
    (member) => isWaiting(member) && (only?.has(member.node.name) ?? true),
  );
  const queue = queueOf(candidates, snapshot.workloads);
  // Otherwise a few nodes that are always refused could use up every try that their policy gets.
  const { lastAt } = snapshot.refused ?? {};
  if (lastAt?.size) queue.sort((a, b) => (lastAt.get(a.node.name) ?? -1) - (lastAt.get(b.node.name) ?? -1));
  for (const member of queue) {
    try {
      pass.consider(member);
    } catch (error) {
      pass.plan.waiting.set(member.node.name, [planningFault(member.node.name, error)]);
    }
  }
  return pass.plan;
}

/** One pass over the candidates. Each grant uses up what the later ones may have. */
class Pass {
  readonly plan: Plan;
  readonly #snapshot: Snapshot;
  readonly #now: number;
  readonly #ledger: Ledger;
  readonly #drains: DrainChecks;
  readonly #apps: AppChecks;
  readonly #lifted: Map<string, Overridable[]>;
  readonly #takenSlots: Set<string>;
  readonly #trials: Trials;
  readonly #firstInQueue = new Map<Pool, Member>();
  readonly #common: CommonChecks;
  readonly #rivals: Blocker[];
  readonly #isAnyRefused: boolean;

  constructor(snapshot: Snapshot, now: number) {
    const fleet = fleetOf(snapshot, now);
    const state = currentState(snapshot, now);
    this.#apps = new AppChecks(snapshot, fleet, now);
    this.plan = {
      grants: [],
      waiting: new Map(),
      tainted: new Set(),
      shunned: new Set(),
      delayed: new Set(),
      workloadRules: new Map(),
      appDelays: this.#apps.delays,
      fleet,
      state,
      wakeAt: NEVER,
    };
    this.#snapshot = snapshot;
    this.#now = now;
    this.#isAnyRefused = Boolean(snapshot.refused?.state ?? snapshot.refused?.lastAt.size);
    for (const pool of fleet.pools.values()) this.#wakeAt(nextChangeOf(pool, now));
    this.#ledger = new Ledger(fleet, snapshot.maxUnavailable, now);
    this.#common = new CommonChecks(snapshot, fleet, state, now);
    this.#drains = new DrainChecks(snapshot, fleet, now);
    this.#trials = new Trials(state, fleet.heldSlots);
    this.#lifted = liftedAt(state, now);
    this.#takenSlots = new Set(fleet.heldSlots.map(({ slot }) => slot.name));
    if (snapshot.refused?.state) for (const name of slotsWithUnstoredResults(snapshot, now)) this.#takenSlots.add(name);
    this.#rivals = [...snapshot.workloads.rivalOperators].slice(0, 1).map(rivalBlocker);

    for (const heldSlot of fleet.heldSlots) {
      const { slot, member, pool } = heldSlot;
      if (slot.state === "Accepted") this.#wakeAt(silenceDeadline(slot));
      // Until its cordon takes over, a node in a turn is the worst place for an evicted pod.
      const uncordoned = (slot.turn?.phase ?? "BeforeReboot") === "BeforeReboot";
      if (!member || pool?.policy.spec.taintPolicy === "Never") continue;
      if (uncordoned) this.plan.tainted.add(slot.holder);
      if (isShunned(heldSlot)) this.plan.shunned.add(slot.holder);
    }
    for (const { until } of state.overrides) this.#wakeAt(Date.parse(until));
  }

  consider(member: Member): void {
    const { node, pool } = member;
    if (!pool || pool.policy.problem) {
      this.plan.waiting.set(node.name, [
        pool ? invalidBlocker(pool.policy) : NO_POLICY,
        ...member.faults,
        ...(member.status.obstacles ?? []),
      ]);
      return;
    }
    const { policy } = pool;
    const lifted = this.#lifted.get(node.name) ?? NOTHING_LIFTED;
    const common = this.#common.verdict(member, pool, lifted);
    this.#wakeAt(common.wakeAt);
    const load = this.#snapshot.workloads.on(node.name);
    const apps = this.#apps.verdict(member, policy, lifted);
    // One array that grows: this runs for every node, and `concat` is several times slower.
    const platform = common.blockers.slice();
    const add = (blockers: readonly Blocker[]): void => {
      for (const blocker of blockers) {
        platform.push(blocker);
        if (blocker.until) this.#wakeAt(Date.parse(blocker.until));
      }
    };
    add(member.faults);
    add(nodeBlockers(member, policy, lifted, this.#now));
    add(load.rival ? [rivalBlocker(load.rival)] : this.#rivals);
    add(this.#drains.blockers(node.name, policy.spec));
    add(apps.platform);
    if (this.#isAnyRefused) add(refusalsOf(node.name, policy.name, this.#snapshot, this.plan.state));
    add(this.#trials.blockers(member.status));
    add(this.#ledger.blockers(member, pool));
    if (platform.length === 0) platform.push(...grantSizeBlockers(node.name, this.#snapshot.workloads));
    if (platform.length === 0) platform.push(...this.#drains.crowding(node.name));
    if (platform.length === 0) platform.push(...overtakingBlocker(member, this.#firstInQueue.get(pool)));
    const wishes = load.hasRules ? apps.tenants.concat(this.#workloadBlockers(member, pool, lifted)) : apps.tenants;
    const tenants = wishes.length > 0 ? this.#bounded(wishes, member, pool) : wishes;

    const { taintPolicy } = policy.spec;
    if (!node.ignored && (taintPolicy === "Always" || (taintPolicy === "WhileRolling" && common.isRolling)))
      this.plan.tainted.add(node.name);

    if (platform.length + tenants.length === 0) {
      this.#grant(member, pool);
      return;
    }
    if (platform.length === 0) this.plan.delayed.add(node.name);
    if (!this.#firstInQueue.has(pool) && tenants.length === 0 && platform.every(isQueueing))
      this.#firstInQueue.set(pool, member);
    this.plan.waiting.set(node.name, tenants.length === 0 ? platform : tenants.concat(platform));
  }

  #workloadBlockers({ node, status }: Member, { policy }: Pool, lifted: readonly Overridable[]): Blocker[] {
    const { workloads } = this.#snapshot;
    const { pods } = workloads.on(node.name);
    const finishing = pods.filter((pod) => isExpectedToFinish(pod, policy.spec, this.#now));
    const rules = withoutHoldsOf(workloadRulesOf(pods, workloads.namespaces, policy.spec), finishing);
    const overrun = hasDelayRunOut(status, policy.spec, this.#now);
    this.plan.workloadRules.set(node.name, { rules, overrun });
    return overrun ? [] : workloadBlockers(rules, policy.schedule.windows, lifted, this.#now);
  }

  /** The first few of app teams' reasons, each with when it stops counting. */
  #bounded(wishes: readonly Blocker[], { status }: Member, { policy }: Pool): Blocker[] {
    const blockers = wishes.slice(0, 5);
    const deadline = delayDeadline(status, policy.spec);
    for (const { until } of blockers) if (until) this.#wakeAt(Date.parse(until));
    if (deadline === undefined) return blockers;
    this.#wakeAt(deadline);
    const bound = ` It stops counting at ${stamp(deadline)} (workloadRules.maxDelay).`;
    return blockers.map((blocker) => ({ ...blocker, message: blocker.message + bound }));
  }

  #grant(member: Member, { policy }: Pool): void {
    const { node, status } = member;
    const targetVersion = status.need?.targetVersion;
    let index = 0;
    while (this.#takenSlots.has(slotName(policy.name, index))) index++;
    const slot = slotName(policy.name, index);
    this.#takenSlots.add(slot);
    this.#ledger.take(member);
    this.#apps.take(node.name, policy);
    const maintenance = status.need?.maintenance ? true : undefined;
    if (!maintenance) this.#trials.take(status);
    this.plan.grants.push({
      slot,
      node: node.name,
      nodeUid: node.uid,
      policy: policy.name,
      policyRevision: policy.revision,
      policySpec: policyForTurn(policy.spec),
      os: status.host?.os,
      targetVersion,
      staged: isStaged(status.need),
      zone: zoneOf(member),
      maintenance,
      controlPlane: node.controlPlane,
      surgePdbs: this.#drains.surgePdbs(node.name, policy.spec),
      pdbs: this.#drains.take(node.name, policy.spec),
    });
  }

  #wakeAt(time: number | undefined): void {
    if (time !== undefined && time > this.#now) this.plan.wakeAt = Math.min(this.plan.wakeAt, time);
  }
}
