import type { PdbClass } from "../../../shared/api/policy.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import { ensure } from "../../../shared/maps.ts";
import type { Cluster, Coverage } from "../../../shared/model/cluster/cluster.ts";
import { isClosed, type PdbInfo } from "../../../shared/model/cluster/pdb.ts";
import { isResident, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import { type Circumstances, classesFor, type Explanation, explain, standingIn } from "./diagnosis.ts";
import { refuses } from "./obstacles.ts";

export interface PdbFinding extends Explanation {
  pdb: PdbInfo;
  pdbClass: PdbClass;
  /** The nodes that run its pods. */
  nodes: string[];
}

/**
 * Every PDB that would block a drain for ever. An operator's, or one that has opted out, is never judged.
 * `circumstancesOn` gives the settings for a node's pods, or undefined to pass them over.
 */
export function audit(cluster: Cluster, circumstancesOn: (node: string) => Circumstances | undefined): PdbFinding[] {
  const findings = new Map<string, PdbFinding>();
  const add = (coverage: Coverage, pdbClass: PdbClass, pod: PodInfo, involved: readonly Coverage[]): void => {
    const { pdb } = coverage;
    const { classes = [], namespaceSelector } = circumstancesOn(pod.node)?.reaper ?? {};
    const inScope = matches(namespaceSelector, cluster.namespaces.get(pdb.namespace)?.labels);
    if (!inScope || !classes.includes(pdbClass)) return;
    const key = `${pdb.key} ${pdbClass}`;
    const finding = ensure(findings, key, () => {
      const pdbs = involved.map((each) => each.pdb);
      return { pdb, pdbClass, nodes: [], ...explain(pdbClass, pdbs) };
    });
    if (finding.nodes.at(-1) !== pod.node) finding.nodes.push(pod.node);
  };

  for (const node of [...cluster.nodeNames()].sort()) {
    const circumstances = circumstancesOn(node);
    const load = cluster.on(node);
    const closed = load.coverages.filter(({ pdb }) => isClosed(pdb));
    if (!circumstances || !(load.hasOverlap || closed.length > 0)) continue;
    for (const pod of load.pods) {
      if (isResident(pod)) continue;
      const coverages = load.hasOverlap ? cluster.over(pod) : closed.filter(({ pods }) => pods.has(pod));
      for (const coverage of coverages) {
        if (standingIn(circumstances, coverage) !== "Ordinary") continue;
        if (coverages.length > 1) add(coverage, "Overlapping", pod, coverages);
        for (const pdbClass of classesFor(pod, coverage, circumstances)) {
          if (pdbClass === "Misconfigured" || refuses(coverage.pdb, pod)) add(coverage, pdbClass, pod, [coverage]);
        }
      }
    }
  }
  return [...findings].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, finding]) => finding);
}
