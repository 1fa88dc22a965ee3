import { expect, test } from "vitest";
import { isReady } from "../../shared/kube/objects.ts";
import { Deployments, Pods } from "../../shared/kube/resources.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import * as build from "../rig/workloads.ts";
import { isEviction, untilReason } from "./drain-support.ts";
import { StandIn } from "./operator-support.ts";

const key = (name: string) => ({ name, namespace: "default" });
const uidsOf = (cluster: Cluster, app: string) => cluster.pods(app).map(({ metadata }) => metadata.uid);

/** Gives, by app, the fewest pods that have served from now on. Each pod takes a moment to start. */
function fewestOf(cluster: Cluster, ...apps: string[]) {
  for (const app of apps) cluster.behave(app, { readyAfter: 400 });
  const counts = apps.map((app) => [app, cluster.record(() => cluster.serving(app))] as const);
  return () => Object.fromEntries(counts.map(([app, each]) => [app, Math.min(...each)]));
}

test("at a budget of 3, a set keeps two of three and a pair with a host port one, and other nodes go beside them (G8)", async (t) => {
  const nodes = ["a", "b", "c", "d"];
  const cluster = await simulate(t, { nodes, policy: { maxUnavailable: 3 } });
  const containers = [{ name: "main", image: "simulated", ports: [{ containerPort: 80, hostPort: 80 }] }];
  await cluster.deployment("edge", { replicas: 2, on: ["a", "d"], spec: { containers } });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "c"] });
  const fewest = fewestOf(cluster, "db", "edge");
  const widths = cluster.record(() => cluster.slotHolders().length);

  await Promise.all(["b", "c", "d"].map((name) => cluster.requestReboot(name)));
  await cluster.until("two are in a turn", () => widths.includes(2));
  await cluster.requestReboot("a");
  await cluster.untilRolledOut(...nodes);

  expect([fewest(), cluster.rebootOrder().sort()]).toEqual([{ db: 2, edge: 1 }, nodes]);
});

test("pods that share a node leave in steps (G8)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  await Promise.all([cluster.statefulSet("db", { replicas: 3 }), cluster.deployment("web", { replicas: 4 })]);
  const strategy = { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };
  await cluster.api.patch(Deployments, key("web"), { spec: { strategy } });
  await cluster.addMachine("b");
  const fewest = fewestOf(cluster, "db", "web");

  await cluster.requestReboot("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect([fewest(), cluster.host("a").reboots]).toMatchObject([{ db: 2, web: 3 }, [{ pods: [] }]]);
});

test("a node waits for pods that could not be made again, and for a set that is short, also after maxDelay (G8)", async (t) => {
  const policy = { maxUnavailable: 3, workloadRules: { maxDelay: "1s" } };
  const cluster = await simulate(t, { nodes: ["a"], policy });
  await cluster.namespace("shop");
  await cluster.deployment("web", { namespace: "shop", replicas: 3 });
  await Promise.all(["b", "c", "d"].map((name) => cluster.addMachine(name)));
  await cluster.kubectl("label", "namespace", "shop", "pod-security.kubernetes.io/enforce=restricted");
  const ordered = build.statefulSet("queue", { localDisks: ["d", "b", "d"] });
  Object.assign(ordered.at(-1).spec, { podManagementPolicy: "OrderedReady" });
  await cluster.create(...ordered);
  await cluster.statefulSet("db", { localDisks: ["d", "c", "d"] });
  await cluster.until("the queue serves", () => cluster.serving("queue") === 3);
  await cluster.pdb("queue", { minAvailable: 1 });
  for (const member of ["queue-0", "db-0"]) cluster.behave(member, { unready: true });
  await cluster.until("both show it", () => ["queue", "db"].every((app) => !cluster.pods(app).every(isReady)));
  const fewest = fewestOf(cluster, "web", "queue", "db");

  await Promise.all(["a", "b", "c"].map((name) => cluster.requestReboot(name)));
  await untilReason(cluster, "a", "deployment/shop/web", /PodSecurity/);
  await untilReason(cluster, "b", "statefulset/default/queue", /queue-0/);
  await untilReason(cluster, "c", "statefulset/default/db", /db-0/);
  await cluster.settle();

  expect([fewest(), cluster.rebootOrder(), cluster.slotHolders()]).toEqual([{ web: 3, queue: 2, db: 2 }, [], []]);
});

test("nodes that are not drained go one at a time, if their PDB has no room for both (G8)", async (t) => {
  const policy = { maxUnavailable: 2, drain: { mode: "Skip" } };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy });
  await cluster.statefulSet("db", { localDisks: ["a", "b", "b", "c", "c"] });
  await cluster.pdb("db", { maxUnavailable: 2 });
  const fewest = fewestOf(cluster, "db");

  await Promise.all(["a", "b"].map((name) => cluster.requestReboot(name)));
  await cluster.untilRolledOut("a", "b");

  expect(fewest()).toEqual({ db: 3 });
});

