import { expect, test } from "vitest";
import { NEW_VERSION } from "../rig/machine.ts";
import { simulate } from "../rig/simulate.ts";

const UBUNTU = {
  version: "24.04",
  agentFlags: ({ root }) => {
    root.setOsRelease((version) => `ID=ubuntu\nVERSION_ID="${version}"\n`);
    return ["--reboot-source", "sentinel"];
  },
};

const oneLine = ({ stdout, stderr }) => (stdout + stderr).replace(/\s+/g, " ");

async function needsReboot(cluster, ...names: string[]) {
  for (const name of names) cluster.host(name).root.write("run/reboot-required", "");
  for (const name of names) await cluster.until(`${name} needs a reboot`, () => cluster.status(name).need);
}

test("a release that only its canary survives takes two more nodes, also under a new leader (G12)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c", "d", "e"], policy: null });
  await cluster.stageUpdate("a");
  await cluster.setPolicy({ maxUnavailable: "100%", maxStalled: 5, reboot: { timeout: "3s" } });
  await cluster.untilRolledOut("a");
  await cluster.coordinator.stop();
  for (const host of cluster.hosts) host.staysDown = true;
  await cluster.stageUpdate(["b", "c", "d", "e"]);
  await cluster.startCoordinator();

  await expect.poll(() => cluster.rebootOrder()).toHaveLength(3);
  const dead = cluster.rebootOrder().slice(1);
  const [spared = ""] = ["b", "c", "d", "e"].filter((name) => !dead.includes(name));
  for (const name of dead) await cluster.untilStalled(name);
  await cluster.untilWaiting(spared, "Canary");
  expect(oneLine(await cluster.rota("why", spared))).toContain("1 node has come through, so 2 may go at once");

  expect(oneLine(await cluster.rota("release", dead[0]))).toContain(`halt flatcar ${NEW_VERSION}, because`);
  await cluster.rota("release", dead[0], "--yes");
  await cluster.untilWaiting(spared, "Halted");
  expect(cluster.rebootOrder()).toHaveLength(3);
});

test("a sentinel file's update that silences its canary's agent reaches one node, which is told of (G12)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a", "b", "c"], machines: UBUNTU, policy: null });
  await cluster.daemonSet("network");
  for (const host of cluster.hosts) host.agent.start = () => {};
  await needsReboot(cluster, "a", "b", "c");
  await cluster.setPolicy({ maxUnavailable: 3, maxStalled: 3, reboot: { timeout: "3s" } });
  const [canary = ""] = await cluster.until("a node reboots", () => cluster.rebootOrder()[0] && cluster.rebootOrder());
  const pods = cluster.mirror.podsOn(canary).map(({ metadata }) => metadata.name);
  const broken = pods.filter((name) => /^(network|rota-agent)/.test(name));
  for (const name of broken) cluster.behave(name, { unready: true });

  const facts = new RegExp(`back on a new boot.*24\\.04.*${broken.sort().join(".*")}`);
  expect(broken).toHaveLength(2);
  await expect.poll(() => cluster.condition(canary, "Stalled")?.message).toMatch(facts);
  expect(oneLine(await cluster.rota("why", canary))).toMatch(facts);
  expect(oneLine(await cluster.rota("doctor"))).toMatch(facts);
  expect(oneLine(await cluster.rota("status"))).toContain("back on a new boot");

  await cluster.rota("release", canary, "--yes");
  expect(oneLine(await cluster.rota("resume", "--yes"))).toContain("Still halted: policy default");
  await cluster.untilWaiting(canary === "a" ? "b" : "a", "Halted");
  expect(cluster.rebootOrder()).toEqual([canary]);
});

test("a sentinel file's update reaches production only after staging has come through its own", async (t) => {
  const nodes = { prod: {}, stage: { labels: { pool: "staging" } } };
  const cluster = await simulate(t, { nodes, machines: UBUNTU, policy: null });
  await needsReboot(cluster, "stage", "prod");
  const staging = { priority: 1, nodeSelector: { matchLabels: nodes.stage.labels } };
  await cluster.setPolicy({ ...staging, maxUnavailable: 0 }, "staging");
  await cluster.setPolicy({ after: { policy: "staging", delay: "2s" } });
  await expect.poll(() => cluster.why("prod")[0]?.message).toContain("stage has not come through");

  await cluster.setPolicy(staging, "staging");
  await cluster.untilRolledOut();
  const [first, second] = ["stage", "prod"].map((name) => cluster.status(name).history[0]);
  expect(Date.parse(second.timeline[0].at) - Date.parse(first.endedAt)).toBeGreaterThanOrEqual(2000);
});
