import { expect, test } from "vitest";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { supposing } from "../../coordinator/planner/forecast/suppose.ts";
import { plan } from "../../coordinator/planner/grant/plan.ts";
import { drainsOf, reapingsOf } from "../../coordinator/reaper/pending.ts";
import { appOverrunNotices, shortageNotices } from "../../coordinator/status/app-notices.ts";
import { findingsOf } from "../../coordinator/status/notices.ts";
import { straysOf } from "../../coordinator/strays.ts";
import type { SurgeFailure } from "../../shared/api/drain-record.ts";
import type { PdbSpec } from "../../shared/kube/objects.ts";
import { iso } from "../../shared/time/clock.ts";
import { barePod, detached, jobPod, member, NOW, replica } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";

const down = { ready: false };

function sickDatabase(policy?: object): AppWorld {
  const world = new AppWorld(policy);
  world.addSet("db", "abc");
  world.put(member("db-1", "b", down));
  world.request("a");
  return world;
}

test("a node waits for a set's other member without taking a slot, and the set is told (G8)", () => {
  const world = sickDatabase();
  expect(world.why("a")).toMatchObject([{ code: "WorkloadDegraded", subject: "statefulset/default/db" }]);
  expect(shortageNotices(world.round())).toMatchObject([{ object: { name: "db" }, reason: "WorkloadDegraded" }]);
  world.request();
  expect(world.rollOut().flat().sort()).toEqual(["b", "d"]);
  world.put(member("db-1", "b"));
  expect(world.rollOut().flat()).toEqual(["a", "c"]);
});

test("a member on a Node that is gone counts as short while it still shows Ready (G8)", () => {
  const world = sickDatabase();
  world.put(member("db-1", "b"));
  world.deleteNode("b");
  expect(world.causes("a")).toEqual(["MemberDown"]);
});

test("an override and namespaceSelector each end the wait for a member", () => {
  const urgent = sickDatabase();
  const unheard = sickDatabase({ workloadRules: { namespaceSelector: { matchLabels: { tier: "gold" } } } });
  urgent.ignore("a");
  unheard.cluster.setNamespace({ name: "default", uid: "1", labels: {} });
  expect([urgent, unheard].map((world) => world.grant())).toEqual([["a"], ["a"]]);
});

test.for([
  ["abc", []],
  ["abcdd", ["a"]],
])("after maxDelay a dead member of a set on %s counts no longer, if a majority stays (G8)", ([nodes, granted]) => {
  const world = new AppWorld({ workloadRules: { maxDelay: "1h" } });
  world.addSet("db", nodes);
  world.put(member("db-1", "b", { ready: false, since: NOW }));
  world.request("a");
  expect(world.plan()).toMatchObject({ grants: [], wakeAt: NOW + 3_600_000, delayed: new Set() });
  world.advance("1h");
  expect(appOverrunNotices(world.round())).toMatchObject(
    granted.map(() => ({ resource: { kind: "StatefulSet" }, reason: "MaxDelayExceeded" })),
  );
  expect(world.grant()).toEqual(granted);
});

test("two nodes that wait for each other say so", () => {
  const world = sickDatabase();
  world.addSet("queue", "abc");
  world.put(member("queue-0", "a", down));
  world.request(["b", "c"]);
  expect(["a", "b", "c"].map((name) => world.causes(name))).toEqual([
    ["MutualWait"],
    ["MutualWait"],
    ["MemberDown", "MemberDown"],
  ]);
  expect(world.why("a")[0]).toMatchObject({
    message: expect.stringContaining("Node b in turn waits for this one, through StatefulSet default/queue"),
    unblockedBy: expect.stringContaining("--ignore workloads"),
  });
});

test("a policy's own budget takes no second member, and a stalled turn's member is named (G8)", () => {
  const world = new AppWorld({ maxUnavailable: 2, maxStalled: 1 });
  world.addSet("db", "abc");
  world.request("a");
  world.grant();
  world.drain("a", "db-0");
  world.put(member("db-0", "", { ...down, uid: "again" }));
  world.request("b");
  expect(world.causes("b")).toEqual(["MemberInTurn"]);
  world.setTurn("a", { ...world.turn("a"), stalled: true });
  expect(world.why("b")).toMatchObject([{ code: "WorkloadDegraded", unblockedBy: "Bring db-0 back." }]);
});

test("a forecast expects a running turn's member back, and a young Job to finish", () => {
  const world = new AppWorld({ drain: { waitForJobs: "1m" } });
  world.addSet("db", "abc");
  world.put(jobPod("report-1", "b", { since: NOW, annotations: { "rota.dev/hold": "report" } }));
  world.request(["a"]);
  world.grant();
  world.drain("a", "db-0");
  world.put(member("db-0", "", down));
  const { waves } = forecast(supposing(world.snapshot(), { policies: [], needing: new Set("b") }, NOW), NOW);
  expect(waves).toMatchObject([{ nodes: ["a"] }, { nodes: ["b"], start: waves[0]?.end }]);
});

test("two policies never take two members, in one pass or in two, and that wait starts no maxDelay (G8)", () => {
  const world = new AppWorld();
  world.setPolicy({ priority: 1, nodeSelector: { matchLabels: { pool: "other" } } }, "other");
  world.addSet("db", "acd");
  world.request(["a", "d"]);
  expect(world.grant()).toEqual(["a"]);
  expect([world.causes("d"), world.plan().delayed.size]).toEqual([["MemberInTurn"], 0]);
  world.finish();
  expect(world.grant()).toEqual(["d"]);
});

