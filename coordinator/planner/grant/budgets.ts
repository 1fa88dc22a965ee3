import { because, type Cause } from "../../../shared/api/causes.ts";
import { PHASE_RULES } from "../../../shared/api/phases.ts";
import type { Amount } from "../../../shared/api/policy-fields.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { ensure } from "../../../shared/maps.ts";
import { listOf } from "../../../shared/text.ts";
import { isOpen } from "../../../shared/time/windows.ts";
import { countedIn, type Fleet, type FleetNode, isCounted, type Pool } from "../fleet/fleet.ts";
import { deadNodeAdvice } from "../fleet/stalls.ts";
import { countOf } from "../policy/policies.ts";

interface Absence {
  name: string;
  /** Why it is away, unless it is in a turn. */
  down?: "NotReady" | "cordoned";
  zone?: string;
  controlPlane: boolean;
}

const NONE: readonly Blocker[] = [];

/** One limit, and who counts against it. */
class Account {
  readonly absent = new Map<string, Absence>();
  readonly #whileInTurn: Cause;
  readonly #subject: string;
  readonly #rule: string;
  readonly #limit: number;
  /** Thousands of nodes wait for the same reason, so it is worded once. */
  readonly #budgetBlockers = new Map<string, Blocker[]>();
  readonly #zoneBlockers = new Map<string, Blocker[]>();

  constructor(whileInTurn: Cause, subject: string, rule: string, limit: number) {
    this.#whileInTurn = whileInTurn;
    this.#subject = subject;
    this.#rule = rule;
    this.#limit = limit;
  }

  add(absence: Absence): void {
    this.absent.set(absence.name, absence);
    this.#budgetBlockers.clear();
    this.#zoneBlockers.clear();
  }

  /** A candidate that is already away costs nothing more. */
  budget(candidate: string): readonly Blocker[] {
    const isAway = this.absent.has(candidate);
    if (this.absent.size + (isAway ? 0 : 1) <= this.#limit) return NONE;
    return ensure(this.#budgetBlockers, isAway ? candidate : "", () => {
      if (this.#limit === 0) {
        const subject = `${this.#subject}/limit`;
        return [{ ...because("ZeroBudget"), subject, message: `${this.#rule}.`, unblockedBy: "Raise that limit." }];
      }
      const others = [...this.absent.values()].filter(({ name }) => name !== candidate);
      const down = others.filter((absence) => absence.down);
      return [
        blame([this.#whileInTurn, "NodesDown"], this.#subject, this.#rule, down.length >= this.#limit ? down : others),
      ];
    });
  }

  /** An absent node without the label may be in any zone, so it blocks them all. */
  topology(zone: string, key: string): Blocker[] {
    return ensure(this.#zoneBlockers, zone, () => {
      const elsewhere = [...this.absent.values()].filter((absence) => absence.zone !== zone);
      const down = elsewhere.filter((absence) => absence.down);
      const rule = `Only one ${key} reboots at a time (this node is in ${zone})`;
      return elsewhere.length > 0
        ? [blame(["OtherZoneInTurn", "OtherZoneDown"], this.#subject, rule, down.length > 0 ? down : elsewhere)]
        : [];
    });
  }
}

/** Where nodes that are down are enough to block, the subject is one of them: no turn's end will help. */
function blame([whileInTurn, whileDown]: [Cause, Cause], subject: string, rule: string, absences: Absence[]): Blocker {
  const down = absences.filter((absence) => absence.down).sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = listOf(down.map(({ name, down: why }) => `${name} (${why})`));
  const [first] = down;
  if (first && down.length === absences.length) {
    const unblockedBy = `Bring ${first.name} back. ${deadNodeAdvice(first.name, first.controlPlane)}`;
    return {
      ...because(whileDown),
      subject: `node/${first.name}`,
      message: `${rule}. Unavailable: ${names}.`,
      unblockedBy,
    };
  }
  return {
    ...because(whileInTurn),
    subject,
    message: `${rule}, and other nodes are in their turns.`,
    unblockedBy: "Wait for a turn to end.",
  };
}

/** The limits on how many nodes may be away (G1), kept current as a pass makes its grants. */
export class Budgets {
  readonly #pools = new Map<Pool, Account>();
  readonly #controlPlane = new Account(
    "ControlPlaneInTurn",
    "control-plane",
    "Control-plane nodes go one at a time",
    1,
  );
  readonly #cluster?: Account;

  constructor(fleet: Fleet, cap: Amount | undefined, now: number) {
    for (const pool of fleet.pools.values()) {
      const { name } = pool.policy;
      const limit = limitOf(pool, now);
      this.#pools.set(
        pool,
        new Account("BudgetInUse", `policy/${name}`, `Policy ${name} allows ${limit} unavailable`, limit),
      );
    }
    if (cap !== undefined) {
      const limit = countOf(cap, countedIn(fleet.fleetNodes.values()));
      this.#cluster = new Account(
        "ClusterBudgetInUse",
        "cluster",
        `--max-unavailable allows ${limit} unavailable in the cluster`,
        limit,
      );
    }
    for (const fleetNode of fleet.away) {
      const { ready, marked, name, controlPlane } = fleetNode.node;
      // No label gives etcd its quorum back.
      if (controlPlane && !ready) this.#controlPlane.add({ name, down: "NotReady", controlPlane });
      if (!isCounted(fleetNode)) continue;
      // The Node may still show a turn's cordon after its slot shows free. But a released turn's may be there to stay.
      const { turn } = fleetNode.status;
      const isLagging = marked && !(turn && PHASE_RULES[turn.phase].cordoned);
      const whileReady = isLagging ? undefined : "cordoned";
      const down = ready ? whileReady : "NotReady";
      this.#add({ name, down, zone: fleetNode.zone, controlPlane }, fleetNode.pool);
    }
    for (const { slot, fleetNode, pool } of fleet.heldSlots) {
      const zone = fleetNode?.zone ?? slot.grant?.zone;
      const controlPlane = fleetNode?.node.controlPlane || (slot.grant?.controlPlane ?? false);
      this.#add({ name: slot.holder, zone, controlPlane }, pool);
    }
  }

  blockers(fleetNode: FleetNode, pool: Pool): readonly Blocker[] {
    const { name, controlPlane } = fleetNode.node;
    const account = this.#pools.get(pool) as Account;
    const key = pool.policy.spec.topologyKey;
    const { zone } = fleetNode;
    const own = account.budget(name);
    const ofZone = key && zone !== undefined ? account.topology(zone, key) : NONE;
    const ofControlPlane = controlPlane ? this.#controlPlane.budget(name) : NONE;
    return [...own, ...ofZone, ...ofControlPlane, ...(this.#cluster?.budget(name) ?? NONE)];
  }

  take(fleetNode: FleetNode): void {
    const { name, controlPlane } = fleetNode.node;
    this.#add({ name, zone: fleetNode.zone, controlPlane }, fleetNode.pool);
  }

  #add(absence: Absence, pool: Pool | undefined): void {
    if (pool) this.#pools.get(pool)?.add(absence);
    if (absence.controlPlane) this.#controlPlane.add(absence);
    this.#cluster?.add(absence);
  }
}

/** The strictest open window's budget, or else the policy's. */
export function limitOf({ policy: { spec, schedule }, fleetNodes }: Pool, now: number): number {
  const total = countedIn(fleetNodes);
  const open = schedule.windows.flatMap((window, index) => (isOpen(window, now) ? [schedule.budgets[index]] : []));
  return Math.min(
    ...(open.length > 0 ? open : [undefined]).map((amount) => countOf(amount ?? spec.maxUnavailable, total)),
  );
}
