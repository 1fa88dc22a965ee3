import { Gauge, type Registry } from "prom-client";
import { CAUSES } from "../../shared/api/causes.ts";
import { PHASES } from "../../shared/api/phases.ts";
import { PDB_CLASSES } from "../../shared/api/policy.ts";
import { WAIT_CODES } from "../../shared/api/reasons.ts";
import { phaseSince } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { groupBy } from "../../shared/maps.ts";
import { neededSinceOf, overdueAt } from "../../shared/rules/deadline.ts";
import { pauseBlockers } from "../../shared/rules/stops.ts";
import type { FleetNode, Pool } from "../planner/fleet/fleet.ts";
import { limitOf } from "../planner/grant/budgets.ts";
import type { Plan } from "../planner/grant/pass.ts";
import type { PdbFinding } from "../planner/pdb/audit.ts";

export interface Sight {
  plan: Plan;
  findings: readonly PdbFinding[];
  now: number;
}

type Sample = [labels: Record<string, string>, value: number];

interface Definition {
  name: string;
  help: string;
  labelNames: string[];
  read(sight: Sight): Sample[];
}

/** No policy can have this name. */
export const NO_POLICY_LABEL = "(none)";

/** Every series exists even at 0, so that a count that falls to nothing is not mistaken for a missing leader. */
function tally(label: string, known: readonly string[], values: string[], labels: Sample[0] = {}): Sample[] {
  const groups = groupBy(values, (value) => value);
  return known.map((value) => [{ ...labels, [label]: value }, groups.get(value)?.length ?? 0]);
}

function byPolicy({ fleet }: Plan): [policy: string, fleetNodes: FleetNode[]][] {
  const unselected = [...fleet.fleetNodes.values()].filter(({ pool }) => !pool);
  const pools = [...fleet.pools].map(([name, { fleetNodes }]): [string, FleetNode[]] => [name, fleetNodes]);
  return [...pools, [NO_POLICY_LABEL, unselected]];
}

function ofMembers(name: string, help: string, read: (fleetNodes: FleetNode[], sight: Sight) => number): Definition {
  const samples = (sight: Sight): Sample[] =>
    byPolicy(sight.plan).map(([policy, fleetNodes]) => [{ policy }, read(fleetNodes, sight)]);
  return { name, help, labelNames: ["policy"], read: samples };
}

function ofPool(name: string, help: string, read: (pool: Pool, sight: Sight) => number | boolean): Definition {
  const samples = (sight: Sight): Sample[] =>
    [...sight.plan.fleet.pools].map(([policy, pool]) => [{ policy }, Number(read(pool, sight))]);
  return { name, help, labelNames: ["policy"], read: samples };
}

function hasUnreadableSource({ status }: FleetNode): boolean {
  if (conditionOf(status, "RebootRequired")?.reason === "SourceUnreadable") return true;
  return status.obstacles?.some(({ cause }) => cause === "SourceUnreadable") ?? false;
}

/** The plan does not know what the reaper has met, which only the stored reasons show. */
function causesOf({ node, status, faults }: FleetNode, { waiting }: Plan): string[] {
  const planned = waiting.get(node.name);
  const reaping = (planned && status.waitReasons?.filter(({ cause }) => cause.startsWith("Reaping"))) ?? [];
  return [...new Set([...(planned ?? faults), ...reaping].map(({ cause }) => cause))];
}

