import { describe, expect, test } from "vitest";
import { podHealthOf } from "../../agent/facts/pod-health.ts";
import { bookkeepingOf } from "../../coordinator/status/node-status.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { scaledInfoOf } from "../../shared/model/cluster/workload.ts";
import { iso } from "../../shared/time/clock.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { barePod, detached, member, replica } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";
import { NOW, patched, pdb } from "./drain-fixtures.ts";
import { Drain, infosOf, pdbOver } from "./drain-player.ts";

/** Pods that could be mistaken for others: for one that serves, for a replacement, or for one that a turn has taken. */

describe("a blue-green Rollout counts only its active pods (G8)", () => {
  const ref = { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", namespace: "default", name: "shop" };
  const shop = (selector = "app=shop,rollouts-pod-template-hash=blue") =>
    scaledInfoOf(ref, { uid: "uid-shop", replicas: 2, selector });
  /** "blue-0" is a pod of the ReplicaSet "shop-blue". */
  const pod = (name: string, node: string, ready = true) => {
    const [hash] = name.split("-");
    const labels = { app: "shop", "rollouts-pod-template-hash": hash };
    const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `shop-${hash}`, uid: hash, controller: true };
    return barePod(name, node, { ready }, { labels, ownerReferences: [owner] });
  };
  const previews = [pod("green-0", "c"), pod("green-1", "c")];
  const worldOf = (info, isWhole: boolean) => {
    const world = new AppWorld({ maxUnavailable: 1 });
    world.put(pod("blue-0", "a"), pod("blue-1", "b", isWhole), ...previews);
    world.cluster.setWorkload(info);
    return world;
  };

  test("so its last one stays, and a node with previews goes", () => {
    const world = worldOf(shop(), false);
    world.request(["a", "c"]);
    expect(world.grant()).toEqual(["c"]);
    expect(world.causes("a")).toContain("PodsDown");
  });

  test("so two on one node go one by one", () => {
    const around = { infos: infosOf(shop()), pods: previews.map(podHealthOf) };
    const drain = new Drain([pod("blue-0", "a"), pod("blue-1", "a")], { around }).play();
    expect(drain.log).toEqual(["evict blue-1"]);
    expect(drain.elsewhere([...previews, pod("blue-2", "b")]).log).toHaveLength(2);
  });

  test("but a canary's pods all serve, and a PDB counts all that it selects", () => {
    const [canary, guarded] = [worldOf(shop("app=shop"), false), worldOf(shop(), true)];
    guarded.cluster.setPdb(pdbOver("shop", { maxUnavailable: 1 }, [4, 3, 4]));
    for (const world of [canary, guarded]) {
      world.request("a");
      expect(world.grant()).toEqual(["a"]);
    }
  });
});

describe("a surge beside an older one, while a pod is down (G9)", () => {
  const web = { replicas: 4, strategy: { rollingUpdate: { maxSurge: 2, maxUnavailable: 0 } } };
  const fresh = (name: string, ready: boolean) =>
    patched(replica(name, "c", { ready, since: NOW }), { metadata: { creationTimestamp: iso(NOW) } });
  const [well, down] = [replica("web-2", "c"), replica("web-3", "c", { ready: false })];
  const older = detached("web-1", "b", { at: iso(NOW - 1000), serving: 3 });
  const begun = () =>
    new Drain([replica("web-0", "a")], { apps: { web } }).elsewhere([well, down, older, fresh("web-4", false)]);

  test("ends once both replacements are available", () => {
    const drain = begun().elsewhere([well, down, fresh("web-4", true), fresh("web-5", false)], MINUTE);
    expect(drain.log).toEqual(["detach web-0"]);
    drain.elsewhere([well, down, fresh("web-4", true), fresh("web-5", true)], MINUTE);
    expect(drain.log).toEqual(["detach web-0", "evict web-0"]);
  });

  test("takes the pod that was down for neither", () => {
    const pods = [well, replica("web-3", "c"), fresh("web-4", true), fresh("web-5", false)];
    expect(begun().elsewhere(pods, MINUTE).log).toEqual(["detach web-0"]);
  });
});

