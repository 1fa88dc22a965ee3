import { describe, expect, test } from "vitest";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { assumedInfoOf } from "../../coordinator/view/workload-lookup.ts";
import { withSince } from "../../shared/api/reasons.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import {
  deploymentInfoOf,
  scaledInfoOf,
  statefulSetInfoOf,
  workloadRefOf,
} from "../../shared/model/cluster/workload.ts";
import { floorOf } from "../../shared/model/disruption/floor.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { barePod, deployment, detached, member, replica, statefulSet } from "./app-fixtures.ts";
import { AppWorld, allowances, PARALLEL, RECREATE, WIDE } from "./app-world.ts";

const rolling = (rollingUpdate) => ({ strategy: { rollingUpdate } });

test.for([
  ["a single replica", deploymentInfoOf(deployment("web")), 1],
  ["three replicas, whose 25% is none", deploymentInfoOf(deployment("web", { replicas: 3 })), 2],
  ["twenty replicas", deploymentInfoOf(deployment("web", { replicas: 20 })), 15],
  ["twenty under Recreate", deploymentInfoOf(deployment("web", { replicas: 20, ...RECREATE })), 19],
  ["100% unavailable", deploymentInfoOf(deployment("web", { replicas: 4, ...rolling({ maxUnavailable: "100%" }) })), 1],
  ["a set of fifty", statefulSetInfoOf(statefulSet("db", { replicas: 50 })), 49],
  [
    "a set that may lack 2",
    statefulSetInfoOf(statefulSet("db", { replicas: 5, updateStrategy: { rollingUpdate: { maxUnavailable: 2 } } })),
    3,
  ],
  ["none wanted", deploymentInfoOf(deployment("web", { replicas: 0 })), 0],
  [
    "an owner with no scale",
    scaledInfoOf({ apiVersion: "a.io/v1", kind: "A", namespace: "n", name: "a" }, { uid: "" }),
    0,
  ],
])("the floor of %s", ([, workload, floor]) => {
  expect(floorOf(workload)).toBe(floor);
});

test("a pod's workload is its controller, or what stands above its ReplicaSet", () => {
  const owned = (kind, name, labels) =>
    barePod(
      "p",
      "a",
      {},
      { labels, ownerReferences: [{ apiVersion: "apps/v1", kind, name, uid: "1", controller: true }] },
    );
  const pods = [
    replica("web-0", "a"),
    detached("web-0", "a"),
    member("db-0", "a"),
    owned("ReplicaSet", "bare", {}),
    owned("ReplicaSet", "shop-5f", { "rollouts-pod-template-hash": "5f" }),
    barePod("alone", "a"),
  ];
  expect(pods.map((pod) => workloadRefOf(podInfoOf(pod))).map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    "Deployment web",
    "Deployment web",
    "StatefulSet db",
    "ReplicaSet bare",
    "Rollout shop",
    "Pod alone",
  ]);
});

