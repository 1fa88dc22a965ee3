import {
  currentState,
  describeSighting,
  type FleetNode,
  fleetOf,
  invalidBlocker,
  isCounted,
  NO_POLICY,
  policyWarningsOf,
  releaseAdvice,
  rivalBlocker,
  type Snapshot,
  sightingOf,
} from "../../coordinator/planner/index.ts";
import { AGENT_LABELS } from "../../shared/api/names.ts";
import { silenceDeadline } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { groupBy } from "../../shared/maps.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { type Advisory, agentAdvice, stopNotices } from "../read/notices.ts";
import { auditAll } from "../read/pdbs.ts";

export interface Check {
  name: string;
  /** `warn` may be what you meant. `fail` is not. */
  result: "ok" | "warn" | "fail";
  message: string;
  fix?: string;
}

type Problem = Omit<Check, "name">;

const MOST_PROBLEMS = 5;

export function checked(name: string, problems: Problem[], ifNone: string): Check[] {
  if (problems.length === 0) return [{ name, result: "ok", message: ifNone }];
  const hidden = problems.slice(MOST_PROBLEMS);
  const result = hidden.some((problem) => problem.result === "fail") ? "fail" : "warn";
  const more: Problem[] = hidden.length > 0 ? [{ result, message: `And ${hidden.length} more.` }] : [];
  return [...problems.slice(0, MOST_PROBLEMS), ...more].map((problem) => ({ name, ...problem }));
}

export function problem(result: Check["result"], { message, unblockedBy }: Advisory): Problem {
  return { result, message, fix: unblockedBy };
}

/** One problem for all the nodes that have it, or none. */
export function onNodes(result: Check["result"], fleetNodes: FleetNode[], what: string, fix: string): Problem[] {
  const names = fleetNodes.map(({ node }) => node.name);
  return names.length > 0
    ? [{ result, message: `${counted(names.length, "node")} (${listOf(names)}): ${what}`, fix }]
    : [];
}

/** What matters also before Rota is installed. */
export function surroundingsChecks(snapshot: Snapshot, now: number): Check[] {
  const { cluster, nodes, reboots } = snapshot;
  const pods = [...cluster.rivalOperators, ...[...nodes.keys()].flatMap((name) => cluster.on(name).rival ?? [])];
  const onHosts = [...reboots.values()].flatMap(({ metadata, status }) => {
    const rival = status?.host?.warnings?.find(({ cause }) => cause === "RivalOnHost");
    return rival ? { ...rival, message: `${metadata.name}: ${rival.message}` } : [];
  });
  const rivals = [...pods.slice(0, 1).map(rivalBlocker), ...onHosts].map((rival) => problem("fail", rival));
  const blocking = [...new Set(auditAll(snapshot, now).map(({ pdb }) => pdb.key))];
  const message = `${counted(blocking.length, "PDB")} would block a drain for ever: ${listOf(blocking)}.`;
  return [
    ...checked("Rivals", rivals, "No other rebooter was found."),
    ...checked(
      "PDBs",
      blocking.length > 0 ? [{ result: "warn", message, fix: "Run: rota pdbs" }] : [],
      "None would block a drain for ever.",
    ),
  ];
}

