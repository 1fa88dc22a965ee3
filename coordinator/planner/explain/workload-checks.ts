import { because } from "../../../shared/api/causes.ts";
import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { ensure } from "../../../shared/maps.ts";
import type { Workload } from "../../../shared/model/cluster/cluster.ts";
import { isDrained, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import type { Shortage } from "../../../shared/model/disruption/allowance.ts";
import { describeAbsences, groupSubjectOf, groupTitleOf } from "../../../shared/model/disruption/blockers.ts";
import type { Ledger, Outlook } from "../../../shared/model/disruption/ledger.ts";
import { type Fleet, type FleetNode, isWaiting } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { MOST_REASONS } from "./drain-checks.ts";
import type { Settings } from "./settings.ts";

/** How many nodes that have no chance in this pass are placed again, to see whether their stored reasons still hold. */
const MOST_PREVIEWS = 20;
const NONE: readonly never[] = [];

/** What a node's workloads have against its turn: the planner's view of the ledger. */
export class WorkloadChecks {
  /** By waiting node, the floors that keep it because pods are down. The teams get Events for them. */
  readonly shortages = new Map<string, Shortage[]>();
  readonly #snapshot: Snapshot;
  readonly #fleet: Fleet;
  readonly #settings: Settings;
  readonly #ledger: Ledger;
  /** By node, the pods of workloads that may be at their floor for good. No other pod is looked at until a grant. */
  readonly #troubledOn = new Map<string, PodInfo[]>();
  /** For the nodes with pods that are down, which every other node of those workloads asks about. */
  readonly #followed = new Map<string, readonly Shortage[]>();
  #previews = 0;

  constructor(snapshot: Snapshot, fleet: Fleet, settings: Settings, ledger: Ledger) {
    this.#ledger = ledger;
    this.#snapshot = snapshot;
    this.#fleet = fleet;
    this.#settings = settings;
    for (const workload of this.#troubled()) {
      const isHindered = this.#isHindered(workload);
      for (const pod of workload.pods) {
        // The checks on PDBs speak for a pod that one covers, and that the drain evicts.
        const isCovered = !isHindered && snapshot.cluster.over(pod).length > 0;
        const drain = isCovered ? fleet.fleetNodes.get(pod.node)?.pool?.policy.spec.drain : undefined;
        if (!drain || !isDrained(pod, drain)) ensure(this.#troubledOn, pod.node, () => []).push(pod);
      }
    }
  }

  /** The reasons that no other node's turn will end. They show whether or not the budget has room. */
  lasting(fleetNode: FleetNode): { blockers: readonly Blocker[]; changesAt: number } | undefined {
    const outlook = this.#standingOf(fleetNode);
    if (!outlook) return undefined;
    return {
      blockers: this.#told(outlook, fleetNode.node.name).filter((each) => !isQueueing(each)),
      changesAt: outlook.changesAt,
    };
  }

  /** Begins the node's turn in the ledger, unless the outlook has blockers. */
  take(fleetNode: FleetNode): Outlook {
    const outlook = this.#ledger.take(fleetNode.node.name, this.#settings.of(fleetNode));
    return { ...outlook, blockers: this.#steadied(outlook, fleetNode) };
  }

  /**
   * For a node that waits for something else. Only placement can tell whether it still lacks room, and that reason must
   * not come and go with the budget.
   */
  recheck(fleetNode: FleetNode): Pick<Outlook, "blockers" | "lacking"> | undefined {
    const { node, status } = fleetNode;
    if (!status.waitReasons?.some(isLedgers)) return undefined;
    if (++this.#previews > MOST_PREVIEWS) return { blockers: storedLackOf(fleetNode), lacking: [] };
    const outlook = this.#ledger.preview(node.name, this.#settings.of(fleetNode));
    return {
      blockers: this.#steadied(outlook, fleetNode).filter((each) => !isQueueing(each)),
      lacking: outlook.lacking,
    };
  }

  /** A node that waits for a floor is not placed, so what is known of its room stands. */
  #steadied(outlook: Outlook, fleetNode: FleetNode): Blocker[] {
    const blockers = this.#told(outlook, fleetNode.node.name);
    const isUnplaced = blockers.length > 0 && blockers.every((each) => isQueueing(each) && each.code !== "NoRoom");
    return isUnplaced ? [...blockers, ...storedLackOf(fleetNode)] : blockers;
  }

  #told({ blockers, shortages }: Outlook, node: string): Blocker[] {
    const down = shortages.filter(({ kind }) => kind === "Down");
    if (down.length > 0) this.shortages.set(node, down);
    return blockers.slice(0, MOST_REASONS).map((blocker) => {
      const shortage = down.find(({ share }) => groupSubjectOf(share.group) === blocker.subject);
      return (shortage && this.#mutualWait(shortage, blocker, node)) ?? blocker;
    });
  }

  /** Set if a node that runs one of the pods that are down waits, in turn, for a pod on this one. */
  #mutualWait({ share }: Shortage, { subject, message }: Blocker, node: string): Blocker | undefined {
    for (const { node: name } of share.census.down.slice(0, MOST_FOLLOWED)) {
      const back = (name === node ? NONE : this.#shortagesOn(name)).find(
        (each) => each.kind === "Down" && each.share.census.down.some((pod) => pod.node === node),
      );
      if (!back) continue;
      const why = `${groupTitleOf(back.share.group)}: ${describeAbsences(back.share, this.#ledger.scene)}`;
      return {
        subject,
        message: `${message} Node ${name} in turn waits for this one, through ${why}. So they wait for each other.`,
        unblockedBy: `Bring either pod back, or let one node go: rota request ${node} --ignore workloads`,
        ...because("MutualWait"),
      };
    }
    return undefined;
  }

  #shortagesOn(node: string): readonly Shortage[] {
    return ensure(this.#followed, node, () => {
      const other = this.#fleet.fleetNodes.get(node);
      return (other && isWaiting(other) && this.#standingOf(other)?.shortages) || NONE;
    });
  }

  #standingOf(fleetNode: FleetNode): Outlook | undefined {
    const pods = this.#troubledOn.get(fleetNode.node.name);
    return pods && fleetNode.pool && this.#ledger.floorsFor(pods, this.#settings.of(fleetNode));
  }

  #isHindered({ info, problem }: Workload): boolean {
    if (!info || problem) return true;
    return info.refusal !== undefined || info.members?.isOrdered === true || this.#settings.refusals.has(info.uid);
  }

  #troubled(): Set<Workload> {
    const { cluster } = this.#snapshot;
    const { scene } = this.#ledger;
    const troubled = new Set(cluster.troubled());
    const add = (workload: Workload | undefined): unknown => workload && troubled.add(workload);
    const addAllOn = (node: string): void => {
      for (const pod of scene.podsOn(node)) add(cluster.workloadOf(pod));
    };
    for (const node of this.#fleet.down) if (!scene.turns.has(node)) addAllOn(node);
    for (const { node, isStuck, drained } of scene.turns.values()) {
      if (isStuck) addAllOn(node);
      for (const key of isStuck ? drained.keys() : NONE) add(cluster.workloads.get(key));
    }
    const { refusals } = this.#settings;
    for (const workload of refusals.size > 0 ? cluster.workloads.values() : NONE)
      if (refusals.has(workload.info?.uid ?? "")) add(workload);
    return troubled;
  }
}

/** How many of a workload's pods that are down are followed to their nodes, in search of a mutual wait. */
const MOST_FOLLOWED = 3;

function isLedgers(reason: Blocker): boolean {
  return (
    (reason.code === "NoRoom" || reason.code === "WorkloadDegraded" || reason.cause === "ReplacementNotReady") &&
    !isQueueing(reason)
  );
}

function storedLackOf({ status }: FleetNode): Blocker[] {
  return (status.waitReasons ?? []).flatMap(({ since: _, ...reason }) =>
    reason.code === "NoRoom" && !isQueueing(reason) ? reason : [],
  );
}
