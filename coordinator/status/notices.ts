import { sentenceOf } from "../../shared/api/reasons.ts";
import type { Notice } from "../../shared/kube/events.ts";
import { Nodes, Pdbs } from "../../shared/kube/resources.ts";
import { ensure } from "../../shared/maps.ts";
import { haltBlocker } from "../../shared/rules/stops.ts";
import { holdValueMistake, overrunNotice, ruleNotice } from "../../shared/rules/workload-notices.ts";
import { subjectOf, workloadBlockers, workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { type Pool, turnsSinceOf } from "../planner/fleet/fleet.ts";
import { describeStall } from "../planner/fleet/stalls.ts";
import { audit, type PdbFinding } from "../planner/pdb/audit.ts";
import { type Circumstances, circumstancesOf } from "../planner/pdb/diagnosis.ts";
import { surgerOf } from "../planner/pdb/surging.ts";
import type { Round } from "../round.ts";

/** The Events that a round calls for. The recorder sends each once, however many rounds call for it. */

/** Each PDB is judged by the policies of the nodes that run its pods. */
export function findingsOf({ snapshot, plan, now }: Round): PdbFinding[] {
  const turnsSince = turnsSinceOf(plan.fleet);
  const byPool = new Map<Pool, Circumstances>();
  return audit(snapshot.cluster, (node) => {
    const pool = plan.fleet.fleetNodes.get(node)?.pool;
    return (
      pool &&
      ensure(byPool, pool, () =>
        circumstancesOf(pool.policy.spec.pdbReaper, now, turnsSince, surgerOf(snapshot, pool.policy.spec)),
      )
    );
  });
}

export function findingNotice({ pdb, pdbClass, problem, fix }: PdbFinding): Notice {
  const message = `${pdbClass}: ${problem}, so it blocks drains. ${fix}`;
  return { resource: Pdbs, object: pdb, type: "Warning", reason: pdbClass, message, occasion: "" };
}

export function nodeNotices({ plan: { fleet, state } }: Round): Notice[] {
  const warn = (name: string, reason: Notice["reason"], message: string, occasion: string): Notice[] => {
    const object = fleet.fleetNodes.get(name)?.node;
    return object ? [{ resource: Nodes, object, type: "Warning", reason, message, occasion }] : [];
  };
  return [
    ...fleet.heldSlots.flatMap(({ slot: { holder, grant, turn }, stall }) =>
      stall ? warn(holder, "TurnStalled", describeStall(stall, holder), `${grant?.id} ${turn?.phase}`) : [],
    ),
    ...state.halts.flatMap((halt) => warn(halt.node, "Halted", sentenceOf(haltBlocker(halt)), halt.since)),
  ];
}

/** On every node, so that a team hears of a mistake when it makes it, and not first when a reboot is due. */
export function malformedNotices({ snapshot: { cluster }, plan }: Round): Notice[] {
  return [...plan.fleet.fleetNodes.values()].flatMap(({ node, pool }) => {
    const load = cluster.on(node.name);
    if (!pool || !load.hasRules) return [];
    const { holds, malformed } = workloadRulesOf(load.pods, cluster.namespaces, pool.policy.spec);
    const misleading = holds.flatMap(({ source, reason }) => {
      const problem = holdValueMistake(reason);
      return problem ? ruleNotice(source, "MisleadingAnnotation", `${problem} Remove it to end the hold.`, "") : [];
    });
    return [
      ...malformed.map(({ source, problem }) => ruleNotice(source, "MalformedAnnotation", problem, problem)),
      ...misleading,
    ];
  });
}

/** For the rules that would still be keeping a node waiting, but for `maxDelay`. */
export function overrunNotices({ plan, now }: Round): Notice[] {
  return [...plan.workloadRules].flatMap(([name, { rules, overrun }]) => {
    const { pool, status } = plan.fleet.fleetNodes.get(name) ?? {};
    if (!overrun || !pool) return [];
    const overruled = new Set(
      workloadBlockers(rules, pool.policy.schedule.windows, [], now).map(({ subject }) => subject),
    );
    return [...rules.holds, ...rules.windows, ...rules.malformed]
      .filter(({ source }) => overruled.has(subjectOf(source)))
      .map(({ source }) => overrunNotice(source, name, pool.policy.spec, status?.need?.since ?? ""));
  });
}
