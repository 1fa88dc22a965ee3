import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Overridable, Override, State } from "../../../shared/api/state.ts";
import { isClosed } from "../../../shared/model/cluster/pdb.ts";
import { Ledger, type LedgerSetting } from "../../../shared/model/disruption/ledger.ts";
import { showsRefusal } from "../../../shared/model/disruption/recreation.ts";
import { runningTurnOf } from "../../../shared/model/disruption/running-turn.ts";
import { Scene } from "../../../shared/model/disruption/scene.ts";
import { liftedFor, overridesAt } from "../../../shared/rules/lifts.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { downIn, type Fleet, type FleetNode, type Pool } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { isExempt, standingOf } from "../pdb/exemption.ts";
import type { Policy } from "../policy/policies.ts";
import type { DrainChecks } from "./drain-checks.ts";

/** The cluster's running turns, as the ledger takes them. */
export function ledgerOf({ cluster, placement }: Snapshot, fleet: Fleet, now: number): Ledger {
  const { heldSlots } = fleet;
  const turns = heldSlots.map(({ slot: { holder, grant, turn }, stall }) =>
    runningTurnOf(holder, grant, turn, stall !== undefined),
  );
  return new Ledger(new Scene(cluster, turns, downIn(fleet), now), placement);
}

/** Tells the ledger what only the planner knows of each node: its policy, its overrides, and what has failed before. */
export class Settings {
  /** By the workload's UID, the refusals of new pods that any node's turn has met, until that node's back-off ends. */
  readonly refusals = new Map<string, { generation: number; message: string; until: string }>();
  readonly #snapshot: Snapshot;
  readonly #drains: DrainChecks;
  readonly #overrides: Map<string, Override[]>;
  readonly #now: number;

  constructor(snapshot: Snapshot, fleet: Fleet, drains: DrainChecks, state: State, now: number) {
    this.#snapshot = snapshot;
    this.#drains = drains;
    this.#overrides = overridesAt(state, now);
    this.#now = now;
    for (const { status, pool } of fleet.fleetNodes.values()) {
      const until = status.surgeFailures && retryTimeOf(status, pool?.policy, now);
      for (const { uid, generation, message } of (until && status.surgeFailures?.filter(showsRefusal)) || [])
        this.refusals.set(uid, { generation, message, until: until as string });
    }
  }

  liftedOn(node: string, status: NodeRebootStatus, policy: PolicySpec): readonly Overridable[] {
    return liftedFor(this.#overrides.get(node), status, policy, this.#now);
  }

  /** For a node that has a policy. */
  of({ node, status, pool }: FleetNode): LedgerSetting {
    const { nodes, mayReap } = this.#snapshot;
    const policy = (pool as Pool).policy.spec;
    return {
      policy,
      status,
      lifted: this.liftedOn(node.name, status, policy),
      hasOtherNodes: nodes.size > 1,
      awaitsCapacityUntil: this.#awaitsCapacityUntil(node.name, policy),
      maySurgePast: (pdb) => this.#drains.surgePdbs(node.name, policy)?.includes(pdb) ?? false,
      mayBeLifted: (coverage) =>
        isExempt(standingOf(coverage)) || (!!mayReap && policy.pdbReaper.mode === "Delete" && isClosed(coverage.pdb)),
      shortSince: ({ group }) => {
        const stored = status.shortSince?.find(({ key }) => key === group.key);
        return stored && Date.parse(stored.since);
      },
      refusalOf: ({ info }) => {
        const refusal = this.refusals.get(info?.uid ?? "");
        return refusal?.generation === info?.generation ? refusal : undefined;
      },
    };
  }

  #awaitsCapacityUntil(node: string, { drain }: PolicySpec): number {
    const { spares } = this.#snapshot;
    const patience = parseDuration(drain.surge.noRoomTimeout);
    if (!spares || drain.spareCapacity === "Never" || patience === 0) return 0;
    const { askedAt = NEVER, isScalingUp, hasGivenUp } = spares.get(node) ?? {};
    if (hasGivenUp) return 0;
    return isScalingUp ? NEVER : askedAt + patience;
  }
}

/** When the node's back-off ends, while it lasts. Editing the policy ends it. */
export function retryTimeOf(
  { backOff }: NodeRebootStatus,
  policy: Policy | undefined,
  now: number,
): string | undefined {
  return backOff && backOff.policyRevision === policy?.revision && Date.parse(backOff.until) > now
    ? backOff.until
    : undefined;
}
