import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { zincatiObstacles } from "../../agent/host/ostree/zincati-config.ts";
import { RpmOstree } from "../rig/rpm-ostree.ts";
import { until } from "../rig/wait.ts";
import { testMachine } from "./open-host.ts";

describe("rpm-ostree", () => {
  test.for(["OSTREE_VERSION", "IMAGE_VERSION"])("says what would boot, where os-release has %s", async (key) => {
    const { root, bus, open } = testMachine();
    root.setOsRelease((version) => `ID=fedora\nVERSION_ID=41\nVARIANT_ID=coreos\n${key}='${version}'\n`);
    const ostree = new RpmOstree(bus, root);
    await bus.start();
    const host = await open();
    const afresh = () => host.refresh().then(host.boot);
    expect(await host.boot()).toMatchObject({ version: "1.0.0", deployment: undefined });

    ostree.stage("2.0.0", { locked: true });
    const announced = await until("the change is heard", async () => (await host.boot()).deployment);
    expect(announced).toEqual({ version: "2.0.0", isLocked: true });
    ostree.stage("3.0.0", { unseen: true });
    expect((await afresh()).deployment).toEqual({ version: "3.0.0", isLocked: false });
    ostree.unstage();
    expect((await afresh()).deployment).toBeUndefined();

    ostree.stop();
    await until("it is missed", async () => (await afresh()).deployment === "Unreadable");
    expect((await (await open()).boot()).warnings).toMatchObject([{ cause: "VersionUnreadable" }]);
  });

  test("names the running version as it names the staged one, whatever os-release says", async () => {
    const { root, bus, open } = testMachine();
    root.setOsRelease(() => "ID=centos\nVERSION_ID=9\nOSTREE_VERSION='9.20250101.0'\n");
    const ostree = new RpmOstree(bus, root);
    ostree.label = "shop-7";
    await bus.start();
    const host = await open();
    const afresh = () => host.refresh().then(host.boot);
    ostree.stage("shop-8", { unseen: true });
    expect(await afresh()).toMatchObject({ version: "shop-7", deployment: { version: "shop-8" } });

    ostree.isBroken = true;
    expect(await afresh()).toMatchObject({ version: "shop-7", deployment: "Unreadable" });
    expect(await (await open()).boot()).toMatchObject({ version: undefined });
    ostree.stop();
    await expect.poll(async () => (await (await open()).boot()).version).toBe("9.20250101.0");
  });

  test("that fails keeps the node waiting, and one that is absent does not", async () => {
    const { root, bus, open } = testMachine();
    root.setOsRelease((version) => `ID=fedora\nOSTREE_VERSION='${version}'\n`);
    const ostree = new RpmOstree(bus, root);
    await bus.start();
    const host = await open();
    const causes = async () => (await host.refresh().then(host.obstacles)).map(({ cause }) => cause);

    ostree.isBroken = true;
    expect(await causes()).toEqual(["DeploymentUnreadable"]);
    ostree.isBroken = false;
    expect(await causes()).toEqual([]);
    ostree.stop();
    await until("it is missed", async () => (await host.refresh().then(host.boot)).deployment === "Unreadable");
    await expect.poll(causes).toEqual([]);
  });
});

describe("Zincati", () => {
  const NULL = Symbol("a link to /dev/null");
  const STOCK = { "usr/lib/zincati/config.d/30-updates-strategy.toml": '[updates]\nstrategy = "immediate"\n' };
  const etc = (text, name = "55-rota.toml") => ({ ...STOCK, [`etc/zincati/config.d/${name}`]: text });
  const lock = (url = "http://127.0.0.1:8080/") =>
    `[updates]\nstrategy = "fleet_lock"\nfleet_lock.base_url = "${url}"\n`;

  test.for([
    ["that is not installed", {}, undefined],
    ["as it ships", STOCK, /strategy immediate/],
    ["that asks the agent", etc(lock()), undefined],
    ["whose file was saved on Windows", etc(`\uFEFF${lock().replaceAll("\n", "\r\n")}`), undefined],
    [
      "set in an inline table",
      etc("updates = { strategy = 'fleet_lock', fleet_lock = { base_url = 'http://[::1]:1' } }"),
      undefined,
    ],
    ["whose file sorts too early", etc(lock(), "10-rota.toml"), /strategy immediate/],
    ["whose file has another ending", etc(lock(), "55-rota.conf"), /strategy immediate/],
    ["whose file replaces the stock one", etc(lock(), "30-updates-strategy.toml"), undefined],
    ["with every strategy masked", etc(NULL, "30-updates-strategy.toml"), /strategy immediate/],
    [
      "overridden in /run",
      { ...etc(lock()), "run/zincati/config.d/90.toml": 'updates.strategy = "periodic"' },
      /periodic/,
    ],
    ["that asks another server", etc(lock("https://me:secret@airlock.example.com/")), /server \(airlock.example.com\)/],
    ["with updates off", etc("[updates]\nenabled = false\n"), undefined],
    ["whose unit is masked", { ...STOCK, "etc/systemd/system/zincati.service": NULL }, undefined],
    ["with a file that is not TOML", etc("[updates]\nstrategy = fleet_lock\n"), /Cannot tell.*55-rota.toml/],
  ] as const)("%s", async ([, files, message]) => {
    const { root } = testMachine();
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root.path, path)), { recursive: true });
      if (text === NULL) symlinkSync("/dev/null", join(root.path, path));
      else root.write(path, text);
    }
    const expected = message ? [{ code: "RivalActive", message: expect.stringMatching(message) }] : [];
    expect(await zincatiObstacles(root.path)).toMatchObject(expected);
  });

  test.for([
    [undefined, ["ZincatiUnheard"]],
    [9090, ["ZincatiUnheard"]],
    [8080, undefined],
  ] as const)("that asks port 8080, where the agent serves %s, gives the warnings %j", async ([port, causes]) => {
    const { root, open } = testMachine();
    root.write("etc/zincati/config.d/55-rota.toml", lock());
    const { warnings } = await (await open({ fleetlockListen: port && { port } })).boot();
    expect(warnings?.map(({ cause }) => cause)).toEqual(causes);
  });
});
