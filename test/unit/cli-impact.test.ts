import { expect, test } from "vitest";
import { judge } from "../../cli/impact/judge.ts";
import { refusesTwin } from "../../cli/impact/quotas.ts";
import { renderImpact } from "../../cli/impact/render.ts";
import { forecast } from "../../coordinator/planner/forecast/forecast.ts";
import { supposing } from "../../coordinator/planner/forecast/suppose.ts";
import { MARKS } from "../../shared/api/names.ts";
import type { Deployment, PdbSpec } from "../../shared/kube/objects.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { iso } from "../../shared/time/clock.ts";
import { barePod, jobPod, member, metadata, NOW, type PodOptions, replica } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";
import { CONTROL_PLANE } from "./snapshots.ts";

class Cluster extends AppWorld {
  mayReap = false;
  atQuota = new Set<string>();
  services = [];

  exposeHash(app: string, namespace = "default") {
    this.services.push({ namespace, name: app, selector: { app, "pod-template-hash": "abc" } });
  }

  /** One letter for each pod's node. */
  web(nodes: string, spec: Partial<Deployment["spec"]> = {}, options?: PodOptions, name = "web") {
    this.addDeployment(name, nodes, spec, options);
  }

  openPdb(app: string, spec: PdbSpec, pods: number, allowed: number) {
    const counts = { currentHealthy: pods, desiredHealthy: pods - allowed, expectedPods: pods };
    const status = { observedGeneration: 1, disruptionsAllowed: allowed, ...counts };
    this.cluster.setPdb(
      pdbInfoOf({ metadata: metadata(app), spec: { selector: { matchLabels: { app } }, ...spec }, status }),
    );
  }

  verdicts() {
    const all = { policies: [], needing: new Set(this.nodes.keys()) };
    const snapshot = supposing({ ...this.snapshot(), mayReap: this.mayReap }, all, this.now);
    return judge([...this.pods.values()], snapshot, this.now, this.atQuota, this.services);
  }
}

const recreate = { strategy: { type: "Recreate" } };
const claim = { spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] } };
const held = { annotations: { "rota.dev/hold": "backup" } };
const patient = { drain: { waitForJobs: "10m" } };
const apart = [{ topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { app: "web" } } }];
const onePerNode = {
  spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } as object },
};
const onlyD = { spec: { nodeSelector: { pool: "other" } } };
const pinned = { spec: { nodeSelector: { "kubernetes.io/hostname": "a" } } };

