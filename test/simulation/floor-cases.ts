import type { App } from "./model/apps.ts";
import { PLAIN_RULES, type Rules } from "./model/policies.ts";
import type { Burst, Scenario } from "./scenario.ts";
import { at, nodes } from "./script.ts";

type Case = Omit<Scenario, "jitter">;

function cluster(size: number, rules: Partial<Rules>, app: Omit<App, "firstNode">, ...bursts: Burst[]): Case {
  return {
    nodes: nodes(...Array(size).fill("main")).map((node) => ({ ...node, need: "request" })),
    coordinators: "one",
    batching: 0,
    clusterLimit: 9,
    hooks: "none",
    rules: { ...PLAIN_RULES, ...rules },
    apps: [{ ...app, firstNode: 0 }],
    spareCpus: undefined,
    criticalDaemon: false,
    update: "good",
    unknownVersion: false,
    bursts,
  };
}

/** Before the first grant, a pod falls ill on some node other than this one. */
function illBeside(offset: number): Burst {
  return at("start", ["Rota is paused", { duration: 2_000 }], ["a pod elsewhere is not Ready", { offset }]);
}

const THREE = { kind: "StatefulSet", replicas: 3 } as const;
const PAIR = { kind: "Deployment", replicas: 2 } as const;

/** Clusters in which a node budget, a fall-back or time could take a workload below its floor. */
export const FLOOR_CASES = {
  "a Deployment whose new pods are refused": cluster(
    3,
    {},
    { kind: "Deployment", replicas: 3 },
    at("start", "new pods are refused"),
  ),
  "a set of three under a budget of three": cluster(4, { maxUnavailable: 3 }, THREE),
  "a set with two members on one node": cluster(3, {}, { ...THREE, perNode: 2 }),
  "a set with two local disks on one node": cluster(
    2,
    { maxUnavailable: 2 },
    { ...THREE, perNode: 2, placement: "local disks", ordered: true },
  ),
  "four replicas on one node that cannot surge": cluster(
    2,
    {},
    { kind: "Deployment", replicas: 4, perNode: 4, solo: "no maxSurge" },
  ),
  "four replicas on one node that have opted out": cluster(
    2,
    {},
    { kind: "Deployment", replicas: 4, perNode: 4, solo: "opted out" },
  ),
  "a pair with a host port on two nodes": cluster(2, { maxUnavailable: 2 }, { ...PAIR, placement: "host port" }),
  "a Recreate pair under two policies": {
    ...cluster(2, {}, { ...PAIR, solo: "Recreate" }),
    nodes: nodes("edge", "main").map((node) => ({ ...node, need: "request" })),
  },
  "a set of three under two policies": {
    ...cluster(
      3,
      { soak: 8 },
      THREE,
      at(
        "start",
        ["the node is held", { duration: 2_000, offset: 1 }],
        ["the node is held", { duration: 2_000, offset: 2 }],
      ),
    ),
    nodes: nodes("edge", "main", "main").map((node) => ({ ...node, need: "request" })),
  },
  "a Deployment that has a pod to spare, and is refused one": cluster(
    2,
    {},
    { kind: "Deployment", replicas: 4, maxUnavailable: 2, solo: "no maxSurge" },
    at("start", "new pods are refused", "the Deployments are scaled up for a while", [
      "Rota is paused",
      { duration: 3_000 },
    ]),
  ),
  "an OrderedReady set whose first member is down": cluster(
    3,
    {},
    { ...THREE, perNode: 2, ordered: true, pdb: "one must stay", placement: "local disks" },
    illBeside(1),
  ),
  "a set with a member down for longer than maxDelay": cluster(
    3,
    { maxDelay: 5 },
    THREE,
    illBeside(0),
    at("start", "new pods do not start"),
  ),
  "three replicas on one node whose rollout is stuck for longer than maxDelay": cluster(
    2,
    { maxDelay: 5 },
    { kind: "Deployment", replicas: 3, perNode: 3, solo: "opted out" },
    at("start", "a rollout is stuck on a bad template", ["Rota is paused", { duration: 10_000 }]),
  ),
  "a bare ReplicaSet with minReadySeconds": cluster(
    3,
    { soak: 0 },
    { kind: "ReplicaSet", replicas: 3, perNode: 3, minReadySeconds: 6 },
  ),
  "undrained nodes under a PDB": cluster(
    3,
    { maxUnavailable: 2, drain: "Skip" },
    { kind: "Deployment", replicas: 5, perNode: 2, pdb: "two may go" },
  ),
  "a set whose minReadySeconds outlasts the soak": cluster(3, { soak: 0 }, { ...THREE, minReadySeconds: 12 }),
  "a single replica whose surge finds no room": cluster(
    2,
    {},
    { kind: "Deployment", replicas: 1 },
    at("start", "no node has room"),
  ),
  "a single replica on full nodes": {
    ...cluster(2, {}, PAIR),
    apps: [0, 1].map((firstNode) => ({ kind: "Deployment", replicas: 1, firstNode })),
    spareCpus: 0,
  },
  "a single replica whose replacement does not start": cluster(
    2,
    { maxDelay: 5 },
    { kind: "Deployment", replicas: 1 },
    at("start", "new pods do not start"),
  ),
  "a custom resource under a budget of three": cluster(4, { maxUnavailable: 3 }, { kind: "Widget", replicas: 3 }),
  "two stacks of a set that may be two short": cluster(
    4,
    { maxUnavailable: 2 },
    { kind: "StatefulSet", replicas: 5, perNode: 2, maxUnavailable: 2 },
  ),
} satisfies Record<string, Case>;
