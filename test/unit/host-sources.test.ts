import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

const reads = (host, state) => until(`the source reads ${state}`, () => host.readings()[0].state === state);
const FEDORA_COREOS =
  "ID=fedora\nVERSION_ID=41\nVERSION_CODENAME=\"\"\nVARIANT_ID=coreos\nOSTREE_VERSION='41.20241109.3.0'\n";

async function flatcar() {
  const machine = testMachine();
  await machine.bus.start();
  return { machine, ...machine, host: await machine.open({ sources: ["update-engine"] }) };
}

describe("update_engine", () => {
  test("is heard when it stages an update", async () => {
    const { machine, engine, host } = await flatcar();
    expect(host.readings()).toMatchObject([{ state: "NotNeeded", engine: { status: "UPDATE_STATUS_IDLE" } }]);
    engine.stage("2.0.0");
    await reads(host, "Needed");
    expect(host.readings()[0].version).toBe("2.0.0");
    expect(host.readings()[0].engine.lastCheckedTime).toBeGreaterThan(0);
    expect(machine.changes).toBeGreaterThan(0);
  });

  test("is asked at the start about an update staged before", async () => {
    const machine = testMachine();
    await machine.bus.start();
    machine.engine.stage("2.0.0");
    const host = await machine.open({ sources: ["update-engine"] });
    expect(host.readings()).toMatchObject([{ state: "Needed", version: "2.0.0" }]);
  });

  test("is unreadable while stopped, and still names the version after a restart", async () => {
    const { engine, host } = await flatcar();
    engine.stage("2.0.0");
    engine.stop();
    await reads(host, "Unreadable");
    expect(host.readings()[0].problem).toContain("update-engine.service");
    await engine.start();
    await reads(host, "Needed");
    expect(host.readings()[0].version).toBe("2.0.0");
  });

  test("is heard on a bus that starts late, and again after that bus restarts", async () => {
    const { bus, engine, open } = testMachine();
    const host = await open({ sources: ["update-engine"] });
    expect(host.readings()[0]).toMatchObject({ state: "Unreadable", problem: expect.stringContaining(bus.socket) });
    await bus.start();
    await reads(host, "NotNeeded");
    await bus.stop();
    await reads(host, "Unreadable");
    await bus.start();
    await reads(host, "NotNeeded");
    engine.stage("2.0.0");
    await reads(host, "Needed");
  });

  test("is unreadable while the bus takes no more connections", async () => {
    const { bus, logind, open } = testMachine();
    await bus.start({ maxConnections: bus.services.length });
    const host = await open({ sources: ["update-engine"] });
    expect(host.readings()[0]).toMatchObject({
      state: "Unreadable",
      problem: expect.stringContaining("LimitsExceeded"),
    });
    logind.stop();
    await reads(host, "NotNeeded");
  });

  test("is believed over a signal from someone else", async () => {
    const { machine, engine, host } = await flatcar();
    const asked = engine.statusCalls;
    await engine.forgeSignal();
    await until("update_engine is asked", () => engine.statusCalls > asked);
    await host.refresh();
    expect(host.readings()[0].state).toBe("NotNeeded");
    expect(machine.changes).toBe(0);
  });

  test("is asked again while staged, because a reset is silent", async () => {
    const { engine, clock, host } = await flatcar();
    engine.stage("2.0.0");
    await reads(host, "Needed");
    await host.refresh();
    engine.resetStatus();
    await until("the reset is noticed", () => {
      clock.skip(30_000);
      return host.readings()[0].state === "NotNeeded";
    });
  });

  test("is unreadable when it hangs", async () => {
    const { bus, clock, host } = await flatcar();
    const hung = bus.connect();
    hung.addMethodHandler(() => true);
    await hung.requestName("com.coreos.update1", 0x2);
    await until("the call is given up", () => {
      clock.skip(10_000);
      return host.readings()[0].problem?.includes("no reply within 10s");
    });
  });

  test("is never looked for on a bus that the environment names", async (t) => {
    const [other, machine] = [testMachine(), testMachine()];
    await other.bus.start();
    vi.stubEnv("DBUS_SYSTEM_BUS_ADDRESS", other.bus.address);
    vi.stubEnv("DBUS_SESSION_BUS_ADDRESS", other.bus.address);
    t.onTestFinished(() => void vi.unstubAllEnvs());
    await expect(machine.open({ dbusAddress: "" })).rejects.toThrow("--dbus-address");
    const host = await machine.open({ sources: ["update-engine"] });
    expect(host.readings()[0].state).toBe("Unreadable");
    expect(other.engine.statusCalls).toBe(0);
  });
});

