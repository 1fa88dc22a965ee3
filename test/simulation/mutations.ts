import { PLAIN_RULES, POOLS } from "./model/policies.ts";
import type { Scenario } from "./scenario.ts";

/** One safeguard, and the edit to Rota's source that takes it out of a throw-away bundle. */
export interface Mutation {
  name: string;
  file: string;
  find: string;
  replace: string;
  /** What the oracles must then report. */
  caughtAs: RegExp;
  /** Skips the clusters in which the safeguard has nothing to do. The faults stay random. */
  focus?: Partial<Scenario>;
}

export const MUTATIONS: Mutation[] = [
  {
    name: "the grant's second read",
    file: "coordinator/grants/granting.ts",
    find: "view.slots.refresh(), ",
    replace: "",
    caughtAs: /^G1: /,
    // Within one policy, racing coordinators mostly pick the same Lease, and its compare-and-swap is enough.
    focus: {
      coordinators: "both leading",
      clusterLimit: 1,
      nodes: POOLS.map((pool) => ({ need: "sentinel", pool, zone: "a", controlPlane: false })),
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
  },
  {
    name: "the cordon's ownership record",
    file: "shared/marks/node.ts",
    find: "target.cordon && (ours.cordon || !isCordoned)",
    replace: "target.cordon",
    caughtAs: /^G5: .* someone else's cordon/,
  },
  {
    name: "the last window check",
    file: "agent/turn/interruptions.ts",
    find: "window: closedWindows,",
    replace: 'window: (present) => (present.turn.phase === "Rebooting" ? [] : closedWindows(present)),',
    caughtAs: /^G3: .* outside its window/,
    // A window that is open when the turn reaches `Rebooting`, and closes soon after.
    focus: {
      nodes: [{ need: "sentinel", pool: "main", zone: "a", controlPlane: false }],
      rules: { ...PLAIN_RULES, closesAt: 5 },
    },
  },
];
