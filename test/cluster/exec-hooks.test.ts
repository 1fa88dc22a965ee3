import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";

/** One node whose hooks folder holds these scripts. What they append to $LOG can be read back. */
async function nodeWithHooks(t, scripts, hooks) {
  const agentFlags = ({ root }) => ["--hooks-dir", join(root.path, "hooks")];
  const cluster = await simulate(t, { nodes: { a: { agentFlags } }, policy: { hooks } });
  const host = cluster.host("a");
  const log = host.root.write("hooks.log", "");
  for (const [name, script] of Object.entries(scripts)) {
    host.root.write(`hooks/${name}`, `#!/bin/sh\nLOG='${log}'\n${script}\n`, 0o755);
  }
  return { cluster, host, logged: () => readFileSync(log, "utf8").split("\n").slice(0, -1) };
}

const NOTE = 'echo "$ROTA_NODE $ROTA_PHASE $ROTA_VERSION $ROTA_TARGET_VERSION" >> "$LOG"';

test("a hook runs once at each point of a turn, and is told the node, the phase and the versions", async (t) => {
  const note = [{ exec: "note" }];
  const hooks = { beforeReboot: note, afterDrain: note, afterReboot: note, afterUncordon: note, onAbort: note };
  const { cluster, logged } = await nodeWithHooks(t, { note: NOTE }, hooks);
  await cluster.stageUpdate("a");
  await cluster.untilRolledOut();

  expect(logged()).toEqual([
    `a BeforeReboot ${OLD_VERSION} ${NEW_VERSION}`,
    `a AfterDrain ${OLD_VERSION} ${NEW_VERSION}`,
    `a AfterReboot ${NEW_VERSION} ${NEW_VERSION}`,
    `a AfterUncordon ${NEW_VERSION} ${NEW_VERSION}`,
  ]);
});

test("a hook that fails aborts before the cordon, shows its last words, and only onAbort runs after it", async (t) => {
  const scripts = { raid: "echo 'md0 is rebuilding' >&2; exit 1", note: 'echo "$ROTA_PHASE" >> "$LOG"' };
  const hooks = { beforeReboot: [{ exec: "raid" }, { exec: "note" }], onAbort: [{ exec: "note" }] };
  const { cluster, host, logged } = await nodeWithHooks(t, scripts, hooks);
  const cordoned = cluster.record(() => cluster.isCordoned("a"));
  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringMatching(/raid.*md0 is rebuilding/),
  });
  expect(logged()).toEqual(["Aborting"]);
  expect(cordoned).toEqual([false]);
  expect(host.reboots).toEqual([]);
});

test.for([
  ["Fail", "Aborted"],
  ["Continue", "Completed"],
])("a hook that hangs, under timeoutPolicy %s, leaves the turn %s", async ([timeoutPolicy, outcome], t) => {
  const hooks = { beforeReboot: [{ exec: "hang", timeout: "1s", timeoutPolicy }] };
  const { cluster } = await nodeWithHooks(t, { hang: "sleep 600" }, hooks);
  await cluster.stageUpdate("a");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome });
});

test("a hook that fails after the reboot stalls the turn, and its later success clears the stall (G4)", async (t) => {
  const scripts = { raid: '[ -e "$LOG.healed" ] || { echo degraded; exit 1; }' };
  const { cluster, host } = await nodeWithHooks(t, scripts, { afterReboot: [{ exec: "raid" }] });
  await cluster.stageUpdate("a");
  expect((await cluster.untilStalled("a")).message).toContain("degraded");
  expect([cluster.isCordoned("a"), cluster.slotHolders()]).toEqual([true, ["a"]]);

  host.root.write("hooks.log.healed", "");
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(host.reboots).toHaveLength(1);
});

test("a restarted agent runs the hook that was cut short again, but not the one that had passed (G6)", async (t) => {
  const scripts = {
    first: 'echo first >> "$LOG"',
    second: 'echo second >> "$LOG"; [ -e "$LOG.began" ] || { touch "$LOG.began"; sleep 600; }',
  };
  const { cluster, host, logged } = await nodeWithHooks(t, scripts, {
    beforeReboot: [{ exec: "first" }, { exec: "second" }],
  });
  await cluster.stageUpdate("a");
  await cluster.until("the second hook runs", () => existsSync(join(host.root.path, "hooks.log.began")));
  await host.agent.stop();
  host.agent.start();

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(logged()).toEqual(["first", "second", "second"]);
});

test("a hook's name with a path is refused at apply", async (t) => {
  const cluster = await simulate(t, { nodes: [], coordinator: false });
  await expect(cluster.setPolicy({ hooks: { beforeReboot: [{ exec: "../note" }] } })).rejects.toThrow(
    "beforeReboot[0].exec",
  );
});
