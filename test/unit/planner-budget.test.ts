import { describe, expect, test } from "vitest";
import { HOLD, IGNORE, MARKS } from "../../shared/api/names.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { CONTROL_PLANE, numbered, World, ZONE } from "./snapshots.ts";

const inZones = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [name, { labels: { [ZONE]: name.slice(0, 1) } }]));
const pool = (name: string) => ({ labels: { pool: name } });
const selecting = (name: string) => ({ nodeSelector: { matchLabels: { pool: name } }, priority: 1 });

describe("the budget", () => {
  test.each([
    [3, 10, 3],
    ["25%", 10, 2],
    ["10%", 3, 1],
    ["100%", 4, 4],
    ["0%", 4, 0],
    [0, 4, 0],
  ])("of %s over %i nodes lets %i go", (maxUnavailable, size, expected) => {
    const world = new World(numbered(size), { maxUnavailable });
    world.request();
    expect(world.grant()).toHaveLength(expected);
    expect(world.grant()).toEqual([]);
  });

  test("leaves ignored nodes out of the count and out of the base of a percentage", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: "50%" });
    world.setNode("dead", { ready: false, labels: { [IGNORE]: "true" } });
    world.request();
    expect(world.grant()).toEqual(["a"]);
    expect(world.codes("dead")).toContain("Held");
  });

  test("counts a dead control-plane node although it is ignored, and does not advise that label", () => {
    const world = new World({ a: { labels: CONTROL_PLANE }, b: { labels: CONTROL_PLANE }, worker: {} });
    world.setNode("dead", { ready: false, labels: CONTROL_PLANE });
    world.request(["a", "b", "worker"]);
    for (const { unblockedBy } of world.why("a")) expect(unblockedBy).toMatch(/^Bring dead back.*in etcd/);

    world.setNode("dead", { ready: false, labels: { ...CONTROL_PLANE, [IGNORE]: "true" } });
    expect(world.rollOut()).toEqual([["worker"]]);
    expect(world.why("a")).toMatchObject([{ cause: "NodesDown", subject: "node/dead" }]);
  });

  test("does not count a node that is joining, but names one that was Ready and is no longer", () => {
    const world = new World({ a: {}, new: { ready: false, age: MINUTE } });
    world.request("a");
    expect(world.plan().grants).toMatchObject([{ node: "a" }]);

    world.setNode("new", { ready: true, age: MINUTE });
    world.setNode("new", { ready: false, age: MINUTE });
    expect(world.why("a")).toMatchObject([{ code: "NoBudget", subject: "node/new" }]);
  });

  test("counts a node that has been joining for 15 minutes", () => {
    const world = new World({ a: {}, new: { ready: false, age: 0 } });
    world.advance("15m");
    world.request("a");
    expect(world.why("a")).toMatchObject([{ code: "NoBudget", subject: "node/new" }]);
  });

  test("counts a cordoned candidate once", () => {
    const world = new World({ a: { cordoned: true }, b: {}, c: {} }, { maxUnavailable: 2, cordonedNodes: "Reboot" });
    world.request();
    expect(world.grant()).toEqual(["a", "b"]);
  });

  test("names a node that a released turn has left cordoned, as no turn's end will help (G7)", () => {
    const world = new World(["a", "b"]);
    world.request();
    world.grant();
    world.enter("a", "Draining");
    world.setNode("a", { cordoned: true, annotations: { [MARKS]: "{}" } });
    expect(world.why("b")).toMatchObject([{ subject: "policy/default" }]);

    world.slots.clear();
    expect(world.why("b")).toMatchObject([{ code: "NoBudget", subject: "node/a" }]);
  });

  test("of --max-unavailable spans all policies, and counts nodes that none selects", () => {
    const world = new World({ a1: pool("a"), a2: pool("a"), b1: pool("b"), stray: { ready: false } }, null);
    for (const name of ["a", "b"]) world.setPolicy({ ...selecting(name), maxUnavailable: 5 }, name);
    world.maxUnavailable = "75%";
    world.request();
    expect(world.grant()).toEqual(["a1", "a2"]);
    expect(world.why("b1")).toMatchObject([{ code: "NoBudget", subject: "cluster" }]);
  });

  test.each([
    [1, [["a", "c"], ["b"]]],
    [2, [["a", "b", "c"]]],
  ])("of a PDB with room for %i decides whether its nodes go together", (maxUnavailable, waves) => {
    const world = new World(["a", "b", "c", "spare"], { maxUnavailable: 3 });
    world.addPdb("db", { pods: 2, maxUnavailable });
    for (const node of ["a", "b"]) world.addPod(`db-${node}`, node, { labels: { app: "db" } });
    world.addPod("web", "c");
    world.request(["a", "b", "c"]);
    expect(world.rollOut()).toEqual(waves);
  });
});

