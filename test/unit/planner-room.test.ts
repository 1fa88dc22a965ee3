import { describe, expect, test, vi } from "vitest";
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { Room } from "../../shared/model/placement/room.ts";
import { iso } from "../../shared/time/clock.ts";
import { barePod, member, NOW, replica } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";

const HOST = "kubernetes.io/hostname";
const sized = (cpu, more = {}) => ({
  spec: { containers: [{ resources: { requests: { cpu: String(cpu) } } }], ...more },
});
const own = { labelSelector: { matchLabels: { app: "web" } }, topologyKey: HOST };
const SPREAD = { spec: { topologySpreadConstraints: [{ ...own, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }] } };
const APART = { spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [own] } } } };
const PORT = { spec: { containers: [{ ports: [{ hostPort: 80 }] }] } };

function full(policy = {}) {
  const world = new AppWorld(policy, "abc", 8);
  for (const node of "abc") world.addDeployment(`${node}pp`, node, {}, sized(5));
  world.request();
  return world;
}

describe("single replicas on full nodes (G11)", () => {
  test("wait with the pod, what it lacks and the fix, and ask for spare capacity", () => {
    const world = full();
    expect(world.why("a")).toMatchObject([
      { code: "NoRoom", subject: "pod/default/app-0", message: expect.stringMatching(/5.*cpu|cpu.*5/i) },
    ]);
    expect([world.grant(), [...world.plan().wantsRoom.keys()]]).toEqual([[], ["a"]]);
  });

  test.for([
    ["as could go at once", 2, undefined, "ab"],
    ["while the first may yet be answered", 1, { askedAt: NOW - 59_000 }, "a"],
    ["while a machine starts for the first", 1, { askedAt: NOW - 300_000, isScalingUp: true }, "a"],
    ["once the first has had no answer", 1, { askedAt: NOW - 60_000 }, "ab"],
    ["once the first has given up", 1, { askedAt: NOW, hasGivenUp: true }, "ab"],
  ])("ask for no more machines than needed: %s", ([, maxUnavailable, spare, asking]) => {
    const world = full({ maxUnavailable });
    world.spares = new Map(spare && [["a", spare]]);
    expect([...world.plan().wantsRoom.keys()].join("")).toBe(asking);
  });

  test("ask for no machine while they wait for a turn that will give them room", () => {
    const world = full();
    for (const node of "bc")
      world.report(node, { waitReasons: world.why(node).map((reason) => ({ ...reason, since: iso(NOW) })) });
    world.setNode("new", { cpus: 8 });
    const { grants, wantsRoom } = world.plan();
    expect([grants.map(({ node }) => node), [...wantsRoom.keys()]]).toEqual([["a"], []]);
  });

  test("go one at a time under noRoomPolicy: Evict, or by an override", () => {
    const overridden = full();
    overridden.ignore("b");
    expect([full({ drain: { surge: { noRoomPolicy: "Evict" } } }).grant(), overridden.grant()]).toEqual([["a"], ["b"]]);
  });

  test("a bound placeholder is room for its own node alone", () => {
    const world = full({ maxUnavailable: 3 });
    world.setNode("new", { cpus: 8 });
    world.put(barePod("spare", "new", { ...sized(5, { priority: -5 }), annotations: { "rota.dev/spare-for": "b" } }));
    expect(world.grant()).toEqual(["b"]);
  });

  test("two turns never count on the same room, and that wait is only the queue", () => {
    const world = full({ maxUnavailable: 3 });
    world.setNode("new", { cpus: 8 });
    expect(world.grant()).toEqual(["a"]);
    expect(world.causes("b")).toEqual(["RoomInUse"]);
  });

  test("the reason stays while the budget is in use", () => {
    const world = full();
    world.setNode("small", { cpus: 1 });
    const waitReasons = world.why("a").map((reason) => ({ ...reason, since: iso(NOW) }));
    world.report("a", { waitReasons });
    world.request("small");
    expect(world.grant()).toEqual(["small"]);
    expect(world.causes("a")).toEqual(["BudgetInUse", "NoRoom"]);
  });

  test("a change that cannot alter the plan places nothing", () => {
    const world = full();
    const cordon = vi.spyOn(Room.prototype, "cordon");
    world.plan();
    expect(cordon).toHaveBeenCalled();
    cordon.mockClear();
    world.put(replica("app-0", "a", { ...sized(5), since: NOW, annotations: { note: "edited" } }));
    expect(world.codes("a")).toEqual(["NoRoom"]);
    expect(cordon).not.toHaveBeenCalled();
    cordon.mockRestore();
  });
});

