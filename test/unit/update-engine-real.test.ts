import { closeSync, existsSync, openSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import dbus from "dbus-next";
import { describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { NO_UPDATE, offerOf } from "../rig/omaha.ts";
import { MARKED_GOOD, RealUpdateEngine } from "../rig/real-update-engine.ts";
import { ENGINE_FILES } from "../rig/update-engine.ts";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

const PROGRAM = process.env.UPDATE_ENGINE_BIN ?? "";
const NAME = "com.coreos.update1";
const MANAGER = { destination: NAME, path: "/com/coreos/update1", interface: `${NAME}.Manager` };

/** Times, progress and sizes differ from run to run, so only whether they are set is compared. */
const shapeOf = ({ signature, body: [checked, progress, status, version, size] }) =>
  `${signature} ${status.replace("UPDATE_STATUS_", "")} ${version} checked=${checked > 0} progress=${progress > 0} size=${size > 0}`;

/** A client's view of whichever daemon is on the machine's bus. */
async function watch({ bus, root }) {
  const client = bus.connect();
  onTestFinished(() => client.disconnect());
  const call = (member) => client.call(new dbus.Message({ ...MANAGER, member }));
  const signals: string[] = [];
  client.on("message", (message) => message.member === "StatusUpdate" && signals.push(shapeOf(message)));
  const daemon = { destination: "org.freedesktop.DBus", path: "/", interface: "org.freedesktop.DBus" };
  const rule = `type='signal',path='${MANAGER.path}',interface='${MANAGER.interface}'`;
  await client.call(new dbus.Message({ ...daemon, member: "AddMatch", signature: "s", body: [rule] }));
  const fileAt = (path) => (existsSync(path) ? [statSync(path).mode & 0o777, readFileSync(path, "utf8")] : "absent");
  return {
    call,
    hears: (status) => until(`${status} is signalled`, () => signals.at(-1)?.includes(` ${status} `)),
    /** All that has happened since the last look. */
    look: async () => ({
      status: shapeOf(await call("GetStatus")),
      signals: signals.splice(0).filter((signal, index, all) => signal !== all[index - 1]),
      files: Object.values(ENGINE_FILES).map((file) => [file, fileAt(join(root.path, file))]),
    }),
  };
}

async function realMachine() {
  const machine = testMachine();
  machine.bus.services.splice(machine.bus.services.indexOf(machine.engine), 1);
  await machine.bus.start();
  const real = await RealUpdateEngine.on(machine.root, PROGRAM);
  onTestFinished(() => real.dispose());
  onTestFailed(() => console.log(real.daemon.tail()));
  const view = await watch(machine);
  const check = async (body, ending, status = 200) => {
    real.answer = { status, body };
    await view.call("AttemptUpdate");
    await view.hears(ending);
  };
  const restart = async (status) => {
    await real.daemon.restart();
    await view.hears(status);
  };
  return { ...machine, real, view, check, restart };
}

describe.runIf(PROGRAM)("the real update_engine", () => {
  test("gives each status, signal and file that the stand-in does, and the agent reads both alike", async () => {
    const genuine = await realMachine();
    const { real, view, check, restart } = genuine;
    const fake = testMachine();
    fake.bus.services.splice(fake.bus.services.indexOf(fake.engine), 1);
    await fake.bus.start();
    const { engine } = fake;
    const fakeView = await watch(fake);
    const hosts = await Promise.all([genuine, fake].map(({ open }) => open({ sources: ["update-engine"] })));
    const reset = ({ call }) =>
      call("ResetStatus").then(
        () => "accepted",
        ({ type }) => type,
      );
    const end = async (how, status) => {
      real.download?.[how]();
      await view.hears(status);
    };
    const download = (version) => [() => check(offerOf(version), "DOWNLOADING"), () => engine.download(version)];
    const failing = { state: "NotNeeded", failing: true };

    // biome-ignore format: one step a line
    const steps: [string, ...unknown[]][] = [
      ["start", () => restart("IDLE"), () => engine.start(), { state: "NotNeeded", failing: false }],
      ["reset while idle", () => reset(view), () => reset(fakeView), { state: "NotNeeded" }],
      ["a failed check", () => check("Not Found", "IDLE", 404), () => engine.failCheck(), failing],
      ["a proxy's page", () => check("<html/>", "IDLE"), () => engine.failCheck("<html/>"), failing],
      ["no update", () => check(NO_UPDATE, "IDLE"), () => engine.findNothing(), { failing: false }],
      ["a download", ...download("2.0.0"), { waitsFor: ["UpdateInProgress"] }],
      ["reset in mid-download", () => reset(view), () => reset(fakeView), { waitsFor: ["UpdateInProgress"] }],
      ["a corrupt download", () => end("corrupt", "IDLE"), () => engine.fail(), failing],
      ["another download", ...download("2.0.0"), failing],
      ["staged", () => end("finish", "UPDATED_NEED_REBOOT"), () => engine.finish(), { state: "Needed", version: "2.0.0", failing: false, waitsFor: [] }],
      ["a check asked for while staged", () => void view.call("AttemptUpdate"), () => void fakeView.call("AttemptUpdate"), { state: "Needed" }],
      ["restart while staged", () => restart("UPDATED_NEED_REBOOT"), () => engine.restart(), { state: "Needed", version: "2.0.0" }],
      ["reset while staged", () => reset(view), () => reset(fakeView), { state: "NotNeeded", partition: "2.0.0", failing: false }],
      ["restart after a reset", () => restart("IDLE"), () => engine.restart(), { state: "NotNeeded", partition: "2.0.0" }],
      ["no update after a reset", () => check(NO_UPDATE, "IDLE"), () => engine.findNothing(), { partition: undefined }],
    ];
    for (const [step, onReal, onFake, understood] of steps as [string, () => unknown, () => unknown, object][]) {
      const [realResult, fakeResult] = [await onReal(), await onFake()];
      expect
        .soft({ result: fakeResult, ...(await fakeView.look()) }, step)
        .toEqual({ result: realResult, ...(await view.look()) });
      for (const host of hosts) {
        const waitsFor = (await host.obstacles()).map(({ cause }) => cause);
        const [{ state, version, problem, partition }] = host.readings();
        const seen = { state, version, failing: problem !== undefined, partition: partition?.version, waitsFor };
        expect.soft(seen, step).toMatchObject(understood);
      }
    }
  }, 120_000);

  test("makes a folder that the agent could not enter, but rewrites in place the files that the chart mounts", async () => {
    const { root, real, view, check, restart } = await realMachine();
    const { response, previousVersion } = ENGINE_FILES;
    const folder = dirname(join(root.path, response));
    rmSync(folder, { recursive: true });
    await restart("IDLE");
    await check(NO_UPDATE, "IDLE");
    expect(statSync(folder).mode & 0o777).toBe(0o600);

    rmSync(folder, { recursive: true });
    const mounted = [response, previousVersion].map((file) => openSync(root.write(file, ""), "r"));
    await check(offerOf("2.0.0"), "DOWNLOADING");
    real.download?.finish();
    await view.hears("UPDATED_NEED_REBOOT");
    expect(mounted.map((file) => readFileSync(file, "utf8"))).toEqual([offerOf("2.0.0"), "1.0.0"]);
    mounted.forEach(closeSync);
  });

  test("has marked a new boot good by the time that the agent allows another reboot", async () => {
    const { root, open, restart } = await realMachine();
    root.setUptime(0);
    await restart("IDLE");
    root.tick();
    const host = await open({ sources: ["update-engine"] });
    expect(await host.obstacles()).toMatchObject([{ cause: "BootNotMarkedGood" }]);
    expect(existsSync(join(root.path, MARKED_GOOD))).toBe(false);
    const isAllowed = async () => {
      root.tick();
      return (await host.obstacles()).length === 0;
    };
    await until("a reboot is allowed", isAllowed, { timeout: 90_000, interval: 250 });
    expect(existsSync(join(root.path, MARKED_GOOD))).toBe(true);
  }, 120_000);
});