export function fleetChecks(snapshot: Snapshot, namespace: string, now: number): Check[] {
  const fleet = fleetOf(snapshot, now);
  const fleetNodes = [...fleet.fleetNodes.values()].filter(isCounted);
  const pools = [...fleet.pools.values()];
  const policies = [
    ...pools.filter(({ policy }) => policy.problem).map(({ policy }) => problem("fail", invalidBlocker(policy))),
    ...pools
      .flatMap((pool) => policyWarningsOf(pool, fleet))
      .map((warning) => problem(warning.reason === "MissingPolicy" ? "fail" : "warn", warning)),
    ...onNodes(
      "warn",
      fleetNodes.filter(({ pool }) => !pool),
      "no policy applies, so Rota reboots nothing there.",
      NO_POLICY.unblockedBy,
    ),
    ...pools
      .filter((pool) => pool.fleetNodes.length === 0 && !pool.policy.problem)
      .map<Problem>(({ policy }) => ({
        result: "warn",
        message: `Policy ${policy.name} governs no node.`,
        fix: "Check its nodeSelector and priority.",
      })),
  ];
  const state = currentState(snapshot, now);
  const stops = [
    ...fleet.heldSlots.flatMap(({ slot: { holder }, stall }) =>
      stall
        ? problem("fail", { message: `${holder} has stalled. ${stall.message}`, unblockedBy: releaseAdvice(holder) })
        : [],
    ),
    ...stopNotices(state).map((notice) => problem(state.problem ? "fail" : "warn", notice)),
  ];
  return [
    ...checked(
      "Agents",
      agentProblems(fleetNodes, snapshot, namespace, now),
      `${counted(fleetNodes.length, "node has", "nodes have")} an agent.`,
    ),
    ...checked("Sources", sourceProblems(fleetNodes), "No agent has trouble reading its reboot source."),
    ...checked("Policies", policies, "Every node has a valid policy."),
    ...checked("Turns", stops, "Nothing is stalled, halted or paused."),
  ];
}

function sourceProblems(fleetNodes: FleetNode[]): Problem[] {
  const found = fleetNodes.flatMap((fleetNode) => {
    const required = conditionOf(fleetNode.status, "RebootRequired");
    const fix =
      required?.reason === "UpdateFailing"
        ? "Mend the update server, or the way to it."
        : "Make the source readable, or change the agents' --reboot-source.";
    const warnings = fleetNode.status.host?.warnings ?? [];
    const repeatsWarning = warnings.some(({ message }) => required?.message?.startsWith(message));
    const problems: Problem[] = [
      ...(required?.status === "Unknown" && !repeatsWarning
        ? [problem("fail", { message: required.message ?? "", unblockedBy: fix })]
        : []),
      ...warnings.filter(({ cause }) => cause !== "RivalOnHost").map((warning) => problem("warn", warning)),
    ];
    return problems.map((each) => ({ ...each, fleetNode }));
  });
  return [...groupBy(found, ({ message }) => message).values()].flatMap((group) => {
    const [first] = group;
    const affected = group.map(({ fleetNode }) => fleetNode);
    return first ? onNodes(first.result, affected, first.message, first.fix ?? "") : [];
  });
}

function agentProblems(fleetNodes: FleetNode[], { cluster }: Snapshot, namespace: string, now: number): Problem[] {
  const fix = agentAdvice(namespace);
  // Each of the chart's `agent.pools` has a DaemonSet of its own, so only the labels are common to all agents.
  const hasReadyPod = ({ node }: FleetNode): boolean =>
    cluster
      .on(node.name)
      .pods.some(
        (pod) => pod.namespace === namespace && pod.ready && matches({ matchLabels: AGENT_LABELS }, pod.labels),
      );
  const reported = fleetNodes.filter(({ status }) => status.host);
  const versions = [...new Set(reported.map(({ status }) => String(status.host?.agentVersion)))];
  const mixed: Problem = { result: "warn", message: `The agents run several versions: ${listOf(versions)}.`, fix };
  const unreported = fleetNodes.filter(({ status }) => !status.host);
  const unready = reported.filter((fleetNode) => !fleetNode.slot && !hasReadyPod(fleetNode));
  const unresponsive = reported.filter(({ status }) => status.missedOffer);
  const silent = reported.flatMap<Problem>(({ node, slot }) => {
    const sighting = slot && sightingOf(slot, node, cluster, now);
    if (!sighting) return [];
    return [
      { result: now < silenceDeadline(slot) ? "warn" : "fail", message: describeSighting(sighting, node.name), fix },
    ];
  });
  return [
    ...silent,
    ...onNodes("fail", unreported, "no agent has reported.", fix),
    ...onNodes("warn", unready, "no agent pod is Ready.", fix),
    ...onNodes("warn", unresponsive, "the agent did not accept its slot.", fix),
    ...(versions.length > 1 ? [mixed] : []),
  ];
}