describe("a pod that lacks resources, and that its floor can spare", () => {
  function tight(policy = {}) {
    const world = new AppWorld(policy, "abc", 8);
    world.addDeployment("web", "abc", {}, sized(5));
    world.request("a");
    world.spares = new Map();
    return world;
  }
  const asked = { askedAt: NOW, isScalingUp: false, hasGivenUp: false };

  test("waits for noRoomTimeout from when capacity was asked for, and is then gone for the whole turn", () => {
    const world = tight();
    world.advance("1h");
    expect(world.causes("a")).toEqual(["AwaitingCapacity"]);
    world.spares.set("a", { ...asked, askedAt: world.now });
    world.advance("1m");
    expect(world.plan()).toMatchObject({ grants: [], wakeAt: world.now + 120_000 });
    world.advance("2m");
    expect(world.plan().grants).toMatchObject([{ terms: { stranded: [tagOf("default/web-0")] } }]);
  });

  test.for([
    [{}, { isScalingUp: true }, ["AwaitingCapacity"]],
    [{}, { isScalingUp: true, hasGivenUp: true }, []],
    [{ spareCapacity: "Never" }, { isScalingUp: true }, []],
    [{ surge: { noRoomPolicy: "Abort" } }, {}, ["NoRoom"]],
  ])("under %j, with %j", ([drain, spare, causes]) => {
    const world = tight({ drain });
    world.spares.set("a", { ...asked, ...spare });
    world.advance("10m");
    expect(world.causes("a")).toEqual(causes);
  });

  test("stays if a Pending pod would take its room when the node is back", () => {
    const world = tight({ drain: { spareCapacity: "Never" } });
    world.put(barePod("queued", "", { ...sized(5), ready: false }));
    expect(world.causes("a")).toEqual(["NoRoomOnReturn"]);
  });
});

test("nothing is preempted, whatever the floor allows, but by an override (G11)", () => {
  const world = new AppWorld({ drain: { surge: { noRoomPolicy: "Evict" } } }, "ab", 8);
  world.addDeployment("web", "a", {}, sized(5, { priority: 100 }));
  world.addSet("db", "b", {}, sized(5));
  world.request("a");
  expect(world.causes("a")).toEqual(["WouldPreempt"]);
  world.ignore("a");
  expect(world.grant()).toEqual(["a"]);
});

test("no drain begins that a hard spread and a PDB would not let finish (G11)", () => {
  const world = new AppWorld({}, "abc");
  world.addDeployment("web", "aabbcc", {}, SPREAD);
  world.addPdb("web", { pods: 6, maxUnavailable: 1 });
  world.request();
  expect(world.grant()).toEqual([]);
  expect(world.why("a")).toMatchObject([
    { code: "NoRoom", unblockedBy: expect.stringContaining("nodeTaintsPolicy: Honor") },
  ]);
});

test.for([
  ["a hard spread", SPREAD],
  ["anti-affinity", APART],
  ["a host port", PORT],
])("a pod that %s keeps out is not surged, and goes at once, one node at a time (G8)", ([, pods]) => {
  const world = new AppWorld({ maxUnavailable: 2 }, "ab");
  world.spares = new Map();
  world.addDeployment("web", "ab", {}, pods);
  world.request();
  expect(world.plan().grants).toMatchObject([{ node: "a", terms: { stranded: [tagOf("default/web-0")] } }]);
  expect(world.rollOut()).toEqual([["a"], ["b"]]);
});

