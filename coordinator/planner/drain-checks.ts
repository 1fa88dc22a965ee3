import { because } from "../../shared/api/causes.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import type { PolicySpec } from "../../shared/api/policy.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { ensure } from "../../shared/maps.ts";
import { isExpectedToFinish } from "../../shared/rules/jobs.ts";
import { evictionRefusal, isDrained, isHealthy, isResident, type PodInfo } from "../../shared/rules/pods.ts";
import { type Fleet, turnsSinceOf } from "./fleet.ts";
import { type Circumstances, circumstancesOf, classesOf, explain } from "./pdb/diagnosis.ts";
import { type Obstacle, obstaclesTo } from "./pdb/obstacles.ts";
import { isClosed } from "./pdb/pdb-info.ts";
import type { Snapshot } from "./snapshot.ts";
import { surgerOf } from "./surging.ts";
import { byName, type Coverage, type Workloads } from "./workloads.ts";

export const REAPING_ADVICE =
  "To let Rota do it, set the chart value allowReaping, or run: kubectl apply -k manifests/reaping";
const MOST_REASONS = 5;
const NONE: readonly Blocker[] = [];

interface Covered {
  pod: PodInfo;
  coverage: Coverage;
}

/** Whether a node's drain can finish, alone and beside the turns that are running or that this pass grants. */
export class DrainChecks {
  readonly #snapshot: Snapshot;
  readonly #workloads: Workloads;
  readonly #mayReap: boolean;
  readonly #now: number;
  readonly #turnsSince: Map<string, number>;
  readonly #circumstances = new Map<PolicySpec, Circumstances>();
  /** By node. Few PDBs are closed, so starting from those is quicker than asking of every pod. */
  readonly #behindClosedPdbs = new Map<string, Covered[]>();
  /** By PDB that a turn has pods under, how many healthy ones that turn has still to evict or take down with it. */
  readonly #claims = new Map<string, number>();

  constructor(snapshot: Snapshot, fleet: Fleet, now: number) {
    const { workloads, mayReap } = snapshot;
    this.#snapshot = snapshot;
    this.#workloads = workloads;
    this.#mayReap = mayReap;
    this.#now = now;
    this.#turnsSince = turnsSinceOf(fleet);
    for (const coverage of workloads.coverages.values()) {
      if (!isClosed(coverage.pdb)) continue;
      for (const pod of coverage.pods) ensure(this.#behindClosedPdbs, pod.node, () => []).push({ pod, coverage });
    }
    for (const pdb of this.#turnsSince.keys()) this.#claims.set(pdb, 0);
    for (const { slot } of fleet.heldSlots) {
      const phase = slot.turn?.phase ?? "BeforeReboot";
      if (slot.grant && phase !== "Aborting")
        this.take(slot.holder, slot.grant.policySpec, PHASE_RULES[phase].mayHaveRebooted);
    }
  }

  /** What would stop the drain even if no other turn were running. */
  blockers(node: string, policy: PolicySpec): readonly Blocker[] {
    const load = this.#workloads.on(node);
    const mayRefuse = load.hasUnmanaged || (load.hasEmptyDir && policy.drain.emptyDirPods === "Block");
    if (mayRefuse || load.hasOverlap) return this.#examine(load.pods, policy);
    const behind = this.#behindClosedPdbs.get(node);
    return behind ? this.#examineClosed(behind, policy) : NONE;
  }

  #examine(pods: readonly PodInfo[], policy: PolicySpec): Blocker[] {
    const blockers: Blocker[] = [];
    for (const pod of pods) this.#addBlockers(blockers, pod, this.#workloads.over(pod), policy);
    return blockers;
  }

  /** For a node whose pods have one PDB each at most, so that only those under a closed one can be in the way. */
  #examineClosed(behind: Covered[], policy: PolicySpec): Blocker[] {
    const blockers: Blocker[] = [];
    for (const { pod, coverage } of behind.sort((a, b) => byName(a.pod, b.pod)))
      this.#addBlockers(blockers, pod, [coverage], policy);
    return blockers;
  }

