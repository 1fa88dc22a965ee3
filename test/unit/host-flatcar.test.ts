import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { answerIn } from "../../agent/host/flatcar/disk.ts";
import { NO_UPDATE, offerOf } from "../rig/omaha.ts";
import { ENGINE_FILES } from "../rig/update-engine.ts";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

async function flatcar(source = "update-engine") {
  const machine = testMachine();
  await machine.bus.start();
  /** Starts an agent, and gives a function that says what it sees now. */
  const agent = async () => {
    const host = await machine.open({ sources: [source] });
    return async () => {
      await host.refresh();
      const waitsFor = (await host.obstacles()).map(({ cause }) => cause);
      machine.clock.skip(5000);
      const warnings = (await host.boot()).warnings?.map(({ cause }) => cause);
      return { ...host.readings()[0], sentinel: host.readings()[1]?.state, waitsFor, warnings };
    };
  };
  const boot = async (version) => {
    machine.engine.stop();
    machine.root.boot(version);
    machine.engine.reset();
    machine.engine.checksAfterBoot = false;
    await machine.engine.start();
  };
  const mask = () => {
    machine.engine.stop();
    mkdirSync(join(machine.root.path, "etc/systemd/system"), { recursive: true });
    symlinkSync("/dev/null", join(machine.root.path, "etc/systemd/system/update-engine.service"));
  };
  return { ...machine, agent, boot, mask };
}

describe("the staged version", () => {
  test.for([
    [offerOf("4230.2.0"), { status: "ok", version: "4230.2.0" }],
    [`\uFEFF${offerOf("1").replaceAll('"', "'").replaceAll("\n", "\r\n")}`, { status: "ok", version: "1" }],
    [
      offerOf("1").replace("<urls>", '<!-- <manifest version="9"> --><os version="8"/><urls>'),
      { status: "ok", version: "1" },
    ],
    [offerOf("1.0&#43;build"), { status: "ok", version: "1.0+build" }],
    [NO_UPDATE, { status: "noupdate" }],
    [offerOf("1").slice(0, -20), {}],
    ['<html><manifest version="1"/></html>', {}],
    ["", {}],
  ] as const)("is found in the update server's answer (%#)", async ([xml, answer]) => {
    expect(await answerIn(xml)).toEqual(answer);
  });

  test("is read from disk when update_engine has forgotten it, and only while it is staged", async () => {
    const { engine, agent, boot } = await flatcar();
    engine.stage("2.0.0");
    await engine.restart();
    expect(await (await agent())()).toMatchObject({ state: "Needed", version: "2.0.0" });
    await boot("2.0.0");
    expect(await (await agent())()).toMatchObject({ state: "NotNeeded", partition: undefined, problem: undefined });
  });

  test("stays unknown if the answer is too large", async () => {
    const { root, engine, agent } = await flatcar();
    engine.stage("2.0.0");
    await engine.restart();
    root.write(ENGINE_FILES.response, offerOf("2.0.0") + " ".repeat(2 ** 20));
    expect(await (await agent())()).toMatchObject({ state: "Needed", version: undefined });
  });

  test("is still on the other partition after a reset, even to an agent that never saw it, until it is unstaged", async () => {
    const { engine, agent } = await flatcar();
    engine.stage("2.0.0");
    engine.resetStatus();
    const look = await agent();
    expect(await look()).toMatchObject({ state: "NotNeeded", partition: { version: "2.0.0" } });
    engine.unstage();
    expect(await look()).toMatchObject({ partition: undefined, unstagedAt: expect.any(Number), problem: undefined });
  });

  test("is not there after the node has rolled back", async () => {
    const { engine, agent, boot } = await flatcar();
    engine.stage("2.0.0");
    await boot("1.0.0");
    expect((await (await agent())()).partition).toBeUndefined();
  });
});

