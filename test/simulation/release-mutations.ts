import { PLAIN_RULES } from "./model/policies.ts";
import type { NodeSetup } from "./model/setup.ts";
import type { Mutation } from "./mutator.ts";
import type { Scenario } from "./scenario.ts";
import { at, nodes } from "./script.ts";

const RAMP = "coordinator/planner/releases/ramp.ts";
const VERDICT = "coordinator/planner/releases/verdict.ts";

/** One letter for each node: `s` is a small one, and `L` a large one. */
function fleet(kinds: string, need: NodeSetup["need"], more: Partial<Scenario> = {}): Partial<Scenario> {
  return {
    nodes: [...kinds].flatMap((kind) => nodes("main").map((node) => ({ ...node, need, isLarge: kind === "L" }))),
    coordinators: "one",
    batching: 0,
    clusterLimit: 9,
    hooks: "none",
    rules: { ...PLAIN_RULES, maxUnavailable: 8 },
    apps: [],
    criticalDaemon: false,
    update: "good",
    spared: undefined,
    unknownVersion: false,
    bursts: [],
    ...more,
  };
}

/** Each lets a bad release go further, or blames a good one. */
export const RELEASE_MUTATIONS: Mutation[] = [
  {
    name: "the ramp after the canary",
    file: RAMP,
    find: "inTurn.length > cameThrough",
    replace: "cameThrough === 0",
    caughtAs: /^G12: of all nodes, 1 had come through/,
    focus: fleet("ssss", "update"),
  },
  {
    name: "the ramp within a kind of node",
    file: RAMP,
    find: "this.#stepIfFull(update, nodeKind)",
    replace: "undefined",
    caughtAs: /^G12: of large nodes, 0 had come through/,
    focus: fleet("sLL", "update"),
  },
  {
    name: "the ramp of an update with no version",
    file: RAMP,
    find: "isUpdateNeed(need)",
    replace: "need.targetVersion",
    caughtAs: /^G12: .* unknown update/,
    focus: fleet("ss", "sentinel"),
  },
  {
    name: "the halt after a rollback",
    file: "coordinator/planner/releases/turn-results.ts",
    find: "{ halts: true }",
    replace: "NO_BLAME",
    caughtAs: /^Failed version: /,
    focus: fleet("ss", "update", { update: "rolls back" }),
  },
  {
    name: "the halt for a canary that is not well",
    file: VERDICT,
    find: "ailment && !ailment.mayBeChance && isCanary(nodeKind)",
    replace: "false",
    caughtAs: /^Failed version: /,
    focus: fleet("ss", "update", { update: "kills the machine" }),
  },
  {
    name: "the halt at the second casualty",
    file: VERDICT,
    find: "isApart(casualty, other)",
    replace: "false",
    caughtAs: /^Failed version: /,
    focus: fleet("ssss", "update", { update: "kills the machine", spared: "its canary" }),
  },
  {
    name: "the halt for an app of several pods",
    file: VERDICT,
    find: "!each.single || isCanary(nodes.get(each.node)?.kind)",
    replace: "false",
    caughtAs: /^Failed version: /,
    focus: fleet("ssss", "update", {
      update: "breaks one app",
      apps: [{ kind: "StatefulSet", replicas: 2, firstNode: 0, placement: "local disks" }],
    }),
  },
  {
    name: "the count of devices",
    file: "agent/turn/soak/node-health.ts",
    find: 'name.includes("/")',
    replace: "false",
    caughtAs: /^G4: .* before the Node had recovered/,
    focus: fleet("s", "update", { update: "loses its GPU" }),
  },
  {
    name: "the wait for critical pods",
    file: "agent/turn/phases.ts",
    find: "awaitCriticalPods(turn, facts, now)",
    replace: "undefined",
    caughtAs: /^Uncordon: /,
    focus: fleet("s", "update", { criticalDaemon: true, bursts: [at("called", "pods start slowly")] }),
  },
  {
    name: "the difference between a node and its workloads",
    file: "coordinator/planner/releases/findings.ts",
    find: 'turn.well || (turn.waitingFor === "Soak" && !turn.stalled && !turn.unaskedReboots)',
    replace: "false",
    caughtAs: /^Blame: /,
    focus: fleet("ss", "update", {
      apps: [{ kind: "StatefulSet", replicas: 1, firstNode: 0 }],
      bursts: [at("Soaking", "probes keep flapping")],
    }),
  },
];
