import { readFileSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";
import { expect, test } from "vitest";
import { BEFORE_REBOOT_HOOKS, HOLD } from "../../shared/api/names.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { type Cluster, runRota } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import { untilEvent } from "./drain-support.ts";

const PAGE = readFileSync(join(REPO_ROOT, "docs/runbooks.md"), "utf8");
const READING = ["status", "why", "history", "report"];
const OPERATOR = "system:serviceaccount:default:operator";

/** A service account with these roles, and no others. */
async function userWith(cluster: Cluster, name: string, ...bindings: string[][]) {
  await cluster.kubectl("create", "serviceaccount", name);
  for (const [kind = "", ...role] of bindings)
    await cluster.kubectl("create", kind, name, ...role, `--serviceaccount=default:${name}`);
  const token = (await cluster.kubectl("create", "token", name)).trim();
  const KUBECONFIG = cluster.plane.writeKubeconfig(name, { token });
  return (...args: string[]) => runRota(args, { KUBECONFIG });
}

test("each runbook works as written, with the roles that are shipped, and all say who and why", async (t) => {
  const today = new Date().toISOString().slice(0, 10);
  const freezes = [{ firstDay: today, lastDay: "2999-01-01" }];
  const cluster = await simulate(t, {
    nodes: ["node-1", "node-2"],
    policy: { freezes, workloadRules: { hookTimeout: "1s" } },
  });
  await cluster.deployment("web", { startOn: "node-1", annotations: { [BEFORE_REBOOT_HOOKS]: "example.com/silent" } });
  await cluster.deployment("backup", { on: "node-2", annotations: { [HOLD]: "nightly backup" } });
  const operator = await userWith(
    cluster,
    "operator",
    ["clusterrolebinding", "--clusterrole=rota-operator"],
    ["rolebinding", "--role=rota-operator", "-n", "rota-system"],
  );
  const viewer = await userWith(cluster, "viewer", ["clusterrolebinding", "--clusterrole=rota-viewer"]);
  const lines = [...PAGE.matchAll(/^((?:rota|kubectl) .*?)(?: +#.*)?$/gm)].map(([, line = ""]) => split(line));
  /** Runs the page's next command, and gives its output on one line. */
  const next = async () => {
    const [program, ...args] = lines.shift() ?? [];
    if (program === "kubectl") return cluster.kubectl(...args);
    const result = await (READING.includes(args[0] ?? "") ? viewer(...args) : operator(...args, "--yes"));
    expect(result, args.join(" ")).toMatchObject({ exitCode: 0 });
    return result.stdout.replace(/\s+/g, " ");
  };

  // Patch an urgent CVE.
  await operator("hold", "node-1", "--reason", "debugging", "--yes");
  await untilEvent(cluster, "node-1", "Held");
  await cluster.stageUpdate("node-1");
  const [ask = [], wait = []] = lines.map(([, ...args]) => args);
  expect(await next()).toMatch(
    /not staged yet on 1 node: node-2.*hold of node node-1: debugging.*hold of pod default\/backup-\S+ on node-2: nightly backup/,
  );
  await cluster.untilRolledOut("node-1");
  expect(await viewer(...wait, "--timeout", "0s")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("to go: node-2"),
  });
  expect((await operator(...ask, "--yes")).stdout).toContain("already runs on 1 node");
  expect(await operator("hold", "node-2", "--yes")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("an override lifts"),
  });
  expect(cluster.rebootOrder()).toEqual(["node-1"]);
  await cluster.stageUpdate("node-2");
  expect(await next()).toContain(`It was made by ${OPERATOR}: urgent kernel fix`);
  expect(JSON.parse((await operator(...ask, "--yes", "-o", "json")).stdout).changed).toBe(false);
  expect(cluster.rebootOrder()).toEqual(["node-1", "node-2"]);
  expect((await operator("request", "--cancel", "--all", "--yes")).stdout).toContain("cancel the override of freezes");
  expect(JSON.parse((await viewer("status", "-o", "json")).stdout).overrides).toEqual([]);
  expect((await untilEvent(cluster, "web", "Displaced")).message).toContain("is being drained for a reboot");

  // Prove the fleet patched.
  expect(await next()).toContain("2 nodes: 2 up to date, 0 pending, 0 unknown, 0 overdue");

  // Stop a bad release.
  await next();
  await operator("unhold", "node-1", "node-2", "--yes");
  await cluster.kubectl("delete", "deployment", "web");
  await cluster.setPolicy({});
  await cluster.stageUpdate("node-2", "4230.2.1");
  await cluster.untilWaiting("node-2", "Halted");
  expect(await next()).toMatch(
    new RegExp(`${OPERATOR} ran rota halt \\(breaks the storage driver\\).*update_engine_client`),
  );
  await next();
  expect((await untilEvent(cluster, "backup", "DelaysReboot")).message).toContain("nightly backup");

  // Replace a disk.
  await next();
  expect([cluster.isCordoned("node-1"), cluster.host("node-1").reboots.length]).toEqual([true, 1]);
  await next();

  // Find what happened.
  expect(await next()).toContain(`Maintenance by ${OPERATOR}: replace a disk`);
  const { turns } = JSON.parse((await viewer("history", "-l", "kubernetes.io/hostname=node-1", "-o", "json")).stdout);
  expect(turns).toMatchObject([
    { node: "node-1", outcome: "Completed", requestedBy: OPERATOR, reason: "replace a disk" },
    { node: "node-1", outcome: "Completed", requestedBy: OPERATOR, reason: "urgent kernel fix" },
  ]);
  expect(await next()).toContain("node-1 needs no reboot");
  expect(await next()).toContain(`node-1 was held by ${OPERATOR}: debugging`);
  expect(lines).toEqual([]);
  expect(await viewer("pause", "--yes")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("forbidden") });
});

test("a request says that a stall comes first, a release is recorded, and a team sees its own PDBs", async (t) => {
  const policy = { hooks: { afterReboot: [{ annotation: "example.com/ready", timeout: "0s" }] } };
  const cluster = await simulate(t, { nodes: ["a"], policy });
  await cluster.requestReboot("a");
  await cluster.untilStalled("a");
  await cluster.until("the slot shows the stall", async () =>
    (await cluster.rota("status")).stdout.includes("stalled"),
  );
  await cluster.rota("pause", "--yes");

  expect((await cluster.rota("request", "a", "--yes")).stdout).toContain(
    "The turn of a has stalled, and that comes first",
  );
  await cluster.rota("release", "a", "--reason", "the hook is gone", "--yes");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ release: { by: "admin", reason: "the hook is gone" } });
  expect((await untilEvent(cluster, "a", "Released")).message).toBe(
    "a was released from its turn by admin: the hook is gone.",
  );

  await cluster.statefulSet("db");
  await cluster.pdb("db", { maxUnavailable: 0 });
  const resources = "--resource=pods,deployments,replicasets,statefulsets,pdb";
  await cluster.kubectl("create", "role", "team", "--verb=get,list", resources);
  const team = await userWith(cluster, "team", ["rolebinding", "--role=team"]);
  expect((await team("pdbs")).stdout).toMatch(
    /Checked 1 PDB in default: 1 would block.*You may not see: other namespaces/s,
  );
});
