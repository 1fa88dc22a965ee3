import { describe, expect, test } from "vitest";
import type { Labels, NodeSelectorTerm, PodSpec, Taint } from "../../shared/kube/objects.ts";
import { nodeInfoOf } from "../../shared/model/cluster/node.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { fits, fitsBeside, fitsOnReturn } from "../../shared/model/placement/fits.ts";
import { HOSTNAME } from "../../shared/model/placement/host.ts";
import { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { Room } from "../../shared/model/placement/room.ts";
import { appPod, metadataOf, placeholderOf } from "./spare-fixtures.ts";

/** Which nodes pass is compared with the real scheduler in test/cluster/placement.test.ts. These are about the answers. */

const ZONE = "topology.kubernetes.io/zone";
type Nodes = Record<string, { labels?: Labels; taints?: Taint[]; cpu?: string; isCordoned?: boolean }>;

const cpu = (cpu: string, more: object = {}) => ({ containers: [{ resources: { requests: { cpu } } }], ...more });
const pod = (name: string, node: string, spec: object = {}) => appPod(name, node, spec as PodSpec);
const termFor = (app: string) => ({ topologyKey: HOSTNAME, labelSelector: { matchLabels: { app } } });
const rule = (kind: string, app: string) => ({
  affinity: { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: [termFor(app)] } },
});
const spread = (more: object = {}) => ({
  topologySpreadConstraints: [{ ...termFor("web"), maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...more }],
});
const PORT = { containers: [{ ports: [{ hostPort: 80 }] }] };
const CLAIM = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };

/** Nodes of 8 CPUs, of which "a" is cordoned for its drain. */
function draining(pods: PodInfo[], others: Nodes = { b: {} }, prepare?: (index: PlacementIndex) => void): Room {
  const index = new PlacementIndex();
  for (const [name, { labels, taints, cpu = "8", isCordoned }] of Object.entries<Nodes[string]>({ a: {}, ...others })) {
    const metadata = metadataOf(name, { labels: { [HOSTNAME]: name, ...labels } });
    const status = { allocatable: { cpu, pods: "110" } };
    index.setNode(nodeInfoOf({ metadata, spec: { taints, unschedulable: isCordoned }, status }));
  }
  for (const each of pods) index.setPod(each);
  prepare?.(index);
  const room = new Room(index);
  room.cordon("a");
  return room;
}

/** Of the replacement of "web-1", which leaves "a". */
function fitOf(spec: object, others: PodInfo[] = [], nodes?: Nodes, prepare?: (index: PlacementIndex) => void) {
  const leaving = pod("web-1", "a", spec);
  const room = draining([leaving, ...others], nodes, prepare);
  room.remove(leaving);
  return fits(leaving, room);
}

function addVolume(index: PlacementIndex, name: string, terms?: NodeSelectorTerm[], exclusive = false): void {
  index.setClaim({ key: `default/${name}`, volume: name, exclusive, shareable: false });
  index.setVolume({ name, driver: "disk", nodeRule: terms && { terms } });
}

