import { expect, test } from "vitest";
import { SLOT_GRANT } from "../../shared/api/names.ts";
import { bundle } from "../rig/bundle.ts";
import type { Cluster } from "../rig/cluster.ts";
import { earlierRelease } from "../rig/earlier-release.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { applyPdbs, pdbsAsOwned } from "./drain-support.ts";
import { clusterRunning } from "./upgrade-support.ts";

const KEY = "example.com/ready";

function grantedPolicies({ mirror }: Cluster): object[] {
  const grants = [...mirror.leases.items.values()].flatMap(({ metadata }) => metadata.annotations?.[SLOT_GRANT] ?? []);
  return grants.map((grant) => JSON.parse(grant).policySpec);
}

test.for([
  ["the earlier release's agents under today's coordinator", "agents"],
  ["today's agents under the earlier release's coordinator", "coordinator"],
] as const)("%s abort, pause, reap and roll (G1, G4, G5)", { timeout: 400_000 }, async ([, oldSide], t) => {
  const [earlier, today] = await Promise.all([earlierRelease(), bundle()]);
  const programs = { agents: today, coordinator: today, [oldSide]: earlier.program };
  const cluster = await clusterRunning(t, programs, { a: {}, b: {} });
  await Promise.all([cluster.statefulSet("db", { localDisks: ["a", "b"] }), cluster.deployment("strict", { on: "b" })]);
  await applyPdbs(cluster, { strict: { minAvailable: "100%" } });
  const pdbs = await pdbsAsOwned(cluster);
  cluster.behave("db", { readyAfter: 500 });
  const members = cluster.record(() => cluster.serving("db"));
  const holders = cluster.record(() => cluster.slotHolders().length);
  const granted = cluster.record(() => grantedPolicies(cluster));
  const policy = {
    // Only today's coordinator reads a quoted count.
    maxUnavailable: oldSide === "agents" ? "1" : 1,
    pdbReaper: { mode: "Relax" },
    soak: { minDuration: "1s" },
    hooks: { beforeReboot: [{ annotation: KEY }], afterReboot: [{ annotation: KEY }] },
  };
  await cluster.setPolicy(policy);

  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "BeforeReboot");
  expect(await cluster.rota("pause", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.annotate("a", { [KEY]: "true" });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted" });
  await cluster.untilWaiting("a", "Paused");
  await cluster.until("a has lost its label", () => !cluster.node("a")?.metadata.labels?.["rota.dev/phase"]);
  expect(cluster.rebootOrder()).toEqual([]);

  expect(await cluster.rota("resume", "--yes")).toMatchObject({ exitCode: 0 });
  await cluster.untilAsked("a", "BeforeReboot");
  await cluster.stageUpdate("b");
  for (const name of ["a", "b"]) {
    for (const phase of ["BeforeReboot", "AfterReboot"] as const) {
      await cluster.untilAsked(name, phase);
      await cluster.annotate(name, { [KEY]: "true" });
    }
  }
  await cluster.untilRolledOut();

  for (const { name, version, reboots } of cluster.hosts) {
    expect(reboots).toMatchObject([{ cordoned: true, pods: [], slotHolders: [name] }]);
    expect(version).toBe(NEW_VERSION);
    expect(cluster.status(name).history?.[0]).toMatchObject({ outcome: "Completed", toVersion: NEW_VERSION });
  }
  expect(members).toEqual([2, 1, 2, 1, 2]);
  expect(Math.max(...holders)).toBe(1);
  await expect.poll(() => pdbsAsOwned(cluster)).toEqual(pdbs);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);

  // An earlier agent uses a grant's policy unchecked. So all that it knows must be there, in the form that it knows.
  const { PolicySpec } = await import(earlier.library);
  const expected = PolicySpec.parse({ ...policy, maxUnavailable: 1 });
  expect(granted.flat()).not.toEqual([]);
  for (const spec of granted.flat()) expect(spec).toMatchObject(expected);
});
