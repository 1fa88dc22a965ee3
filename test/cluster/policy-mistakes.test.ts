import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { helm } from "../rig/helm.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { simulate } from "../rig/simulate.ts";
import * as build from "../rig/workloads.ts";

const matchLabels = { pool: "db" };

/** What each policy has besides its name, the field that is refused, and how many of two nodes it claims. */
const MISTAKES: Record<string, [object, field: string, selected: number]> = {
  flat: [{ spec: { nodeSelector: matchLabels } }, "spec.nodeSelector.pool", 0],
  lower: [{ spec: { nodeselector: { matchLabels } } }, "spec.nodeselector", 0],
  outdented: [{ spec: {}, nodeSelector: { matchLabels } }, "nodeSelector", 0],
  day: [
    { spec: { nodeSelector: { matchLabels }, windows: [{ day: ["Sun"], start: "0:00", duration: "24h" }] } },
    "spec.windows[].day",
    1,
  ],
};

test("a mistyped policy is refused for every client, and one that is stored all the same widens to no node", async (t) => {
  const cluster = await simulate(t, { nodes: { a: {}, db: { labels: matchLabels } }, policy: null });
  await cluster.stageUpdate();
  const items = Object.entries(MISTAKES).map(([name, [fields]]) => ({ ...build.rebootPolicy(name, {}), ...fields }));
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const apply = (...flags: string[]) => cluster.plane.kubectl(["apply", ...flags, "-f", "-"], list);
  const untilJudged = (name: string) =>
    cluster.until(`${name} has a status`, async () => (await cluster.api.get(RebootPolicies, { name }))?.status, {
      interval: 100,
    });

  const chart = join(cluster.plane.folder, "policies");
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: policies, version: 1.0.0}");
  for (const item of items)
    writeFileSync(join(chart, "templates", `${item.metadata.name}.yaml`), JSON.stringify(item, null, 1));
  // Helm 4 applies on the server, strictly, unless it is told to work as Helm 3 does.
  const asHelm3 = (await helm(["version", "--short"])).startsWith("v3") ? [] : ["--server-side=false"];
  for (const install of [
    () => apply(),
    () => apply("--server-side"),
    () => apply("--validate=warn"),
    () => apply("--validate=false", "--server-side"),
    () => helm(["install", "policies", chart, ...asHelm3, `--kubeconfig=${cluster.plane.kubeconfig}`]),
  ]) {
    const refusal = await install().catch(({ stderr }) => stderr);
    for (const [, field] of Object.values(MISTAKES)) expect(refusal).toContain(`unknown field "${field}"`);
  }
  // A template whose value is unset leaves a null, which the API server would drop.
  const unset = () => cluster.setPolicy({ nodeSelector: { matchLabels: { pool: null } } }, "unset");
  await expect(unset()).rejects.toThrow('"spec.nodeSelector.matchLabels.pool" has no value');
  expect(await cluster.api.list(RebootPolicies)).toEqual([]);

  // As with `admissionPolicies: false`.
  await cluster.kubectl("delete", "validatingadmissionpolicybinding", "rota-policy-fields");
  await untilAdmissionIsCurrent(cluster.plane);
  await apply();
  for (const [name, [, field, selected]] of Object.entries(MISTAKES)) {
    const message = expect.stringContaining(field.replace("[]", "[0]"));
    expect(await untilJudged(name)).toMatchObject({ selected, conditions: [{ status: "False", message }] });
  }
  await unset();
  expect(await untilJudged("unset")).toMatchObject({ selected: 0, conditions: [{ status: "False" }] });
  expect(cluster.rebootOrder()).toEqual([]);
});

test("the status, plan and doctor name a lost tie, a missing policy and a misplaced hold", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { after: { policy: "stagign" } } });
  await cluster.setPolicy({}, "general");
  const web = build.deployment("web", { annotations: { "rota.dev/windows": "Sat 2:00 4h" } });
  await cluster.create({ ...web, metadata: { ...web.metadata, annotations: { "rota.dev/hold": "backup" } } });

  const statuses = () => cluster.kubectl("get", "rebootpolicies", "-o", "jsonpath={..conditions}");
  await expect.poll(statuses).toMatch(/stagign, which does not exist.*default has the same priority/);
  const [plan, doctor] = await Promise.all([cluster.rota("plan"), cluster.rota("doctor")]);
  for (const { stdout } of [plan, doctor])
    expect(stdout.replace(/\s+/g, " ")).toMatch(/stagign, which does not exist.*default has the same priority/);
  expect(doctor.stdout.replace(/\s+/g, " ")).toMatch(
    /Deployment default\/web has rota.dev\/hold.*Write rota.dev\/window\./,
  );
});

test("a node that lacks an exec hook waits undrained and says so, and goes once the file is there (G7)", async (t) => {
  const agentFlags = ({ root }) => ["--hooks-dir", join(root.path, "hooks")];
  const policy = { hooks: { afterReboot: [{ exec: "check-raid" }] } };
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { agentFlags }, policy });
  const install = (node: string, mode: number) =>
    cluster.host(node).root.write("hooks/check-raid", "#!/bin/sh\n", mode);
  const file = install("a", 0o644);
  install("b", 0o755);
  const phases = cluster.record(() => cluster.phase("a"));

  await cluster.stageUpdate();
  await cluster.untilRolledOut("b");
  expect(await cluster.untilWaiting("a", "Held")).toMatchObject({ cause: "HookMissing", subject: "hook/check-raid" });
  expect(phases).toEqual(["Idle", "Waiting"]);

  chmodSync(file, 0o755);
  await cluster.untilRolledOut("a");
});
