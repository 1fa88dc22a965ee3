import { expect, test } from "vitest";
import { simulate } from "../rig/simulate.ts";

const KEY = "example.com/ready";
const hook = { annotation: KEY };

test("a turn waits for its hook at each point, and an answer never counts twice (G3, G4)", async (t) => {
  const hooks = { beforeReboot: [hook], afterDrain: [hook], afterReboot: [hook], afterUncordon: [hook] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks } });
  await cluster.deployment("web");
  await cluster.annotate("a", { [KEY]: "true" });
  await cluster.stageUpdate("a");

  for (const expected of [
    { phase: "BeforeReboot", cordoned: false, reboots: 0, serving: 1 },
    { phase: "AfterDrain", cordoned: true, reboots: 0, serving: 0 },
    { phase: "AfterReboot", cordoned: true, reboots: 1, serving: 0 },
    { phase: "AfterUncordon", cordoned: false, reboots: 1 },
  ] as const) {
    await cluster.untilAsked("a", expected.phase);
    await cluster.settle(700);
    expect({
      phase: cluster.phase("a"),
      cordoned: cluster.isCordoned("a"),
      reboots: cluster.host("a").reboots.length,
      serving: cluster.serving("web"),
    }).toMatchObject(expected);
    await cluster.annotate("a", { [KEY]: "true" });
  }
  await cluster.untilRolledOut();

  await expect.poll(() => cluster.node("a")?.metadata.annotations?.[KEY]).toBeUndefined();
});

test("a hook that fails aborts the turn with its reason, and the slot is held until onAbort answers (G3, G7)", async (t) => {
  const hooks = { afterDrain: [hook], onAbort: [{ annotation: "example.com/undone" }] };
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks } });
  await cluster.stageUpdate("a");
  await cluster.untilAsked("a", "AfterDrain");

  await cluster.annotate("a", { [KEY]: "failed: the array is degraded" });
  await cluster.untilAsked("a", "Aborting");
  await cluster.settle(700);
  expect(cluster.isCordoned("a")).toBe(false);
  expect(cluster.slotHolders()).toEqual(["a"]);

  await cluster.annotate("a", { "example.com/undone": "true" });
  const turn = await cluster.untilTurnEnds("a");
  expect(turn).toMatchObject({ outcome: "Aborted", message: expect.stringContaining("the array is degraded") });
  expect(cluster.rebootOrder()).toEqual([]);
});

test("a hook that nobody answers is named in the status, and aborts the turn without a cordon (G3, G7)", async (t) => {
  const cluster = await simulate(t, {
    nodes: ["a"],
    policy: { hooks: { beforeReboot: [{ ...hook, timeout: "2s" }] } },
  });
  const cordoned = cluster.record(() => cluster.isCordoned("a"));
  const details = cluster.record(() => cluster.status("a").turn?.detail);

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Aborted", message: expect.stringContaining(KEY) });
  expect(details).toContainEqual(expect.stringContaining(KEY));
  expect(cordoned).toEqual([false]);
  expect(cluster.rebootOrder()).toEqual([]);
});

test("with timeoutPolicy Continue, hooks that nobody answers only delay the turn (G3)", async (t) => {
  const optional = [{ ...hook, timeout: "1s", timeoutPolicy: "Continue" }];
  const cluster = await simulate(t, {
    nodes: ["a"],
    policy: { hooks: { beforeReboot: optional, afterReboot: optional } },
  });
  const stagedAt = Date.now();

  await cluster.stageUpdate("a");

  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
  expect(cluster.host("a").reboots[0]?.at).toBeGreaterThanOrEqual(stagedAt + 1000);
});

test("a hook that times out after the reboot stalls the turn, and a late answer clears the stall (G4)", async (t) => {
  const cluster = await simulate(t, { nodes: ["a"], policy: { hooks: { afterReboot: [{ ...hook, timeout: "1s" }] } } });
  await cluster.stageUpdate("a");

  expect((await cluster.untilStalled("a")).message).toContain(KEY);
  expect(cluster.isCordoned("a")).toBe(true);
  expect(cluster.slotHolders()).toEqual(["a"]);

  await cluster.annotate("a", { [KEY]: "true" });
  expect(await cluster.untilTurnEnds("a")).toMatchObject({ outcome: "Completed" });
});