  #addBlockers(blockers: Blocker[], pod: PodInfo, coverages: Coverage[], policy: PolicySpec): void {
    const { drain } = policy;
    if (!isDrained(pod, drain) || isExpectedToFinish(pod, policy, this.#now)) return;
    const add = (blocker: Blocker | undefined): void => {
      const isNew = blocker && !blockers.some(({ subject }) => subject === blocker.subject);
      if (isNew && blockers.length < MOST_REASONS) blockers.push(blocker);
    };
    add(evictionRefusal(pod, drain));
    const circumstances = this.#circumstancesUnder(policy);
    const mayBeShut = coverages.length > 1 || coverages.some((coverage) => this.#isStuck(coverage, circumstances));
    if (!mayBeShut || drain.timeoutPolicy === "Continue") return;
    for (const obstacle of obstaclesTo(pod, this.#workloads, circumstances, coverages))
      add(this.#blockerOf(obstacle, policy));
  }

  /** What PDBs have against one pod's eviction, each with the reason if it keeps the node from its turn. */
  obstacles(pod: PodInfo, policy: PolicySpec): { obstacle: Obstacle; blocker?: Blocker }[] {
    const obstacles = obstaclesTo(pod, this.#workloads, this.#circumstancesUnder(policy));
    return obstacles.map((obstacle) => ({ obstacle, blocker: this.#blockerOf(obstacle, policy) }));
  }

  #circumstancesUnder(policy: PolicySpec): Circumstances {
    return ensure(this.#circumstances, policy, () =>
      circumstancesOf(policy.pdbReaper, this.#now, this.#turnsSince, surgerOf(this.#snapshot, policy)),
    );
  }

  /** The PDBs that the reaper could change for this node, and that its drain is to surge past instead. */
  surgePdbs(node: string, policy: PolicySpec): string[] | undefined {
    if (policy.pdbReaper.mode === "Report" || !this.#mayReap) return undefined;
    const keys = (this.#behindClosedPdbs.get(node) ?? [])
      .flatMap(({ pod }) => this.obstacles(pod, policy))
      .flatMap(({ obstacle }) => obstacle.remedies.flatMap(({ pdb, orSurge }) => (orSurge ? pdb.key : [])));
    return keys.length > 0 ? [...new Set(keys)] : undefined;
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
    return [
      { ...because("PdbInUse"), subject: `pdb/${crowded.pdb.key}`, message, unblockedBy: "Wait for a turn to end." },
    ];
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
    if (!isClosed(coverage.pdb)) return false;
    return !this.#turnsSince.has(coverage.pdb.key) || classesOf(coverage, circumstances).length > 0;
  }

  #blockerOf(obstacle: Obstacle, { pdbReaper }: PolicySpec): Blocker | undefined {
    const { pod, pdbs, pdbClass, remedies, worthTrying, unjudged } = obstacle;
    const { key } = pdbs.reduce((first, pdb) => (pdb.key < first.key ? pdb : first));
    const wouldReap = pdbReaper.mode !== "Report" && remedies.length > 0;
    if (worthTrying || (wouldReap && this.#mayReap)) return undefined;
    const subject = `pdb/${key}`;
    if (unjudged) {
      const message = `PDB ${key} keeps pod ${keyOf(pod)}, and Rota has not yet read the pod's template to see whether an operator manages it.`;
      return { subject, message, unblockedBy: "Wait. If this stays, run: rota doctor", ...because("PdbClosed") };
    }
    if (!pdbClass) {
      // A PDB that a running turn has closed is part of the queue, and `crowding` reports it.
      if (pod.ready && this.#turnsSince.has(key)) return undefined;
      const message = `Pod ${keyOf(pod)} cannot be evicted: PDB ${key} is closed for the moment.`;
      return { subject, message, unblockedBy: "Wait for its pods to become Ready.", ...because("PdbClosed") };
    }
    const { problem, fix } = explain(pdbClass, pdbs, pod.ready);
    const reapingAdvice = wouldReap ? REAPING_ADVICE : "Or set pdbReaper.mode: Relax in the policy.";
    return {
      subject,
      message: `Pod ${keyOf(pod)} cannot be evicted: ${problem} (${pdbClass}).`,
      unblockedBy: remedies.length > 0 ? `${fix} ${reapingAdvice}` : fix,
      ...because("PdbCannotOpen"),
    };
  }
}
