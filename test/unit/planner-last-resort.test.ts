import { describe, expect, test } from "vitest";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { claimInfoOf } from "../../shared/model/cluster/storage.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { member, metadata, replica } from "./app-fixtures.ts";
import { AppWorld, allowances, PARALLEL, RECREATE, WIDE } from "./app-world.ts";

const pinnedTo = (node) => ({ spec: { nodeSelector: { "kubernetes.io/hostname": node } } });
const sized = (cpu, more = {}) => ({ spec: { containers: [{ resources: { requests: { cpu: `${cpu}` } } }], ...more } });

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

  test("a pod that has long been dead on this node does not excuse one that has just failed elsewhere (G8)", () => {
    const world = new AppWorld({ drain: { mode: "Skip" } });
    world.addSet("db", "aaabbbccc", PARALLEL);
    world.put(member("db-0", "a", { ready: false }));
    world.request("a");
    world.advance("7d");
    world.put(member("db-8", "c", { ready: false, since: world.now }));
    expect(world.causes("a")).toEqual(["MemberDown"]);
    world.put(member("db-8", "c"));
    expect(world.grant()).toEqual(["a"]);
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
