import { expect, test } from "vitest";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";

const HOSTNAME = "kubernetes.io/hostname";
const matching = (app: string) => ({ topologyKey: HOSTNAME, labelSelector: { matchLabels: { app } } });
const spread = (app: string) => ({
  topologySpreadConstraints: [{ ...matching(app), maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
});

async function impactOn(cluster: Cluster, ...flags: string[]) {
  const { stdout, exitCode } = await cluster.rota("impact", "--workloads-in", "default", "-o", "json", ...flags);
  return { exitCode, ...Object.fromEntries(JSON.parse(stdout).workloads.map((each) => [each.name, each])) };
}

test("no drain begins that would leave a single replica down, or preempt a member (G11)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy: { maxUnavailable: 3 } });
  await cluster.create({
    apiVersion: "scheduling.k8s.io/v1",
    kind: "PriorityClass",
    metadata: { name: "high" },
    value: 9,
  });
  await cluster.statefulSet("db", { localDisks: ["b"], cpu: "5" });
  await cluster.pdb("db", { minAvailable: 1 });
  await cluster.deployment("vip", { cpu: "5", startOn: "a", spec: { priorityClassName: "high" } });
  await cluster.deployment("plain", { cpu: "5" });
  const serving = cluster.record(() => ["db", "vip", "plain"].map((app) => cluster.serving(app)).join());
  const holders = cluster.record(() => cluster.slotHolders());

  expect(await impactOn(cluster, "--fail-on", "Outage")).toMatchObject({
    exitCode: 1,
    vip: { impact: "Blocks", reason: "WouldPreempt", replicas: 1, fewestReady: 1 },
    plain: { impact: "Blocks", reason: "NoRoom", replicas: 1, fewestReady: 1 },
  });
  await cluster.stageUpdate();
  await cluster.until("a would preempt", () => cluster.why("a").some(({ cause }) => cause === "WouldPreempt"));
  expect((await cluster.untilWaiting("c", "NoRoom")).message).toContain("cpu 5");
  await cluster.settle();
  expect([serving, holders]).toEqual([["1,1,1"], [[]]]);
});

test("no drain begins that a hard spread and a PDB would not let finish, and the fix that impact names works (G11)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"] });
  await cluster.deployment("web", { replicas: 6, spec: spread("web") });
  await cluster.pdb("web", { maxUnavailable: 1 });
  const holders = cluster.record(() => cluster.slotHolders());

  const fix = expect.stringContaining("nodeTaintsPolicy: Honor");
  expect(await impactOn(cluster)).toMatchObject({ web: { impact: "Blocks", fix } });
  await cluster.stageUpdate();
  for (const node of ["a", "b", "c"]) expect((await cluster.untilWaiting(node, "NoRoom")).unblockedBy).toEqual(fix);
  expect(holders).toEqual([[]]);

  const path = "/spec/template/spec/topologySpreadConstraints/0/nodeTaintsPolicy";
  await cluster.kubectl(
    "patch",
    "deployment/web",
    "--type=json",
    "-p",
    JSON.stringify([{ op: "add", path, value: "Honor" }]),
  );
  await cluster.untilRolledOut();
});

test("pods that their own rules keep apart go one short at once, and end one to a node (G11)", async (t) => {
  // A turn that waited for room would outlast the test.
  const cluster = await simulate(t, { nodes: ["a", "b"], policy: { drain: { surge: { noRoomTimeout: "1h" } } } });
  const specs = {
    spread: spread("spread"),
    repelled: {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [matching("repelled")] } },
    },
    port: { containers: [{ name: "main", image: "simulated", ports: [{ containerPort: 80, hostPort: 80 }] }] },
  };
  const apps = Object.keys(specs);
  for (const [app, spec] of Object.entries(specs)) await cluster.deployment(app, { replicas: 2, spec });
  const counts = apps.map((app) => cluster.record(() => cluster.serving(app)));

  const said = await impactOn(cluster);
  await cluster.stageUpdate();
  await cluster.untilRolledOut();
  await cluster.until("all serve", () => apps.every((app) => cluster.serving(app) === 2));

  for (const [index, app] of apps.entries()) {
    expect(said[app]).toMatchObject({ impact: "Reduced", reason: "NoRoom", fewestReady: Math.min(...counts[index]) });
    expect(new Set(cluster.pods(app).map(({ spec }) => spec.nodeName))).toEqual(new Set(["a", "b"]));
  }
});