test("a node that another turn's pod counts on waits for that turn (G11)", () => {
  const world = new AppWorld({ maxUnavailable: 2 }, "ab");
  world.addDeployment("web", "a");
  world.request("a");
  world.grant();
  world.request("b");
  expect(world.causes("b")).toEqual(["RoomInUse"]);
});

test("a pod that the model cannot judge is tried", () => {
  const world = new AppWorld({}, "ab", 8);
  for (const node of "ab") world.addDeployment(`${node}pp`, node, {}, sized(5, { schedulerName: "volcano" }));
  world.request("a");
  expect(world.grant()).toEqual(["a"]);
});

test.for([
  ["an application's pod", {}, ["a"]],
  ["Rota's coordinator", COORDINATOR_LABELS, ["a", "b"]],
])("a turn keeps the last other node for %s, or does not", ([, labels, granted]) => {
  const world = new AppWorld({ maxUnavailable: 2 }, "ab");
  world.addPod("moving", "a", { labels });
  world.request("a");
  world.advance("1m");
  world.request("b");
  expect(world.grant()).toEqual(granted);
});

describe("two replicas on one node that tolerate the cordon", () => {
  const tolerant = (more = {}) => sized(2, { tolerations: [{ operator: "Exists" }], ...more });
  function together(more) {
    const world = new AppWorld({}, "ad", 8);
    world.addDeployment("web", "aa", {}, tolerant(more));
    world.request("a");
    return world;
  }
  const termsOf = (world) => world.plan().grants.map(({ terms }) => terms);
  const web = tagOf("Deployment default/web");

  test("leave one by one", () => {
    expect(termsOf(together())).toEqual([{ allowances: { [web]: { pods: 1 } } }]);
  });

  test("go together if no other node could run them", () => {
    const world = together({ nodeSelector: { disk: "ssd" } });
    world.setNode("a", { cpus: 8, labels: { [HOST]: "a", disk: "ssd" } });
    expect(termsOf(world)).toMatchObject([{ allowances: { [web]: { pods: 2, relief: 1 } } }]);
  });

  test.for([0, 100])("of priority %i wait if the other node is full (G8)", (priority) => {
    const world = together({ priority });
    world.addSet("db", "d", {}, sized(8));
    expect(world.causes("a")).toEqual(["NoRoom"]);
  });
});

test.for(["abc", "cba", "bca"])(
  "pods that must be near each other move together, whatever their names: %s",
  (names) => {
    const near = (app) => {
      const term = { labelSelector: { matchLabels: { app } }, topologyKey: HOST };
      return { spec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } } };
    };
    const [first, second, third] = names;
    const world = new AppWorld({}, "ab");
    world.addDeployment(first, "a", {}, near(second));
    world.addDeployment(second, "a", {}, near(third));
    world.addDeployment(third, "a");
    world.request("a");
    expect(world.plan().grants.map(({ terms }) => terms)).toEqual([{ allowances: {} }]);
  },
);

test.for([
  ["a", "Deployment", []],
  ["ab", "Deployment", []],
  ["abc", "StatefulSet", ["NoRoomOnReturn"]],
])(
  "on %s, a %s's own pod that has long been Pending may take a replica's place, but no member's",
  ([nodes, kind, causes]) => {
    const world = new AppWorld({}, nodes);
    const isSet = kind === "StatefulSet";
    if (isSet)
      world.addSet("web", nodes, { replicas: 4, updateStrategy: { rollingUpdate: { maxUnavailable: 2 } } }, APART);
    else world.addDeployment("web", nodes, { replicas: nodes.length + 1 }, APART);
    world.put((isSet ? member : replica)(`web-${nodes.length}`, "", { ...APART, ready: false }));
    world.request("a");
    world.advance("7d");
    expect(world.causes("a")).toEqual(causes);
  },
);