describe("a pod with no other node says why, and whether a new node would help", () => {
  const taints = [{ key: "gpu", effect: "NoSchedule" }];
  const apart = rule("podAntiAffinity", "web");
  test.for<[string, string, boolean, object, PodInfo[], Nodes?]>([
    ["OnlyNode", "Pinned", true, {}, [], {}],
    ["Selector", "Pinned", false, { nodeSelector: { [HOSTNAME]: "a" } }, []],
    ["Taint", "Pinned", true, {}, [], { b: { taints } }],
    ["Size", "Pinned", true, cpu("5"), [], { b: { cpu: "4" } }],
    ["Cordon", "Rules", true, {}, [], { b: { isCordoned: true } }],
    ["HostPort", "Rules", true, PORT, [pod("db-1", "b", PORT)]],
    ["AntiAffinity", "Rules", true, apart, [pod("web-2", "b")]],
    ["AntiAffinity", "Rules", true, {}, [pod("db-1", "b", apart)]],
    ["Affinity", "Rules", false, rule("podAffinity", "db"), [pod("db-1", "a")]],
    ["Spread", "Rules", true, spread(), [pod("web-2", "b")]],
  ])("%s", ([rule, kind, helpedByNewNode, spec, others, nodes]) => {
    expect(fitOf(spec, others, nodes)).toMatchObject({ kind, rule, helpedByNewNode });
  });

  test("it names the requests that lack room, to the millicore", () => {
    expect(fitOf(cpu("5"), [pod("db-1", "b", cpu("3"))])).toEqual({ kind: "Node", node: "b" });
    expect(fitOf(cpu("5"), [pod("db-1", "b", cpu("3001m"))])).toMatchObject({
      kind: "Resources",
      lack: "none has room for its requests (cpu 5)",
      helpedByNewNode: true,
    });
  });

  test("the fix for a hard spread works", () => {
    const others = [pod("web-2", "b")];
    expect(fitOf(spread(), others)).toMatchObject({ fix: expect.stringContaining("nodeTaintsPolicy: Honor") });
    expect(fitOf(spread({ nodeTaintsPolicy: "Honor" }), others)).toEqual({ kind: "Node", node: "b" });
  });

  test("a volume binds it to a node or a zone, and a new node helps only in a zone", () => {
    const boundTo = (key: string, value: string) =>
      fitOf(CLAIM, [], { a: { labels: { [ZONE]: "z1" } }, b: { labels: { [ZONE]: "z2" } } }, (index) =>
        addVolume(index, "data", [{ matchExpressions: [{ key, operator: "In", values: [value] }] }]),
      );
    expect(boundTo(HOSTNAME, "a")).toMatchObject({ kind: "Pinned", rule: "Volume", helpedByNewNode: false });
    expect(boundTo(ZONE, "z1")).toMatchObject({ kind: "Pinned", rule: "Volume", helpedByNewNode: true });
    expect(boundTo(ZONE, "z2")).toEqual({ kind: "Node", node: "b" });
  });

  test("a driver may have no attachment left", () => {
    const limitedTo = (disk: number) =>
      fitOf(CLAIM, [], undefined, (index) => {
        for (const name of ["data", "left"]) addVolume(index, name);
        index.setAttachment({ name: "left", node: "b", volume: "left" });
        index.setVolumeLimits({ node: "b", byDriver: { disk } });
      });
    expect(limitedTo(1)).toMatchObject({ kind: "Resources", rule: "VolumeLimit" });
    expect(limitedTo(2)).toEqual({ kind: "Node", node: "b" });
  });

  test("a queue that holds its workload's new pods counts as lack of room, however empty the cluster", () => {
    const gates = { schedulingGates: [{ name: "kueue.x-k8s.io/admission" }] };
    expect(fitOf({}, [pod("web-2", "", gates)])).toMatchObject({
      kind: "Resources",
      lack: expect.stringContaining("kueue.x-k8s.io/admission"),
      helpedByNewNode: false,
    });
    expect(fitOf({}, [pod("db-1", "", gates)])).toEqual({ kind: "Node", node: "b" });
  });
});

describe("on a full node (G11)", () => {
  const filler = (priority: number) => pod("db-1", "b", cpu("5", { priority }));
  test.for<[object, number, string]>([
    [{ priority: 100 }, 0, "Preempts"],
    [{ priority: 100 }, 100, "Resources"],
    [{ priority: 100, preemptionPolicy: "Never" }, 0, "Resources"],
    [{ preemptionPolicy: "Never" }, -1, "Resources"],
  ])("a pod with %j, against a priority of %i, gets %s", ([spec, priority, kind]) => {
    expect(fitOf(cpu("5", spec), [filler(priority)]).kind).toBe(kind);
  });

  test("a pod of negative priority is free room, unless it is a placeholder", () => {
    const victim = filler(-10);
    expect(fitOf(cpu("5"), [victim])).toEqual({ kind: "Node", node: "b", victims: [victim] });
    const { spareFor } = placeholderOf(pod("other-1", "c")).shape;
    expect(fitOf(cpu("5"), [{ ...victim, shape: { ...victim.shape, spareFor } }]).kind).toBe("Resources");
  });
});

