import { expect, test } from "vitest";
import { judge } from "../../cli/impact/judge.ts";
import { renderImpact } from "../../cli/impact/render.ts";
import { Rollout } from "../../cli/impact/rollout.ts";
import { Placement } from "../../cli/read/placement.ts";
import { pdbInfoOf } from "../../coordinator/planner/pdb/pdb-info.ts";
import type { Deployment, PdbSpec, Pod } from "../../shared/kube/objects.ts";
import { deploymentInfoOf } from "../../shared/rules/apps.ts";
import { barePod, deployment, jobPod, member, metadata, NOW, type PodOptions, replica } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";

class Cluster extends AppWorld {
  readonly placement = new Placement();
  mayReap = false;

  override put(...pods: Pod[]) {
    super.put(...pods);
    for (const pod of pods) this.placement.addPod(pod);
  }

  /** One letter for each pod's node. */
  web(nodes: string, spec: Partial<Deployment["spec"]> = {}, options?: PodOptions, name = "web") {
    this.put(...[...nodes].map((node, index) => replica(`${name}-${index}`, node, options)));
    this.workloads.apps.setDeployment(deploymentInfoOf(deployment(name, { replicas: nodes.length, ...spec })));
  }

  openPdb(app: string, spec: PdbSpec, pods: number, allowed: number) {
    const counts = { currentHealthy: pods, desiredHealthy: pods - allowed, expectedPods: pods };
    const status = { observedGeneration: 1, disruptionsAllowed: allowed, ...counts };
    this.workloads.setPdb(
      pdbInfoOf({ metadata: metadata(app), spec: { selector: { matchLabels: { app } }, ...spec }, status }),
    );
  }

  verdicts() {
    return judge(
      this.pods.values(),
      new Rollout({ ...this.snapshot(), mayReap: this.mayReap }, this.placement, this.now),
    );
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
  ["four", {}, (c) => c.web("abcd"), "Reduced RollingUpdate"],
  ["one, with Recreate", {}, (c) => c.web("a", recreate), "Outage Recreate"],
  ["two, with Recreate", {}, (c) => c.web("ab", recreate), "Reduced Recreate"],
  ["two, with Recreate, under a budget of two", { maxUnavailable: 2 }, (c) => c.web("ab", recreate), "Outage Recreate"],
  ["one, on a volume", {}, (c) => c.web("a", recreate, claim), "Outage ExclusiveVolume"],
  ["one that fits only its node", {}, (c) => c.web("d", {}, onlyD), "Outage NoRoom"],
  ["the same, where no room aborts", { drain: { surge: { noRoomPolicy: "Abort" } } }, (c) => c.web("d", {}, onlyD), "Blocks NoRoom"],
  ["one to a node, on every node", {}, (c) => c.web("abcd", { strategy: { rollingUpdate: { maxUnavailable: 0 } } }, onePerNode), "Reduced NoRoom"],
  ["one, under an old agent", {}, (c) => [c.web("a"), c.setFeatures("a")], "Outage AgentOutdated"],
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
  ["two members", {}, (c) => c.addSet("db", "ab"), "Outage FewMembers"],
  ["three members on two nodes", {}, (c) => c.addSet("db", "aab"), "Outage SharedNode"],
  ["the same, with a PDB", {}, (c) => [c.addSet("db", "aab"), c.openPdb("db", { maxUnavailable: 1 }, 3, 1)], "Reduced Restarts"],
  ["three members under a budget of two", { maxUnavailable: 2 }, (c) => c.addSet("db", "abc"), "Outage WideBudget"],
  ["the same, one zone at a time", { maxUnavailable: 2, topologyKey: "kubernetes.io/hostname" }, (c) => c.addSet("db", "abc"), "Reduced Restarts"],
  ["three members, one of them down", {}, (c) => [c.addSet("db", "abc"), c.put(member("db-1", "b", { ready: false }))], "Blocks MemberDown"],
  ["a pod with no controller", {}, (c) => c.put(barePod("debug", "a")), "Blocks UnmanagedPod"],
  ["the same, where such pods are evicted", { drain: { unmanagedPods: "Evict" } }, (c) => c.put(barePod("debug", "a")), "Outage UnmanagedPod"],
  ["a Job", {}, (c) => c.put(jobPod("report-1", "a")), "Interrupted JobEvicted"],
  ["a young Job under waitForJobs", patient, (c) => c.put(jobPod("report-1", "a", { since: NOW, ...held })), "None JobAwaited"],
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