describe("a sentinel file", () => {
  test("is noticed as it comes and goes, through the host's own symlinks", async () => {
    const { root, open } = testMachine();
    mkdirSync(join(root.path, "var"));
    symlinkSync("/run", join(root.path, "var/run"));
    const host = await open({ sources: ["sentinel"], sentinelFile: "/var/run/reboot-required" });
    expect(host.readings()).toEqual([{ source: "sentinel", state: "NotNeeded" }]);
    const file = root.write("run/reboot-required", "");
    await reads(host, "Needed");
    rmSync(file);
    await reads(host, "NotNeeded");
  });

  test("whose folder is not mounted is unreadable, not absent", async () => {
    const host = await testMachine().open({ sources: ["sentinel"], sentinelFile: "/var/lib/reboot" });
    expect(host.readings()).toMatchObject([{ state: "Unreadable", problem: expect.stringContaining("Mount") }]);
  });
});

describe("the source auto", () => {
  test.each([
    ["ID=flatcar\n", ["update-engine", "sentinel"]],
    ["ID=coreos\n", ["update-engine", "sentinel"]],
    ['ID="ubuntu"\n', ["sentinel"]],
    ["ID=fedora\nVARIANT_ID=server\n", ["sentinel"]],
    [FEDORA_COREOS, []],
  ])("on %j reads %j", async (osRelease, sources) => {
    const { root, open } = testMachine();
    root.write("usr/lib/os-release", osRelease);
    expect((await open({ sources: ["auto"] })).readings().map(({ source }) => source)).toEqual(sources);
  });

  test("does not guess without an os-release", async () => {
    const { root, open } = testMachine();
    rmSync(join(root.path, "usr/lib/os-release"));
    expect((await open({ sources: ["auto"] })).readings()).toMatchObject([{ state: "Unreadable" }]);
  });
});

describe("the boot", () => {
  test("is read from the host's files", async () => {
    const { root, open } = testMachine();
    root.write("proc/uptime", "12.34 56.78\n");
    const host = await open();
    expect(await host.boot()).toEqual({
      id: root.bootId,
      uptime: 12_340,
      os: "flatcar",
      version: "1.0.0",
      group: "stable",
    });
    root.write("etc/flatcar/update.conf", "# GROUP=alpha\nGROUP='beta'\n");
    expect((await host.boot()).group).toBe("beta");
  });

  test.each([
    ["ID=flatcar\nVERSION_ID=4152.2.3\n", "4152.2.3"],
    ['ID="flatcar"\nVERSION_ID="4152.2.3"', "4152.2.3"],
    [FEDORA_COREOS, "41.20241109.3.0"],
    ["ID=arch\n", undefined],
  ])("with the os-release %j has the version %s", async (osRelease, version) => {
    const { root, open } = testMachine();
    root.write("usr/lib/os-release", osRelease);
    expect((await (await open()).boot()).version).toBe(version);
  });

  test("is never the container's own, wherever a symlink points", async () => {
    const [{ root, open }, outside] = [testMachine(), testMachine()];
    const foreign = outside.root.write("os-release", "ID=container\n");
    const host = await open();
    for (const target of [foreign, `../../../../../..${foreign}`, "os-release"]) {
      rmSync(join(root.path, "etc/os-release"));
      symlinkSync(target, join(root.path, "etc/os-release"));
      expect((await host.boot()).os).not.toBe("container");
    }
  });

  test("with an empty boot id is an error, not a new boot", async () => {
    const { root, open } = testMachine();
    root.write("proc/sys/kernel/random/boot_id", "\n");
    await expect((await open()).boot()).rejects.toThrow("--boot-id-file");
  });
});
