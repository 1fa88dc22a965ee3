import { describe, expect, test } from "vitest";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { assumedInfoOf } from "../../coordinator/view/workload-lookup.ts";
import { withSince } from "../../shared/api/reasons.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { claimInfoOf } from "../../shared/model/cluster/storage.ts";
import {
  deploymentInfoOf,
  scaledInfoOf,
  statefulSetInfoOf,
  workloadRefOf,
} from "../../shared/model/cluster/workload.ts";
import { floorOf } from "../../shared/model/disruption/floor.ts";
import { failureMessageOf, isFreedByEviction } from "../../shared/model/disruption/recreation.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { barePod, deployment, detached, member, metadata, NOW, replica, statefulSet } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";

const WIDE = { maxUnavailable: 9 };
const RECREATE = { strategy: { type: "Recreate" } };
const PARALLEL = { podManagementPolicy: "Parallel" };
const rolling = (rollingUpdate) => ({ strategy: { rollingUpdate } });
const pinnedTo = (node) => ({ spec: { nodeSelector: { "kubernetes.io/hostname": node } } });
const sized = (cpu, more = {}) => ({ spec: { containers: [{ resources: { requests: { cpu: `${cpu}` } } }], ...more } });
const allowances = (world, key) => world.plan().grants.map(({ node, terms }) => [node, terms.allowances[tagOf(key)]]);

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

describe("a member that has moved", () => {
  function moved(policy = {}, set = {}) {
    const world = new AppWorld({ ...WIDE, ...policy });
    world.addSet("db", "abc", set);
    world.request("a");
    world.grant();
    world.drain("a", "db-0");
    world.put(member("db-0", "d", { uid: "again", since: NOW }));
    world.request("b");
    return world;
  }

  test("stays gone until its turn has soaked, though it is Ready (G8)", () => {
    const world = moved();
    world.enter("a", "Soaking");
    expect(world.causes("b")).toEqual(["MemberInTurn"]);
    world.finish("a");
    expect(world.grant()).toEqual(["b"]);
  });

  test("counts only after minReadySeconds (G8)", () => {
    const world = moved({}, { minReadySeconds: 900 });
    world.advance("5m");
    world.finish("a");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 900_000 });
    world.advance("10m");
    expect(world.grant()).toEqual(["b"]);
  });

  test("does not pay for its new neighbour's eviction before minReadySeconds (G8)", () => {
    const world = moved({}, { minReadySeconds: 900 });
    world.put(member("db-0", "b", { uid: "again", since: NOW }));
    world.finish("a");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 900_000 });
  });

  test("for a maintenance counts once it has been Ready for the soak's length", () => {
    const world = moved();
    world.setTurn("a", { ...world.turn("a"), maintenance: "disk" });
    world.enter("a", "Maintenance");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 300_000 });
    world.advance("5m");
    expect(world.grant()).toEqual(["b"]);
  });

  test.for([
    ["an only member", "a"],
    ["two members", "abc"],
  ])("a maintenance keeps the node of %s only until the one that it moved has caught up", ([, nodes]) => {
    const world = new AppWorld(WIDE);
    world.addSet("db", nodes);
    world.request("a");
    world.grant();
    world.drain("a", "db-0");
    world.setTurn("a", { ...world.turn("a"), maintenance: "disk" });
    world.enter("a", "Maintenance");
    world.put(member("db-0", "b", { uid: "again", since: NOW }));
    world.request("b");
    expect(world.grant()).toEqual([]);
    world.advance("5m");
    expect(world.grant()).toEqual(["b"]);
  });
});

