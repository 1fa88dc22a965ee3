import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { VERSION } from "../../cli/version.ts";
import { plan } from "../../coordinator/planner/grant/plan.ts";
import { crds } from "../../shared/api/crds.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { StoredTurn } from "../../shared/api/stored-turn.ts";
import { isOfferWanted } from "../../shared/api/turn.ts";
import { World } from "./snapshots.ts";

test("the API server writes no default into a policy, and kubectl explain still tells them", () => {
  expect(JSON.stringify(crds)).not.toContain('"default":');
  expect(JSON.stringify(crds)).toContain("Default: Reduce.");
});

test("a parsed policy has every default, and parses to itself", () => {
  const spec = PolicySpec.parse({ drain: { surge: { noRoomTimeout: "0s" } } });
  expect(spec.drain.surge).toEqual({ mode: "Auto", readyTimeout: "10m", noRoomTimeout: "0s", noRoomPolicy: "Reduce" });
  expect(PolicySpec.parse(spec)).toEqual(spec);
});

function withAgentOf(agentVersion: string): World {
  const world = new World(["a", "b"]);
  world.report("a", { host: { ...world.status("a").host, agentVersion } });
  world.request();
  return world;
}

test.for(["0.1.0", "99.0.0", ""])("a node whose agent runs %j waits, and the others go", (version) => {
  const world = withAgentOf(version);
  expect(world.rollOut()).toEqual([["b"]]);
  expect(world.why("a")).toMatchObject([{ code: "Held", cause: "AgentOutdated" }]);
});

test("a view that does not know the coordinator's version blames no agent", () => {
  const world = withAgentOf("0.1.0");
  expect(plan({ ...world.snapshot(), coordinatorVersion: undefined }, world.now).grants).toMatchObject([{ node: "a" }]);
});

test("an offer is wanted only from a coordinator of the agent's own version", () => {
  const world = withAgentOf("test");
  const [grant] = world.plan().grants;
  const offers = [grant, { ...grant, coordinatorVersion: "0.3.0" }, { ...grant, coordinatorVersion: undefined }];
  expect(offers.map((offer) => isOfferWanted(world.status("a"), offer))).toEqual([true, false, false]);
});

test("the changelog begins with today's version", () => {
  expect(readFileSync(new URL("../../CHANGELOG.md", import.meta.url), "utf8").match(/^## (.*)/m)?.[1]).toBe(VERSION);
});

test("a turn that the first release stored learns its new version from the host, but only on its own new boot", () => {
  const world = new World(["a"]);
  world.stage("2.0");
  world.grant();
  world.boot("a");
  const { host } = world.status("a");
  const turn = { ...world.turn("a"), toVersion: undefined };
  const readOn = (bootId: string) =>
    nodeRebootOf({ ...world.reboots.get("a"), status: { turn, host: { ...host, bootId } } }).status.turn.toVersion;
  expect([readOn(turn.newBootId), readOn("a later one")]).toEqual(["2.0", undefined]);
});

test("a turn of 0.1.0 keeps its node's health and each owner's min-soak, in a slot as in a NodeReboot", () => {
  const world = new World(["a"]);
  world.request();
  world.grant();
  const db = { apiVersion: "apps/v1", kind: "StatefulSet", namespace: "shop", name: "db", uid: "1", ready: 1 };
  const baseline = {
    workloads: [{ ...db, pods: ["db-0"], minSoak: 3000 }],
    residents: [{ namespace: "logs", name: "shipper-a", minSoak: 2000 }],
    incarnations: [],
    minSoak: 3000,
    podMinSoak: 1000,
  };
  const turn = { ...world.turn("a"), residentsReady: true, baseline };
  const minSoaks = { "": 1000, "shop/db-0": 3000, "logs/shipper-a": 2000 };
  for (const read of [
    StoredTurn.parse(turn),
    nodeRebootOf({ ...world.reboots.get("a"), status: { turn } }).status.turn,
  ])
    expect(read).toMatchObject({ well: true, baseline: { minSoaks } });
  // The API server drops a field that the schema lacks, also from what is stored.
  expect(JSON.stringify(crds)).toContain('"podMinSoak"');
});