describe("at any budget (G8)", () => {
  test("a set of three goes one member at a time, and other nodes go beside it", () => {
    const world = new AppWorld(WIDE, "abcdef");
    world.addSet("db", "abc");
    world.request([..."abcd"]);
    expect(world.grant().sort()).toEqual(["a", "d"]);
    expect(world.why("b")).toMatchObject([{ code: "WorkloadDegraded", subject: "statefulset/default/db" }]);
  });

  test("the allowances add up to no more than a workload has above its floor", () => {
    const world = new AppWorld(WIDE, "abcdefgh");
    world.addDeployment("web", "aabbcc", rolling({ maxSurge: 0, maxUnavailable: 3 }));
    world.request([..."abc"]);
    expect(allowances(world, "Deployment default/web")).toEqual([
      ["a", { pods: 2 }],
      ["b", { pods: 1 }],
    ]);
    expect(world.causes("c")).toEqual(["PodsInTurn"]);
  });

  test("a turn that surges gets an allowance where one is free, and goes without one where none is", () => {
    const world = new AppWorld(WIDE, "abcdef");
    world.addDeployment("web", "abc");
    world.request([..."ab"]);
    expect(allowances(world, "Deployment default/web")).toEqual([
      ["a", { pods: 1 }],
      ["b", undefined],
    ]);
  });

  test("two policies do not take both pods of a Deployment that is never surged", () => {
    const world = new AppWorld();
    world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "other" } } }, "other");
    world.addDeployment("web", "ad", RECREATE);
    world.request(["a", "d"]);
    expect(world.rollOut()).toEqual([["a"], ["d"]]);
  });

  test("a PDB counts the pods that go down with an undrained node", () => {
    const world = new AppWorld({ ...WIDE, drain: { mode: "Skip" } });
    world.addSet("db", "abbcd");
    world.addPdb("db", { pods: 5, maxUnavailable: 2 });
    world.request(["a", "b"]);
    expect(world.rollOut()).toEqual([["a"], ["b"]]);
  });

  test("a PDB lets a set spare more", () => {
    const world = new AppWorld(WIDE, "abcdefg");
    world.addSet("db", "abcde", PARALLEL);
    world.addPdb("db", { pods: 5, maxUnavailable: 2 });
    world.request([..."abcde"]);
    expect(world.grant()).toHaveLength(2);
  });

  test("a custom resource is held to its scale, and its nodes wait until that is known", () => {
    const world = new AppWorld(WIDE, "abcde");
    const ownerReferences = [{ apiVersion: "db.io/v1", kind: "Cluster", name: "pg", uid: "1", controller: true }];
    world.put(...[..."ab"].map((node) => barePod(`pg-${node}`, node, {}, { ownerReferences })));
    world.request(["a", "b"]);
    expect(world.causes("a")).toEqual(["WorkloadUnread"]);
    const [workload] = world.cluster.troubled();
    world.cluster.setLookedUp(workload, scaledInfoOf(workload.ref, { uid: "1", replicas: 2 }));
    // The agent's own read would fail too, with the slot in its hand.
    workload.problem = "The conversion webhook is down";
    expect(world.why("a")).toMatchObject([{ cause: "WorkloadUnread", message: expect.stringContaining("webhook") }]);
    workload.problem = undefined;
    expect(world.rollOut()).toEqual([["a"], ["b"]]);
  });

  test.for([
    ["a deadline", { deadline: "1d" }],
    ["the namespace's selector", { workloadRules: { namespaceSelector: { matchLabels: { obeyed: "yes" } } } }],
  ])("%s lets the nodes of an unreadable one go, one after another", ([, policy]) => {
    const world = new AppWorld({ ...WIDE, ...policy }, "abcde");
    world.cluster.setNamespace({ name: "default", uid: "1", labels: {} });
    const ownerReferences = [{ apiVersion: "db.io/v1", kind: "Cluster", name: "pg", uid: "1", controller: true }];
    world.put(...[..."abc"].map((node) => barePod(`pg-${node}`, node, {}, { ownerReferences })));
    const [workload] = world.cluster.troubled();
    world.cluster.setLookedUp(workload, assumedInfoOf(workload), "The conversion webhook is down");
    world.request([..."abc"]);
    world.advance("1d");
    expect(world.plan().grants).toMatchObject([{ terms: { assumed: { [tagOf(workload.key)]: 3 } } }]);
    expect(world.rollOut()).toEqual([["a"], ["b"], ["c"]]);
  });

  test("a failed lookup is forgotten once the watch delivers the workload", () => {
    const world = new AppWorld();
    world.put(replica("web-0", "a"));
    const [workload] = world.cluster.troubled();
    world.cluster.setLookedUp(workload, assumedInfoOf(workload), "The request timed out");
    world.addWeb();
    world.request("a");
    expect(world.grant()).toEqual(["a"]);
  });

  test("pods of negative priority have no floor", () => {
    const world = new AppWorld(WIDE);
    world.addSet("filler", "ab", {}, { spec: { priority: -1 } });
    world.request(["a", "b"]);
    expect(world.rollOut()).toEqual([["a", "b"]]);
  });
});

test("a pod that has been missing for maxDelay holds no node, also if the node cannot go just then", () => {
  const world = new AppWorld({ maxUnavailable: 0 }, "abcdef");
  world.addSet("db", "abcde");
  world.put(member("db-4", "e", { terminating: true }));
  world.request("a");
  const publish = () => {
    const plan = world.plan();
    world.report("a", bookkeepingOf(plan.fleet.fleetNodes.get("a"), plan, world.now));
    world.report("a", { waitReasons: world.why("a").map((reason) => withSince(reason, [], world.now)) });
  };
  publish();
  expect(world.causes("a")).toContain("MemberDown");
  world.advance("7d");
  publish();
  world.setPolicy({});
  expect(world.plan().grants).toMatchObject([{ node: "a" }]);
  world.setPolicy({ maxUnavailable: 0 });
  world.put(member("db-4", "e"));
  publish();
  expect(world.status("a").shortSince).toBeNull();
});

describe("the extra pod of a rollout that has been stuck for maxDelay", () => {
  test("does not lower the floor (G8)", () => {
    const world = new AppWorld(WIDE);
    world.addDeployment("web", "abc", {}, { annotations: { "rota.dev/surge": "false" } });
    world.put(replica("web-3", "", { ready: false }));
    world.request([..."abc"]);
    world.advance("7d");
    expect(allowances(world, "Deployment default/web")).toEqual([["a", { pods: 1 }]]);
  });

  test("does not hold the node of an only pod that cannot be surged", () => {
    const world = new AppWorld();
    world.addDeployment("web", "a", {}, { annotations: { "rota.dev/surge": "false" } });
    world.put(replica("web-1", "b", { ready: false }));
    world.request("a");
    expect(world.causes("a")).toEqual(["PodsDown"]);
    world.advance("7d");
    expect(world.grant()).toEqual(["a"]);
  });
});
