import fc from "fast-check";
import { expect, test } from "vitest";
import type { Deployment, PdbSpec, Pod, PodSpec } from "../../shared/kube/objects.ts";
import { detachmentOf, reattachPatch } from "../../shared/marks/detached.ts";
import { budgetsOver, deploymentInfoOf, isShareable } from "../../shared/rules/apps.ts";
import { evictionRefusal, isDetached, podInfoOf } from "../../shared/rules/pods.ts";
import { movesOf, type SurgeFacts } from "../../shared/rules/surge.ts";
import { iso } from "../../shared/time/clock.ts";
import { budget, deployment, detached, metadata, NOW, policy, replica } from "./app-fixtures.ts";

type Case = Partial<SurgeFacts> & { web?: Partial<Deployment["spec"]>; pdb?: [PdbSpec, number] };

function moves(pods: Pod[], { web, pdb, ...facts }: Case = {}) {
  return movesOf({
    deployment: deploymentInfoOf(deployment("web", { replicas: pods.length, ...web })),
    pods: pods.map(podInfoOf),
    node: "a",
    policy: policy(),
    turns: new Set(),
    hasOtherNodes: true,
    isShareable: (claim) => claim === "default/shared",
    budgetsOver: (pod) => budgetsOver(pod, pdb ? [budget("web", ...pdb)] : []),
    now: NOW,
    ...facts,
  });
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
  ["four, one of them on a node in a turn", on("abcc"), { turns: new Set("ab") }, "Surge"],
  ["a rolling update that takes all", on("aa"), { web: rolling({ maxUnavailable: "100%" }) }, "Evict SurgeLater"],
  ["an unready pod", [replica("web-0", "a", { ready: false })], {}, "Evict"],
  ["a PDB with room", on("ab"), { pdb: [{ maxUnavailable: 1 }, 1] }, "Evict"],
  ["a PDB that would let the last one go", on("a"), { pdb: [{ maxUnavailable: 1 }, 1] }, "Surge"],
  ["minAvailable: 1 of 1", on("a"), { pdb: [{ minAvailable: 1 }, 0] }, "Surge!"],
  ["minAvailable: 3 of 3", on("aab"), { pdb: [{ minAvailable: 3 }, 0] }, "Surge! SurgeLater!"],
  ["minAvailable: 90% of 3", on("abb"), { pdb: [{ minAvailable: "90%" }, 0] }, "Surge!"],
  ["a PDB that is closed for the moment", [...on("ab"), starting], { pdb: [{ minAvailable: 2 }, 0] }, "Evict"],
  ["maxUnavailable: 0", on("a"), { pdb: [{ maxUnavailable: 0 }, 0] }, "Evict"],
  ["maxUnavailable: 0%", on("a"), { pdb: [{ maxUnavailable: "0%" }, 0] }, "Evict"],
  ["minAvailable: 100%", on("a"), { pdb: [{ minAvailable: "100%" }, 0] }, "Evict"],
  [
    "never, and the reaper's authority",
    on("ab"),
    { pdb: [{ maxUnavailable: 0 }, 0], surgePdbs: ["default/web"] },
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
  ["another node's surge", [...on("a"), detached("web-1", "b"), starting], two, "SurgeLater"],
  ["another node's forgotten surge", [...on("a"), detached("web-1", "b", { at: iso(NOW - 3_600_000) })], two, "Surge"],
  ["a detached pod, scaled to zero", [detached("web-0", "a")], { web: { replicas: 0 } }, "Evict"],
  ["a detached pod, deleted", [detached("web-0", "a")], { deployment: undefined }, "Evict"],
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
  expect(moves([replica("web-0", "a", options)], facts)).toMatchObject([
    soloCause ? { action: "Evict", soloCause } : { action: "Surge" },
  ]);
});

test("only a claim that two nodes can mount is shared", () => {
  const modes = [["ReadWriteMany"], ["ReadOnlyMany"], ["ReadWriteOnce", "ReadOnlyMany"], ["ReadWriteOncePod"], []];
  const shared = modes.map((accessModes) => isShareable({ metadata: metadata("data"), spec: { accessModes } }));
  expect(shared).toEqual([true, true, false, false, false]);
});

test("a detached pod is still its Deployment's, and a record that is not Rota's counts for nothing", () => {
  const pod = podInfoOf(detached("web-0", "a"));
  expect(pod).toMatchObject({ role: "Workload", replica: { deployment: "web" }, owner: { uid: "uid-web-abc" } });
  expect([isDetached(pod), evictionRefusal(pod, policy().drain)]).toEqual([true, undefined]);
  expect(reattachPatch(detached("web-0", "a"))).toEqual({
    metadata: { labels: { "pod-template-hash": "abc" }, annotations: { "rota.dev/detached": null } },
  });
  for (const record of [{ hash: "a b" }, { at: "soon" }, { replicaSet: { name: "../x", uid: "" } }]) {
    const forged = detached("web-0", "a", record);
    expect([detachmentOf(forged), podInfoOf(forged).role]).toEqual([undefined, "Unmanaged"]);
  }
});

test("two drains in any order end, and never leave fewer than a rolling update would (G9)", () => {
  const layout = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 9 });
  const order = fc.infiniteStream(fc.constantFrom("a", "b", "start"));
  fc.assert(
    fc.property(layout, fc.nat(4), fc.integer({ min: 1, max: 3 }), order, (nodes, maxUnavailable, maxSurge, steps) => {
      const web = { replicas: nodes.length, ...rolling({ maxUnavailable, maxSurge }) };
      const pods = new Map(on(nodes.join("")).map((pod) => [pod.metadata.name, pod]));
      const infos = () => [...pods.values()].map(podInfoOf);
      for (let step = 0; infos().some(({ node }) => node !== "c"); step++) {
        expect(step).toBeLessThan(1000);
        const node = steps.next().value;
        const slow = infos().find(({ ready }) => !ready);
        if (node === "start" && slow) pods.set(slow.name, replica(slow.name, "c"));
        for (const move of moves([...pods.values()], { web, node, turns: new Set("ab"), now: NOW + step })) {
          const { name } = move.pod;
          if (move.action === "Evict") pods.delete(name);
          else if (move.action !== "Surge") continue;
          else pods.set(name, detached(name, node, { serving: move.serving, at: iso(NOW + step) }));
          if (!isDetached(move.pod)) pods.set(`${name}r`, replica(`${name}r`, "c", { ready: false }));
        }
        const floor = Math.max(1, nodes.length - maxUnavailable);
        expect(infos().filter(({ ready }) => ready).length).toBeGreaterThanOrEqual(floor);
        expect(infos().filter(isDetached).length).toBeLessThanOrEqual(maxSurge);
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});
