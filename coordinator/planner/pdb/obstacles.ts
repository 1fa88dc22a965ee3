import type { PdbClass } from "../../../shared/api/policy.ts";
import { isSameJson } from "../../../shared/json.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import type { SpecChange } from "../../../shared/marks/relaxed-pdb.ts";
import type { Cluster, Coverage } from "../../../shared/model/cluster/cluster.ts";
import { isClosed, type PdbInfo } from "../../../shared/model/cluster/pdb.ts";
import { isHealthy, isTerminating, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import { saysNever } from "../../../shared/model/disruption/surge.ts";
import { type Circumstances, classesFor, classesOf, opensBySurge, standingIn } from "./diagnosis.ts";
import { isExempt } from "./exemption.ts";

/** Something about PDBs that stops one pod's eviction. */
export interface Obstacle {
  pod: PodInfo;
  pdbs: PdbInfo[];
  /** Unset for a PDB that is merely closed for the moment. */
  pdbClass?: PdbClass;
  /** The least changes that lift it, if the reaper's settings cover it and no healthy pod of a degraded app would go. */
  remedies: Remedy[];
  /** An operator may lift it after the cordon, so the drain tries. */
  worthTrying?: boolean;
  /** It is not known yet whether an operator manages it. */
  unjudged?: boolean;
}

export interface Remedy {
  pdb: PdbInfo;
  change: SpecChange;
  /** A surge gets the pod past the PDB as it is. */
  orSurge?: boolean;
}

/** Mirrors the eviction API's own decision. */
export function obstaclesTo(
  pod: PodInfo,
  cluster: Cluster,
  circumstances: Circumstances,
  coverages: readonly Coverage[] = cluster.over(pod),
): Obstacle[] {
  if (pod.phase !== "Running" || isTerminating(pod)) return [];
  const [strictest, ...others] = coverages
    .filter(({ pdb }) => matches(pdb.spec.selector, pod.labels))
    .sort((a, b) => strictestFirst(a, b, circumstances));
  if (!strictest) return [];
  const { classes, namespaceSelector } = circumstances.reaper;
  const inScope = matches(namespaceSelector, cluster.namespaces.get(pod.namespace)?.labels);
  const enabled = inScope ? classes : [];
  const obstacles = others.length > 0 ? [overlapOf(pod, strictest, others, enabled, circumstances)] : [];
  const { pdb } = strictest;
  const isOneShort = pod.ready && pdb.current && pdb.healthy >= pdb.desiredHealthy;
  if (refuses(pdb, pod) && !(isOneShort && opensBySurge(pod, strictest, circumstances)))
    obstacles.push(closureOf(pod, strictest, enabled, circumstances));
  return obstacles;
}

/**
 * The PDB that goes on protecting a pod under several: one that Rota may not change, or else the strictest. One that
 * Rota has narrowed only looks strict, and keeping it would have each PDB closed by the loss of the other's pod.
 */
function strictestFirst(a: Coverage, b: Coverage, circumstances: Circumstances): number {
  const exempt = (coverage: Coverage): number => Number(isExempt(standingIn(circumstances, coverage)));
  const narrowed = ({ pdb }: Coverage): number =>
    Number(pdb.relaxed && !isSameJson(pdb.ownSelector, pdb.spec.selector));
  return (
    exempt(b) - exempt(a) ||
    narrowed(a) - narrowed(b) ||
    a.pdb.allowed - b.pdb.allowed ||
    (a.pdb.name < b.pdb.name ? -1 : 1)
  );
}

export function refuses(pdb: PdbInfo, pod: PodInfo): boolean {
  if (!isClosed(pdb)) return false;
  if (pod.ready) return true;
  const hasItsQuorum = pdb.healthy >= pdb.desiredHealthy && pdb.desiredHealthy > 0;
  return pdb.spec.unhealthyPodEvictionPolicy !== "AlwaysAllow" && !hasItsQuorum;
}

function closureOf(
  pod: PodInfo,
  coverage: Coverage,
  enabled: readonly PdbClass[],
  circumstances: Circumstances,
): Obstacle {
  const { pdb } = coverage;
  const standing = standingIn(circumstances, coverage);
  if (isExempt(standing)) return { pod, pdbs: [pdb], remedies: [], worthTrying: true };
  const classes = pod.ready ? classesFor(pod, coverage, circumstances) : classesOf(coverage, circumstances);
  if (standing === "Unknown") return { pod, pdbs: [pdb], remedies: [], unjudged: classes.length > 0 };
  const covered = classes.filter((pdbClass) => enabled.includes(pdbClass));
  const change = openingFor(pod, coverage, covered);
  const pdbClass = pod.ready ? classes[0] : (covered.at(-1) ?? classes.at(-1));
  const orSurge = pod.ready && saysNever(pdb.spec) && circumstances.surger(pod) !== undefined;
  return { pod, pdbs: [pdb], pdbClass, remedies: change ? [{ pdb, change, ...(orSurge && { orSurge }) }] : [] };
}

function openingFor(pod: PodInfo, coverage: Coverage, covered: readonly PdbClass[]): SpecChange | undefined {
  if (pod.ready) return covered.includes("Misconfigured") ? roomForOne(coverage) : undefined;
  return covered.length > 0 ? { unhealthyPodEvictionPolicy: "AlwaysAllow" } : undefined;
}

/** Only while every pod is healthy, and only once: the PDB then paces the node's other pods itself. */
function roomForOne({ pdb, pods, wantedPods }: Coverage): SpecChange | undefined {
  const healthy = [...pods].filter(isHealthy).length;
  if (healthy < Math.max(pods.size, wantedPods ?? pdb.expected)) return undefined;
  const isCounted = !pdb.uncountable && pdb.expected > 0;
  if (isCounted && pdb.spec.maxUnavailable !== undefined) return { maxUnavailable: 1 };
  return { minAvailable: healthy - 1, maxUnavailable: null };
}

function overlapOf(
  pod: PodInfo,
  kept: Coverage,
  others: Coverage[],
  enabled: readonly PdbClass[],
  circumstances: Circumstances,
): Obstacle {
  const pdbs = [kept, ...others].map(({ pdb }) => pdb);
  const standings = [kept, ...others].map((coverage) => standingIn(circumstances, coverage));
  if (standings.includes("Unknown")) return { pod, pdbs, remedies: [], unjudged: true };
  const remedies = others.flatMap((coverage) => {
    const change = standingIn(circumstances, coverage) === "Ordinary" && withoutPod(coverage, pod, kept);
    return change ? [{ pdb: coverage.pdb, change }] : [];
  });
  return {
    pod,
    pdbs,
    pdbClass: "Overlapping",
    remedies: enabled.includes("Overlapping") && remedies.length === others.length ? remedies : [],
    worthTrying: standings.filter((standing) => standing === "Ordinary").length <= 1,
  };
}

/** Narrows a selector by the pod's label that leaves the fewest pods with no PDB, and then takes the fewest out. */
function withoutPod({ pdb, pods }: Coverage, pod: PodInfo, kept: Coverage): SpecChange | undefined {
  const [best] = Object.entries(pod.labels)
    .map(([key, value]) => {
      const dropped = [...pods].filter(({ labels }) => labels[key] === value);
      return { key, value, dropped: dropped.length, exposed: dropped.filter((other) => !kept.pods.has(other)).length };
    })
    .sort((a, b) => a.exposed - b.exposed || a.dropped - b.dropped);
  if (!best) return undefined;
  const { matchExpressions = [], ...rest } = pdb.spec.selector ?? {};
  const exclusion = { key: best.key, operator: "NotIn", values: [best.value] };
  return { selector: { ...rest, matchExpressions: [...matchExpressions, exclusion] } };
}
