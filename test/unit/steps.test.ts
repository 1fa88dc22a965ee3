import fc from "fast-check";
import { expect, test } from "vitest";
import type { Deployment, PdbSpec, Pod, PodSpec } from "../../shared/kube/objects.ts";
import { detachmentOf, detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { Cluster } from "../../shared/model/cluster/cluster.ts";
import { evictionRefusal, isDetached, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { claimInfoOf } from "../../shared/model/cluster/storage.ts";
import { deploymentInfoOf } from "../../shared/model/cluster/workload.ts";
import { movesOf } from "../../shared/model/disruption/moves.ts";
import { runningTurnOf, tagOf } from "../../shared/model/disruption/running-turn.ts";
import { Scene } from "../../shared/model/disruption/scene.ts";
import type { Setting } from "../../shared/model/disruption/setting.ts";
import { stepsOf } from "../../shared/model/disruption/steps.ts";
import { iso } from "../../shared/time/clock.ts";
import { deployment, detached, metadata, NOW, policy, replica } from "./app-fixtures.ts";
import { patched } from "./drain-fixtures.ts";
import { pdbOver } from "./drain-player.ts";

interface Case extends Partial<Setting> {
  web?: Partial<Deployment["spec"]>;
  /** With how many disruptions it allows. */
  pdb?: [PdbSpec, number];
  /** The other nodes that are in a turn. */
  turns?: string;
  /** The nodes that are down. */
  down?: string;
  /** This turn has evicted a pod already. */
  hasEvicted?: boolean;
}

/** For node "a", with as large an allowance as there is room. */
function moves(pods: Pod[], { web, pdb, turns = "", down = "", hasEvicted, ...own }: Case = {}) {
  const cluster = new Cluster();
  const ready = pods.map(podInfoOf).filter((pod) => pod.ready).length;
  if (pdb) cluster.setPdb(pdbOver("web", pdb[0], [ready, ready - pdb[1], pods.length]));
  cluster.setClaim(claimInfoOf({ metadata: metadata("shared"), spec: { accessModes: ["ReadWriteMany"] } }));
  cluster.setWorkload(deploymentInfoOf(deployment("web", { replicas: pods.length, ...web })));
  for (const pod of pods) cluster.setPod(podInfoOf(pod));
  const allowances = Object.fromEntries(
    ["Deployment default/web", "PDB default/web"].map((key) => [tagOf(key), { pods: pods.length }]),
  );
  const turnOn = (node: string) => runningTurnOf(node, { at: iso(NOW), terms: { allowances } }, undefined);
  const scene = new Scene(cluster, [...turns].map(turnOn), (node) => [...down].includes(node), NOW);
  const setting = { policy: policy(), status: {}, lifted: [], hasOtherNodes: true, maySurgePast: () => false, ...own };
  const gone = { pods: new Map([["web-gone", "uid"]]), readyBefore: pods.length };
  const turn = { ...turnOn("a"), drained: new Map(hasEvicted ? [["Deployment default/web", gone]] : []) };
  return stepsOf(movesOf(scene.podsOn("a"), scene, setting), turn, scene, setting);
}

/** Such as "Evict Surge!", where "!" is a surge that a PDB requires. */
const summary = (pods: Pod[], options?: Case) =>
  moves(pods, options)
    .map((move) => move.action + ("requiredBy" in move && move.requiredBy ? "!" : ""))
    .join(" ");

/** One letter for each pod's node. */
const on = (nodes: string) => [...nodes].map((node, index) => replica(`web-${index}`, node));
const rolling = (rollingUpdate: object) => ({ strategy: { rollingUpdate } });
const one = { web: { replicas: 1 } };
const two = { web: { replicas: 2 } };
const starting = replica("web-new", "b", { ready: false });

test.for<[string, Pod[], Case, string]>([
  ["one replica", on("a"), {}, "Surge"],
  ["two, both here", on("aa"), {}, "Surge SurgeLater"],
  ["two, with room for two more", on("aa"), { web: rolling({ maxSurge: 2 }) }, "Surge Surge"],
  ["four, which may lack one", on("abbb"), {}, "Evict"],
  ["four, two of them here", on("aabb"), {}, "Evict SurgeLater"],
  ["four, one of them unready elsewhere", [...on("abb"), starting], {}, "Surge"],
  ["four, one of them on a node in a turn", on("abcc"), { turns: "b" }, "Surge"],
  ["a rolling update that takes all", on("aa"), { web: rolling({ maxUnavailable: "100%" }) }, "Evict SurgeLater"],
  ["an unready pod", [replica("web-0", "a", { ready: false })], {}, "Evict"],
  ["a PDB with room", on("ab"), { pdb: [{ maxUnavailable: 1 }, 1] }, "Evict"],
  ["a PDB that would let the last one go", on("a"), { pdb: [{ maxUnavailable: 1 }, 1] }, "Surge"],
  ["minAvailable: 1 of 1", on("a"), { pdb: [{ minAvailable: 1 }, 0] }, "Surge!"],
  ["minAvailable: 3 of 3", on("aab"), { pdb: [{ minAvailable: 3 }, 0] }, "Surge! SurgeLater!"],
  ["minAvailable: 90% of 3", on("abb"), { pdb: [{ minAvailable: "90%" }, 0] }, "Surge!"],
  ["a PDB that is closed for the moment", [...on("ab"), starting], { pdb: [{ minAvailable: 2 }, 0] }, "Evict"],
  ["maxUnavailable: 0", on("a"), { pdb: [{ maxUnavailable: 0 }, 0] }, "Blocked"],
  ["maxUnavailable: 0%, and a twin", on("ab"), { pdb: [{ maxUnavailable: "0%" }, 0] }, "Evict"],
  ["minAvailable: 100%, and a twin", on("ab"), { pdb: [{ minAvailable: "100%" }, 0] }, "Evict"],
  [
    "never, and the reaper's authority",
    on("ab"),
    { pdb: [{ maxUnavailable: 0 }, 0], maySurgePast: () => true },
    "Surge!",
  ],
  ["a replacement that is starting", [detached("web-0", "a"), starting], one, "Await"],
  ["a replacement that is Ready", [detached("web-0", "a"), replica("web-1", "b")], one, "Evict"],
  [
    "a replacement short of minReadySeconds",
    [detached("web-0", "a"), replica("web-1", "b", { since: NOW - 9000 })],
    { web: { replicas: 1, minReadySeconds: 10 } },
    "Await",
  ],
  [
    "such a pod on the node itself",
    [detached("web-0", "a"), replica("web-1", "a", { since: NOW - 9000 })],
    { web: { replicas: 1, minReadySeconds: 10 } },
    "Await SurgeLater",
  ],
  [
    "a replacement beside a pod that was already down",
    [detached("web-0", "a", { serving: 1 }), replica("web-1", "b"), starting],
    two,
    "Evict",
  ],
  [
    "a replacement that an older surge counts on",
    [detached("web-0", "a"), detached("web-1", "b", { at: iso(NOW - 1) }), replica("web-2", "c"), starting],
    two,
    "Await",
  ],
  ...(
    [
      ["a younger surge's pod that serves", NOW - 10_000, "", "Evict"],
      ["a younger surge's pod short of minReadySeconds", NOW - 9000, "", "Await"],
      ["a younger surge's pod on a node that is down", NOW - 10_000, "b", "Await"],
    ] as const
  ).map(([title, since, down, expected]): [string, Pod[], Case, string] => [
    title,
    [
      detached("web-0", "a", { serving: 2, at: iso(NOW - 1) }),
      { ...detached("web-1", "b"), status: replica("web-1", "b", { since }).status },
      replica("web-2", "c"),
    ],
    { web: { replicas: 2, minReadySeconds: 10 }, down },
    expected,
  ]),
  [
    "a surge that would lose its replacement to the next eviction",
    [detached("web-9", "a", { serving: 4 }), ...on("abb"), starting],
    { web: { replicas: 4 } },
    "Await SurgeLater",
  ],
  [
    "a PDB whose only room is for the pod that was surged",
    [detached("web-9", "a", { serving: 2 }), ...on("ab"), replica("web-new", "b", { since: NOW })],
    { web: { replicas: 2, minReadySeconds: 10 }, pdb: [{ minAvailable: 2 }, 2] },
    "Evict SurgeLater",
  ],
  [
    "a closed PDB that would open before the last replacement is available",
    [...on("ab"), replica("web-new", "b", { since: NOW })],
    { web: { minReadySeconds: 10, ...rolling({ maxSurge: 0 }) }, pdb: [{ maxUnavailable: 1 }, 0], hasEvicted: true },
    "NextStep",
  ],
  ...(
    [
      [10, "NextStep"],
      [0, "Evict"],
    ] as const
  ).map(([minReadySeconds, expected]): [string, Pod[], Case, string] => [
    `a closed PDB that a starting replacement may open at any moment, and minReadySeconds ${minReadySeconds}`,
    [...on("ab"), starting],
    { web: { minReadySeconds, ...rolling({ maxSurge: 0 }) }, pdb: [{ maxUnavailable: 1 }, 0], hasEvicted: true },
    expected,
  ]),
  [
    "such a PDB, and a pod that cannot move",
    [
      replica("web-0", "a", { spec: { nodeSelector: { "kubernetes.io/hostname": "a" } } }),
      replica("web-1", "b"),
      starting,
    ],
    { web: { minReadySeconds: 10 }, pdb: [{ minAvailable: 3 }, -1], hasEvicted: true },
    "NextStep",
  ],
  ["another node's surge", [...on("a"), detached("web-1", "b"), starting], two, "SurgeLater"],
  ["another node's forgotten surge", [...on("a"), detached("web-1", "b", { at: iso(NOW - 3_600_000) })], two, "Surge"],
  ["a detached pod, scaled to zero", [detached("web-0", "a")], { web: { replicas: 0 } }, "Evict"],
  [
    "no surge, and room for one",
    on("aaaa"),
    { web: rolling({ maxSurge: 0, maxUnavailable: 1 }) },
    "Evict NextStep NextStep NextStep",
  ],
])("the drain's moves for a Deployment with %s (G9)", ([, pods, options, expected]) => {
  expect(summary(pods, options)).toBe(expected);
});

const claim = (claimName: string): PodSpec => ({ volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] });
const hosts = (...lists: string[][]): PodSpec => {
  const nodeSelectorTerms = lists.map((values) => ({
    matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values }],
  }));
  return { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } };
};

