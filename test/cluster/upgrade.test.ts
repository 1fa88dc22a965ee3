import { expect, test } from "vitest";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { ConfigMaps } from "../../shared/kube/resources.ts";
import { bundle } from "../rig/bundle.ts";
import type { Cluster } from "../rig/cluster.ts";
import { earlierRelease, FIRST_RELEASE } from "../rig/earlier-release.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { applyPdbs, failEvictions, isRelaxed, pdbsAsOwned } from "./drain-support.ts";
import { askAs, clusterRunning, setOwnPolicy, startAs, stopAll } from "./upgrade-support.ts";

const KEY = "example.com/ready";
const UNDONE = "example.com/undone";
const BAD_VERSION = "4152.2.0";
const hookAt = (point: string) => ({ hooks: { [point]: [{ annotation: KEY }] } });

/** Each node has a policy of its own, and is held in this phase. */
const NODES = {
  paused: ["Waiting", {}],
  halted: ["Waiting", {}],
  "before-reboot": ["BeforeReboot", hookAt("beforeReboot")],
  draining: ["Draining", { pdbReaper: { mode: "Relax" } }],
  "after-drain": ["AfterDrain", hookAt("afterDrain")],
  "not-yet-down": ["Rebooting", {}],
  down: ["Rebooting", {}],
  "after-reboot": ["AfterReboot", hookAt("afterReboot")],
  "after-uncordon": ["AfterUncordon", hookAt("afterUncordon")],
  soaking: ["Soaking", hookAt("afterDrain")],
  aborting: ["Aborting", { hooks: { afterDrain: [{ annotation: KEY }], onAbort: [{ annotation: UNDONE }] } }],
} as const;
const ALL = Object.keys(NODES) as (keyof typeof NODES)[];
const IN_TURN = ALL.filter((name) => NODES[name][0] !== "Waiting");

/** The first turn also proves the new version, so that the others need not wait for a canary. */
async function storePauseAndHalt(cluster: Cluster, program: string): Promise<void> {
  await cluster.stageUpdate("paused");
  await cluster.untilRolledOut("paused");
  await askAs(cluster, program, "pause paused --reason=audit --yes");
  await cluster.requestReboot("paused");
  cluster.host("halted").rollsBack = true;
  await cluster.stageUpdate("halted", BAD_VERSION);
  await cluster.untilRolledOut("halted");
  cluster.host("halted").rollsBack = false;
  await cluster.stageUpdate("halted", BAD_VERSION);
  await cluster.untilWaiting("paused", "Paused");
  await cluster.untilWaiting("halted", "Halted");
}

/** Returns what lets every turn go on. */
async function holdTurns(cluster: Cluster): Promise<() => Promise<void>> {
  const allowEvictions = failEvictions(cluster, "draining");
  const { logind, agent } = cluster.host("not-yet-down");
  logind.behaviour = "accept-and-do-nothing";
  cluster.host("down").staysDown = true;
  await cluster.stageUpdate(IN_TURN);
  for (const name of ["soaking", "aborting"]) await cluster.untilAsked(name, "AfterDrain");
  cluster.behave("slow", { unready: true });
  await cluster.annotate("soaking", { [KEY]: "true" });
  await cluster.annotate("aborting", { [KEY]: "failed: the array is degraded" });
  for (const name of IN_TURN) await cluster.untilAsked(name, NODES[name][0]);
  await cluster.untilRebooted("down");
  await cluster.until("logind has been called", () => logind.calls.length > 0);
  await cluster.until("the PDB is relaxed", () => isRelaxed(cluster, "strict"));

  return async () => {
    allowEvictions();
    logind.behaviour = "reboot";
    await agent.restart();
    await cluster.host("down").powerOn();
    cluster.behave("slow", { unready: false });
    await cluster.annotate("aborting", { [UNDONE]: "true" });
    for (const name of ["before-reboot", "after-drain", "after-reboot", "after-uncordon"]) {
      await cluster.annotate(name, { [KEY]: "true" });
    }
  };
}