describe("where no better way exists", () => {
  test.for([
    ["pinned pods", {}, (world) => world.addSet("db", "aa", {}, pinnedTo("a")), { pods: 2, relief: 1 }],
    ["a set's only pod", {}, (world) => world.addSet("db", "a"), { pods: 1, relief: 1 }],
    [
      "pods that are not drained",
      { drain: { mode: "Skip" } },
      (world) => world.addSet("db", "aab"),
      { pods: 2, relief: 1 },
    ],
  ])("%s go below the floor", ([, policy, add, allowance]) => {
    const world = new AppWorld(policy);
    add(world);
    world.request("a");
    expect(allowances(world, "StatefulSet default/db")).toEqual([["a", allowance]]);
  });

  test("they wait until the rest is Ready, and no other turn touches it (G8)", () => {
    const world = new AppWorld({ ...WIDE, drain: { mode: "Skip" } });
    world.addSet("db", "aabb", PARALLEL);
    world.request(["a", "b"]);
    expect(world.grant()).toEqual(["a"]);
    world.finish();
    world.put(member("db-0", "a", { ready: false }));
    expect(world.causes("b")).toEqual(["MemberDown"]);
  });

  test.for([
    ["a", []],
    ["ab", ["PodsDown"]],
  ])("beside a replica that has been Pending for maxDelay, in a cluster of %s", ([nodes, causes]) => {
    const world = new AppWorld({}, nodes);
    world.addDeployment("web", "aa", {}, pinnedTo("a"));
    world.put(replica("web-1", "", { ready: false }));
    world.request("a");
    expect(world.causes("a")).toEqual(["PodsDown"]);
    world.advance("7d");
    expect(world.causes("a")).toEqual(causes);
  });

  describe.for([{ mode: "Skip" }, { timeoutPolicy: "Continue" }])("under %o, no node goes below a PDB", (drain) => {
    const guarded = (matchLabels, pods) => {
      const world = new AppWorld({ ...WIDE, drain });
      const counts = { currentHealthy: pods, desiredHealthy: pods, expectedPods: pods, disruptionsAllowed: 0 };
      const spec = { selector: { matchLabels }, minAvailable: pods };
      world.cluster.setPdb(pdbInfoOf({ metadata: metadata("db"), spec, status: { ...counts, observedGeneration: 1 } }));
      return world;
    };

    test("while a pod is missing that its minAvailable does not expect, until maxDelay (G8)", () => {
      const world = guarded({ app: "db" }, 4);
      world.addSet("db", "abcd", { ...PARALLEL, replicas: 5 });
      world.request("a");
      expect(world.why("a")).toMatchObject([{ cause: "PodsDown", message: expect.stringContaining("1 is missing") }]);
      for (const wait of ["1d", "7d"]) {
        const plan = world.plan();
        world.report("a", bookkeepingOf(plan.fleet.fleetNodes.get("a"), plan, world.now));
        expect(plan.grants).toEqual([]);
        world.advance(wait);
      }
      expect(world.grant()).toEqual(["a"]);
    });

    test("while a pod that it does not select is down, or in a turn (G8)", () => {
      const world = guarded({ role: "primary" }, 1);
      world.addSet("db", "abc", PARALLEL);
      const primary = member("db-0", "a");
      Object.assign(primary.metadata.labels, { role: "primary" });
      world.put(primary, member("db-1", "b", { ready: false }));
      world.request("a");
      expect(world.why("a")).toMatchObject([
        { cause: "PodsDown", message: expect.stringContaining("db-1 is unready") },
      ]);
      world.put(member("db-1", "b"));
      world.request("b");
      expect(world.rollOut().map((wave) => wave.length)).toEqual([1, 1]);
    });
  });

  test("a PDB still holds", () => {
    const world = new AppWorld();
    world.addSet("db", "aa", {}, pinnedTo("a"));
    world.addPdb("db", { pods: 2, maxUnavailable: 1 });
    world.request("a");
    expect(world.why("a")).toMatchObject([{ code: "NoRoom", message: expect.stringContaining("PDB default/db") }]);
  });

  test("an opt-out is not on the list while there are other pods: they leave one by one", () => {
    const world = new AppWorld();
    world.addDeployment("web", "aa", {}, { annotations: { "rota.dev/surge": "false" } });
    world.request("a");
    expect(allowances(world, "Deployment default/web")).toEqual([["a", { pods: 1 }]]);
  });
});

describe("a pod that could not be made again stays (G8)", () => {
  const refused = (message) => ({
    conditions: [{ type: "ReplicaFailure", status: "True", reason: "FailedCreate", message }],
  });
  const quota = (used, limited) =>
    `pods "web" is forbidden: exceeded quota: q, requested: cpu=1, used: cpu=${used}, limited: cpu=${limited}`;

  test.for([
    ["violates PodSecurity", ["CannotRecreate"]],
    [quota("7", "6500m"), ["CannotRecreate"]],
    [quota("7", "7"), []],
  ])("when new pods meet: %s", ([message, causes]) => {
    const world = new AppWorld();
    world.addDeployment("web", "abbccdd", { replicas: 8 }, {}, refused(message));
    world.request("a");
    world.ignore("a");
    expect(world.causes("a")).toEqual(causes);
  });

  test("one node's refused surge keeps the workload's other nodes too, until its back-off ends", () => {
    const world = new AppWorld();
    world.addDeployment("web", "abc");
    world.request("a");
    world.grant();
    world.abort("a");
    const web = { namespace: "default", name: "web", uid: "uid-web", generation: 1, since: iso(NOW) };
    world.report("a", { surgeFailures: [{ ...web, failure: "Refused", message: "violates PodSecurity" }] });
    world.request();
    expect(world.rollOut()).toEqual([["d"]]);
    expect(world.why("b")).toMatchObject([{ code: "WorkloadDegraded", subject: "deployment/default/web" }]);
    world.advance("5m");
    expect(world.grant()).toHaveLength(1);
  });

  test.for([
    [{}, ["CannotRecreate"]],
    [PARALLEL, []],
  ])("under a loose PDB, while a lower member is down: %j", ([spec, causes]) => {
    const world = new AppWorld();
    world.addSet("db", "abc", spec);
    world.addPdb("db", { pods: 3, maxUnavailable: 2 });
    world.put(member("db-0", "a", { ready: false }));
    world.request("b");
    expect(world.causes("b")).toEqual(causes);
  });

  test.for([
    ["a", "db-0", []],
    ["c", "db-2", ["b"]],
  ])("an ordered set drains on one node at a time, and then only below what is away: %s", ([first, away, next]) => {
    const world = new AppWorld({ maxUnavailable: 2 });
    world.addSet("db", "abc");
    world.addPdb("db", { pods: 3, maxUnavailable: 2 });
    world.request(first);
    world.grant();
    world.request("b");
    expect(world.causes("b")).toEqual(["MemberInTurn"]);
    world.drain(first, away);
    world.put(member(away, "", { ready: false, uid: "again" }));
    world.enter(first, "Rebooting");
    expect(world.grant()).toEqual(next);
  });
});

