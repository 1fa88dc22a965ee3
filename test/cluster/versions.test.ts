import { expect, test } from "vitest";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";

const taintsOf = (cluster: Cluster, node: string) => cluster.node(node)?.spec?.taints?.length ?? 0;

async function stateOf(cluster: Cluster, version: string) {
  const { versions } = JSON.parse((await cluster.rota("status", "-o", "json")).stdout);
  return versions.find((each) => each.version === version)?.state;
}

test("a broken canary attracts no pods, and releasing it halts its version (G4, G5)", async (t) => {
  const policy = { taintPolicy: "Always", soak: { timeout: "2s" } };
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], policy });
  await cluster.daemonSet("network", { on: "a" });
  cluster.behave("network", { readyAfter: 3_600_000 });
  await cluster.stageUpdate("a", "9000.0.0");
  await cluster.untilRebooted("a");
  await cluster.stageUpdate(["b", "c"], "9000.0.0");
  await cluster.untilStalled("a");
  await expect.poll(() => ["a", "b", "c"].map((node) => taintsOf(cluster, node))).toEqual([4, 1, 1]);

  expect(cluster.isCordoned("a")).toBe(false);
  await cluster.deployment("web", { replicas: 12 });
  expect(new Set(cluster.pods("web").map(({ spec }) => spec.nodeName))).toEqual(new Set(["b", "c"]));
  await cluster.deployment("pinned", { on: "a" });

  expect((await cluster.rota("release", "a", "--yes")).stdout).toContain("halts");
  expect((await cluster.untilWaiting("b", "Halted")).message).toContain("DaemonSet default/network fails on a");
  await cluster.untilTurnEnds("a");
  expect(await stateOf(cluster, "9000.0.0")).toBe("halted");
  await expect.poll(() => taintsOf(cluster, "a")).toBe(0);
  expect(cluster.rebootOrder()).toEqual(["a"]);

  await cluster.rota("resume", "--os-version", "9000.0.0", "--yes");
  await cluster.untilRolledOut("b", "c");
  expect(await stateOf(cluster, "9000.0.0")).toBe("proven");
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
});

test("versions and rota halt keep a version from booting, also in mid-turn and against a request", async (t) => {
  const hooks = { afterDrain: [{ annotation: "example.com/go" }] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks } });
  await expect(cluster.setPolicy({ versions: { upTo: 4230.1 } })).rejects.toThrow(/upTo.*string/);
  await cluster.stageUpdate("a", "9000.0.0");
  await cluster.untilAsked("a", "AfterDrain");

  await cluster.setPolicy({ versions: { deny: ["9000.0.0"] } });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({
    outcome: "Aborted",
    message: expect.stringContaining("denies it"),
  });
  await cluster.requestReboot("a");
  expect((await cluster.untilWaiting("a", "Version")).unblockedBy).toContain("cgpt prioritize");
  expect(await stateOf(cluster, "9000.0.0")).toBe("denied");
  expect((await cluster.rota("plan")).stdout).toContain("denies it");

  const halt = (version: string) => cluster.rota("halt", "--os-version", version, "--reason", "breaks NFS", "--yes");
  expect(await halt("9000.*")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("is not a version") });
  expect(await halt("9000.0.0")).toMatchObject({ exitCode: 0 });
  expect((await halt("9000.0.0")).stdout).toContain("halted already");
  await cluster.setPolicy({ versions: { upTo: "9000.0.0" } });
  await expect.poll(() => cluster.why("a")).toMatchObject([{ code: "Halted" }]);
  expect(cluster.why("a")[0]?.message).toContain("breaks NFS");
  expect(cluster.rebootOrder()).toEqual([]);

  await cluster.rota("resume", "--os-version", "9000.0.0", "--yes");
  await cluster.untilRolledOut();
});