test.for<[string | undefined, Parameters<typeof replica>[2], Case]>([
  ["Recreate", {}, { web: { strategy: { type: "Recreate" } } }],
  ["NoMaxSurge", {}, { web: rolling({ maxSurge: "0%" }) }],
  ["ExclusiveVolume", { spec: claim("own") }, {}],
  [undefined, { spec: claim("shared") }, {}],
  [undefined, { spec: { volumes: [{ name: "scratch", ephemeral: {} }] } }, {}],
  ["PinnedToHost", { spec: { nodeSelector: { "kubernetes.io/hostname": "a" } } }, {}],
  ["PinnedToHost", { spec: hosts(["a"]) }, {}],
  [undefined, { spec: hosts(["a"], ["b"]) }, {}],
  ["PinnedToHost", {}, { web: { template: { spec: { nodeName: "a" } } } }],
  ["ToleratesCordon", { spec: { tolerations: [{ operator: "Exists" }] } }, {}],
  ["OptedOut", { annotations: { "rota.dev/surge": "False " } }, {}],
  ["OneNode", {}, { hasOtherNodes: false }],
  ["SurgeOff", {}, { policy: policy({ drain: { surge: { mode: "Never" } } }) }],
  ["PdbSelectsHash", {}, { pdb: [{ selector: { matchLabels: { "pod-template-hash": "abc" } } }, 1] }],
])("what rules out two at once: %s", ([soloCause, options, facts]) => {
  const [{ move }] = moves([replica("web-0", "a", options)], facts);
  expect([move.soloCause, move.way === "Surge"]).toEqual([soloCause, !soloCause]);
});