test.for([
  ["ReadWriteOnce", { pods: 2, relief: 1 }, 2],
  ["ReadWriteMany", { pods: 1 }, undefined],
])("two replicas that share a %s volume leave together only if they must", ([mode, allowance, stranded]) => {
  const world = new AppWorld();
  world.cluster.setClaim(claimInfoOf({ metadata: metadata("data"), spec: { accessModes: [mode] } }));
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  world.addDeployment("web", "aa", { strategy: { type: "Recreate" } }, { spec: { volumes } });
  world.request("a");
  const { terms } = world.plan().grants[0];
  expect([Object.values(terms.allowances), terms.stranded?.length]).toEqual([[allowance], stranded]);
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

test("pods that share a volume preempt nothing either (G11)", () => {
  const world = new AppWorld({}, "ab", 8);
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  for (const name of ["web", "cron"]) world.addDeployment(name, "a", RECREATE, sized(3, { volumes, priority: 10 }));
  world.addSet("db", "b", {}, sized(7));
  world.request("a");
  expect(world.causes("a")).toEqual(["WouldPreempt"]);
});

test.for(["api", "zoo"])("the last room goes to a pod that cannot be spared, and not to %s's (G11)", (name) => {
  const world = new AppWorld({}, "ab", 4);
  world.addDeployment(name, "aabb", {}, sized(1));
  world.addDeployment("wiki", "a", {}, sized(1));
  world.request("a");
  expect(world.plan().grants).toMatchObject([{ terms: { stranded: [tagOf(`default/${name}-0`)] } }]);
});

test("a quota's long refusal keeps its meaning when it is stored, and no cut of it throws", () => {
  const resources = ["limits.cpu", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory"];
  const list = (amount) => resources.map((name) => `${name}=${amount}`).join();
  const refusal = `pods "web-6b5b94b8f8-7vzkt" is forbidden: exceeded quota: team, requested: ${list("100Mi")}, used: ${list("900Mi")}, limited: ${list("900Mi")}`;
  expect(refusal.length).toBeGreaterThan(400);
  expect(isFreedByEviction(failureMessageOf(refusal))).toBe(true);
  for (let end = 0; end < refusal.length; end++) expect(isFreedByEviction(`${refusal.slice(0, end)}…`)).toBe(false);
});

test("an ordered set keeps its pods while a lower one only shows Ready, on a node that is down (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 2 });
  world.addSet("db", "abc");
  world.addPdb("db", { pods: 3, maxUnavailable: 2 });
  world.setNode("a", { ready: false });
  world.request("b");
  expect(world.causes("b")).toEqual(["CannotRecreate"]);
});

test("an ordered set keeps the node that another turn's lower pod is still starting on (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 2 });
  world.addSet("db", "abc");
  world.addPdb("db", { pods: 3, maxUnavailable: 2 });
  world.request("a");
  world.grant();
  world.drain("a", "db-0");
  world.put(member("db-0", "b", { ready: false, uid: "again" }));
  world.enter("a", "Rebooting");
  world.request("b");
  expect(world.causes("b")).toEqual(["MemberInTurn"]);
});

test("a step's replacement that was too slow holds its node only until it is Ready", () => {
  const world = new AppWorld();
  world.addDeployment("web", "aab", { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 2 } } });
  world.put(replica("web-2", "b", { ready: false }));
  world.request("a");
  const web = { namespace: "default", name: "web", uid: "uid-web", generation: 1, since: iso(NOW) };
  world.report("a", { surgeFailures: [{ ...web, kind: "Deployment", failure: "NotReady", message: "It is slow" }] });
  expect(world.causes("a")).toEqual(["ReplacementNotReady"]);
  world.put(replica("web-2", "b"));
  expect(world.grant()).toEqual(["a"]);
});
