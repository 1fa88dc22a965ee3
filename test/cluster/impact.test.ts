import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isReady } from "../../shared/kube/objects.ts";
import { runRota } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import { barePod, rebootPolicy } from "../rig/workloads.ts";

const impacts = (json: string): Record<string, string> =>
  Object.fromEntries(JSON.parse(json).workloads.map(({ name, impact }) => [name, impact]));

test("rota impact judges each workload, its fixes work when pasted, and one namespace's rights are enough", async (t) => {
  const machines = { startAgent: false };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], machines, policy: null, coordinator: false });
  const shop = { namespace: "shop" };
  await cluster.namespace("shop");
  const { spec } = barePod("report", { spec: { restartPolicy: "Never" } });
  const template = { metadata: { labels: { app: "report" } }, spec };
  await Promise.all([
    ...["cart", "legacy", "ledger"].map((name) => cluster.deployment(name, shop)),
    cluster.deployment("front", { ...shop, replicas: 4 }),
    cluster.deployment("printer", { on: "a" }),
    cluster.statefulSet("db", { localDisks: ["a", "b", "c"] }),
    cluster.create({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "report", namespace: "default" },
      spec: { template },
    }),
  ]);
  await cluster.until("the Job runs", () => cluster.pods("report").some(isReady));
  await cluster.kubectl(
    "patch",
    "-n",
    "shop",
    "deployment/legacy",
    "-p",
    '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}',
  );
  await cluster.pdb("cart", { ...shop, minAvailable: 1 });
  await cluster.pdb("ledger", { ...shop, maxUnavailable: 0 });

  const first = await cluster.rota("impact", "-o", "json", "--fail-on", "Outage");
  const inShop = { ledger: "Blocks", legacy: "Outage", front: "Reduced", cart: "None" };
  expect([first.exitCode, first.stderr]).toEqual([1, ""]);
  expect(impacts(first.stdout)).toMatchObject({ ...inShop, printer: "Outage", report: "None", db: "Reduced" });
  const text = await cluster.rota("impact");
  expect(text).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/Blocks .*Outage .*Reduced /s),
  });

  const file = `${cluster.plane.kubeconfig}.policy`;
  writeFileSync(file, JSON.stringify(rebootPolicy("default", { drain: { waitForJobs: "0s" } })));
  expect(impacts((await cluster.rota("impact", "-f", file, "-o", "json")).stdout)).toMatchObject({
    report: "Interrupted",
  });

  await cluster.kubectl("delete", "pdb", "-n", "shop", "ledger");
  const later = ["--from", "2099-01-01T02:00", "--turn-duration", "1h"];
  const { waves, bound } = JSON.parse((await cluster.rota("plan", "-f", file, ...later, "-o", "json")).stdout);
  expect(waves.map(({ start }) => start.slice(0, 13))).toEqual(["2099-01-01T02", "2099-01-01T03", "2099-01-01T04"]);
  expect(bound).toMatchObject({ by: "Workload" });
  for (const flag of ["--from=soon", "--turn-duration=0s", "--turn-duration=5"])
    expect(await cluster.rota("plan", flag)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(`${flag.split("=")[0]}: `),
    });
  await cluster.pdb("ledger", { ...shop, maxUnavailable: 0 });

  await cluster.kubectl(
    "create",
    "role",
    "-n",
    "shop",
    "team",
    "--verb=list",
    "--resource=pods,deployments,statefulsets,pdb",
  );
  await cluster.kubectl("create", "rolebinding", "-n", "shop", "team", "--role=team", "--serviceaccount=shop:default");
  const token = (await cluster.kubectl("create", "token", "-n", "shop", "default")).trim();
  const KUBECONFIG = cluster.plane.writeKubeconfig("team", { token });
  const asTeam = (...args: string[]) => runRota(["impact", ...args], { KUBECONFIG });
  expect(await asTeam()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("--workloads-in NAMESPACE") });
  expect(impacts((await asTeam("-n", "shop", "-o", "json")).stdout)).toEqual(inShop);
  writeFileSync(
    KUBECONFIG,
    readFileSync(KUBECONFIG, "utf8").replace('"user":"team"', '"user":"team","namespace":"shop"'),
  );
  const limited = await asTeam();
  expect(limited.stdout).toMatch(/4 workloads in shop.*You may not read: other namespaces; .*Nodes/s);

  for (const { namespace, fix } of JSON.parse(first.stdout).workloads) {
    const words = /: kubectl (.*)/.exec(fix)?.[1]?.replaceAll("'", "").split(" ");
    if (namespace === "shop" && words) await cluster.kubectl(...words);
  }
  const isMended = async () =>
    (await cluster.rota("impact", "--workloads-in", "shop", "--fail-on", "Reduced")).exitCode === 0;
  await cluster.until("no workload in shop would notice", isMended);
});

test("rota impact sees a full quota, and a Service that a surge would empty", async (t) => {
  const machines = { startAgent: false };
  const cluster = await simulate(t, { nodes: ["a", "b"], machines, policy: null, coordinator: false });
  await cluster.namespace("tight");
  await Promise.all([cluster.deployment("web"), cluster.deployment("api", { namespace: "tight" })]);
  await cluster.kubectl("expose", "pod", cluster.pods("web")[0].metadata.name, "--name=front", "--port=80");
  t.onTestFinished(async () => void (await cluster.plane.kubectl(["delete", "service", "front"])));
  await cluster.kubectl("create", "quota", "-n", "tight", "one", "--hard=pods=1");
  t.onTestFinished(async () => void (await cluster.plane.kubectl(["delete", "quota", "-n", "tight", "one"])));
  // The rig does not run the controller that counts.
  const status = JSON.stringify({ status: { hard: { pods: "1" }, used: { pods: "1" } } });
  await cluster.kubectl("patch", "quota", "-n", "tight", "one", "--subresource=status", "--type=merge", "-p", status);
  const workloads = async () => JSON.parse((await cluster.rota("impact", "-o", "json")).stdout).workloads;

  const [api, web] = await workloads();
  expect(api).toMatchObject({ name: "api", impact: "Blocks", reason: "QuotaFull" });
  expect(web).toMatchObject({ name: "web", impact: "Outage", reason: "ServiceSelectsHash" });

  await cluster.kubectl(...web.fix.split("kubectl ")[1].replaceAll("'", "").split(" "));
  expect((await workloads())[1]).toMatchObject({ name: "web", impact: "None" });
});