/** Labels are policies and fixed codes, never nodes, pods or versions, so the series do not grow with the cluster. */
const DEFINITIONS: Definition[] = [
  {
    name: "rota_nodes",
    help: "Nodes by phase. Unknown is a node whose agent has not reported.",
    labelNames: ["policy", "phase"],
    read: ({ plan }) =>
      byPolicy(plan).flatMap(([policy, fleetNodes]) => {
        const phases = fleetNodes.map(({ status }) => status.phase ?? "Unknown");
        return tally("phase", [...PHASES, "Unknown"], phases, { policy });
      }),
  },
  {
    name: "rota_nodes_waiting",
    help: "Waiting nodes by reason. A node with several reasons counts under each.",
    labelNames: ["policy", "reason"],
    read: ({ plan }) =>
      byPolicy(plan).flatMap(([policy, fleetNodes]) => {
        const codes = fleetNodes.flatMap(({ node }) => [
          ...new Set(plan.waiting.get(node.name)?.map(({ code }) => code)),
        ]);
        return tally("reason", WAIT_CODES, codes, { policy });
      }),
  },
  {
    name: "rota_nodes_by_cause",
    help: "Nodes by the cause of each reason to wait, over all policies. A fault of a node's record counts even at rest.",
    labelNames: ["cause"],
    read: ({ plan }) =>
      tally(
        "cause",
        Object.keys(CAUSES),
        [...plan.fleet.fleetNodes.values()].flatMap((fleetNode) => causesOf(fleetNode, plan)),
      ),
  },
  ofMembers(
    "rota_nodes_overdue",
    "Nodes that have needed a reboot for longer than their policy's deadline. Ignored nodes are left out.",
    (fleetNodes, { now }) =>
      fleetNodes.filter(({ node, status, pool }) => !node.ignored && overdueAt(status, pool?.policy.spec) <= now)
        .length,
  ),
  ofMembers(
    "rota_oldest_pending_seconds",
    "How long the node that has needed a reboot longest has needed it, or 0. Ignored nodes are left out.",
    (fleetNodes, { now }) =>
      fleetNodes.reduce(
        (age, { node, status: { need } }) =>
          need && !node.ignored ? Math.max(age, (now - Date.parse(neededSinceOf(need) ?? need.since)) / 1000) : age,
        0,
      ),
  ),
  ofMembers(
    "rota_oldest_maintenance_seconds",
    "How long the node that has been in the phase Maintenance longest has been in it, or 0.",
    (fleetNodes, { now }) =>
      fleetNodes.reduce(
        (age, { slot }) =>
          slot?.turn?.phase === "Maintenance" ? Math.max(age, (now - phaseSince(slot.turn)) / 1000) : age,
        0,
      ),
  ),
  ofMembers(
    "rota_nodes_source_unreadable",
    "Nodes whose agent cannot tell whether they need a reboot.",
    (fleetNodes) => fleetNodes.filter(hasUnreadableSource).length,
  ),
  ofPool("rota_slots_held", "Slots that are held.", ({ heldSlots }) => heldSlots.length),
  ofPool("rota_slots_limit", "The present budget, in nodes.", (pool, { now }) => limitOf(pool, now)),
  {
    name: "rota_turns_stalled",
    help: "Turns that hold a slot and need a person.",
    labelNames: ["policy"],
    read: ({ plan: { fleet } }) => {
      const stalled = fleet.heldSlots.flatMap(({ stall, pool }) =>
        stall ? (pool?.policy.name ?? NO_POLICY_LABEL) : [],
      );
      return tally("policy", [...fleet.pools.keys(), NO_POLICY_LABEL], stalled);
    },
  },
  ofPool("rota_policy_valid", "0 while the policy is invalid and blocks its nodes.", ({ policy }) => !policy.problem),
  ofPool(
    "rota_policy_paused",
    "1 while the policy, or all of Rota, is paused.",
    ({ policy }, { plan }) => pauseBlockers(plan.state, policy.name).length > 0,
  ),
  {
    name: "rota_halts",
    help: "OS versions and policies that are halted.",
    labelNames: [],
    read: ({ plan }) => [[{}, plan.state.halts.length]],
  },
  {
    name: "rota_blocking_pdbs",
    help: "PodDisruptionBudgets that would block a drain for ever.",
    labelNames: ["class"],
    read: ({ findings }) => {
      const classes = findings.map(({ pdbClass }) => pdbClass);
      return tally("class", PDB_CLASSES, classes);
    },
  },
];

/** Made anew for each scrape, so that a deleted policy's series go with it. */
export function addFleetGauges(registry: Registry, sight: Sight | undefined): void {
  for (const { read, ...definition } of DEFINITIONS) {
    const gauge = new Gauge({ ...definition, registers: [registry] });
    for (const [labels, value] of sight ? read(sight) : []) gauge.set(labels, value);
  }
}
