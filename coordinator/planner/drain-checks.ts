import { PHASE_RULES } from "../../shared/api/phases.ts";
import type { PolicySpec } from "../../shared/api/policy.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { ensure } from "../../shared/maps.ts";
import { evictionRefusal, isDrained, isHealthy, isResident, type PodInfo } from "../../shared/rules/pods.ts";
import { type Circumstances, circumstancesOf, classesOf, explain } from "../pdb/diagnosis.ts";
import { type Obstacle, obstaclesTo } from "../pdb/obstacles.ts";
import { isClosed } from "../pdb/pdb-info.ts";
import { type Fleet, turnsSinceOf } from "./fleet.ts";
import type { Snapshot } from "./snapshot.ts";
import { byName, type Coverage, type Workloads } from "./workloads.ts";

export const REAPING_ADVICE =
  "To let Rota do it, set the chart value allowReaping, or run: kubectl apply -k manifests/reaping";
const MOST_REASONS = 5;

/** Whether a node's drain can finish, alone and beside the turns that are running or that this pass grants. */
export class DrainChecks {
  readonly #workloads: Workloads;
  readonly #mayReap: boolean;
  readonly #now: number;
  readonly #turnsSince: Map<string, number>;
  readonly #circumstances = new Map<PolicySpec, Circumstances>();
  /** By node. Few PDBs are closed, so starting from those is quicker than asking of every pod. */
  readonly #behindClosedPdbs = new Map<string, { pod: PodInfo; coverage: Coverage }[]>();
  /** By PDB that a turn has pods under, how many healthy ones that turn has still to evict or take down with it. */
  readonly #claims = new Map<string, number>();

  constructor({ workloads, mayReap }: Snapshot, fleet: Fleet, now: number) {
    this.#workloads = workloads;
    this.#mayReap = mayReap;
    this.#now = now;
    this.#turnsSince = turnsSinceOf(fleet);
    for (const coverage of workloads.coverages.values()) {
      if (!isClosed(coverage.pdb)) continue;
      for (const pod of coverage.pods) ensure(this.#behindClosedPdbs, pod.node, () => []).push({ pod, coverage });
    }
    for (const pdb of this.#turnsSince.keys()) this.#claims.set(pdb, 0);
    for (const { slot } of fleet.holdings) {
      const phase = slot.turn?.phase ?? "BeforeReboot";
      if (slot.grant && phase !== "Aborting")
        this.take(slot.holder, slot.grant.policySpec, PHASE_RULES[phase].mayHaveRebooted);
    }
  }

  /** What would stop the drain even if no other turn were running. */
  blockers(node: string, policy: PolicySpec): Blocker[] {
    const { drain } = policy;
    const load = this.#workloads.on(node);
    const circumstances = ensure(this.#circumstances, policy, () =>
      circumstancesOf(policy.pdbReaper, this.#now, this.#turnsSince),
    );
    const mayRefuse = load.hasUnmanaged || (load.hasEmptyDir && drain.emptyDirPods === "Block");
    const needsEvictions = drain.timeoutPolicy === "Fail";
    const stuck = this.#behindClosedPdbs.get(node)?.filter(({ coverage }) => this.#isStuck(coverage, circumstances));
    const mayBeShut = needsEvictions && (load.hasOverlap || !!stuck?.length);
    if (!mayRefuse && !mayBeShut) return [];

    const stuckPods = (stuck ?? []).map(({ pod }) => pod).sort(byName);
    const blockers = new Map<string, Blocker>();
    for (const pod of mayRefuse || load.hasOverlap ? load.pods : stuckPods) {
      if (!isDrained(pod, drain)) continue;
      const obstacles = mayBeShut ? obstaclesTo(pod, this.#workloads, circumstances) : [];
      for (const blocker of [evictionRefusal(pod, drain), ...obstacles.map((each) => this.#blockerOf(each, policy))]) {
        if (blocker && !blockers.has(blocker.subject)) blockers.set(blocker.subject, blocker);
      }
    }
    return [...blockers.values()].slice(0, MOST_REASONS);
  }

  /** The first PDB whose room other turns have used or will use. */
  crowding(node: string): Blocker[] {
    if (this.#claims.size === 0) return [];
    const crowded = this.#workloads.on(node).coverages.find(({ pdb, pods }) => {
      const claimed = this.#claims.get(pdb.key);
      if (claimed === undefined || (pdb.current && pdb.allowed > claimed)) return false;
      return this.#workloads.on(node).pods.some((pod) => pods.has(pod) && isHealthy(pod));
    });
    if (!crowded) return [];
    const message = `PDB ${crowded.pdb.key} has no room for this node beside the turns that are running.`;
    return [{ code: "NoBudget", subject: `pdb/${crowded.pdb.key}`, message, unblockedBy: "Wait for a turn to end." }];
  }

  /** Claims room for the node's drain, and names the PDBs that it will touch. */
  take(node: string, policy: PolicySpec, isDrainOver = false): string[] {
    const touched = new Set<string>();
    for (const pod of this.#workloads.on(node).pods) {
      if (isResident(pod)) continue;
      for (const { pdb } of this.#workloads.over(pod)) {
        // Also for a pod that the drain skips: the reboot makes it unready, and that must not get its PDB reaped.
        touched.add(pdb.key);
        // A pod that went down with its node can look Ready all through the turn.
        if (isDrainOver && isDrained(pod, policy.drain)) continue;
        this.#claims.set(pdb.key, (this.#claims.get(pdb.key) ?? 0) + Number(isHealthy(pod)));
      }
    }
    return [...touched];
  }

  #isStuck(coverage: Coverage, circumstances: Circumstances): boolean {
    return !this.#turnsSince.has(coverage.pdb.key) || classesOf(coverage, circumstances).length > 0;
  }

  #blockerOf({ pod, pdbs, pdbClass, remedies, worthTrying }: Obstacle, { pdbReaper }: PolicySpec): Blocker | undefined {
    const key = pdbs.map((pdb) => pdb.key).sort()[0] ?? "";
    const wouldReap = pdbReaper.mode !== "Report" && remedies.length > 0;
    if (worthTrying || (wouldReap && this.#mayReap)) return undefined;
    const blocked = { code: "DrainBlocked", subject: `pdb/${key}` } as const;
    if (!pdbClass) {
      // A PDB that a running turn has closed is part of the queue, and `crowding` reports it.
      if (pod.ready && this.#turnsSince.has(key)) return undefined;
      const message = `Pod ${keyOf(pod)} cannot be evicted: PDB ${key} is closed for the moment.`;
      return { ...blocked, message, unblockedBy: "Wait for its pods to become Ready." };
    }
    const { problem, fix } = explain(pdbClass, pdbs, pod.ready);
    const reapingAdvice = wouldReap ? REAPING_ADVICE : "Or set pdbReaper.mode: Relax in the policy.";
    return {
      ...blocked,
      message: `Pod ${keyOf(pod)} cannot be evicted: ${problem} (${pdbClass}).`,
      unblockedBy: remedies.length > 0 ? `${fix} ${reapingAdvice}` : fix,
    };
  }
}