test("only a claim that two nodes can mount is shared", () => {
  const modes = [["ReadWriteMany"], ["ReadOnlyMany"], ["ReadWriteOnce", "ReadOnlyMany"], ["ReadWriteOncePod"], []];
  const shared = modes.map(
    (accessModes) => !!claimInfoOf({ metadata: metadata("data"), spec: { accessModes } }).shareable,
  );
  expect(shared).toEqual([true, true, false, false, false]);
});

test("a detached pod is still its Deployment's, and a record that is not Rota's counts for nothing", () => {
  const pod = podInfoOf(detached("web-0", "a"));
  expect(pod).toMatchObject({ role: "Workload", workload: "Deployment default/web", owner: { uid: "uid-web-abc" } });
  expect([isDetached(pod), evictionRefusal(pod, policy().drain)]).toEqual([true, undefined]);
  expect(reattachPatch(detached("web-0", "a"))).toEqual({
    metadata: { labels: { "pod-template-hash": "abc" }, annotations: { "rota.dev/detached": null } },
  });
  for (const record of [{ hash: "a b" }, { at: "soon" }, { replicaSet: { name: "../x", uid: "" } }]) {
    const forged = detached("web-0", "a", record);
    expect([detachmentOf(forged), podInfoOf(forged).role]).toEqual([undefined, "Unmanaged"]);
  }
});

test("a pod that is given back has the annotations that it had, whatever options it has for Argo CD (G5)", () => {
  const [sync, compare] = ["sync", "compare"].map((name) => `argocd.argoproj.io/${name}-options`);
  const list = fc.array(fc.constantFrom("Prune=false", "Prune=confirm", "IgnoreExtraneous", " ", "")).map(String);
  const record = detachmentOf(detached("web-0", "a"));
  fc.assert(
    fc.property(fc.record({ [sync]: list, [compare]: list }, { requiredKeys: [] }), (own) => {
      const annotations = { ...own };
      const marked = patched(replica("web-0", "a", { annotations }), detachPatch(record, annotations));
      expect([sync, compare].map((key) => marked.metadata.annotations[key].split(",")[0])).toEqual([
        "Prune=false",
        "IgnoreExtraneous",
      ]);
      expect(patched(marked, reattachPatch(marked)).metadata.annotations).toEqual(annotations);
    }),
    { seed: 1 },
  );
  const earlier = patched(detached("web-0", "a"), { metadata: { annotations: { [sync]: "Prune=false" } } });
  expect(patched(earlier, reattachPatch(earlier)).metadata.annotations).toEqual({ [sync]: "Prune=false" });
});
