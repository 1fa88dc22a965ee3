import { describe, expect, test } from "vitest";
import { failureMessageOf, isFreedByEviction } from "../../shared/model/disruption/recreation.ts";
import { iso } from "../../shared/time/clock.ts";
import { member, NOW, replica } from "./app-fixtures.ts";
import { AppWorld, PARALLEL } from "./app-world.ts";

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

test("a quota's long refusal keeps its meaning when it is stored, and no cut of it throws", () => {
  const resources = ["limits.cpu", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory"];
  const list = (amount) => resources.map((name) => `${name}=${amount}`).join();
  const refusal = `pods "web-6b5b94b8f8-7vzkt" is forbidden: exceeded quota: team, requested: ${list("100Mi")}, used: ${list("900Mi")}, limited: ${list("900Mi")}`;
  expect(refusal.length).toBeGreaterThan(400);
  expect(isFreedByEviction(failureMessageOf(refusal))).toBe(true);
  for (let end = 0; end < refusal.length; end++) expect(isFreedByEviction(`${refusal.slice(0, end)}…`)).toBe(false);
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
