import { expect, test } from "vitest";
import type { Api, Patch } from "../../shared/kube/api.ts";
import { connect } from "../../shared/kube/connect.ts";
import { controllerOf, isReady, type Pod } from "../../shared/kube/objects.ts";
import { Deployments, Pods } from "../../shared/kube/resources.ts";
import { detachPatch, reattachPatch } from "../../shared/marks/detached.ts";
import { settleStray } from "../../shared/marks/stray-pods.ts";
import type { Cluster } from "../rig/cluster.ts";
import { ApiProxy } from "../rig/proxy.ts";
import { tokenFor } from "../rig/rota-process.ts";
import { simulate } from "../rig/simulate.ts";

const APPS = ["needed", "replaced", "deleted"];

/** As an agent would, whose turn has since ended. */
async function detach(cluster: Cluster, app: string): Promise<Pod> {
  const pod = cluster.pods(app)[0] as Pod;
  const { name = "", uid = "" } = controllerOf(pod) ?? {};
  const owner = await cluster.api.get(Deployments, { namespace: "default", name: app });
  const owners = { replicaSet: { name, uid }, deployment: { name: app, uid: owner?.metadata.uid ?? "" } };
  const hash = pod.metadata.labels?.["pod-template-hash"] ?? "";
  await cluster.api.patch(
    Pods,
    pod.metadata,
    detachPatch({ hash, ...owners, turn: "gone", at: new Date().toISOString() }),
  );
  await cluster.until(`${app} has a replacement`, () => cluster.pods(app).length === 2);
  return pod;
}

/** One pod whose replacement is not Ready, one whose replacement is, and one whose Deployment has been deleted. */
async function leaveStrays(cluster: Cluster) {
  await Promise.all(APPS.map((app) => cluster.deployment(app)));
  cluster.behave("needed", { readyAfter: 3_600_000 });
  const [needed, replaced] = (await Promise.all(APPS.map((app) => detach(cluster, app)))) as [Pod, Pod];
  // With this, no eviction can remove the last pod.
  await cluster.pdb("deleted", { minAvailable: 1 });
  await cluster.kubectl("delete", "deployment", "deleted", "--cascade=foreground");
  await cluster.until("replaced has two Ready pods", () => cluster.pods("replaced").filter(isReady).length === 2);
  return { needed, replaced };
}

async function expectSettled(cluster: Cluster, { needed, replaced }: Record<"needed" | "replaced", Pod>) {
  const owned = (app: string) => cluster.pods(app).map((pod) => controllerOf(pod) && pod.metadata.name);
  await cluster.until("each has its own number of pods", () => APPS.map((app) => owned(app).length).join() === "1,1,0");
  expect(owned("needed")).toEqual([needed.metadata.name]);
  expect(owned("replaced")).toEqual([expect.not.stringContaining(replaced.metadata.name)]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
}

test("the coordinator gives back or evicts the pods that a surge left behind, and may change no other (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { startAgent: false }, coordinator: false });
  const strays = await leaveStrays(cluster);
  const token = await tokenFor(cluster.api, "coordinator");
  const connection = connect({ kubeconfig: cluster.plane.writeKubeconfig("strays", { token }) });
  t.onTestFinished(() => connection.close());
  const api: Api = connection.api;
  const stray = strays.needed.metadata;
  const owned = (cluster.pods("replaced").find((pod) => controllerOf(pod)) as Pod).metadata;
  const record = { "rota.dev/detached": null };
  const patch = (key: typeof stray, metadata: Patch["metadata"]) => () => api.patch(Pods, key, { metadata });
  const evict = (labels: object) => () => {
    const metadata = { name: owned.name, namespace: "default", labels };
    return api.post(Pods, owned, "eviction", { apiVersion: "policy/v1", kind: "Eviction", metadata });
  };
  for (const write of [
    patch(stray, { annotations: record, labels: { "pod-template-hash": "other" } }),
    patch(stray, { annotations: record, labels: { app: "other" } }),
    patch(stray, { annotations: record, finalizers: ["example.com/keep"] }),
    patch(stray, { annotations: { ...record, "argocd.argoproj.io/sync-options": "Force=true" } }),
    patch(stray, { annotations: record, ownerReferences: [{ ...controllerOf({ metadata: owned }) }] }),
    patch(owned, { annotations: { "rota.dev/detached": "{}" } }),
    patch(owned, { labels: { "pod-template-hash": null } }),
    evict({}),
    evict({ "rota.dev/drain": "stray" }),
  ])
    await expect(write()).rejects.toMatchObject({ status: { code: 422 } });

  await cluster.startCoordinator();
  await expectSettled(cluster, strays);
});

test("rota cleanup does the same (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { startAgent: false }, coordinator: false });
  const strays = await leaveStrays(cluster);
  expect(await cluster.rota("cleanup", "--yes")).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("3 detached pods"),
  });
  await expectSettled(cluster, strays);
});

test("a pod that is given back just before its eviction stays, and one that merely changes still goes (G9)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { startAgent: false }, coordinator: false });
  const proxy = await ApiProxy.start(cluster.plane);
  // As in `rota cleanup`, no admission policy stands in the way.
  const token = cluster.plane.adminToken;
  const connection = connect({ kubeconfig: cluster.plane.writeKubeconfig("strays", { token }, proxy.url) });
  t.onTestFinished(() => {
    connection.close();
    proxy.stop();
  });
  const settleAfter = async (app: string, change: (pod: Pod) => Patch | undefined) => {
    await cluster.deployment(app);
    const { metadata } = await detach(cluster, app);
    await cluster.until(`${app} has two Ready pods`, () => cluster.pods(app).filter(isReady).length === 2);
    const remove = proxy.intercept(async ({ path }) => {
      if (!path.includes("/eviction")) return undefined;
      remove();
      await cluster.api.update(Pods, metadata, change);
      return undefined;
    });
    return settleStray(connection.api, metadata, "gone");
  };

  expect(await settleAfter("returned", reattachPatch)).toBeUndefined();
  expect(await settleAfter("touched", () => ({ metadata: { annotations: { note: "seen" } } }))).toBe("Evicted");
  await cluster.until("each has one Ready pod, which its ReplicaSet owns", () =>
    ["returned", "touched"].every(
      (app) => cluster.pods(app).length === 1 && cluster.pods(app).every((pod) => isReady(pod) && controllerOf(pod)),
    ),
  );
});