test("under a PDB, a surge ends when its Deployment is emptied or deleted, and when its pod changes as it is evicted", async (t) => {
  const apps = ["emptied", "deleted", "touched"];
  const cluster = await simulate(t, {
    nodes: ["a"],
    machines: { proxied: true },
    policy: { drain: { timeout: "20s" } },
  });
  await Promise.all(apps.map((app) => cluster.deployment(app)));
  await Promise.all(apps.map((app) => cluster.pdb(app, { minAvailable: 1 })));
  await cluster.addMachine("b");
  for (const app of apps) {
    cluster.behave(app, { unready: true });
    cluster.behave(cluster.pods(app)[0].metadata.name, { unready: false });
  }
  const [{ metadata }] = cluster.pods("touched");
  const remove = cluster.host("a").agent.proxy.intercept(async (request) => {
    if (!isEviction(request) || !request.path.includes(metadata.name)) return undefined;
    remove();
    await cluster.api.patch(Pods, metadata, { metadata: { annotations: { note: "seen" } } });
    return undefined;
  });
  await cluster.requestReboot("a");
  await cluster.until("each has a twin", () => apps.every((app) => cluster.pods(app).length === 2));

  await cluster.api.patch(Deployments, key("emptied"), { spec: { replicas: 0 } });
  await cluster.api.delete(Deployments, key("deleted"));
  cluster.behave("touched", { unready: false });

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect([apps.map((app) => cluster.pods(app).length), cluster.host("a").reboots]).toMatchObject([
    [0, 0, 1],
    [{ pods: [] }],
  ]);
});

test("Argo CD would prune no pod in mid-surge, and a pod that is given back is as it was (G5, G9)", async (t) => {
  const [sync, compare] = ["sync", "compare"].map((name) => `argocd.argoproj.io/${name}-options`);
  const cluster = await simulate(t, { nodes: ["a"] });
  await cluster.deployment("web", { annotations: { [sync]: "Replace=true" } });
  await cluster.addMachine("b");
  const [{ metadata }] = cluster.pods("web");
  cluster.behave("web", { unready: true });
  cluster.behave(metadata.name, { unready: false });
  const original = () => cluster.pods("web").find((pod) => pod.metadata.uid === metadata.uid)?.metadata;
  const isPrunable = cluster.record(() => {
    const { ownerReferences = [], annotations = {} } = original() ?? {};
    return ownerReferences.length === 0 && !annotations[sync]?.split(",").includes("Prune=false");
  });

  await cluster.requestReboot("a");
  await cluster.until("it has no owner", () => !original()?.ownerReferences?.length);
  expect(original()?.annotations).toMatchObject({ [sync]: "Prune=false,Replace=true", [compare]: "IgnoreExtraneous" });
  expect(isPrunable).toEqual([false]);
  await cluster.annotate("a", { "rota.dev/hold": "disk" });
  await cluster.untilTurnEnds("a");

  await expect.poll(() => original()?.annotations).toEqual(metadata.annotations);
});

function job(name: string, node: string, backoffLimit: number): build.Manifest {
  const { spec } = build.barePod(name, { startOn: node, spec: { restartPolicy: "Never" } });
  const template = { metadata: { labels: { app: name } }, spec };
  return { apiVersion: "batch/v1", kind: "Job", metadata: key(name), spec: { template, backoffLimit } };
}

test("by default a Job gets time to finish, and at the limit one that would fail for good holds its node", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { maxUnavailable: 2 } });
  await cluster.create(job("short", "a", 6), job("once", "b", 0));
  await cluster.until("they run", () => cluster.serving("short") + cluster.serving("once") === 2);
  const once = uidsOf(cluster, "once");

  await cluster.requestReboot("a");
  await cluster.until("it waits for the Job", () => cluster.status("a").turn?.waitingFor === "Jobs");
  cluster.behave("short", { finished: "Succeeded" });
  await cluster.untilRolledOut("a");
  expect(await cluster.kubectl("get", "job", "short", "-o", "jsonpath={.status.succeeded} {.status.failed}")).toMatch(
    /^1\s*$/,
  );

  await cluster.setPolicy({ drain: { waitForJobs: "1s" } });
  await cluster.requestReboot("b");
  await untilReason(
    cluster,
    "b",
    `pod/default/${cluster.pods("once")[0].metadata.name}`,
    /would fail its Job once for good/,
  );
  expect([uidsOf(cluster, "once"), cluster.serving("once"), cluster.host("b").reboots]).toEqual([once, 1, []]);
});

test("a pod that stops more slowly than drain.timeout is evicted once, and its node reboots", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { drain: { timeout: "2s" } } });
  await cluster.statefulSet("db", { localDisks: ["a"] });
  cluster.behave("db", { stopsAfter: 4000 });

  await cluster.requestReboot("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(cluster.host("a").reboots).toMatchObject([{ pods: [] }]);
});

test("a custom resource whose scale cannot be read keeps its node until an override, and then leaves in steps (G8)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const operator = new StandIn(t, cluster);
  const owner = await operator.resource("Queue", { replicas: 2 });
  // As after an operator's upgrade that moved the field.
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const subresources = { scale: { specReplicasPath: ".spec.replicas.count", statusReplicasPath: ".status.n" } };
  const spec = { versions: [{ name: "v1", served: true, storage: true, schema, subresources }] };
  await cluster.kubectl("patch", "crd/queues.stand-in.example.com", "--type=merge", "-p", JSON.stringify({ spec }));
  await expect
    .poll(() => cluster.kubectl("get", "queue/main", "--subresource=scale").catch(String))
    .toMatch(/accessor/);
  for (const name of ["queue-0", "queue-1"]) await operator.keepPod(name, owner, ["a", "b"]);
  await cluster.addMachine("b");
  const fewest = fewestOf(cluster, "queue");

  await cluster.requestReboot("a");
  await cluster.until("it waits", () => cluster.why("a").some(({ cause }) => cause === "WorkloadUnread"));
  expect((await cluster.rota("impact")).stdout).toMatch(/Blocks +Its scale cannot be read/);
  await cluster.rota("request", "a", "--ignore", "workloads", "--yes");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(fewest()).toEqual({ queue: 1 });
});