// biome-ignore format: one case a line
test.for<[string, object, (cluster: Cluster) => unknown, string]>([
  ["one replica", {}, (c) => c.web("a"), "None Surged"],
  ["two on one node", {}, (c) => c.web("aa"), "None Surged"],
  ["one, behind a Service that selects its hash", {}, (c) => [c.web("a"), c.exposeHash("web")], "Outage ServiceSelectsHash"],
  ["two, behind such a Service", {}, (c) => [c.web("ab"), c.exposeHash("web")], "Reduced ServiceSelectsHash"],
  ["one, beside others' such Services", {}, (c) => [c.web("a"), c.exposeHash("api"), c.exposeHash("web", "other")], "None Surged"],
  ["four", {}, (c) => c.web("abcd"), "Reduced RollingUpdate"],
  ["one, with Recreate", {}, (c) => c.web("a", recreate), "Outage Recreate"],
  ["two, with Recreate", {}, (c) => c.web("ab", recreate), "Reduced Recreate"],
  ["two, with Recreate, under a budget of two", { maxUnavailable: 2 }, (c) => c.web("ab", recreate), "Reduced Recreate"],
  ["one, on a volume", {}, (c) => c.web("a", recreate, claim), "Outage ExclusiveVolume"],
  ["one that fits only its node", {}, (c) => c.web("d", {}, onlyD), "Outage NoRoom"],
  ["the same, where no room aborts", { drain: { surge: { noRoomPolicy: "Abort" } } }, (c) => c.web("d", {}, onlyD), "Blocks NoRoom"],
  ["one to a node, on every node", {}, (c) => c.web("abcd", { strategy: { rollingUpdate: { maxUnavailable: 0 } } }, onePerNode), "Reduced NoRoom"],
  ["one, with no drain", { drain: { mode: "Skip" } }, (c) => c.web("a"), "Outage DrainSkipped"],
  ["one, on a node with no policy", { nodeSelector: { matchLabels: { pool: "other" } } }, (c) => c.web("a", recreate), "None Untouched"],
  ["one, with minAvailable: 1", {}, (c) => [c.web("a"), c.addClosedPdb("web", { minAvailable: 1 })], "None Surged"],
  ["the same, with Recreate", {}, (c) => [c.web("a", recreate), c.addClosedPdb("web", { minAvailable: 1 })], "Blocks PdbCannotOpen"],
  ["one, with maxUnavailable: 0", {}, (c) => [c.web("a"), c.addClosedPdb("web", { maxUnavailable: 0 })], "Blocks PdbCannotOpen"],
  ["the same, with a reaper", { pdbReaper: { mode: "Relax" } }, (c) => [c.web("a"), c.addClosedPdb("web", { maxUnavailable: 0 }), Object.assign(c, { mayReap: true })], "None Surged"],
  ["two, whose PDB lets one go", {}, (c) => [c.web("ab"), c.openPdb("web", { maxUnavailable: 1 }, 2, 1)], "Reduced WithinPdb"],
  ["the same, pinned to one node", {}, (c) => [c.web("aa", {}, pinned), c.openPdb("web", { maxUnavailable: 1 }, 2, 1)], "Blocks PdbPinned"],
  ["a held pod", {}, (c) => c.web("a", {}, held), "Blocks PodHold"],
  ["three members", {}, (c) => c.addSet("db", "abc"), "Reduced Restarts"],
  ["two members", {}, (c) => c.addSet("db", "ab"), "Reduced OneOfTwo"],
  ["three members on two nodes", {}, (c) => c.addSet("db", "aab"), "Reduced Restarts"],
  ["the same, with a PDB", {}, (c) => [c.addSet("db", "aab"), c.openPdb("db", { maxUnavailable: 1 }, 3, 1)], "Reduced Restarts"],
  ["three members under a budget of two", { maxUnavailable: 2 }, (c) => c.addSet("db", "abc"), "Reduced Restarts"],
  ["the same, one zone at a time", { maxUnavailable: 2, topologyKey: "kubernetes.io/hostname" }, (c) => c.addSet("db", "abc"), "Reduced Restarts"],
  ["three members, one of them down", {}, (c) => [c.addSet("db", "abc"), c.put(member("db-1", "b", { ready: false }))], "Blocks MemberDown"],
  ["a pod with no controller", {}, (c) => c.put(barePod("debug", "a")), "Blocks UnmanagedPod"],
  ["the same, where such pods are evicted", { drain: { unmanagedPods: "Evict" } }, (c) => c.put(barePod("debug", "a")), "Outage UnmanagedPod"],
  ["a Job", { drain: { waitForJobs: "0s" } }, (c) => c.put(jobPod("report-1", "a")), "Interrupted JobEvicted"],
  ["a young Job under waitForJobs", patient, (c) => c.put(jobPod("report-1", "a", { since: NOW })), "None JobAwaited"],
  ["a young one with a hold", patient, (c) => c.put(jobPod("report-1", "a", { since: NOW, ...held })), "Blocks JobHold"],
  ["an old one", patient, (c) => c.put(jobPod("report-1", "a")), "Interrupted JobTooLong"],
  ["an old one with a hold", patient, (c) => c.put(jobPod("report-1", "a", held)), "Blocks JobHold"],
])("the impact on %s", ([, policy, build, expected]) => {
  const cluster = new Cluster(policy);
  build(cluster);
  const verdicts = cluster.verdicts();
  expect(verdicts.map(({ impact, reason }) => `${impact} ${reason}`)).toEqual([expected]);
  expect(verdicts[0]?.fix === "").toBe(expected.startsWith("None"));
  expect(verdicts[0]?.fix).not.toContain("undefined");
});

const asking = (cpu: string) => ({ spec: { containers: [{ resources: { requests: { cpu } } }] } as object });
const said = (cluster: Cluster) =>
  cluster.verdicts().map(({ name, impact, reason, fewestReady }) => `${name} ${impact} ${reason} ${fewestReady}`);
const stuckHere = { spec: { nodeSelector: { "kubernetes.io/hostname": "none" } } };

test("single replicas with no room block their nodes, and keep their pods", () => {
  const cluster = new Cluster({}, "ab", 8);
  for (const node of "ab") cluster.web(node, {}, asking("5"), node);
  expect(said(cluster)).toEqual(["a Blocks NoRoom 1", "b Blocks NoRoom 1"]);
  expect(cluster.verdicts()[0]).toMatchObject({ replicas: 1, fix: expect.stringContaining("rota request a --ignore") });
});

