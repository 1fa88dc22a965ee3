import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { execa, execaSync } from "execa";
import { split } from "shlex";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { UNSTAGE_FLATCAR, UNSTAGED_FILE } from "../../shared/rules/unstaging.ts";
import { REPO_ROOT } from "../rig/binaries.ts";
import { testMachine } from "./open-host.ts";

const EXAMPLES = join(REPO_ROOT, "manifests/examples");
const read = (path) => readFileSync(join(EXAMPLES, path), "utf8");
const SYSEXT_DROP_IN = parse(read("butane/flatcar-sysext.bu")).systemd.units.at(-1).dropins[0].contents;
const COPY_SCRIPT = join(EXAMPLES, "hosts/own-folder/rota-copy-sentinel");
const hasSystemd = execaSync("systemd-analyze", ["--version"], { reject: false }).exitCode === 0;

/** A machine whose agent has a recipe's values. */
async function following(recipe) {
  const machine = testMachine();
  const values = read(`hosts/${recipe}/values.yaml`);
  const { sources, sentinelFile } = parse(values).agent;
  const host = await machine.open({ sources, sentinelFile });
  const state = async () => {
    // What its timer does.
    if (values.includes("own-folder")) await execa(COPY_SCRIPT, [join(machine.root.path, "run")]);
    await host.refresh();
    return host.readings()[0].state;
  };
  return { ...machine, host, sentinelFile, state };
}