test.for<[string, object]>([
  ["devices", { resourceClaims: [{ name: "gpu" }] }],
  ["group", { schedulingGroup: { podGroupName: "gang" } }],
  ["ephemeral volume", { volumes: [{ name: "scratch", ephemeral: {} }] }],
  ["disk", { volumes: [{ name: "data", iscsi: {} }] }],
  ["claim data", CLAIM],
])("what cannot be judged is unknown, but makes no room where there is none: %s", ([why, spec]) => {
  expect(fitOf(cpu("5", spec))).toEqual({ kind: "Unknown", why: expect.stringContaining(why), node: "b" });
  expect(fitOf(cpu("5", spec), [pod("db-1", "b", cpu("5"))]).kind).toBe("Resources");
});

test("another scheduler may find a place where the default one would not", () => {
  expect(fitOf(cpu("5", { schedulerName: "volcano" }), [pod("db-1", "b", cpu("5"))]).kind).toBe("Unknown");
});

describe("a surge's replacement, beside the old pod", () => {
  test("is kept out of its zone by anti-affinity", () => {
    const zone = { labels: { [ZONE]: "z1" } };
    const terms = [{ ...termFor("web"), topologyKey: ZONE }];
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } };
    const old = pod("web-1", "a", { affinity });
    expect(fitsBeside(old, draining([old], { a: zone, b: zone }))).toMatchObject({ rule: "AntiAffinity" });
    expect(fitOf({ affinity }, [], { a: zone, b: zone })).toEqual({ kind: "Node", node: "b" });
  });

  test("cannot share a ReadWriteOncePod claim", () => {
    const old = pod("web-1", "a", CLAIM);
    const room = draining([old], undefined, (index) => addVolume(index, "data", undefined, true));
    expect(fitsBeside(old, room)).toMatchObject({ rule: "ExclusiveClaim" });
    room.remove(old);
    expect(fits(old, room)).toEqual({ kind: "Node", node: "b" });
  });

  test("may not leave a hard spread broken", () => {
    const old = pod("web-1", "a", spread());
    expect(fitsBeside(old, draining([old]))).toEqual({ kind: "Node", node: "b" });
    expect(fitsBeside(old, draining([old, pod("web-2", "b", spread())]))).toMatchObject({ rule: "Spread" });
  });
});

test.for<[number, boolean]>([
  [-1, true],
  [0, false],
])("after a Pending pod of priority %i has had its pick, a pod fits on its own node: %s", ([priority, expected]) => {
  const old = pod("web-1", "a", cpu("5"));
  expect(fitsOnReturn(old, draining([old, pod("db-1", "", cpu("5", { priority }))]))).toBe(expected);
});

describe("what a room remembers stays true", () => {
  test("a lack of room ends when a pod leaves, and is back after a roll-back", () => {
    const [leaving, filler] = [pod("web-1", "a", cpu("5")), pod("db-1", "b", cpu("5"))];
    const room = draining([filler]);
    const checkpoint = room.checkpoint();
    expect(fits(leaving, room).kind).toBe("Resources");
    room.remove(filler);
    expect(fits(leaving, room).kind).toBe("Node");
    room.rollBack(checkpoint);
    expect(fits(leaving, room).kind).toBe("Resources");
  });

  test("the counts of a large workload follow its pods, and the cordons", () => {
    const spec = spread({ nodeTaintsPolicy: "Honor" });
    const twenty = (node: string) => Array.from({ length: 20 }, (_, at) => pod(`web-${node}${at}`, node, spec));
    const room = draining([...twenty("b"), ...twenty("c")], { b: {}, c: {} });
    const next = pod("web-next", "a", spec);
    const place = () => (fits(next, room) as { node?: string }).node;
    expect(place()).toBeDefined();
    for (const [more, fewer] of ["bc", "cb"]) {
      const checkpoint = room.checkpoint();
      room.add(pod("web-extra", more as string, spec));
      expect(place()).toBe(fewer);
      room.cordon(fewer as string);
      expect(place()).toBe(more);
      room.rollBack(checkpoint);
    }
  });
});