test("where room depends on the scheduler's choice, the fewest Ready pods are the floor", () => {
  const under = (policy: object) => {
    const cluster = new Cluster(policy, "abcd", 8);
    cluster.web("ab", {}, asking("3"));
    cluster.web("abcd", recreate, asking("2"), "rest");
    return said(cluster).find((line) => line.startsWith("web"));
  };
  expect(under({ maxUnavailable: 1 })).toBe("web None Surged 2");
  expect(under({ maxUnavailable: 2 })).toMatch(/^web Reduced (TightRoom|NoRoom) 1$/);
  expect(under({ maxUnavailable: 2, drain: { surge: { noRoomPolicy: "Evict" } } })).toMatch(/^web Outage \w+ 0$/);
});

test.for([
  ["a", {}, "web Blocks QuotaFull 1"],
  ["abc", {}, "web Reduced QuotaFull 2"],
  ["abcd", {}, "web Reduced RollingUpdate 3"],
  ["abc", recreate, "web Reduced Recreate 2"],
])("at its quota, a Deployment on %s with %j cannot count on a surge", ([nodes, spec, verdict]) => {
  const cluster = new Cluster();
  cluster.web(nodes, spec);
  cluster.atQuota.add("Deployment default/web");
  expect(said(cluster)).toEqual([verdict]);
});

test.for([
  ["pods", "3", "3", {}, true],
  ["count/pods", "2", "3", {}, false],
  ["requests.cpu", "700m", "1", {}, false],
  ["cpu", "701m", "1", {}, true],
  ["limits.memory", "3Gi", "4Gi", {}, true],
  ["limits.memory", "2Gi", "4Gi", {}, false],
  ["services", "5", "5", {}, false],
  ["pods", "0", "0", { scopes: ["BestEffort"] }, false],
])("a quota of %s with %s used of %s and %j refuses a twin: %s", ([key, used, most, spec, refuses]) => {
  const resources = { requests: { cpu: "300m", memory: "1Gi" }, limits: { memory: "2Gi" } };
  const quota = { metadata: metadata("quota"), spec, status: { used: { [key]: used }, hard: { [key]: most } } };
  expect(refusesTwin(quota, barePod("web", "a", { spec: { containers: [{ resources }] } }))).toBe(refuses);
});

test.for([
  ["abc", "web Blocks PodsDown 1"],
  ["aaabbbcd", "web Reduced NoMaxSurge 5"],
])("the fewest Ready pods on %s allow for a dead pod that no longer counts after maxDelay", ([nodes, verdict]) => {
  const cluster = new Cluster();
  cluster.web(nodes, { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: nodes.length > 3 ? 2 : 1 } } });
  cluster.put(replica("web-0", "", { ready: false }));
  expect(said(cluster)).toEqual([verdict]);
  cluster.advance("7d");
  expect(cluster.verdicts()[0].fewestReady).toBe(Number(verdict.at(-1)));
});

test("they allow for a deadline that lets a pod with no room go", () => {
  const cluster = new Cluster({ deadline: "14d" }, "ab", 8);
  for (const node of "ab") cluster.web(node, {}, asking("5"), node);
  expect(said(cluster)).toEqual(["a Blocks NoRoom 0", "b Blocks NoRoom 0"]);
});

test("a replacement that was not Ready in an earlier turn blocks its node, and is done without after maxDelay", () => {
  const cluster = new Cluster();
  cluster.web("ab");
  cluster.request();
  const web = { namespace: "default", name: "web", uid: "uid-web", generation: 1, since: iso(NOW) };
  cluster.report("a", { surgeFailures: [{ ...web, failure: "NotReady", message: "It waits for a lock" }] });
  expect(said(cluster)).toEqual(["web Blocks ReplacementNotReady 1"]);
});

test.for([
  ["another pool's pod that selects only an OS", "c", { nodeSelector: { os: "linux" } }],
  ["a Pending pod", "", { nodeSelector: { pool: "x" } }],
])("room is not sure if %s may take it", ([, node, spec]) => {
  const cluster = new Cluster();
  for (const name of "abcd")
    cluster.setNode(name, { cpus: name === "d" ? 64 : 8, labels: { os: "linux", pool: name < "c" ? "x" : "y" } });
  cluster.web("ab", {}, { spec: { ...asking("2").spec, nodeSelector: { pool: "x" } } });
  cluster.web("c", recreate, {}, "big");
  cluster.put(replica("big-0", node, { ready: node !== "", spec: { ...asking("7").spec, ...spec } }));
  expect(said(cluster)).toContainEqual(expect.stringMatching(/^web Reduced \w+ 1$/));
});

