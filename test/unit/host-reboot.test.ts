import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

async function withBus(options = {}) {
  const machine = testMachine();
  await machine.bus.start();
  return { ...machine, host: await machine.open(options) };
}

describe("logind", () => {
  test("accepts a reboot, and a shutdown under way is not asked for again", async () => {
    const { logind, host } = await withBus();
    expect(await host.isShuttingDown()).toBe(false);
    expect(await host.reboot()).toEqual({ outcome: "Accepted" });
    expect(await host.isShuttingDown()).toBe(true);
    expect(await host.reboot()).toEqual({ outcome: "Accepted" });
    expect(logind.calls).toHaveLength(1);
  });

  test("answering that a shutdown began a moment ago counts as accepting", async () => {
    const { logind, host } = await withBus();
    expect(await Promise.all([host.reboot(), host.reboot()])).toEqual(Array(2).fill({ outcome: "Accepted" }));
    expect(logind.calls).toHaveLength(2);
  });

  test("refusing is told apart from not answering", async () => {
    const { logind, host } = await withBus();
    logind.behaviour = "refuse";
    expect(await host.reboot()).toEqual({ outcome: "Refused", error: expect.stringContaining("AccessDenied") });
    logind.behaviour = "drop-reply";
    expect(await host.reboot()).toMatchObject({ outcome: "Unknown" });
  });

  test("losing its bus under the call leaves the outcome unknown", async () => {
    const { bus, logind, host } = await withBus();
    logind.stop();
    const silent = bus.connect();
    silent.addMethodHandler((call) => {
      if (call.member === "Reboot") void bus.stop();
      else if (call.member === "ListInhibitors") silent.send(call.constructor.newMethodReturn(call, "a(ssssuu)", [[]]));
      else return false;
      return true;
    });
    await silent.requestName("org.freedesktop.login1", 0x2);
    expect(await host.reboot()).toEqual({ outcome: "Unknown", error: expect.stringContaining("closed") });
  });

  test("out of reach is an obstacle, and certainly starts nothing", async () => {
    const host = await testMachine().open();
    expect(await host.obstacles()).toMatchObject([{ code: "Inhibited", subject: "logind" }]);
    expect(await host.isShuttingDown()).toBeUndefined();
    expect(await host.reboot()).toMatchObject({ outcome: "Refused" });
  });

  test("has only its locks that block shutdown named", async () => {
    const { logind, host } = await withBus();
    logind.inhibit({ who: "kubelet", mode: "delay" });
    logind.inhibit({ who: "desktop", what: "sleep:idle" });
    expect(await host.obstacles()).toEqual([]);
    logind.inhibit({ who: "backup", what: "sleep:shutdown", why: "Nightly\u001b[2J dump" });
    logind.inhibit({ who: "dnf", mode: "block-weak" });
    expect(await host.obstacles()).toMatchObject([
      { code: "Inhibited", subject: "inhibitor/backup", message: expect.stringContaining("Nightly [2J dump") },
      { code: "Inhibited", subject: "inhibitor/dnf" },
    ]);
  });

  test("is not asked to reboot past root's own lock, which systemd 255 would do", async () => {
    const { logind, host } = await withBus();
    logind.systemdVersion = 255;
    logind.inhibit({ who: "backup", uid: 0 });
    expect(await host.reboot()).toEqual({ outcome: "Refused", error: expect.stringContaining("backup") });
    expect(logind.calls).toEqual([]);
  });
});

describe("a reboot command", () => {
  const command = (rebootCommand) => ({ rebootMethod: "command", rebootCommand });

  test("needs no bus, keeps quoted words together and expands nothing", async () => {
    const { root, open } = testMachine();
    const script = root.write("note", '#!/bin/sh\nprintf "%s|" "$@" > "$0.out"\n', 0o755);
    const host = await open(command(`${script} "two words" $HOME ; *`));
    expect(await host.obstacles()).toEqual([]);
    expect(await host.reboot()).toEqual({ outcome: "Accepted" });
    expect(readFileSync(`${script}.out`, "utf8")).toBe("two words|$HOME|;|*|");
  });

  test("is not run while a bus is there that cannot be asked for inhibitors", async ({ onTestFinished }) => {
    const { root, open } = testMachine();
    const socket = join(root.path, "restarting");
    const server = createServer((connection) => connection.destroy()).listen(socket);
    onTestFinished(() => void server.close());
    const host = await open({ ...command("true"), dbusAddress: `unix:path=${socket}` });
    expect(await host.obstacles()).toMatchObject([{ cause: "LogindUnreachable" }]);
    expect(await host.reboot()).toMatchObject({ outcome: "Refused" });
  });

  test.each([
    ["sh -c 'echo not allowed >&2; exit 1'", "Refused", "status 1: not allowed"],
    ["/nonexistent/program", "Refused", "did not start"],
    ["sh -c 'kill -TERM $$'", "Unknown", "was killed"],
    ["sh -c 'exit 143'", "Unknown", "status 143"],
  ])("%s ends as %s", async (text, outcome, error) => {
    const host = await testMachine().open(command(text));
    expect(await host.reboot()).toEqual({ outcome, error: expect.stringContaining(error) });
  });

  test("that does not return is left to finish", async () => {
    const { root, clock, open } = testMachine();
    const steps = 'touch "$0.began"; while [ -e "$0" ] && [ ! -e "$0.go" ]; do sleep 0.05; done; touch "$0.done"';
    const script = root.write("slow", `#!/bin/sh\n${steps}\n`, 0o755);
    const answer = (await open(command(script))).reboot();
    await until("it runs", () => existsSync(`${script}.began`));
    clock.skip(30_000);
    expect(await answer).toMatchObject({ outcome: "Unknown" });
    root.write("slow.go", "");
    await until("it finishes", () => existsSync(`${script}.done`));
  });

  test("still obeys inhibitors where there is a logind", async () => {
    const { logind, host } = await withBus(command("true"));
    logind.inhibit();
    expect(await host.reboot()).toMatchObject({ outcome: "Refused" });
  });

  test.each([undefined, " ", "echo 'unclosed"])("%j is refused at the start", async (text) => {
    await expect(testMachine().open(command(text))).rejects.toThrow("--reboot-command");
  });
});

describe("locksmithd", () => {
  const mask = (folder) => (root) => {
    mkdirSync(join(root.path, folder), { recursive: true });
    symlinkSync("/dev/null", join(root.path, folder, "locksmithd.service"));
  };

  test.each([
    ["masked", mask("etc/systemd/system")],
    ["masked until the next boot", mask("run/systemd/system")],
    ["switched off", (root) => root.write("etc/flatcar/update.conf", 'REBOOT_STRATEGY="off"\n')],
  ])("is a rival once it has run, until it is %s", async (_, disable) => {
    const { root, host } = await withBus();
    root.write("etc/flatcar/update.conf", "GROUP=stable\n");
    expect(await host.obstacles()).toEqual([]);
    root.write("run/update-engine/coordinator.conf", "NAME=locksmithd\nSTRATEGY=reboot\nSTATE=running\n");
    expect(await host.obstacles()).toMatchObject([{ code: "RivalActive", subject: "locksmithd" }]);
    disable(root);
    expect(await host.obstacles()).toEqual([]);
  });
});
