import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Overridable, State } from "../../../shared/api/state.ts";
import { ensure } from "../../../shared/maps.ts";
import { scheduleBlockers } from "../../../shared/rules/schedule.ts";
import { haltBlockers, pauseBlockers } from "../../../shared/rules/stops.ts";
import { versionBlockers } from "../../../shared/rules/versions.ts";
import type { Fleet, FleetNode, Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { gateBlockers, intervalBlockers, stalledBlockers } from "./pool-checks.ts";
import { afterBlockers } from "./version-checks.ts";

export interface CommonReasons {
  blockers: readonly Blocker[];
  /** Only the queue and passing checks keep these nodes, so they are worth a soft taint. */
  isRolling: boolean;
  /** When the first of the blockers ends by itself. */
  wakeAt: number;
}

interface Case {
  status: NodeRebootStatus;
  lifted: readonly Overridable[];
  reasons: CommonReasons;
}

const NOT_ROLLING = new Set<Blocker["code"]>(["Paused", "Halted", "Version", "Stalled", "Frozen", "OutsideWindow"]);

/** What is the same for every node of a policy that has the same need and overrides. */
export class CommonChecks {
  readonly #snapshot: Snapshot;
  readonly #fleet: Fleet;
  readonly #state: State;
  readonly #now: number;
  /** A policy has few cases, and comparing them is several times quicker than building a key for each node. */
  readonly #cases = new Map<Pool, Case[]>();

  constructor(snapshot: Snapshot, fleet: Fleet, state: State, now: number) {
    this.#snapshot = snapshot;
    this.#fleet = fleet;
    this.#state = state;
    this.#now = now;
  }

  reasons({ status }: FleetNode, pool: Pool, lifted: readonly Overridable[]): CommonReasons {
    const cases = ensure(this.#cases, pool, () => []);
    for (const each of cases)
      if (needsTheSame(each.status, status) && isSameList(each.lifted, lifted)) return each.reasons;

    const blockers = this.#blockers(status, pool, lifted);
    const ends = blockers.map(({ until = "" }) => Date.parse(until)).filter((end) => end > this.#now);
    const isRolling = !blockers.some(({ code }) => NOT_ROLLING.has(code));
    const reasons = { blockers, isRolling, wakeAt: Math.min(...ends) };
    cases.push({ status, lifted, reasons });
    return reasons;
  }

  #blockers({ host, need }: NodeRebootStatus, pool: Pool, lifted: readonly Overridable[]): Blocker[] {
    const { policy } = pool;
    const { slots, gates } = this.#snapshot;
    return [
      ...pauseBlockers(this.#state, policy.name),
      ...haltBlockers(this.#state, policy.name, host?.os, need),
      ...versionBlockers(policy.spec.versions, policy.name, host?.os, need),
      ...stalledBlockers(pool, this.#fleet),
      ...scheduleBlockers(policy.schedule, policy.name, lifted, this.#now),
      ...(need?.targetVersion && !need.maintenance
        ? afterBlockers(policy, this.#fleet, host?.os, need.targetVersion, this.#now)
        : []),
      ...gateBlockers(policy, gates.get(policy.name), slots, this.#now),
      ...intervalBlockers(policy, slots, this.#now),
    ];
  }
}

function needsTheSame(a: NodeRebootStatus, b: NodeRebootStatus): boolean {
  return (
    a.host?.os === b.host?.os &&
    a.need?.targetVersion === b.need?.targetVersion &&
    a.need?.bootsUpdate === b.need?.bootsUpdate &&
    isSameList(a.need?.sources, b.need?.sources)
  );
}

function isSameList(a: readonly string[] = [], b: readonly string[] = []): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}