test("a spread over zones that have other nodes rules out only the surge", () => {
  const cluster = new Cluster({}, "abcdef");
  for (const [index, name] of [..."abcdef"].entries()) cluster.setNode(name, { labels: { zone: `${index % 3}` } });
  const spread = { ...apart[0], topologyKey: "zone", maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" };
  cluster.web("abc", {}, { spec: { topologySpreadConstraints: [spread] } });
  expect(cluster.verdicts()[0].detail).toContain("has no other node while it still runs");
});

test("where the Nodes may not be read, every replacement is taken to have room", () => {
  const cluster = new Cluster();
  cluster.web("a");
  for (const node of cluster.nodes.values()) cluster.placement.setNode(undefined, node);
  expect(said(cluster)).toEqual(["web None Surged 1"]);
});

test("another node's turn changes no verdict", () => {
  const cluster = new Cluster({}, "ab");
  const options = { labels: { "kubernetes.io/hostname": "b" }, taints: [{ key: "gpu", effect: "NoSchedule" }] };
  cluster.setNode("b", options);
  cluster.web("a");
  expect(said(cluster)).toEqual(["web Outage NoRoom 0"]);
  cluster.request("b");
  cluster.grant();
  cluster.enter("b", "Rebooting");
  cluster.setNode("b", { ...options, cordoned: true, ready: false, annotations: { [MARKS]: "{}" } });
  expect(said(cluster)).toEqual(["web Outage NoRoom 0"]);
});

test("a loose PDB matters only as far as its nodes can go together", () => {
  const under = (change: (cluster: Cluster) => unknown) => {
    const cluster = new Cluster({ maxUnavailable: 3 });
    change(cluster);
    cluster.addSet("db", "abc", {}, stuckHere);
    cluster.openPdb("db", { maxUnavailable: 2 }, 3, 2);
    return said(cluster);
  };
  expect(under(() => {})).toEqual(["db Outage LoosePdb 1"]);
  expect(under((c) => Object.assign(c, { maxUnavailable: 1 }))).toEqual(["db Reduced Restarts 2"]);
  expect(under((c) => [..."abc"].map((node) => c.setNode(node, { labels: CONTROL_PLANE })))).toEqual([
    "db Reduced Restarts 2",
  ]);
});

test("a node that the plan never reboots is one that impact calls blocked", () => {
  const cluster = new Cluster();
  cluster.web("d", {}, onlyD);
  cluster.addClosedPdb("web", { minAvailable: 1 });
  cluster.request();
  expect(forecast(cluster.snapshot(), cluster.now).never).toMatchObject([{ node: "d" }]);
  expect(cluster.verdicts()).toMatchObject([{ impact: "Blocks", fewestReady: 1 }]);
});

test("it says that an only pod's emptyDir goes, and that a set of two needs more only for a quorum", () => {
  const cluster = new Cluster();
  cluster.web("a", {}, { spec: { volumes: [{ name: "data", emptyDir: {} }] } });
  cluster.addSet("prometheus", "ab");
  const report = { workloads: cluster.verdicts(), assumptions: [], unseen: [] };
  const text = renderImpact(report, { width: 200, height: 24, colour: false, wide: false }).join("\n");
  expect(text).toMatch(
    /1 would run short, 1 would lose an emptyDir.*One of its two.*quorum.*data in its emptyDir goes/s,
  );
});

test("an owner's name never reaches a command unless it is a plain word", () => {
  const cluster = new Cluster();
  const ownerReferences = [{ apiVersion: "x/v1", kind: "Thing", name: "a; b\x1b[2J", uid: "1", controller: true }];
  cluster.put(barePod("thing", "a", {}, { ownerReferences }));
  expect(cluster.verdicts()).toMatchObject([{ name: "a; b [2J", fix: expect.stringContaining("thing/NAME ") }]);
});

test("on a small screen the worst causes keep their fixes, and the rest are named", () => {
  const cluster = new Cluster();
  for (let index = 0; index < 50; index++) cluster.web("a", recreate, {}, `app${index}`);
  cluster.web("a", {}, claim, "wiki");
  cluster.web("abcd", {}, {}, "front");
  cluster.addSet("db", "abc");
  cluster.addSet("cache", "ab");
  cluster.put(barePod("debug", "a"), jobPod("report-1", "a"));
  const report = { workloads: cluster.verdicts(), assumptions: [], unseen: [] };
  const lines = renderImpact(report, { width: 80, height: 24, colour: false, wide: false });
  expect(lines.length).toBeLessThanOrEqual(22);
  expect(lines.flatMap((line) => /^(\w+) {2}/.exec(line)?.[1] ?? [])).toEqual([
    "Blocks",
    "Outage",
    "Outage",
    "Interrupted",
    "Reduced",
  ]);
  expect(lines.join("\n")).toMatch(/kubectl delete -n default pod\/debug.*and 47 more.*-o wide/s);
  const wide = renderImpact(report, { width: 80, height: 24, colour: false, wide: true }).join("\n");
  for (const { name } of report.workloads) expect(wide).toContain(`default/${name}.`);
});