describe("zones", () => {
  const policy = { maxUnavailable: "50%", topologyKey: ZONE };

  test("go one at a time, each as fast as the budget allows", () => {
    const world = new World(inZones("a1", "a2", "b1", "b2", "c1", "c2"), policy);
    world.request(["a1", "b1", "c1"]);
    world.advance("1s");
    world.request(["a2", "b2", "c2"]);
    expect(world.rollOut().join(" ")).toBe("a1,a2 b1,b2 c1,c2");
  });

  test("wait for a node that is down in another zone, and name it", () => {
    const world = new World(inZones("a1", "a2", "b1", "b2"), policy);
    world.setNode("b2", { labels: { [ZONE]: "b" }, ready: false });
    world.request(["a1", "b1"]);
    expect(world.why("a1")).toMatchObject([{ code: "OtherTopology", subject: "node/b2" }]);
    expect(world.grant()).toEqual(["b1"]);
  });

  test("keep a node without the label waiting", () => {
    const world = new World(["a"], policy);
    world.request();
    expect(world.why("a")).toMatchObject([{ code: "OtherTopology", subject: `label/${ZONE}` }]);
  });

  test("stay shut while the holder has lost its label, or its Node", () => {
    const world = new World(inZones("a1", "b1", "b2", "b3", "b4"), { ...policy, maxStalled: 1 });
    world.request();
    expect(world.grant()).toEqual(["a1"]);
    world.setNode("a1");
    expect(world.codes("b1")).toEqual(["OtherTopology"]);
    world.deleteNode("a1");
    expect(world.codes("b1")).toEqual(["OtherTopology"]);
  });
});

describe("control-plane nodes", () => {
  test("go one at a time, whatever the policy allows", () => {
    const master = { labels: { "node-role.kubernetes.io/master": "" } };
    const world = new World({ cp1: { labels: CONTROL_PLANE }, cp2: master, worker: {} }, { maxUnavailable: 3 });
    world.request();
    expect(world.rollOut()).toEqual([["cp1", "worker"], ["cp2"]]);
  });

  test("wait for a peer that is down, whichever policy selects it", () => {
    const down = { labels: { ...CONTROL_PLANE, pool: "other" }, ready: false };
    const up = { labels: CONTROL_PLANE };
    const world = new World({ cp1: up, cp2: up, cp3: down }, { maxUnavailable: 3 });
    world.setPolicy(selecting("other"), "other");
    world.request("cp1");
    expect(world.why("cp1")).toMatchObject([{ code: "NoBudget", message: expect.stringContaining("cp3 (NotReady)") }]);
  });
});

describe("in mid-turn", () => {
  test("a relabelled node counts against its new policy, and its slot is not given away", () => {
    const world = new World({ a1: pool("a"), a2: pool("a"), b1: pool("b") }, null);
    for (const name of ["a", "b"]) world.setPolicy(selecting(name), name);
    world.request("a1");
    world.grant();
    world.setNode("a1", pool("b"));
    world.request(["a2", "b1"]);
    expect(world.plan().grants).toMatchObject([{ node: "a2", slot: "reboot-a-1" }]);
    expect(world.codes("b1")).toEqual(["NoBudget"]);
  });

  test("a node whose policy is deleted counts against the one that now selects it", () => {
    const world = new World({ a: pool("db"), b: {} });
    world.setPolicy(selecting("db"), "db");
    world.request("a");
    world.grant();
    world.policies.delete("db");
    world.request("b");
    expect(world.grant()).toEqual([]);
    world.finish("a");
    expect(world.grant()).toEqual(["b"]);
  });

  test("a lowered budget grants nothing until the turns are under it", () => {
    const world = new World(["a", "b", "c"], { maxUnavailable: 2 });
    world.request();
    world.grant();
    world.setPolicy({ maxUnavailable: 1 });
    world.finish("a");
    expect(world.grant()).toEqual([]);
    world.finish("b");
    expect(world.grant()).toEqual(["c"]);
  });
});

describe("the order", () => {
  test("is by longest wait, then by name", () => {
    const world = new World(["a", "b", "c"]);
    world.request(["c", "b"]);
    world.advance("1s");
    world.request("a");
    expect(world.rollOut().flat()).toEqual(["b", "c", "a"]);
  });

  test("is emptiest first among needs of the same moment, and no later need passes them", () => {
    const world = new World(["a", "b", "c", "d"]);
    for (const [index, node] of ["a", "a", "b"].entries()) world.addPod(`web-${index}`, node);
    world.request("a");
    world.advance("300ms");
    world.request(["b", "c"]);
    world.advance("700ms");
    world.request("d");
    expect(world.rollOut().flat()).toEqual(["c", "b", "a", "d"]);
  });

  test("passes over a node that a pod holds, which names the pod", () => {
    const world = new World(["a", "b"]);
    world.addPod("backup", "a", { annotations: { [HOLD]: "nightly backup" } });
    world.request();
    expect(world.rollOut()).toEqual([["b"]]);
    expect(world.why("a")).toMatchObject([{ code: "Held", subject: "pod/default/backup" }]);
  });

  test("passes over a node that backs off, and an aborted turn starts no minInterval", () => {
    const world = new World(["a", "b"], { minInterval: "1h" });
    world.request();
    world.grant();
    world.abort("a");
    expect(world.codes("a")).toEqual(["BackOff"]);
    expect(world.rollOut()).toEqual([["b"]]);
    expect(world.codes("a")).toContain("MinInterval");
    world.advance("1h");
    expect(world.grant()).toEqual(["a"]);
  });

  test("does not let a zone that keeps needing reboots shut another out", () => {
    const world = new World(inZones("a1", "a2", "b1"), { maxUnavailable: 2, topologyKey: ZONE });
    world.request();
    expect(world.grant()).toEqual(["a1", "a2"]);
    world.advance("1m");
    world.finish("a1");
    world.request("a1");
    expect(world.grant()).toEqual([]);
    world.finish("a2");
    expect(world.grant()).toEqual(["b1"]);
  });

  test.each(["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"])("skips a node tainted %s", (key) => {
    const world = new World({ a: { taints: [{ key, effect: "NoSchedule" }] }, b: {} });
    world.request();
    expect(world.rollOut()).toEqual([["b"]]);
    expect(world.why("a")).toMatchObject([{ code: "Held", subject: "removal" }]);
  });
});