test("a member that recovers does not stand in for the one that the drain has just moved (G8)", () => {
  const others = (isBack: boolean) => [
    member("db-2", "b", { ready: isBack }),
    member("db-3", "c"),
    member("db-4", "d"),
  ];
  const sets = { db: { replicas: 5, podManagementPolicy: "Parallel" } };
  const drain = new Drain([member("db-0", "a"), member("db-1", "a")], { sets, allowed: { pods: 1, excused: 1 } });
  const moved = (ready: boolean) => member("db-1", "b", { ready, since: NOW, uid: "again" });
  drain.elsewhere(others(false)).elsewhere([...others(true), moved(false)]);
  expect([drain.log, drain.abort]).toEqual([["evict db-1"], undefined]);
  expect(drain.elsewhere([...others(true), moved(true)]).log).toEqual(["evict db-1", "evict db-0"]);
});

test.for([
  ["is back", true, {}, ["b"]],
  ["is not back", false, {}, []],
  ["is under an operator's PDB", true, { ownerReferences: [{ kind: "Shop", name: "web", controller: true }] }, []],
])("beside a maintenance, a PDB that wants every replica, if the pod that it moved %s", ([, ready, more, granted]) => {
  const world = new AppWorld({ maxUnavailable: 2 });
  const spec = { selector: { matchLabels: { app: "web" } }, minAvailable: 2 };
  world.addDeployment("web", "ab");
  world.cluster.setPdb(pdbInfoOf(pdb(spec, [2, 2, 2], { name: "web", namespace: "default", ...more })));
  world.request("a", { maintenance: "disk" });
  expect(world.grant()).toEqual(["a"]);
  world.drain("a", "web-0");
  world.enter("a", "Maintenance");
  world.put(replica("web-0", "c", { ready, uid: "again" }));
  world.request("b");
  expect(world.grant()).toEqual(granted);
});

test("a workload that is whole again during another turn no longer has a pod that has long been missing (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 1 }, "abcde");
  world.addSet("db", "abc");
  world.request("b");
  world.grant();
  world.request("a");
  world.report("a", { shortSince: [{ key: "StatefulSet default/db", since: iso(world.now - MINUTE) }] });
  const plan = world.plan();
  expect(bookkeepingOf(plan.fleet.fleetNodes.get("a"), plan, world.now).shortSince).toBeNull();
});

test.for([
  ["goes while the rest is as it was granted", [replica("web-1", "b", { ready: false })], true],
  ["stays beside a new pod that is Pending", [replica("web-1", "", { ready: false, since: NOW })], false],
  ["stays beside one that has only just recovered", [replica("web-1", "b", { since: NOW })], false],
])("an undrained pod that may go below its floor %s (G8)", ([, others, goes]) => {
  const apps = { web: { replicas: 2, minReadySeconds: 30 } };
  const options = { spec: { drain: { mode: "Skip" } }, apps, allowed: { pods: 1, relief: 1 } };
  const drain = new Drain([replica("web-0", "a")], { ...options, around: { pods: others.map(podHealthOf) } });
  expect(drain.play().deeds.includes("Reboot")).toBe(goes);
});

test("no eviction is tried under a closed PDB that would count a pod before its minReadySeconds (G8)", () => {
  const pdbs = [pdbOver("db", { minAvailable: 2 }, [2, 2, 2])];
  const options = { sets: { db: { replicas: 2, minReadySeconds: 30 } }, pdbs };
  const drain = new Drain([member("db-0", "a", { since: NOW }), member("db-1", "a")], options).play();
  expect([drain.log, drain.abort]).toEqual([[], undefined]);
  expect(drain.play({}, MINUTE).log).toEqual(["evict db-1"]);
});
