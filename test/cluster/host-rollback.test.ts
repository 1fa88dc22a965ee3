import { readFileSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";
import { expect, test } from "vitest";
import { REPO_ROOT } from "../rig/binaries.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { ROLLBACK_VERSION } from "../rig/rpm-ostree.ts";
import { simulate } from "../rig/simulate.ts";
import { COREOS_OLD, Zincati } from "../rig/zincati.ts";

const [, RUNBOOK = ""] = readFileSync(join(REPO_ROOT, "docs/hosts.md"), "utf8").split("## Rolling back by hand");
const commandsOf = (program) => RUNBOOK.match(new RegExp(`^${program} [^#\n]*[^#\\s]`, "gm")) ?? [];
const [HALT, REQUEST, CANCEL] = commandsOf("rota");

async function run(cluster, command, version = NEW_VERSION) {
  const [, ...args] = split(command.replace("NODE", "a").replace("VERSION", version));
  expect(await cluster.rota(...args, "--yes"), command).toMatchObject({ exitCode: 0 });
}

test("a node that is rolled back by the manual's procedure stays on the older version", async (t) => {
  const cluster = await simulate(t, { nodes: { a: { version: NEW_VERSION } } });
  const { updateEngine, reboots } = cluster.host("a");
  await run(cluster, HALT);
  updateEngine.nextBoot = OLD_VERSION;
  await run(cluster, REQUEST);
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", toVersion: OLD_VERSION });

  // Without SERVER=disabled, update_engine fetches it again.
  await cluster.stageUpdate("a");
  await cluster.untilWaiting("a", "Halted");
  expect(reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);
});

test("it ends a stalled turn whose agent is down, with no second reboot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { soak: { timeout: "2s" } } });
  const host = cluster.host("a");
  await cluster.statefulSet("db", { localDisks: ["a"] });
  cluster.behave("db", { readyAfter: 3_600_000 });
  await cluster.stageUpdate("a");
  await cluster.untilStalled("a");
  await host.agent.kill();
  await run(cluster, REQUEST);

  await run(cluster, HALT);
  host.updateEngine.nextBoot = OLD_VERSION;
  await run(cluster, CANCEL);
  cluster.behave("db", { readyAfter: 0 });
  await host.reboot();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "RolledBack", toVersion: OLD_VERSION });
  await expect.poll(() => [cluster.phase("a"), cluster.isCordoned("a")]).toEqual(["Idle", false]);
  expect(host.reboots).toHaveLength(2);
});

test("on Fedora CoreOS it works with an update staged, for which Zincati has asked", async (t) => {
  const cluster = await simulate(t, { nodes: [], policy: { versions: { upTo: COREOS_OLD } } });
  const zincati = await Zincati.onNewMachine(cluster, "a");
  const { rpmOstree, reboots } = cluster.host("a");
  zincati.stage();
  expect(await zincati.preReboot()).toMatchObject({ status: 423 });

  await run(cluster, HALT, COREOS_OLD);
  const onHost = { "rpm-ostree cleanup --pending": "unstage", "rpm-ostree rollback": "rollBack" };
  for (const command of commandsOf("rpm-ostree")) rpmOstree[onHost[command]]();
  await run(cluster, REQUEST);

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", toVersion: ROLLBACK_VERSION });
  expect(reboots).toMatchObject([{ cordoned: true, slotHolders: ["a"] }]);
});
