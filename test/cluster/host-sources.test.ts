import { expect, test } from "vitest";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";
import { Zincati } from "../rig/zincati.ts";

const SENTINEL = "run/reboot-required";

function ubuntu(...flags: string[]) {
  return {
    version: "24.04",
    agentFlags: ({ root }) => {
      root.setOsRelease((version) => `ID=ubuntu\nVERSION_ID="${version}"\n`);
      return flags;
    },
  };
}

const untilRequired = (cluster, name, status) =>
  cluster.until(`RebootRequired is ${status}`, () => {
    const condition = cluster.condition(name, "RebootRequired");
    return condition?.status === status && condition;
  });

test("a sentinel file and a command reboot a host that has no bus, and the same version is no rollback", async (t) => {
  const agentFlags = (machine) => [
    ...ubuntu("--reboot-source", "sentinel").agentFlags(machine),
    ...["--reboot-method", "command", "--reboot-command", `${machine.rebootCommand} --now`],
  ];
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { version: "24.04", agentFlags } });
  for (const host of cluster.hosts) {
    await host.bus.stop();
    host.root.write(SENTINEL, "*** System restart required ***\n");
  }
  await cluster.untilRolledOut();

  for (const { name, reboots } of cluster.hosts) {
    expect(reboots).toMatchObject([{ cordoned: true, slotHolders: [name] }]);
    expect(cluster.status(name).host).toMatchObject({ os: "ubuntu", version: "24.04" });
    expect(cluster.status(name).history).toMatchObject([{ outcome: "Completed" }]);
  }
});

test("one set of flags serves Flatcar, Ubuntu and Fedora CoreOS, one node at a time", async (t) => {
  const auto = ["--reboot-source", "auto"];
  const cluster = await simulate(t, { nodes: { flatcar: { agentFlags: auto }, ubuntu: ubuntu(...auto) } });
  const zincati = await Zincati.onNewMachine(cluster, "coreos");
  await cluster.stageUpdate("flatcar");
  cluster.host("ubuntu").root.write(SENTINEL, "");
  await zincati.askUntilGranted();
  await zincati.finalize();
  await cluster.untilRolledOut();

  for (const { name, reboots } of cluster.hosts) expect(reboots).toMatchObject([{ slotHolders: [name] }]);
});

test("a need that three reboots did not clear stops the node, which says so", async (t) => {
  const cluster = await simulate(t, {
    nodes: { a: ubuntu("--reboot-source", "sentinel", "--sentinel-file", "/etc/needs-reboot") },
  });
  cluster.host("a").root.write("etc/needs-reboot", "");
  await cluster.untilTurnEnds("a", 3);
  await cluster.settle(3000);

  expect(cluster.host("a").reboots).toHaveLength(3);
  expect(cluster.slotHolders()).toEqual([]);
  expect(cluster.status("a").conditions.map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/not clear/),
  );
  expect(cluster.why("a")).not.toEqual([]);
});

test("quotes in os-release neither fake a rollback nor hide one", async (t) => {
  const agentFlags = ({ root }) => {
    root.setOsRelease((version) => `ID=flatcar\nVERSION_ID=${version}\n`);
    return [];
  };
  const cluster = await simulate(t, { nodes: ["a", "b"], machines: { agentFlags }, policy: { maxUnavailable: 0 } });
  await cluster.stageUpdate("a");
  for (const { root } of cluster.hosts) {
    const firstBoot = root.bootId;
    root.setOsRelease((version) => `ID=flatcar\nVERSION_ID=${root.bootId === firstBoot ? version : `"${version}"`}\n`);
  }
  await cluster.setPolicy({});
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", toVersion: NEW_VERSION });

  cluster.host("b").rollsBack = true;
  await cluster.stageUpdate("b");
  expect(await cluster.untilTurnEnds("b")).toMatchObject({ outcome: "RolledBack", toVersion: OLD_VERSION });
});

test("update_engine out of reach is a condition, and its restart or the bus's loses nothing", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { maxUnavailable: 0 } });
  const { bus, updateEngine, agent } = cluster.host("a");
  await bus.stop();
  expect((await untilRequired(cluster, "a", "Unknown")).message).toContain("update_engine");
  await bus.start();
  await untilRequired(cluster, "a", "False");

  await cluster.stageUpdate("a");
  const { since } = cluster.status("a").need;
  updateEngine.stop();
  await cluster.settle();
  await updateEngine.start();
  await agent.restart();
  await cluster.settle();
  // The daemon now says 0.0.0, but a rollback must still be pinned on the version.
  expect(cluster.status("a").need).toMatchObject({ since, targetVersion: NEW_VERSION });

  await cluster.setPolicy({});
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed", targetVersion: NEW_VERSION });
});

test("an update that is reset without a signal costs no eviction and no reboot", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { maxUnavailable: 0 } });
  await cluster.deployment("web");
  const pods = cluster.record(() => cluster.pods("web").map(({ metadata }) => metadata.uid));
  await cluster.stageUpdate("a");
  await cluster.untilWaiting("a", "NoBudget");
  cluster.host("a").updateEngine.resetStatus();
  await cluster.setPolicy({});
  await cluster.untilPhase("a", "Idle");

  expect(pods).toHaveLength(1);
  expect(cluster.host("a").logind.calls).toEqual([]);
  await expect.poll(() => [...cluster.slotHolders(), ...cluster.leftoverMarks()]).toEqual([]);
});

test("a node waits while locksmithd is active, and goes once it is off", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"] });
  const { root, reboots } = cluster.host("a");
  root.write("etc/flatcar/update.conf", "");
  root.write("run/update-engine/coordinator.conf", "NAME=locksmithd\nSTRATEGY=reboot\nSTATE=running\n");
  await cluster.stageUpdate("a");
  expect(await cluster.untilWaiting("a", "RivalActive")).toMatchObject({
    unblockedBy: expect.stringContaining("mask"),
  });
  expect([...reboots, ...cluster.slotHolders()]).toEqual([]);

  root.write("etc/flatcar/update.conf", "REBOOT_STRATEGY=off\n");
  await cluster.untilRolledOut();
});