const withFakes = (root) => ({ env: { PATH: `${root.path}/bin:${process.env.PATH}` }, reject: false });
/** A command for a host, with its paths moved into the test's folder. */
const under = (root, command) => command.replaceAll(/ \/(run|etc)\//g, ` ${root.path}/$1/`);

test.for([
  ["debian", "run/reboot-required", "*** System restart required ***\n"],
  ["suse", "run/reboot-needed", ""],
  ["suse", "run/reboot-needed", "soft-reboot"],
  ["suse", "run/reboot-required", ""],
  ["amazon-linux", "run/smart-restart/reboot-hint-marker", ""],
  ["bootc", "run/reboot-required", ""],
])("the recipe for %s hears of %s", async ([recipe, marker, text]) => {
  const { root, host, sentinelFile, state } = await following(recipe);
  expect(sentinelFile).toMatch(/^\/run\/[^/]+\//);
  expect(await state()).toBe("NotNeeded");
  const file = root.write(marker, text);
  utimesSync(file, 1000, 1000);
  expect([await state(), host.readings()[0].touchedAt]).toEqual(["Needed", 1_000_000]);
  rmSync(file);
  expect(await state()).toBe("NotNeeded");
});

test("an update that bootc has only downloaded asks for no reboot until it is unlocked", async () => {
  const { root, state } = await following("bootc");
  const lock = root.write("run/ostree/staged-deployment-locked", "");
  root.write("run/reboot-required", "");
  expect(await state()).toBe("NotNeeded");
  rmSync(lock);
  expect(await state()).toBe("Needed");
});

test("that lock is also seen where only /var/run is mounted", async () => {
  const { root, open } = testMachine();
  root.write("var/run/ostree/staged-deployment-locked", "");
  root.write("var/run/reboot-required", "");
  const host = await open({ sources: ["sentinel"], sentinelFile: "/var/run/reboot-required" });
  expect(host.readings()).toMatchObject([{ state: "NotNeeded" }]);
});

test.for([
  ["no", 'echo "Reboot should not be necessary."', 0, "NotNeeded"],
  ["yes", 'echo "Reboot is required to fully utilize these updates."; exit 1', 0, "Needed"],
  [
    "yes, in German",
    '[ "$LC_ALL" = C ] && echo "Reboot is required" || echo "Neustart erforderlich"; exit 1',
    0,
    "Needed",
  ],
  ["that a repository is down", 'echo "Error: Failed to download metadata" >&2; exit 1', 1, "NotNeeded"],
  ["that it lacks the plugin", 'echo "No such command: needs-restarting." >&2; exit 1', 1, "NotNeeded"],
  ["nothing, being killed", "kill -9 $$", 1, "NotNeeded"],
] as const)("the script for dnf, when dnf says %s", async ([, dnf, exitCode, expected]) => {
  const { root, sentinelFile, state } = await following("dnf");
  root.write("bin/dnf", `#!/bin/sh\n[ "$*" = "needs-restarting -r" ] || exit 2\n${dnf}\n`, 0o755);
  expect(read("hosts/dnf/rota-needs-reboot")).toContain(`:-${sentinelFile}}`);
  const script = join(EXAMPLES, "hosts/dnf/rota-needs-reboot");
  expect(await execa(script, [join(root.path, sentinelFile)], withFakes(root))).toMatchObject({ exitCode });
  expect(await state()).toBe(expected);
});

test("the sysext drop-in asks for a reboot only once the image has changed", async () => {
  const { root } = testMachine();
  const link = join(root.path, "etc/extensions/kubernetes.raw");
  const install = (version) => {
    mkdirSync(join(link, ".."), { recursive: true });
    rmSync(link, { force: true });
    symlinkSync(root.write(`opt/kubernetes-${version}.raw`, ""), link);
  };
  const [before, , after] = [...SYSEXT_DROP_IN.matchAll(/^ExecStartPre=(.*)/gm)].map(([, line]) => split(line)[2]);
  const updateTo = async (version) => {
    await execa("sh", ["-c", under(root, before)]);
    install(version);
    await execa("sh", ["-c", under(root, after)]);
    return existsSync(join(root.path, "run/rota/reboot-required"));
  };
  install("1.33.0");
  expect([await updateTo("1.33.0"), await updateTo("1.33.1")]).toEqual([false, true]);
});

test.for([
  [["update-engine"], "/run/reboot-required", ["NotNeeded", "Unreadable"]],
  [["update-engine", "sentinel"], "/run/reboot-required", ["NotNeeded", "NotNeeded", "Unreadable"]],
  [["update-engine", "sentinel"], "/run/rota/reboot-required", ["NotNeeded", "NotNeeded"]],
] as const)(
  "with that drop-in, the sources %j and the sentinel %s read %j",
  async ([sources, sentinelFile, states]) => {
    const { root, bus, open } = testMachine();
    root.write("etc/systemd/system/systemd-sysupdate.service.d/rota.conf", SYSEXT_DROP_IN);
    await bus.start();
    const host = await open({ sources: [...sources], sentinelFile });
    expect(host.readings().map(({ state }) => state)).toEqual(states);
  },
);

test.for([
  [0, true],
  [1, false],
] as const)(
  "when cgpt exits with %i, the commands that unstage an update say that they did: %s",
  async ([code, says]) => {
    const { root } = testMachine();
    root.write("bin/update_engine_client", "#!/bin/sh\n", 0o755);
    root.write("bin/rootdev", "#!/bin/sh\necho /dev/running\n", 0o755);
    root.write("bin/cgpt", `#!/bin/sh\necho "$@"\nexit ${code}\n`, 0o755);
    const { stdout } = await execa("sh", ["-c", under(root, UNSTAGE_FLATCAR)], withFakes(root));
    expect(stdout).toBe("prioritize /dev/running");
    expect(existsSync(join(root.path, UNSTAGED_FILE))).toBe(says);
  },
);

test("the manual gives those commands", () => {
  const manual = readFileSync(join(REPO_ROOT, "docs/hosts.md"), "utf8");
  expect(manual.replaceAll(/\s+/g, " ")).toContain(UNSTAGE_FLATCAR);
});

test.runIf(hasSystemd)("systemd finds no fault in the recipes' units and drop-ins", async () => {
  const { root } = testMachine();
  const unit = (name, text) => root.write(`etc/systemd/system/${name}`, text);
  const stock = "[Service]\nType=oneshot\nExecStart=/bin/sh\n";
  const programs = ["bin/sh", "usr/bin/bootc", "usr/lib/systemd/systemd-sysupdate", "usr/local/sbin/rota-needs-reboot"];
  for (const program of [...programs, "usr/local/sbin/rota-copy-sentinel"]) root.write(program, "", 0o755);
  unit("sysinit.target", "[Unit]\n");
  unit("bootc-fetch-apply-updates.service.d/stage-only.conf", read("hosts/bootc/stage-only.conf"));
  unit("systemd-sysupdate.service.d/rota.conf", SYSEXT_DROP_IN);
  const units = {
    "rota-needs-reboot.service": read("hosts/dnf/rota-needs-reboot.service"),
    "rota-needs-reboot.timer": read("hosts/dnf/rota-needs-reboot.timer"),
    "rota-copy-sentinel.service": read("hosts/own-folder/rota-copy-sentinel.service"),
    "rota-copy-sentinel.timer": read("hosts/own-folder/rota-copy-sentinel.timer"),
    "bootc-fetch-apply-updates.service": stock,
    "systemd-sysupdate.service": stock,
  };
  for (const [name, text] of Object.entries(units)) unit(name, text);
  const verify = () =>
    execa("systemd-analyze", ["verify", `--root=${root.path}`, "--man=no", ...Object.keys(units)], { reject: false });
  expect(await verify()).toMatchObject({ exitCode: 0, stderr: "" });
  unit("systemd-sysupdate.service.d/typo.conf", "[Service]\nExecStrat=/bin/sh\n");
  expect((await verify()).stderr).toContain("ExecStrat");
});