describe("a reboot waits", () => {
  test("while an update is being installed, but not for a mere check", async () => {
    const { engine, agent } = await flatcar();
    engine.findNothing();
    const look = await agent();
    const waits = {};
    for (const status of [
      "CHECKING_FOR_UPDATE",
      "UPDATE_AVAILABLE",
      "DOWNLOADING",
      "FINALIZING",
      "UPDATED_NEED_REBOOT",
    ]) {
      engine.report(`UPDATE_STATUS_${status}`, "2.0.0");
      waits[status] = (await look()).waitsFor.join();
    }
    expect(Object.values(waits)).toEqual(["", "UpdateInProgress", "UpdateInProgress", "UpdateInProgress", ""]);
  });

  test("until update_engine has had the time to mark the boot good, or has checked for updates", async () => {
    const { root, engine, agent, boot } = await flatcar();
    await boot("2.0.0");
    root.setUptime(20_000);
    const look = await agent();
    root.setUptime(60_000);
    expect((await look()).waitsFor).toEqual(["BootNotMarkedGood"]);
    root.setUptime(71_000);
    expect((await look()).waitsFor).toEqual([]);

    const afterRestart = await agent();
    expect((await afterRestart()).waitsFor).toEqual(["BootNotMarkedGood"]);
    engine.findNothing();
    expect((await afterRestart()).waitsFor).toEqual([]);
  });

  test("for an update_engine that starts only hours after an update", async () => {
    const { root, engine, agent, boot } = await flatcar();
    engine.stage("2.0.0");
    await boot("2.0.0");
    engine.stop();
    root.setUptime(7_200_000);
    const look = await agent();
    expect(await look()).toMatchObject({ state: "Unreadable", waitsFor: ["BootNotMarkedGood"] });
    await engine.start();
    expect(await look()).toMatchObject({ state: "NotNeeded", waitsFor: ["BootNotMarkedGood"] });
    root.setUptime(7_251_000);
    expect((await look()).waitsFor).toEqual([]);
  });
});

describe("a failed check", () => {
  test("shows, though it lasts an instant and leaves no file, until one succeeds", async () => {
    const { root, engine, agent } = await flatcar();
    const look = await agent();
    await look();
    engine.fail();
    expect((await look()).problem).toContain("journalctl -u update-engine");
    await engine.restart();
    engine.download("2.0.0");
    expect((await look()).problem).toBeDefined();
    engine.fail();
    engine.findNothing();
    rmSync(join(root.path, "var"), { recursive: true });
    expect((await look()).problem).toBeUndefined();
  });

  test.for(["check", "download"])("of the %s shows to an agent that starts afterwards", async (step) => {
    const { engine, agent } = await flatcar();
    if (step === "download") engine.download("2.0.0");
    if (step === "download") engine.fail();
    else engine.failCheck("<html>Sign in</html>");
    const look = await agent();
    expect((await look()).problem).toBeDefined();
    engine.stage("2.0.0");
    expect((await look()).problem).toBeUndefined();
  });

  test("is not taken from the empty file that the kubelet creates, until a check is overdue", async () => {
    const { root, agent } = await flatcar();
    root.write(ENGINE_FILES.response, "");
    const look = await agent();
    expect((await look()).problem).toBeUndefined();
    root.setUptime(3_600_000);
    expect((await look()).problem).toBeDefined();
  });

  test("is not taken from a stranger's signal, nor from updates that are turned off", async () => {
    const { root, engine, agent } = await flatcar();
    const look = await agent();
    await engine.forgeSignal("UPDATE_STATUS_REPORTING_ERROR_EVENT");
    expect((await look()).problem).toBeUndefined();
    root.write("etc/flatcar/update.conf", "SERVER=disabled\n");
    engine.failCheck();
    expect((await look()).problem).toBeUndefined();
  });
});

describe("a sysext update", () => {
  test("is heard by auto, to which a masked update_engine is no fault", async () => {
    const { root, agent, mask } = await flatcar("auto");
    mask();
    root.setUptime(1300);
    root.write(ENGINE_FILES.sentinel, "");
    expect(await (await agent())()).toMatchObject({
      state: "NotNeeded",
      sentinel: "Needed",
      waitsFor: [],
      warnings: undefined,
    });
  });

  test('is never "up to date" under update-engine alone, by its file or by the drop-in that writes it', async () => {
    const { root, engine, agent, mask } = await flatcar();
    const dropIn = (text) => root.write("etc/systemd/system/systemd-sysupdate.service.d/k8s.conf", text);
    dropIn("[Service]\n# ExecStartPost=/usr/bin/touch /run/reboot-required\n");
    engine.stage("2.0.0");
    expect((await (await agent())()).warnings).toBeUndefined();
    engine.unstage();
    const look = await agent();
    const sentinel = root.write(ENGINE_FILES.sentinel, "");
    await until("the file is noticed", async () => (await look()).warnings?.includes("SentinelUnheard"));
    rmSync(sentinel);
    dropIn("[Service]\nExecStartPost=/usr/bin/touch /run/reboot-required\n");
    expect(await (await agent())()).toMatchObject({ state: "NotNeeded", sentinel: "Unreadable" });
    mask();
    expect(await (await agent())()).toMatchObject({
      state: "Unreadable",
      problem: expect.stringMatching(/masked.*auto/),
      warnings: ["SentinelUnheard"],
    });
  });
});
