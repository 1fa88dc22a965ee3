import { because } from "../../../shared/api/causes.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { ensure } from "../../../shared/maps.ts";
import { byName, type Cluster, type Coverage } from "../../../shared/model/cluster/cluster.ts";
import { isClosed } from "../../../shared/model/cluster/pdb.ts";
import { evictionRefusal, isDrained, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import { isExpectedToFinish } from "../../../shared/rules/jobs.ts";
import { type Fleet, turnsSinceOf } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { type Circumstances, circumstancesOf, classesOf, explain } from "../pdb/diagnosis.ts";
import { type Obstacle, obstaclesTo } from "../pdb/obstacles.ts";
import { surgerOf } from "../pdb/surging.ts";

export const REAPING_ADVICE =
  "To let Rota do it, set the chart value allowReaping, or run: kubectl apply -k manifests/reaping";
/** Of one kind, for one node. */
export const MOST_REASONS = 5;
const NONE: readonly Blocker[] = [];

interface Covered {
  pod: PodInfo;
  coverage: Coverage;
}

/** What would refuse the eviction of a node's pods: the policy, or a PDB that is closed or overlaps another. */
export class DrainChecks {
  readonly #snapshot: Snapshot;
  readonly #cluster: Cluster;
  readonly #mayReap?: boolean;
  readonly #now: number;
  readonly #turnsSince: Map<string, number>;
  readonly #circumstances = new Map<PolicySpec, Circumstances>();
  /** By node. Few PDBs are closed, so starting from those is quicker than asking of every pod. */
  readonly #behindClosedPdbs = new Map<string, Covered[]>();

  constructor(snapshot: Snapshot, fleet: Fleet, now: number) {
    const { cluster, mayReap } = snapshot;
    this.#snapshot = snapshot;
    this.#cluster = cluster;
    this.#mayReap = mayReap;
    this.#now = now;
    this.#turnsSince = turnsSinceOf(fleet);
    for (const coverage of cluster.coverages.values()) {
      if (!isClosed(coverage.pdb)) continue;
      for (const pod of coverage.pods) ensure(this.#behindClosedPdbs, pod.node, () => []).push({ pod, coverage });
    }
  }

  /** What would stop the drain even if no other turn were running. */
  blockers(node: string, policy: PolicySpec): readonly Blocker[] {
    const load = this.#cluster.on(node);
    const mayRefuse = load.hasUnmanaged || (load.hasEmptyDir && policy.drain.emptyDirPods === "Block");
    if (mayRefuse || load.hasOverlap) return this.#examine(load.pods, policy);
    const behind = this.#behindClosedPdbs.get(node);
    return behind ? this.#examineClosed(behind, policy) : NONE;
  }

  #examine(pods: readonly PodInfo[], policy: PolicySpec): Blocker[] {
    const blockers: Blocker[] = [];
    for (const pod of pods) this.#addBlockers(blockers, pod, this.#cluster.over(pod), policy);
    return blockers;
  }

  /** For a node whose pods have one PDB each at most, so that only those under a closed one can be in the way. */
  #examineClosed(behind: Covered[], policy: PolicySpec): Blocker[] {
    const blockers: Blocker[] = [];
    for (const { pod, coverage } of behind.sort((a, b) => byName(a.pod, b.pod)))
      this.#addBlockers(blockers, pod, [coverage], policy);
    return blockers;
  }

  #addBlockers(blockers: Blocker[], pod: PodInfo, coverages: readonly Coverage[], policy: PolicySpec): void {
    const { drain } = policy;
    if (!isDrained(pod, drain) || isExpectedToFinish(pod, policy, this.#now)) return;
    const add = (blocker: Blocker | undefined): void => {
      const isNew = blocker && !blockers.some(({ subject }) => subject === blocker.subject);
      if (isNew && blockers.length < MOST_REASONS) blockers.push(blocker);
    };
    add(evictionRefusal(pod, drain));
    const circumstances = this.#circumstancesUnder(policy);
    const mayBeShut = coverages.length > 1 || coverages.some((coverage) => this.#isStuck(coverage, circumstances));
    const insists = drain.timeoutPolicy === "Continue";
    if (!mayBeShut || (insists && policy.pdbReaper.mode === "Report")) return;
    // No PDB keeps a drain that insists. But its grant has to say whether to surge past one that the reaper would open.
    const isUnknown = ({ unjudged, remedies }: Obstacle): boolean =>
      unjudged ?? (this.#mayReap === undefined && remedies.length > 0);
    for (const obstacle of obstaclesTo(pod, this.#cluster, circumstances, coverages))
      if (!insists || isUnknown(obstacle)) add(this.#blockerOf(obstacle, policy));
  }

  /** What PDBs have against one pod's eviction, each with the reason if it keeps the node from its turn. */
  obstacles(pod: PodInfo, policy: PolicySpec): { obstacle: Obstacle; blocker?: Blocker }[] {
    const obstacles = obstaclesTo(pod, this.#cluster, this.#circumstancesUnder(policy));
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

  /** The PDBs that the node's turn will touch. Also over a pod that the drain skips: its reboot must get none reaped. */
  touchedBy(node: string): string[] {
    return this.#cluster.on(node).coverages.map(({ pdb }) => pdb.key);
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
      // A PDB that a running turn has closed is part of the queue, and the ledger reports it.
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
