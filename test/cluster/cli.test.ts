import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BEFORE_REBOOT_HOOKS, HOLD, PHASE } from "../../shared/api/names.ts";
import { readState } from "../../shared/api/state.ts";
import { Leases } from "../../shared/kube/resources.ts";
import { type Cluster, runRota } from "../rig/cluster.ts";
import { tempFolder } from "../rig/janitor.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import { applyPdbs, failEvictions, isRelaxed, pdbsAsOwned, podOf } from "./drain-support.ts";

const HOOK = "example.com/ready";

async function succeeds(cluster: Cluster, ...args: string[]) {
  const { exitCode, stdout, stderr } = await cluster.rota(...args);
  expect({ args, exitCode, stderr }).toEqual({ args, exitCode: 0, stderr: "" });
  return stdout;
}

async function json(cluster: Cluster, ...args: string[]) {
  return JSON.parse(await succeeds(cluster, ...args, "-o", "json"));
}

test("why names the pod that holds a node and its reason, and kubectl shows Held (G7)", async (t) => {
  const cluster = await simulate(t, { nodes: ["n0", "n1"] });
  await cluster.deployment("backup", { on: "n0", annotations: { "rota.dev/hold": "nightly backup" } });
  await cluster.deployment("db", { on: "n1" });
  await cluster.pdb("db", { maxUnavailable: 0 });
  await cluster.stageUpdate();
  await Promise.all([cluster.untilWaiting("n0", "Held"), cluster.untilWaiting("n1", "DrainBlocked")]);

  const sentence = `Pod default/${cluster.pods("backup")[0]?.metadata.name} holds this node: nightly backup.`;
  expect(await succeeds(cluster, "why", "n0")).toContain(sentence);
  expect(await cluster.kubectl("get", "nodereboots")).toMatch(/n0 +Waiting +Held/);
  expect(await succeeds(cluster, "status")).toMatch(/Held +1 +n0[\s\S]*DrainBlocked +1 +n1/);
  expect(await json(cluster, "plan")).toMatchObject({ waves: [{ nodes: ["n0"] }], never: [{ node: "n1" }] });
  expect(await succeeds(cluster, "doctor")).toMatch(/ok +Rights[\s\S]*warn +PDBs.*default\/db/);

  await cluster.coordinator.stop();
  await cluster.kubectl("delete", "clusterrolebinding", "rota-agent");
  const alone = await succeeds(cluster, "why", "n0");
  expect(alone).toContain("No coordinator is leading");
  expect(alone).toContain(sentence);
  expect(await cluster.rota("doctor")).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/fail +Rights +rota-agent may not[\s\S]*fail +Leader/),
  });
});

test("status counts nodes that are cordoned or NotReady against the budget, as the coordinator does", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy: { maxUnavailable: 2, minInterval: "1h" } });
  await cluster.requestReboot("a");
  await cluster.untilRolledOut("a");
  await cluster.requestReboot("a");
  await cluster.untilWaiting("a", "MinInterval");
  await cluster.coordinator.stop();
  await cluster.kubectl("cordon", "b");
  cluster.host("c").setReady(false);

  await expect.poll(() => succeeds(cluster, "status")).toContain("b (cordoned), c (NotReady)");
});

test("an urgent request passes a freeze and a hold but not a pause, and --wait sees it through", async (t) => {
  const freezes = [{ firstDay: "2000-01-01", lastDay: "2099-01-01" }];
  const cluster = await simulate(t, { nodes: { a: { labels: { pool: "web" } }, b: {} }, policy: { freezes } });
  await succeeds(cluster, "hold", "a", "b", "--reason", "bad disk", "--yes");
  await succeeds(cluster, "pause", "default", "--reason", "incident", "--yes");
  await succeeds(cluster, "request", "b", "--yes");
  await succeeds(cluster, "request", "-l", "pool=web", "--ignore", "freezes,holds", "--for", "1h", "--yes");
  expect((await cluster.untilWaiting("a", "Paused")).message).toContain("incident");
  expect((await cluster.untilWaiting("b", "Held")).message).toContain("bad disk");
  expect(await cluster.events("a")).toContainEqual(expect.objectContaining({ reason: "RebootOverride" }));

  await succeeds(cluster, "resume", "--yes");
  await succeeds(cluster, "status", "--wait", "-l", "pool=web");
  await succeeds(cluster, "unhold", "-l", "pool!=web", "--yes");
  await expect.poll(() => cluster.why("b").map(({ code }) => code)).toEqual(["Frozen"]);
  expect(cluster.node("a")?.metadata.annotations?.[HOLD]).toBe("bad disk");
  expect(cluster.rebootOrder()).toEqual(["a"]);
});

test("--wait fails on a rollback, whose halt only --os-version lifts", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"] });
  cluster.host("a").rollsBack = true;
  await cluster.stageUpdate("a");
  await cluster.untilRebooted("a");
  await cluster.stageUpdate("b");
  const command = `rota resume --os-version ${NEW_VERSION}`;
  expect(await cluster.rota("status", "--wait")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(command),
  });

  expect(await json(cluster, "resume", "--yes")).toMatchObject({ changed: false });
  await succeeds(cluster, "resume", "--os-version", NEW_VERSION, "--yes");
  await cluster.untilRolledOut("b");
  expect((await readState(cluster.api, "rota-system")).halts).toEqual([]);
});

