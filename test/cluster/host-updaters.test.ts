import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { UNSTAGE_FLATCAR } from "../../shared/rules/unstaging.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import { ENGINE_FILES } from "../rig/update-engine.ts";
import { COREOS_NEW, COREOS_OLD, ZINCATI_CONFIG, Zincati } from "../rig/zincati.ts";

const AUTO = { agentFlags: ["--reboot-source", "auto"] };

const untilCause = (cluster, name, cause) =>
  cluster.until(`${name} waits for ${cause}`, () => cluster.why(name).find((reason) => reason.cause === cause));

async function doctor(cluster, name) {
  const { stdout } = await cluster.rota("doctor", "-o", "json");
  return JSON.parse(stdout).checks.filter((check) => check.name === name);
}

test("a halted update that was only reset holds a request back, until it is really unstaged", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: AUTO });
  cluster.host("a").rollsBack = true;
  await cluster.stageUpdate("a");
  await cluster.untilTurnEnds("a");
  const { updateEngine, agent, reboots } = cluster.host("b");
  await cluster.stageUpdate("b");
  await cluster.untilWaiting("b", "Halted");

  // Its next check wipes out all trace on disk.
  await agent.kill();
  updateEngine.resetStatus();
  updateEngine.findNothing();
  agent.start();
  await cluster.untilPhase("b", "Idle");
  await cluster.rota("request", "b", "--yes");
  await cluster.until("b needs the request", () => cluster.status("b").need?.request);
  await cluster.settle();
  expect((await untilCause(cluster, "b", "VersionHalted")).unblockedBy).toContain(UNSTAGE_FLATCAR);
  expect(reboots).toEqual([]);

  updateEngine.unstage();
  expect(await cluster.untilTurnEnds("b")).toMatchObject({ outcome: "Completed", toVersion: OLD_VERSION });
});

test("a failing download shows, a request waits for the next, and another for the boot to be marked good", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const { updateEngine, root, reboots } = cluster.host("a");
  updateEngine.checksAfterBoot = false;
  updateEngine.download(NEW_VERSION);
  updateEngine.fail();
  await expect
    .poll(() => cluster.condition("a", "RebootRequired"))
    .toMatchObject({ status: "Unknown", reason: "UpdateFailing" });

  updateEngine.download(NEW_VERSION);
  await cluster.rota("request", "a", "--yes");
  await untilCause(cluster, "a", "UpdateInProgress");
  expect(reboots).toEqual([]);
  // However slow this test's machine is, the simulated one stays just booted.
  const tick = root.tick;
  root.tick = () => void root.write("proc/uptime", "1.30 0.00\n");
  updateEngine.finish();
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ targetVersion: NEW_VERSION, toVersion: NEW_VERSION });
  await expect.poll(() => cluster.condition("a", "RebootRequired")?.status).toBe("False");

  await cluster.rota("request", "a", "--yes");
  await untilCause(cluster, "a", "BootNotMarkedGood");
  expect(reboots).toHaveLength(1);
  root.tick = tick;
  root.setUptime(60_000);
  await cluster.untilTurnEnds("a", 2);
});

test("a sysext update reboots a node under auto, and doctor warns under update-engine alone", async (t) => {
  const cluster = await simulate(t, { nodes: { auto: AUTO, plain: {} } });
  for (const { root } of cluster.hosts) root.write(ENGINE_FILES.sentinel, "");
  expect(await cluster.untilTurnEnds("auto")).toMatchObject({ outcome: "Completed", toVersion: OLD_VERSION });

  await cluster.until("the warning is stored", () => cluster.status("plain").host.warnings);
  expect(await doctor(cluster, "Sources")).toMatchObject([
    {
      result: "warn",
      message: expect.stringMatching(/\(plain\).*reboot-required/),
      fix: expect.stringContaining("auto"),
    },
  ]);
  expect(cluster.condition("plain", "RebootRequired")?.status).toBe("Unknown");
  expect(cluster.host("plain").reboots).toEqual([]);
});

test("on Fedora CoreOS a rollback halts only its version, and a Zincati that would not ask is a rival", async (t) => {
  const cluster = await simulate(t, { nodes: [] });
  const [first, second] = await Promise.all(["a", "b"].map((name) => Zincati.onNewMachine(cluster, name)));
  for (const zincati of [first, second]) zincati.stage();
  await first.askUntilGranted();
  await second.preReboot();
  await first.finalize(COREOS_OLD);
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "RolledBack", targetVersion: COREOS_NEW });
  expect(await untilCause(cluster, "b", "VersionHalted")).toMatchObject({
    message: expect.stringContaining(COREOS_NEW),
    unblockedBy: expect.stringContaining("rpm-ostree cleanup"),
  });

  second.stage("42.20250410.3.0");
  await second.askUntilGranted();
  await second.finalize("42.20250410.3.0");
  expect(await cluster.untilTurnEnds("b")).toMatchObject({ outcome: "Completed", targetVersion: "42.20250410.3.0" });

  rmSync(join(cluster.host("b").root.path, ZINCATI_CONFIG));
  await cluster.until("the warning is stored", () => cluster.status("b").host.warnings);
  expect(await doctor(cluster, "Rivals")).toMatchObject([
    { result: "fail", message: expect.stringMatching(/^b: Zincati has the strategy immediate/) },
  ]);
  await cluster.rota("request", "b", "--yes");
  await cluster.untilWaiting("b", "RivalActive");
});

test("four updates in a row, each asked for before the last has soaked, are no fault", async (t) => {
  const hooks = { afterReboot: [{ annotation: "example.com/up" }] };
  const cluster = await simulate(t, { nodes: [], policy: { hooks } });
  const zincati = await Zincati.onNewMachine(cluster, "a", { ostree: false });
  for (const release of [42, 43, 44]) {
    await zincati.askUntilGranted();
    cluster.host("a").updateEngine.nextBoot = `${release}.20250101.3.0`;
    await cluster.host("a").reboot();
    await cluster.until("a waits for its hook", () => cluster.status("a").turn?.waitingFor === "Hook");
    await zincati.preReboot();
    await cluster.annotate("a", { "example.com/up": "true" });
    await cluster.untilTurnEnds("a", release - 41);
  }
  await zincati.askUntilGranted();
});
