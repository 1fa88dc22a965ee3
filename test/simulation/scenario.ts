import fc from "fast-check";
import { FAULTS, type FaultName } from "./faults.ts";
import type { Update } from "./model/machine.ts";
import type { Hooks, Pool, Rules } from "./model/policies.ts";
import type { App } from "./model/workloads.ts";

/** Moments in a turn. A phase is the write that records it, and `slot …` the write that shows it on the Lease. */
export const CUES = [
  "start",
  "slot Reserved",
  "slot Offered",
  "slot BeforeReboot",
  "Draining",
  "detached",
  "AfterDrain",
  "Rebooting",
  "slot Rebooting",
  "called",
  "Maintenance",
  "AfterReboot",
  "Soaking",
  "Aborting",
  "outcome",
  "slot Free",
] as const;
export type Cue = (typeof CUES)[number];

export interface NodeSetup {
  need: "update" | "sentinel" | "request";
  pool: Pool;
  zone: string;
  controlPlane: boolean;
}

export interface Strike {
  fault: FaultName;
  /** Milliseconds after the cue. With 0, it comes before the reply to the write that gave the cue. */
  delay: number;
  duration: number;
  /** Counts on from the node that gave the cue, and picks the coordinator. */
  offset: number;
}

/** Races are a few milliseconds wide, so faults come in bursts at the moments that matter, not at random times. */
export interface Burst {
  cue: Cue;
  /** How many of those cues pass first. */
  skip: number;
  strikes: Strike[];
}

export interface Scenario {
  /** Seeds every latency. */
  jitter: number;
  nodes: NodeSetup[];
  coordinators: "one" | "elected" | "both leading";
  /** The coordinators' watches deliver only this often. */
  batching?: number;
  clusterLimit?: number;
  hooks: Hooks;
  rules: Rules;
  /** Besides a DaemonSet. By default each node has the only pod of a ReplicaSet. */
  apps?: App[];
  update?: Update;
  /** The updater does not say which version it has staged. */
  unknownVersion?: boolean;
  bursts: Burst[];
}

const oneOf = fc.constantFrom;
const plain = { noNullPrototype: true };

/** Faults, and the moments at which they strike. */
export interface Theme {
  cues: readonly Cue[];
  /** A pattern for their names. */
  faults: string;
}

const ALL = Object.keys(FAULTS) as FaultName[];

/** Faults that can only do harm together, with the moments at which they might. The first theme allows anything. */
const THEMES: Theme[] = [
  { cues: CUES, faults: "." },
  { cues: ["start"], faults: "coordinator's Lease watch|coordinator's network" },
  { cues: CUES, faults: "agent|NodeReboot|slot|power" },
  { cues: ["start", "slot Reserved", "slot Offered", "outcome", "slot Free"], faults: "coordinator|policy|paused" },
  {
    cues: ["start", "Soaking", "outcome"],
    faults: "coordinator's.* lag|NotReady|person cordons|moves|Node is deleted",
  },
  { cues: ["Rebooting", "slot Rebooting"], faults: "logind|status write|paused|clock is ahead|agent crashes|slot is" },
  { cues: ["AfterDrain", "Rebooting", "called"], faults: "agent|logind|paused|Node is deleted|NodeReboot|power" },
  { cues: ["AfterReboot", "Soaking", "outcome"], faults: "agent|NotReady|power|pods do|NodeReboot|hooks" },
  { cues: ["slot BeforeReboot", "Draining", "Aborting"], faults: "person|hook|PDB|pods do|Node w|power|agent crashes" },
  { cues: ["start", "slot BeforeReboot"], faults: "rolls back|inhibitor|need goes|etcd|stays down" },
  { cues: ["start"], faults: "maintenance is asked" },
  { cues: ["Maintenance"], faults: "agent|maintenance|paused|held|halted|window|slot is|NodeReboot|stays down" },
  { cues: CUES, faults: "admission|may not read|clock steps" },
  {
    cues: ["slot BeforeReboot", "Draining", "detached"],
    faults: "elsewhere|room|scaled|pods do|crashes|is held|halted",
  },
];

function burstOf({ cues, faults }: Theme): fc.Arbitrary<Burst> {
  const strike = fc.record(
    {
      fault: oneOf(...ALL.filter((fault) => fault.match(faults))),
      delay: fc.oneof(fc.constant(0), fc.constant(0), fc.nat(40), fc.nat(3_000)),
      duration: oneOf(20, 300, 2_000, 2_000, 6_000, 12_000, 30_000),
      offset: oneOf(0, 0, 0, 0, 1, 1, 2),
    },
    plain,
  );
  const strikes = fc.array(strike, { minLength: 1, maxLength: 7 });
  return fc.record({ cue: oneOf(...cues), skip: oneOf(0, 0, 1, 2), strikes }, plain);
}

const node: fc.Arbitrary<NodeSetup> = fc.record(
  {
    need: oneOf("sentinel", "update", "request"),
    pool: oneOf("main", "main", "main", "edge", "edge"),
    zone: oneOf("a", "b"),
    controlPlane: oneOf(false, false, true),
  },
  plain,
);

const rules: fc.Arbitrary<Rules> = fc.record(
  {
    maxUnavailable: oneOf<Rules["maxUnavailable"]>(1, 1, 2, "50%", "67%"),
    byZone: oneOf(false, false, true),
    closesAt: fc.option(fc.integer({ min: 1, max: 25 }), { nil: undefined, freq: 2 }),
    overrun: oneOf("Abort", "Abort", "Abort", "Finish"),
    drain: oneOf("Fail", "Fail", "Fail", "Continue", "Skip"),
    lostNode: oneOf("Stall", "Stall", "Release"),
    soak: oneOf(0, 3, 3),
    maxStalled: oneOf(0, 1),
  },
  plain,
);

const firstNode = fc.nat(3);
const app: fc.Arbitrary<App> = fc.oneof(
  fc.record(
    {
      kind: fc.constant("Deployment"),
      replicas: oneOf(1, 1, 2, 3),
      firstNode,
      maxUnavailable: oneOf(0, 1),
      pdb: oneOf(undefined, undefined, "one may go", "all must stay"),
    },
    plain,
  ),
  fc.record(
    {
      kind: fc.constant("StatefulSet"),
      replicas: oneOf(2, 3),
      firstNode,
      localDisks: fc.boolean(),
      pdb: oneOf(undefined, undefined, undefined, "one may go"),
    },
    plain,
  ),
);

/** With a theme, every burst is of that one. */
export function scenarios(theme?: Theme): fc.Arbitrary<Scenario> {
  const burst = fc.oneof(...(theme ? [theme] : THEMES).map(burstOf));
  return fc.record(
    {
      jitter: fc.noShrink(fc.nat()),
      nodes: fc.array(node, { minLength: 1, maxLength: 4 }),
      coordinators: oneOf("one", "elected", "both leading"),
      batching: oneOf(0, 0, 200, 1_000),
      clusterLimit: oneOf(undefined, undefined, 1, 1, 2),
      hooks: oneOf("none", "annotation", "exec"),
      rules,
      apps: fc.option(fc.array(app, { minLength: 1, maxLength: 2 }), { nil: undefined, freq: 2 }),
      update: oneOf("good", "good", "good", "good", "rolls back", "breaks pods"),
      unknownVersion: oneOf(false, false, false, true),
      bursts: fc.array(burst, { minLength: 1, maxLength: theme ? 2 : 6 }),
    },
    plain,
  );
}