test.for<[string, PdbSpec, (world: AppWorld) => void, boolean]>([
  ["a count that a surge can meet", { minAvailable: 1 }, () => {}, true],
  ["a percentage that a surge can meet", { minAvailable: "50%" }, () => {}, true],
  ["a Deployment that cannot", { minAvailable: 1 }, (world) => world.addWeb({ strategy: { type: "Recreate" } }), false],
  [
    "a policy that does not",
    { minAvailable: 1 },
    (world) => world.setPolicy({ drain: { surge: { mode: "Never" } } }),
    false,
  ],
  ["a count beyond one surge", { minAvailable: 2 }, () => {}, false],
  ["never", { maxUnavailable: 0 }, () => {}, false],
])("a PDB that wants every pod keeps its node and is a finding, or neither: %s (G9)", ([, spec, change, goes]) => {
  const world = new AppWorld();
  world.addWeb();
  change(world);
  world.addClosedPdb("web", spec, spec.minAvailable === 2 ? 2 : 1);
  world.request("a");
  expect([world.causes("a"), findingsOf(world.round()).length]).toEqual(goes ? [[], 0] : [["PdbCannotOpen"], 1]);
});

test("where the reaper may act, the agent is told to surge past the PDB", () => {
  const world = new AppWorld({ pdbReaper: { mode: "Relax" } });
  world.addWeb();
  world.addClosedPdb("web", { maxUnavailable: 0 });
  world.request("a");
  expect(world.causes("a")).toEqual(["PdbCannotOpen"]);
  const snapshot = world.snapshot.bind(world);
  world.snapshot = () => ({ ...snapshot(), mayReap: true });
  expect(plan(world.snapshot(), world.now).grants.map((grant) => grant.surgePdbs)).toEqual([["default/web"]]);
  world.grant();
  world.drain("a", "web-0");
  expect(reapingsOf(world.round(), drainsOf(world.round()))).toHaveLength(0);
});

function failedSurge(failure: Partial<SurgeFailure>): AppWorld {
  const world = new AppWorld();
  world.addWeb();
  world.request("a");
  world.grant();
  world.abort("a");
  const web = { namespace: "default", name: "web", uid: "uid-web", generation: 1, since: iso(NOW) };
  world.report("a", { surgeFailures: [{ ...web, failure: "NotReady", message: "CrashLoopBackOff", ...failure }] });
  return world;
}

test.for<[string, (world: AppWorld) => void]>([
  ["the Deployment changes", (world) => world.addWeb({}, 2)],
  ["the pod opts out", (world) => world.put(replica("web-0", "a", { annotations: { "rota.dev/surge": "false" } }))],
  ["the pod has gone elsewhere", (world) => world.put(replica("web-0", "b"))],
  ["an override", (world) => world.ignore("a")],
])("a replacement that never got Ready holds its node until %s", ([, end]) => {
  const world = failedSurge({});
  world.advance("7d");
  expect(world.why("a")).toMatchObject([{ code: "Held", message: expect.stringContaining("CrashLoopBackOff") }]);
  end(world);
  expect(world.grant()).toEqual(["a"]);
});

test.for([
  ["a", ["ReplacementNotReady"]],
  ["ab", []],
])(
  "after maxDelay a pod whose replacement never got Ready goes only within its floor: on %s (G8)",
  ([nodes, causes]) => {
    const world = failedSurge({});
    world.addDeployment("web", nodes);
    world.report("a", { delayedSince: iso(NOW) });
    world.advance("7d");
    expect(world.causes("a")).toEqual(causes);
  },
);

test("a failed surge that a PDB requires blocks the drain only until it is tried again", () => {
  const world = failedSurge({ pdb: "default/web" });
  expect(world.codes("a")).toEqual(["BackOff", "DrainBlocked"]);
  world.advance("1h");
  expect(world.grant()).toEqual(["a"]);
});

test("under waitForJobs a young pod that runs to completion keeps no node from its turn, and an old one does", () => {
  const world = new AppWorld({ drain: { waitForJobs: "1m" } });
  const young = { since: NOW, annotations: { "rota.dev/hold": "report" } };
  world.put(jobPod("report-1", "a", young), barePod("bare", "a", { since: NOW, spec: { restartPolicy: "Never" } }));
  world.addClosedPdb("report", { minAvailable: 1 });
  world.request("a");
  expect(world.causes("a")).toEqual([]);
  world.advance("61s");
  expect(world.causes("a")).toEqual(["PodHold", "UnmanagedPod", "PdbCannotOpen"]);
});

test("a detached pod is a stray unless its own turn still holds the slot for that Node (G5)", () => {
  const world = new AppWorld();
  world.request("a");
  world.grant();
  const turn = world.turn("a").id;
  world.put(
    detached("web-0", "a", { turn }),
    detached("web-1", "a", { turn: "old" }),
    detached("web-2", "b", { turn }),
  );
  const strays = () => straysOf(world.cluster.detached, world.snapshot().slots, world.nodes).map(({ name }) => name);
  expect(strays()).toEqual(["web-1", "web-2"]);
  world.deleteNode("a");
  expect(strays()).toEqual(["web-0", "web-1", "web-2"]);
});