function placeOf(cluster: Cluster, name: string) {
  const { phase, turn, history } = cluster.status(name);
  const holdsSlot = cluster.slotHolders().includes(name);
  const reboots = cluster.host(name).reboots.length;
  return { name, phase, turn: turn?.id, history, holdsSlot, cordoned: cluster.isCordoned(name), reboots };
}

async function storedStops({ api }: Cluster) {
  const stored = await api.get(ConfigMaps, { namespace: DEFAULT_NAMESPACE, name: "rota-state" });
  const { pauses, halts } = JSON.parse(stored?.data?.["state.json"] ?? "{}");
  return { pauses, halts };
}

test("what the first release left in each phase, with a relaxed PDB, a pause and a halt, is finished today (G5, G6)", {
  timeout: 600_000,
}, async (t) => {
  const [{ program: earlier }, today] = await Promise.all([earlierRelease(FIRST_RELEASE), bundle()]);
  const machines = Object.fromEntries(ALL.map((name) => [name, { proxied: name === "draining" }]));
  const cluster = await clusterRunning(t, { agents: earlier, coordinator: earlier }, machines);
  for (const name of ALL) await setOwnPolicy(cluster, name, NODES[name][1]);
  await Promise.all([
    cluster.deployment("strict", { on: "draining" }),
    cluster.deployment("slow", { on: "soaking" }),
    cluster.deployment("web", { on: "before-reboot" }),
    cluster.statefulSet("db", { localDisks: ["after-reboot"] }),
    cluster.daemonSet("logs", { on: ["down", "after-drain", "soaking"] }),
  ]);
  await applyPdbs(cluster, { strict: { minAvailable: "100%" } });
  const pdbs = await pdbsAsOwned(cluster);
  await storePauseAndHalt(cluster, earlier);
  const letGo = await holdTurns(cluster);

  await stopAll(cluster);
  await expect.poll(() => ALL.map((name) => cluster.phase(name))).toEqual(ALL.map((name) => NODES[name][0]));
  const left = ALL.map((name) => placeOf(cluster, name));
  const stops = await storedStops(cluster);
  expect(stops).toMatchObject({ pauses: [{ policy: "paused" }], halts: [{ version: BAD_VERSION }] });
  const places = cluster.record(() => ALL.map((name) => placeOf(cluster, name)));
  await startAs(cluster, { agents: today, coordinator: today });
  await cluster.settle(3000);

  expect(places).toEqual([left]);
  expect(isRelaxed(cluster, "strict")).toBe(true);

  await letGo();
  for (const { name, turn: id } of left.filter(({ turn }) => turn)) {
    const outcome = name === "aborting" ? "Aborted" : "Completed";
    expect(await cluster.untilTurnEnds(name), name).toMatchObject({ id, outcome });
  }
  expect(cluster.status("aborting").history?.[0]?.message).toContain("the array is degraded");
  expect(cluster.host("aborting").reboots).toEqual([]);
  await expect.poll(() => pdbsAsOwned(cluster)).toEqual(pdbs);
  expect(await storedStops(cluster)).toMatchObject(stops);
  expect((await cluster.untilWaiting("paused", "Paused")).message).toContain("audit");
  await cluster.untilWaiting("halted", "Halted");

  await setOwnPolicy(cluster, "aborting");
  expect(await cluster.rota("resume", "paused", "--yes")).toMatchObject({ exitCode: 0 });
  expect(await cluster.rota("resume", "--os-version", BAD_VERSION, "--yes")).toMatchObject({ exitCode: 0 });
  for (const name of ["paused", "halted"]) await cluster.untilRebooted(name, 2);
  await cluster.untilRolledOut();
  for (const { name, version, reboots } of cluster.hosts) {
    const safely = { cordoned: true, pods: [], slotHolders: expect.arrayContaining([name]) };
    expect(reboots, name).toMatchObject(name === "paused" || name === "halted" ? [safely, safely] : [safely]);
    expect(version, name).toBe(name === "halted" ? BAD_VERSION : NEW_VERSION);
  }
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});
