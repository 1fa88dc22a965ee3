import {
  audit,
  type Circumstances,
  circumstancesOf,
  fleetOf,
  isExempt,
  type PdbFinding,
  type Pool,
  pdbsNeedingTemplates,
  type Snapshot,
  standingOf,
  surgerOf,
  turnsSinceOf,
} from "../../coordinator/planner/index.ts";
import { ClusterView } from "../../coordinator/view/index.ts";
import { type PdbClass, PolicySpec } from "../../shared/api/policy.ts";
import { ensure } from "../../shared/maps.ts";
import { isClosed } from "../../shared/model/cluster/pdb.ts";
import { listOf } from "../../shared/text.ts";
import { counted, print } from "../output.ts";
import { advice, blocks, paint, prose, type Screen, screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, withSession } from "../session.ts";
import { hasCrds, NO_EXTRAS, readFleet, readWorkloads } from "./cluster.ts";
import { survey } from "./survey.ts";
import { readWhatIsAllowed } from "./survey-scope.ts";

interface PdbReport {
  checked: number;
  findings: { pdb: string; class: PdbClass; problem: string; fix: string; nodes: string[] }[];
  /** Closed, but not found at fault: they may open by themselves, or are exempt. */
  closed: { pdb: string; exemption?: string }[];
  relaxed: string[];
  /** In a drain's way, but whoever asks may not read their pods' templates. */
  unjudged: string[];
  /** Set if only that one was looked at. */
  namespace?: string;
  unseen?: string[];
}

export function pdbs(flags: OperatorFlags & { workloadsIn?: string }): Promise<void> {
  return withSession(flags, async (session) => {
    const { namespace, found, unseen } = await readWhatIsAllowed(session, flags.workloadsIn, (scope) =>
      scope === undefined ? readCluster(session) : survey(session, scope),
    );
    const report = { ...pdbReport(found.snapshot, session.clock.now()), namespace, unseen };
    await print(flags, report, () => renderPdbs(report, screenOf(flags)));
  });
}

async function readCluster(session: Session): Promise<{ snapshot: Snapshot; unseen: string[] }> {
  const view = new ClusterView(session);
  await Promise.all([readFleet(view, await hasCrds(session.api)), readWorkloads(session.api, view)]);
  return { snapshot: view.snapshot(NO_EXTRAS), unseen: [] };
}

/** With each node's own thresholds, but in every class and namespace: a PDB that Rota may not touch still blocks. */
export function auditAll(snapshot: Snapshot, now: number): PdbFinding[] {
  const fleet = fleetOf(snapshot, now);
  const turnsSince = turnsSinceOf(fleet);
  const defaults = PolicySpec.parse({});
  const { classes, namespaceSelector } = defaults.pdbReaper;
  const byPool = new Map<Pool | undefined, Circumstances>();
  return audit(snapshot.cluster, (node) => {
    const pool = fleet.fleetNodes.get(node)?.pool;
    const policy = pool?.policy.spec ?? defaults;
    const settings = { ...policy.pdbReaper, classes, namespaceSelector };
    return ensure(byPool, pool, () => circumstancesOf(settings, now, turnsSince, surgerOf(snapshot, policy)));
  });
}

function pdbReport(snapshot: Snapshot, now: number): PdbReport {
  const findings = auditAll(snapshot, now);
  const atFault = new Set(findings.map(({ pdb }) => pdb.key));
  const coverages = [...snapshot.cluster.coverages.values()];
  const unjudged = pdbsNeedingTemplates(snapshot.cluster).flatMap((each) =>
    standingOf(each) === "Unknown" ? each.pdb.key : [],
  );
  return {
    checked: coverages.length,
    findings: findings.map(({ pdb, pdbClass, problem, fix, nodes }) => ({
      pdb: pdb.key,
      class: pdbClass,
      problem,
      fix,
      nodes,
    })),
    closed: coverages
      .filter(({ pdb, pods }) => pods.size > 0 && isClosed(pdb) && !atFault.has(pdb.key) && !unjudged.includes(pdb.key))
      .map((coverage) => {
        const standing = standingOf(coverage);
        return { pdb: coverage.pdb.key, exemption: isExempt(standing) ? standing : undefined };
      }),
    unjudged,
    relaxed: coverages.filter(({ pdb }) => pdb.relaxed).map(({ pdb }) => pdb.key),
  };
}

function renderPdbs(report: PdbReport, screen: Screen): string[] {
  const { checked, findings, closed, relaxed, unjudged, namespace, unseen = [] } = report;
  const most = screen.wide ? Number.POSITIVE_INFINITY : 5;
  const faulty = new Set(findings.map(({ pdb }) => pdb)).size;
  const headline =
    checked === 0
      ? `${namespace ? `In ${namespace}, no PDB was found` : "The cluster has no PDBs"}.`
      : `Checked ${counted(checked, "PDB")}${namespace ? ` in ${namespace}` : ""}: ${faulty || "none"} would block a drain for ever.`;
  const line = (label: string, names: string[]): string[] =>
    names.length > 0 ? prose(screen, `${label}: ${listOf(names, most)}.`, "", "  ") : [];
  const passing = closed.flatMap(({ pdb, exemption }) => (exemption ? [] : pdb));
  const exempt = closed.flatMap(({ pdb, exemption }) => (exemption ? `${pdb} (${exemption})` : []));
  return blocks(
    [paint(screen, "bold", headline)],
    ...findings.map((finding) => [
      `${paint(screen, "red", finding.class)}  ${finding.pdb}`,
      ...prose(screen, `${finding.problem}. Its pods are on ${listOf(finding.nodes, most)}.`, "  "),
      ...advice(screen, finding.fix, "  "),
    ]),
    [
      ...line("Closed for the moment", passing),
      ...line("Closed, and left to their owners", exempt),
      ...line("Not judged, because you may not read their pods' controllers", unjudged),
      ...line("Relaxed by Rota for a drain", relaxed),
      ...(unseen.length > 0 ? prose(screen, `You may not see: ${unseen.join("; ")}.`, "", "  ") : []),
    ],
  );
}