test("cleanup ends a turn whose agent and coordinator are gone, and a new start repeats nothing (G5)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"] });
  await cluster.requestReboot("c", "from-git");
  await cluster.untilRolledOut("c");
  await cluster.kubectl("cordon", "c");
  await cluster.setPolicy({ maxUnavailable: 2, hooks: { afterDrain: [{ annotation: HOOK }] } });
  await succeeds(cluster, "request", "a", "--yes");
  await cluster.untilAsked("a", "AfterDrain");
  await succeeds(cluster, "request", "b", "--yes");
  await cluster.until("b is tainted", () => cluster.leftoverMarks().includes("node/b: rota.dev/reboot-pending"));
  await Promise.all(cluster.processes.map((each) => each.kill()));
  await cluster.annotate("a", { [HOOK]: "true" });

  await succeeds(cluster, "cleanup", "--yes");
  await expect.poll(() => cluster.leftoverMarks()).toEqual(["node/c: cordon"]);
  expect(cluster.node("a")?.metadata.annotations ?? {}).not.toHaveProperty([HOOK]);
  expect(await cluster.api.list(Leases, { namespace: "rota-system" })).toEqual([]);
  expect(await json(cluster, "cleanup", "--yes")).toMatchObject({ changed: false });

  for (const each of cluster.processes) each.start();
  await expect.poll(() => ["a", "b", "c"].map((name) => cluster.phase(name))).toEqual(["Idle", "Idle", "Idle"]);
  expect(cluster.rebootOrder()).toEqual(["c"]);
});

test("cleanup restores a relaxed PDB and takes a question off a pod (G5)", async (t) => {
  const policy = { maxUnavailable: 2, pdbReaper: { mode: "Relax" } };
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { proxied: true }, reaping: true, policy });
  await cluster.deployment("strict", { on: "a" });
  await cluster.deployment("asked", { on: "b", annotations: { [BEFORE_REBOOT_HOOKS]: HOOK } });
  await applyPdbs(cluster, { strict: { minAvailable: "100%" } });
  const before = await pdbsAsOwned(cluster);
  failEvictions(cluster, "a");
  await succeeds(cluster, "request", "a", "b", "--yes");
  await cluster.until("the PDB is relaxed", () => isRelaxed(cluster, "strict"));
  await cluster.until("the pod is asked", () => podOf(cluster, "asked").metadata.annotations?.[PHASE]);
  await Promise.all(cluster.processes.map((each) => each.kill()));

  await succeeds(cluster, "cleanup", "--yes");

  expect(await pdbsAsOwned(cluster)).toEqual(before);
  await expect.poll(() => podOf(cluster, "asked").metadata.annotations).toEqual({ [BEFORE_REBOOT_HOOKS]: HOOK });
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("cleanup pauses a Rota that still runs, so that no turn follows", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks: { afterDrain: [{ annotation: HOOK }] } } });
  await cluster.stageUpdate();
  await cluster.untilAsked("a", "AfterDrain");
  const astray = await cluster.rota("cleanup", "--yes", "-n", "default");
  expect(astray).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("-n rota-system") });
  expect(cluster.isCordoned("a")).toBe(true);
  expect(await succeeds(cluster, "cleanup", "--yes")).toContain("still running");
  await cluster.untilWaiting("a", "Paused");
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  expect(cluster.rebootOrder()).toEqual([]);
});

test("a mistake gets one line with its fix, and changes nothing", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { startAgent: false } }, coordinator: false });
  const token = await cluster.kubectl("create", "token", "rota-agent", "--namespace", "rota-system");
  const forbidden = cluster.plane.writeKubeconfig("limited", { token });
  const mistakes: [string[], RegExp][] = [
    [["hold", "a"], /would hold a.*pass --yes/],
    [["hold", "a", "x", "--yes"], /no node named x/],
    [["unhold", "--yes"], /Name the nodes or select them with -l/],
    [["why", "x"], /no node named x/],
    [["pause", "defualt", "--yes"], /no policy named "defualt".*default/],
    [["pause", "-n", "default", "--yes"], /not installed in the namespace default/],
    [["status", "-l", "a=(b"], /not a label selector/],
    [["request", "a", "--ignore", "pdbs", "--yes"], /Choose from freezes, windows, holds/],
    [["status", "--kubeconfig", forbidden], /forbidden.*Ask for that right/],
  ];
  for (const [args, message] of mistakes) {
    const result = await cluster.rota(...args);
    expect(result).toEqual({ exitCode: 1, stdout: "", stderr: expect.stringMatching(message) });
    expect(result.stderr).toMatch(/^rota: [^\n]+$/);
  }
  expect(cluster.node("a")?.metadata.annotations ?? {}).not.toHaveProperty(["rota.dev/hold"]);
  const env = { ROTA_KUBECONFIG: cluster.plane.kubeconfig };
  expect((await runRota(["__complete", "--", "why", ""], env)).stdout).toBe("a");
});

test("plan -f, impact, pdbs and cleanup need no CRDs", async (t) => {
  const idle = { startAgent: false };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], machines: idle, coordinator: false, controlPlane: {} });
  await cluster.deployment("db", { on: "c" });
  await cluster.pdb("db", { minAvailable: 1 });
  await cluster.setPolicy({ maxUnavailable: 2 });
  const file = join(tempFolder("plan"), "policy.yaml");
  writeFileSync(file, await cluster.kubectl("get", "rebootpolicies", "-o", "yaml"));
  await cluster.kubectl("taint", "node", "a", "rota.dev/reboot-pending:PreferNoSchedule");
  await cluster.kubectl("delete", "crd", "rebootpolicies.rota.dev", "nodereboots.rota.dev");

  expect(await json(cluster, "plan", "-f", file)).toMatchObject({
    waves: [{ nodes: ["a", "b"] }],
    never: [{ node: "c" }],
  });
  expect((await json(cluster, "impact")).workloads[0]).toMatchObject({ name: "db", impact: "Blocks" });
  expect((await json(cluster, "pdbs")).findings).toMatchObject([{ pdb: "default/db", class: "Misconfigured" }]);
  await succeeds(cluster, "cleanup", "--yes");
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
