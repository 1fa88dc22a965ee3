import fc from "fast-check";
import { FAULTS, type FaultName } from "./faults.ts";
import type { App } from "./model/apps.ts";
import { PLAIN_RULES, type Rules } from "./model/policies.ts";
import { BAD_UPDATES } from "./model/releases.ts";
import type { NodeSetup, Setup } from "./model/setup.ts";
import { NOISE } from "./noise.ts";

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

export interface Scenario extends Setup {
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

const NOISY: Theme = {
  cues: ["start", "Draining", "detached", "called", "AfterReboot", "Soaking", "Soaking"],
  faults: Object.keys(NOISE).join("|"),
};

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
  { cues: ["start", "slot Offered", "Draining", "Soaking"], faults: "elsewhere|new pods|roll out|room|NotReady" },
  NOISY,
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
    need: oneOf("sentinel", "update", "request", "request"),
    pool: oneOf("main", "main", "main", "edge", "edge"),
    zone: oneOf("a", "b"),
    controlPlane: oneOf(false, false, true),
    isLarge: oneOf(false, false, false, true),
  },
  plain,
);

const rules: fc.Arbitrary<Rules> = fc.record(
  {
    maxUnavailable: oneOf<Rules["maxUnavailable"]>(1, 2, 2, 3, "50%", "67%"),
    byZone: oneOf(false, false, true),
    closesAt: fc.option(fc.integer({ min: 1, max: 25 }), { nil: undefined, freq: 2 }),
    overrun: oneOf("Abort", "Abort", "Abort", "Finish"),
    drain: oneOf("Fail", "Fail", "Fail", "Continue", "Skip"),
    lostNode: oneOf("Stall", "Stall", "Release"),
    soak: oneOf(0, 3, 3),
    maxStalled: oneOf(0, 1),
    maxDelay: oneOf(undefined, undefined, 8),
    noRoom: oneOf(undefined, undefined, undefined, "Abort"),
    cordoned: oneOf(undefined, "Reboot"),
    reaper: oneOf(undefined, undefined, undefined, "Relax", "Relax", "Delete"),
  },
  plain,
);

/** One time in `odds`, one of these. */
function rarely<const T>(odds: number, ...values: T[]): fc.Arbitrary<T | undefined> {
  return fc.oneof({ arbitrary: fc.constant(undefined), weight: odds - 1 }, { arbitrary: oneOf(...values), weight: 1 });
}

const anyApp = { firstNode: fc.nat(5), perNode: rarely(3, 2, 4), undrained: rarely(12, true) };
const pdb = rarely(3, "one may go", "one may go", "two may go", "one must stay", "all must stay", "none may go");
const deployment: fc.Arbitrary<App> = fc.record(
  {
    ...anyApp,
    kind: fc.constant("Deployment"),
    replicas: oneOf(1, 1, 2, 3, 4),
    maxUnavailable: oneOf(0, 0, 1, 2),
    minReadySeconds: rarely(5, 2, 6),
    pdb,
    placement: rarely(4, "pinned", "anti-affinity", "host port"),
    solo: rarely(4, "Recreate", "no maxSurge", "opted out"),
    quota: rarely(8, true),
  },
  plain,
);
const set: fc.Arbitrary<App> = fc.record(
  {
    ...anyApp,
    kind: fc.constant("StatefulSet"),
    replicas: oneOf(1, 2, 3, 3, 3, 5),
    maxUnavailable: rarely(6, 2),
    minReadySeconds: rarely(5, 2, 6),
    pdb,
    placement: rarely(2, "local disks", "local disks", "anti-affinity"),
    ordered: fc.boolean(),
  },
  plain,
);
const other: fc.Arbitrary<App> = fc.oneof(
  fc.record(
    { ...anyApp, kind: oneOf("ReplicaSet", "Widget"), replicas: oneOf(1, 2, 3), placement: rarely(5, "pinned") },
    plain,
  ),
  fc.record({ ...anyApp, kind: fc.constant("Job"), replicas: oneOf(1, 2), runsFor: oneOf(2_000, 20_000) }, plain),
);
const app = fc.oneof(deployment, deployment, set, set, other);

function listOf<T>(item: fc.Arbitrary<T>, ...sizes: number[]): fc.Arbitrary<T[]> {
  return oneOf(...sizes).chain((size) => fc.array(item, { minLength: size, maxLength: size }));
}

const anyCluster = {
  jitter: fc.noShrink(fc.nat()),
  coordinators: oneOf("one", "elected", "both leading"),
  batching: oneOf(0, 0, 200, 1_000),
  hooks: oneOf("none", "annotation", "exec"),
  apps: fc.option(fc.array(app, { minLength: 1, maxLength: 3 }), { nil: undefined, freq: 6 }),
  criticalDaemon: fc.boolean(),
  spared: rarely(3, "its canary", "small machines"),
  unknownVersion: oneOf(false, false, false, true),
};

/** Any cluster, under any faults. With a theme, every burst is of that one. */
export function troubledScenarios(theme?: Theme): fc.Arbitrary<Scenario> {
  const burst = fc.oneof(...(theme ? [theme] : THEMES).map(burstOf));
  return fc.record(
    {
      ...anyCluster,
      nodes: listOf(node, 1, 2, 2, 3, 3, 3, 4, 4, 6),
      clusterLimit: rarely(3, 1, 1, 2),
      rules,
      spareCpus: rarely(6, 0, 1),
      update: rarely(3, "rolls back", ...BAD_UPDATES),
      bursts: fc.array(burst, { minLength: 1, maxLength: theme ? 2 : 6 }),
    },
    plain,
  );
}

/** One update for every node and a wide budget, with no fault but noise. Half of the updates are bad. */
export function releaseScenarios(): fc.Arbitrary<Scenario> {
  const fleetOf = (need: NodeSetup["need"]) =>
    listOf(
      node.map((setup): NodeSetup => ({ ...setup, need, pool: "main", controlPlane: false })),
      4,
      5,
      8,
    );
  return fc.record(
    {
      ...anyCluster,
      coordinators: oneOf("one"),
      nodes: fc.oneof(fleetOf("update"), fleetOf("update"), fleetOf("sentinel")),
      rules: oneOf(3, 8).chain((maxUnavailable) =>
        oneOf(0, 1).map((maxStalled) => ({ ...PLAIN_RULES, maxUnavailable, maxStalled })),
      ),
      update: rarely(2, ...BAD_UPDATES),
      bursts: fc.array(burstOf(NOISY), { minLength: 1, maxLength: 3 }),
    },
    plain,
  );
}

export function scenarios(): fc.Arbitrary<Scenario> {
  return fc.oneof({ arbitrary: troubledScenarios(), weight: 3 }, { arbitrary: releaseScenarios(), weight: 1 });
}
