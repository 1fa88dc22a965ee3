import { PLAIN_RULES, POOLS } from "./model/policies.ts";
import type { NodeSetup } from "./model/setup.ts";
import type { Mutation } from "./mutator.ts";
import type { Scenario } from "./scenario.ts";
import { at } from "./script.ts";

function nodes(count: number, need: NodeSetup["need"] = "request"): NodeSetup[] {
  return Array.from({ length: count }, () => ({ need, pool: "main", zone: "a", controlPlane: false }));
}

const PLAIN: Partial<Scenario> = {
  nodes: nodes(1),
  coordinators: "one",
  batching: 0,
  clusterLimit: 9,
  hooks: "none",
  rules: PLAIN_RULES,
  apps: [{ kind: "ReplicaSet", replicas: 1, firstNode: 0 }],
  spareCpus: undefined,
  criticalDaemon: false,
  update: "good",
  unknownVersion: false,
};
const NO_FAULTS = { ...PLAIN, bursts: [] };
const SINGLE_REPLICA: Partial<Scenario> = {
  nodes: nodes(2),
  apps: [{ kind: "Deployment", replicas: 1, firstNode: 0 }],
};

/** The safeguards of the lock and of a turn. */
export const TURN_MUTATIONS: Mutation[] = [
  {
    name: "the grant's second read",
    file: "coordinator/grants/granting.ts",
    find: "view.slots.refresh()",
    followedBy: ", ",
    replace: "undefined",
    caughtAs: /^G1: /,
    // Within one policy, racing coordinators mostly pick the same Lease, and its compare-and-swap is enough.
    theme: { cues: ["start"], faults: "coordinator's Lease watch" },
    focus: {
      ...PLAIN,
      coordinators: "both leading",
      clusterLimit: 1,
      nodes: POOLS.map((pool) => ({ need: "request", pool, zone: "a", controlPlane: false })),
    },
  },
  {
    name: "the boot id comparison",
    file: "agent/turn/transitions.ts",
    find: 'boot.id !== ("newBootId" in turn ? turn.newBootId : turn.bootId)',
    // With `false` no turn would ever end. This is the subtler mistake of taking the call for the reboot.
    replace:
      'turn.phase === "Rebooting" ? !!turn.wait : boot.id !== ("newBootId" in turn ? turn.newBootId : turn.bootId)',
    caughtAs: /^G4: /,
    focus: { ...PLAIN, nodes: nodes(1, "sentinel"), apps: [], rules: { ...PLAIN_RULES, soak: 0 } },
    // The Node loses its pods that way. A Ready one would keep the soak waiting for the reboot.
    theme: { cues: ["start"], faults: "registers again" },
  },
  {
    name: "the cordon's ownership record",
    file: "shared/marks/node.ts",
    find: "target.cordon && (ours.cordon || !isCordoned)",
    replace: "target.cordon",
    caughtAs: /^G5: .* someone else's cordon/,
    focus: { ...PLAIN, rules: { ...PLAIN_RULES, cordoned: "Reboot" } },
    theme: { cues: ["start"], faults: "a person cordons" },
  },
  {
    name: "the last window check",
    file: "agent/turn/interruptions.ts",
    find: "mayFinish ? [] : closedAt(now)",
    replace: 'mayFinish || turn.phase === "Rebooting" ? [] : closedAt(now)',
    caughtAs: /^G3: .* outside its window/,
    // A window that is open when the turn reaches `Rebooting`, and closes soon after.
    focus: { ...PLAIN, rules: { ...PLAIN_RULES, closesAt: 5 } },
    theme: { cues: ["Rebooting"], faults: "agent crashes|agent freezes|clock is ahead" },
  },
  {
    name: "the agent's check for a pause",
    file: "agent/turn/interruptions.ts",
    find: "pauseBlockers(state, turn.policy)",
    replace: "[]",
    caughtAs: /^Pause: /,
    focus: PLAIN,
    theme: { cues: ["slot BeforeReboot", "Draining", "AfterDrain"], faults: "paused" },
  },
  {
    name: "the planner's check for a halt",
    file: "coordinator/planner/explain/common-checks.ts",
    find: "haltBlockers(this.#state, policy.name, host?.os, need)",
    replace: "[]",
    caughtAs: /^Halt: /,
    focus: { ...PLAIN, nodes: nodes(1, "update") },
    theme: { cues: ["start"], faults: "halted" },
  },
  {
    name: "the agent's check for a hold",
    file: "agent/turn/interruptions.ts",
    find: "node.metadata.annotations?.[HOLD]",
    replace: "undefined",
    caughtAs: /^Hold: /,
    focus: { ...PLAIN, bursts: [at("Draining", "a coordinator crashes", "the node is held", "pods do not terminate")] },
  },
  {
    name: "the agent's count of members",
    file: "shared/model/disruption/purse.ts",
    find: "paid + count <= room",
    replace: "true",
    caughtAs: /^G8: /,
    focus: {
      ...PLAIN,
      nodes: nodes(2),
      hooks: "annotation",
      apps: [{ kind: "StatefulSet", replicas: 2, firstNode: 0 }],
      bursts: [at("slot BeforeReboot", "a pod elsewhere is not Ready", ["hooks are silent", { duration: 3_000 }])],
    },
  },
  {
    name: "the wait for a replacement",
    file: "shared/model/disruption/steps.ts",
    find: "isReplaced",
    followedBy: " ? {",
    replace: "true",
    caughtAs: /^G9: /,
    focus: { ...NO_FAULTS, nodes: nodes(2), apps: [{ kind: "Deployment", replicas: 2, firstNode: 0 }] },
  },
  {
    name: "the undoing of a surge",
    file: "agent/turn/surge/surge.ts",
    find: '[{ kind: "UndoSurges", pods, keepsReplaced }]',
    replace: "[]",
    caughtAs: /^G5: .* detached/,
    focus: { ...PLAIN, ...SINGLE_REPLICA },
    theme: { cues: ["detached"], faults: "is held" },
  },
  {
    name: "the wait for the cordon",
    file: "agent/turn/decide.ts",
    find: "upkeep.comesFirst",
    followedBy: " ?",
    replace: 'upkeep.comesFirst && turn.phase !== "Draining"',
    caughtAs: /^Eviction: .* before the cordon/,
    focus: PLAIN,
    theme: { cues: ["Draining"], faults: "the agent's Node writes" },
  },
  {
    name: "the storing of wait reasons",
    file: "coordinator/status/node-publisher.ts",
    find: "reasonsChange(reasons)",
    replace: "{}",
    caughtAs: /^G7: .* without a reason/,
    focus: { ...NO_FAULTS, nodes: nodes(2) },
  },
  {
    name: "a refusal's words in the turn",
    file: "agent/turn/failures.ts",
    find: "worst.message",
    replace: '""',
    caughtAs: /^G7: no object has shown/,
    focus: { ...PLAIN, nodes: nodes(2) },
    theme: { cues: ["Draining"], faults: "the agent's Node writes" },
  },
  {
    name: "the abort after a lasting refusal",
    file: "agent/turn/failures.ts",
    find: "isLasting && mayAbort(turn)",
    replace: "false",
    caughtAs: /^G10: /,
    focus: { ...PLAIN, nodes: nodes(2) },
    theme: { cues: ["Draining"], faults: "the agent's status writes" },
  },
  {
    name: "the correction for clock steps",
    file: "agent/facts/clock-steps.ts",
    find: "time + total - (at.get(time) ?? 0)",
    replace: "time",
    caughtAs: /^Timeout: /,
    focus: { ...PLAIN, hooks: "annotation" },
    theme: { cues: ["Draining", "AfterDrain"], faults: "two hours on" },
  },
  {
    name: "the rule that a new boot ends no maintenance",
    file: "agent/turn/transitions.ts",
    find: 'turn.phase === "Maintenance"',
    followedBy: ") return false;",
    replace: "false",
    caughtAs: /^Maintenance: /,
    focus: PLAIN,
    theme: { cues: ["start"], faults: "maintenance is asked" },
  },
];
